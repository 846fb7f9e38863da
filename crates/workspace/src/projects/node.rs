//! Finds a tree's JavaScript projects.

use std::collections::BTreeSet;

use super::{Ecosystem, is_member, strings};
use crate::node;
use crate::paths::{folder, in_sample_folder};
use crate::tree::Tree;

/// The scripts of a project that its install runs, in that order.
pub(crate) const LIFECYCLE: [&str; 3] = ["install", "postinstall", "prepare"];

/// The outermost packages, and those within them that no workspace takes in and that have a lock file or tests.
pub(crate) fn tops(tree: &Tree) -> BTreeSet<&str> {
    let mut folders: Vec<&str> =
        tree.named("package.json").filter(|path| !in_sample_folder(path)).map(folder).collect();
    folders.sort_by_key(|folder| folder.len());
    let mut tops: Vec<(&str, Vec<String>)> = Vec::new();
    for folder in folders {
        let mut above =
            tops.iter().filter_map(|(top, patterns)| Some((folder.strip_prefix(top)?, patterns))).peekable();
        let is_outermost = above.peek().is_none();
        if above.any(|(below, patterns)| is_member(patterns, below)) {
            continue;
        }
        let has_tests = || node::manifest(tree, &format!("{folder}package.json"))["scripts"]["test"].is_string();
        if is_outermost || has_lock(tree, folder) || has_tests() {
            tops.push((folder, workspace(tree, folder)));
        }
    }
    tops.into_iter().map(|(top, _)| top).collect()
}

pub(crate) fn has_lock(tree: &Tree, top: &str) -> bool {
    Ecosystem::Node.locks().iter().any(|lock| tree.has(&format!("{top}{lock}")))
}

fn workspace(tree: &Tree, top: &str) -> Vec<String> {
    let manifest = node::manifest(tree, &format!("{top}package.json"));
    let pnpm = tree.text(&format!("{top}pnpm-workspace.yaml")).ok().flatten().unwrap_or_default();
    let pnpm: serde_json::Value = serde_yaml_ng::from_str(&pnpm).unwrap_or_default();
    [&manifest["workspaces"], &manifest["workspaces"]["packages"], &pnpm["packages"]].map(strings).concat()
}

/// The project's own `package.json`, and those of its workspace.
pub(crate) fn manifests(tree: &Tree, top: &str) -> Vec<String> {
    let patterns = workspace(tree, top);
    let is_own = |below: &str| below.is_empty() || (is_member(&patterns, below) && !in_sample_folder(below));
    let own = tree.named("package.json").filter(|path| folder(path).strip_prefix(top).is_some_and(is_own));
    own.map(str::to_owned).collect()
}

/// Whether its install runs a script of its own, which may write files that the tests need.
pub(crate) fn has_lifecycle_script(tree: &Tree, top: &str) -> bool {
    let manifest = node::manifest(tree, &format!("{top}package.json"));
    LIFECYCLE.iter().any(|name| manifest["scripts"][name].is_string())
}
