//! Which tests have to do with a change, as far as imports and names can tell.

use std::collections::BTreeSet;
use std::sync::Arc;

use syntax::Language;
use workspace::paths::{file_name, folder, stem};
use workspace::{Workbench, unblock};

use super::Change;
use super::split::{configures_runner, is_for_tests, is_test_file};
use crate::error::Result;

/// The test files that the change edits, or that reach an edited file through imports. Mentions count too, since the
/// index cannot see a module that is loaded by its name.
/// `None` if that could be any.
pub(crate) async fn test_files(bench: &mut Workbench, change: &Change) -> Result<Option<Vec<String>>> {
    let project_env = Arc::clone(bench.project_env());
    let edits = &change.edits;
    let trees = [&project_env.base, &change.tree];
    let holds_tests = |path: &str| {
        let in_folder = path.contains("__tests__/") || path.starts_with("test/");
        Language::of(path).is_some() && stem(path) != "conftest" && (is_test_file(path) || in_folder)
    };
    if edits.0.iter().any(|(path, edit)| configures_runner(path, edit)) {
        return Ok(None);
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
    if reached.iter().any(is_shared) {
        return Ok(None);
    }
    if !bench.is_on(&change.tree.id) {
        bench.switch(&change.tree.id).await?;
    }
    let paths: Vec<String> = reached.iter().cloned().collect();
    let import_graph = Arc::clone(&project_env.machine.import_graph);
    let folder = bench.path().to_owned();
    reached.extend(unblock(move || import_graph(&folder, &paths)).await);
    Ok(Some(reached.into_iter().filter(|path| holds_tests(path)).collect()))
}

/// The word by which other files refer to this one.
fn name(path: &str) -> &str {
    let parent = file_name(folder(path).trim_end_matches('/'));
    let goes_by_folder = matches!(stem(path), "__init__" | "index" | "mod") || Language::of(path) == Some(Language::Go);
    if goes_by_folder && !parent.is_empty() { parent } else { stem(path) }
}
