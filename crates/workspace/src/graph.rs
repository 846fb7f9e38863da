//! Reads the graph of a tree's components from its manifests.

use std::collections::HashMap;

use components::Graph;

use crate::error::Result;
use crate::settings::Settings;
use crate::tree::Tree;

/// The graph, unless the tree is plainly one project in one language. That spares most repositories the reading.
pub fn read_unless_plain(tree: &Tree, settings: &Settings) -> Result<Graph> {
    let has_more = tree.files.iter().any(|path| path.contains('/') && components::is_read(path));
    let may_need_more = tree.has("flake.nix") || (tree.has("pyproject.toml") && tree.has("Cargo.toml"));
    if has_more || may_need_more || !settings.components.is_empty() { read(tree) } else { Ok(Graph::default()) }
}

pub fn read(tree: &Tree) -> Result<Graph> {
    let paths: Vec<String> = tree.files.iter().filter(|path| components::is_read(path)).cloned().collect();
    let texts: HashMap<&str, Option<String>> = paths.iter().map(String::as_str).zip(tree.texts(&paths)?).collect();
    Ok(Graph::read(&tree.files, &|path| texts.get(path)?.clone()))
}
