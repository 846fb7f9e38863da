//! Finds a tree's Python projects, and what each one's tests need.

pub(crate) mod declared;
pub(crate) mod needs;

use std::collections::BTreeSet;

pub(crate) use self::declared::read_toml;
pub(crate) use self::needs::TestRequirements;
use super::{Ecosystem, is_member, strings};
use crate::paths::{file_name, folder, in_sample_folder};
use crate::python::manifests;
use crate::tree::Tree;

pub(crate) const TEST_SETTINGS: [&str; 3] = ["tox.ini", "tox.toml", "hatch.toml"];

/// Gives the project's folder and the purpose of a file of requirements: `dev` for `requirements-dev.txt`.
pub(crate) fn list_of(path: &str) -> Option<(&str, String)> {
    let stem = path.strip_suffix(".txt").filter(|stem| stem.contains("requirements"))?;
    let parent = folder(path).trim_end_matches('/');
    let belongs_above =
        matches!(file_name(parent), "test" | "tests" | "ci") || file_name(parent).contains("requirements");
    let top = if belongs_above { folder(parent) } else { folder(path) };
    let below = &stem[top.len()..];
    let name = below.replace("requirements", "");
    let mut parts: Vec<&str> = name.split(['-', '_', '/', '.']).filter(|part| !part.is_empty()).collect();
    parts.dedup();
    (below.contains("requirements") && !in_sample_folder(top)).then(|| (top, parts.join("-")))
}

fn is_test_module(path: &str) -> bool {
    let module = file_name(path).strip_suffix(".py").unwrap_or_default();
    module.starts_with("test_") || module.ends_with("_test") || matches!(module, "tests" | "conftest")
}

/// The top, and the folders with a manifest and with tests or a lock file, unless a uv workspace takes them in.
pub(crate) fn tops(tree: &Tree) -> BTreeSet<&str> {
    let manifests =
        manifests::FOR_INSTALLS.iter().flat_map(|name| tree.named(name)).filter(|path| !in_sample_folder(path));
    let lists = tree.files.iter().filter_map(|path| list_of(path)).map(|(top, _)| top);
    let mut tops: BTreeSet<&str> = manifests.map(folder).chain(lists).collect();
    let has_lock = |top: &str| Ecosystem::Python.locks().iter().any(|lock| tree.has(&format!("{top}{lock}")));
    tops.retain(|top| top.is_empty() || has_lock(top) || tree.under(top).any(is_test_module));
    let in_workspaces: BTreeSet<&str> = tops.iter().flat_map(|top| members(tree, top)).collect();
    tops.retain(|top| !in_workspaces.contains(top));
    // Tests that belong to no project still need their runner.
    if tree.files.iter().any(|path| is_test_module(path) && !tops.iter().any(|top| path.starts_with(top))) {
        tops.insert("");
    }
    tops
}

/// The folders of the members of the uv workspace at `top`.
fn members<'a>(tree: &'a Tree, top: &str) -> Vec<&'a str> {
    let pyproject = read_toml(tree, &format!("{top}pyproject.toml")).unwrap_or_default();
    let workspace = &pyproject["tool"]["uv"]["workspace"];
    let mut patterns = strings(&workspace["members"]);
    patterns.extend(strings(&workspace["exclude"]).iter().map(|pattern| format!("!{pattern}")));
    let folders = tree.named("pyproject.toml").map(folder);
    folders.filter(|folder| folder.strip_prefix(top).is_some_and(|below| is_member(&patterns, below))).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_file_of_requirements_has_a_project_and_a_purpose() {
        for (path, expected) in [
            ("requirements.txt", Some(("", ""))),
            ("api/dev-requirements.txt", Some(("api/", "dev"))),
            ("api/requirements/test.txt", Some(("api/", "test"))),
            ("tests/requirements.txt", Some(("", "tests"))),
            ("docs/requirements.txt", None),
            ("notes.txt", None),
        ] {
            assert_eq!(super::list_of(path), expected.map(|(top, name)| (top, name.to_owned())), "{path}");
        }
    }
}
