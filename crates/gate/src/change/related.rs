//! Which tests have to do with a change, as far as imports and names can tell.

use std::collections::BTreeSet;

use syntax::Language;
use workspace::ProjectEnv;
use workspace::paths::{file_name, folder, stem};

use super::Change;
use super::split::{configures_runner, is_for_tests, is_test_file};

/// The files that the change edits, or that mention one of those, directly or through other files. `None` if the change
/// could bear on any test.
pub(crate) fn by_mentions(project_env: &ProjectEnv, change: &Change) -> Option<BTreeSet<String>> {
    let edits = &change.edits;
    let trees = [&project_env.base, &change.tree];
    if edits.0.iter().any(|(path, edit)| configures_runner(path, edit)) {
        return None;
    }
    let mut reached: BTreeSet<String> = edits.0.keys().cloned().collect();
    let mut fresh = reached.clone();
    while !fresh.is_empty() {
        let names: BTreeSet<&str> = fresh.iter().filter(|path| !holds_tests(path)).map(|path| name(path)).collect();
        let users = trees[1].mentions_of(&Vec::from_iter(names)).into_iter().map(|(path, _)| path);
        // The files of a Go package see one another without a word.
        let packages: BTreeSet<&str> =
            fresh.iter().filter(|path| Language::of(path) == Some(Language::Go)).map(|path| folder(path)).collect();
        let siblings = packages.iter().flat_map(|top| trees[1].under(top).filter(move |path| folder(path) == *top));
        let users = users.chain(siblings.map(str::to_owned)).filter(|path| Language::of(path).is_some());
        fresh = users.filter(|path| reached.insert(path.clone())).collect();
    }
    let is_shared = |path: &String| {
        stem(path) == "conftest"
            || (edits.0.contains_key(path) && Language::of(path).is_none() && is_for_tests(path, trees))
    };
    (!reached.iter().any(is_shared)).then_some(reached)
}

pub(crate) fn holds_tests(path: &str) -> bool {
    let in_folder = path.contains("__tests__/") || path.starts_with("test/");
    Language::of(path).is_some() && stem(path) != "conftest" && (is_test_file(path) || in_folder)
}

/// The word by which other files refer to this one.
fn name(path: &str) -> &str {
    let parent = file_name(folder(path).trim_end_matches('/'));
    let goes_by_folder = matches!(stem(path), "__init__" | "index" | "mod") || Language::of(path) == Some(Language::Go);
    if goes_by_folder && !parent.is_empty() { parent } else { stem(path) }
}
