//! Checks names before they become paths, and reads the folders and manifests of a project.

use std::path::{Component, Path, PathBuf};

const MAX_DEPTH: usize = 4;
const MAX_FOLDERS: usize = 5000;
const NOT_COMPONENTS: &[&str] = &["node_modules", "target", "vendor", "venv", "__pycache__", "dist", "build"];

/// Whether a name or version is safe to make a path of.
pub(super) fn is_name(name: &str) -> bool {
    let allowed = |char: char| char.is_ascii_alphanumeric() || "-_.+~".contains(char);
    name.len() <= 214
        && name.split('/').all(|part| !part.is_empty() && !part.starts_with('.') && part.chars().all(allowed))
}

pub(super) fn is_below(path: &str) -> bool {
    !path.is_empty() && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
}

pub(super) fn normalised(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

/// The checkout and the folders in it that may be components, nearest first.
pub(super) fn project_folders(checkout: &Path) -> Vec<PathBuf> {
    let mut folders = vec![checkout.to_owned()];
    let mut next = 0;
    while let Some(folder) = folders.get(next).cloned()
        && folders.len() < MAX_FOLDERS
        && folder.components().count() < checkout.components().count() + MAX_DEPTH
    {
        let wanted = |name: &String| !name.starts_with('.') && !NOT_COMPONENTS.contains(&name.as_str());
        let inner = names_in(&folder).into_iter().filter(wanted).map(|name| folder.join(name));
        folders.extend(inner.filter(|path| path.symlink_metadata().is_ok_and(|entry| entry.is_dir())));
        next += 1;
    }
    folders.truncate(MAX_FOLDERS);
    folders
}

/// The sorted names in a folder, or none if it cannot be read.
pub(super) fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// A manifest's text; empty if it cannot be read.
pub(super) fn manifest(path: &Path) -> String {
    let bytes = crate::document::load(path).unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
}
