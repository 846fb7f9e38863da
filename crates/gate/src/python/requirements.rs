//! The packages that a Python project says it needs.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Result;
use crate::tree::Tree;

/// The packages that the code and its tests need on every platform.
pub(crate) fn requirements(tree: &Tree) -> Result<BTreeSet<String>> {
    Ok(specifications(tree)?.into_keys().collect())
}

/// The same, each with the versions that are asked for.
pub(crate) fn specifications(tree: &Tree) -> Result<BTreeMap<String, String>> {
    let paths: Vec<String> = tree.files.iter().filter(|path| is_manifest(path)).cloned().collect();
    let texts = tree.texts(&paths)?;
    Ok(paths.iter().zip(texts).flat_map(|(path, text)| declared(path, &text.unwrap_or_default())).collect())
}

fn is_manifest(path: &str) -> bool {
    let list = path.strip_suffix(".txt").filter(|stem| stem.contains("requirements"));
    let group = list.map(|stem| stem.replace("requirements", "").replace(['-', '_', '/', '.'], ""));
    matches!(path, "pyproject.toml" | "setup.cfg")
        || group.is_some_and(|group| matches!(group.as_str(), "" | "base") || is_test_group(&group))
}

pub(crate) fn is_test_group(name: &str) -> bool {
    matches!(name, "test" | "tests" | "testing")
}

fn declared(path: &str, text: &str) -> Vec<(String, String)> {
    match path {
        "pyproject.toml" => in_pyproject(&toml::from_str(text).unwrap_or_default()),
        "setup.cfg" => {
            let value =
                text.split_once("\ninstall_requires").map_or("", |(_, rest)| rest.trim_start_matches([' ', '=']));
            let lines = value.lines().enumerate().take_while(|(at, line)| *at == 0 || line.starts_with([' ', '\t']));
            lines.filter_map(|(_, line)| specification(line)).collect()
        }
        _ => text.lines().filter_map(specification).collect(),
    }
}

fn in_pyproject(manifest: &serde_json::Value) -> Vec<(String, String)> {
    let project = &manifest["project"];
    let groups = [&project["optional-dependencies"], &manifest["dependency-groups"]];
    let groups = groups.into_iter().filter_map(|it| it.as_object()).flatten().filter(|(name, _)| is_test_group(name));
    let lists = groups.map(|(_, list)| list).chain([&project["dependencies"]]).filter_map(|list| list.as_array());
    let poetry = manifest["tool"]["poetry"]["dependencies"].as_object().into_iter().flatten();
    let poetry = poetry.filter(|(name, _)| *name != "python");
    let poetry = poetry.filter_map(|(name, version)| Some((package(name)?, format!("{name} {}", version.as_str()?))));
    let own = project["name"].as_str().and_then(package);
    let all = lists.flatten().filter_map(|line| specification(line.as_str()?)).chain(poetry);
    all.filter(|(name, _)| Some(name) != own.as_ref()).collect()
}

/// Whether that version is one that a requirement such as `pytest>=7,<9` allows. New extras may need more packages.
pub(crate) fn allows(requirement: &str, version: &str) -> bool {
    let range = requirement.trim_start_matches(|it: char| it.is_ascii_alphanumeric() || "-_.".contains(it));
    let parsed = range.parse::<pep440_rs::VersionSpecifiers>().ok().zip(version.parse().ok());
    parsed.is_some_and(|(range, version)| range.contains(&version))
}

fn specification(line: &str) -> Option<(String, String)> {
    Some((package(line)?, line.split('#').next()?.replace([' ', '\\'], "")))
}

/// The normalised name in a requirement. One with a marker may not apply here, and has none.
pub(super) fn package(requirement: &str) -> Option<String> {
    let requirement = requirement.split('#').next()?.trim();
    let name = requirement.split(|it: char| !it.is_ascii_alphanumeric() && !"-_.".contains(it)).next()?;
    let is_plain = name.starts_with(|it: char| it.is_ascii_alphanumeric())
        && !requirement.contains(';')
        && !requirement[name.len()..].starts_with(['+', ':', '/']);
    is_plain.then(|| name.to_ascii_lowercase().replace(['_', '.'], "-"))
}

#[cfg(test)]
mod tests {
    fn declared(path: &str, text: &str) -> Vec<String> {
        super::declared(path, text).into_iter().map(|(name, _)| name).collect()
    }

    #[test]
    fn a_requirement_allows_only_the_versions_that_it_clearly_names() {
        let allows = |requirement| super::allows(requirement, "8.1.0");
        assert_eq!(["a>=7,<9", "a~=8.0", "a==8.1", "a"].map(allows), [true; 4]);
        assert_eq!(["a>=9", "a==8.0", "a[h2]>=7", "a^8"].map(allows), [false; 4]);
    }

    #[test]
    fn each_kind_of_manifest_gives_its_packages() {
        let list = "# note\nPy_YAML>=6\n-r more.txt\nwin; os_name=='nt'\ngit+https://host.test/x\n./local\nhttpx[h2]";
        assert_eq!(declared("requirements.txt", list), ["py-yaml", "httpx"]);
        assert_eq!(declared("setup.cfg", "[options]\ninstall_requires =\n  a>1\n  b\nzip_safe = no\n"), ["a", "b"]);
        let project = "[project]\nname='me'\ndependencies=['a']\n\
                       [project.optional-dependencies]\ndocs=['sphinx']\ntest=['b', 'me[docs]']";
        assert_eq!(declared("pyproject.toml", project), ["b", "a"]);
        assert!(declared("pyproject.toml", "not [toml").is_empty());
    }
}
