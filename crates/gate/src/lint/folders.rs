//! Finds the folders that have a tool's settings. Each is a prefix for paths: empty, or ending in `/`.

use std::collections::BTreeSet;

use wildmatch::WildMatch;
use workspace::Tree;
use workspace::paths::{file_name, folder, in_sample_folder};

/// Finds the folders with a file whose name fits one of the globs.
pub(super) fn holding(tree: &Tree, names: &[&str]) -> BTreeSet<String> {
    let globs: Vec<WildMatch> = names.iter().map(|name| WildMatch::new(name)).collect();
    of(tree.files.iter().map(String::as_str).filter(|path| globs.iter().any(|glob| glob.matches(file_name(path)))))
}

/// Finds the folders with a file of one of those names in which the extended regular expression matches.
pub(super) fn mentioning(tree: &Tree, names: &[&str], pattern: &str) -> BTreeSet<String> {
    let files: Vec<&str> = names.iter().flat_map(|name| tree.named(name)).collect();
    of(tree.grep(&files, pattern).iter().map(|(path, _)| path.as_str()))
}

/// The deepest of the folders that the path is in.
pub(super) fn nearest<'a>(folders: &'a BTreeSet<String>, path: &str) -> Option<&'a str> {
    folders.iter().map(String::as_str).rfind(|folder| path.starts_with(folder))
}

fn of<'a>(files: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    files.filter(|path| !in_sample_folder(path)).map(|path| folder(path).to_owned()).collect()
}
