//! Litter is what tools leave behind. It is no part of a change, even where nobody has told git to ignore it. Only
//! untracked paths are ever litter.

use std::path::Path;

use crate::raw_path::{as_path, file_name};

const FOLDERS: [&str; 10] = [
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".tox",
    ".nox",
    ".venv",
    "node_modules",
    "*.egg-info",
];
const FILES: [&str; 4] = ["*.pyc", "*.pyo", ".coverage", ".DS_Store"];
/// Files by which a virtual environment or a cache, such as cargo's `target`, declares itself.
const MARKERS: [&str; 2] = ["pyvenv.cfg", "CACHEDIR.TAG"];

pub fn is_folder(root: &Path, path: &[u8]) -> bool {
    is_among(&FOLDERS, path) || MARKERS.iter().any(|marker| root.join(as_path(path)).join(marker).is_file())
}

/// A link named like a folder of litter counts too: `.venv` is often one.
pub fn is_file(path: &[u8]) -> bool {
    is_among(&FILES, path) || matches!(file_name(path), b".venv" | b"node_modules")
}

/// The names, as `.gitignore` patterns.
pub fn patterns() -> impl Iterator<Item = &'static str> {
    FOLDERS.into_iter().chain(FILES)
}

fn is_among(patterns: &[&str], path: &[u8]) -> bool {
    let name = file_name(path);
    patterns.iter().any(|pattern| match pattern.strip_prefix('*') {
        Some(suffix) => name.ends_with(suffix.as_bytes()),
        None => name == pattern.as_bytes(),
    })
}
