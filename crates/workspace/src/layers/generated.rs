//! The files that an install writes among the sources: a `_version.py`, an `.egg-info`, what `prepare` builds.

use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::paths::{file_name, folder};
use crate::tree::Tree;

/// The caches in which tools keep the project's own code, and could serve it for another tree's.
const CACHES: [&str; 7] = [".git", "__pycache__", ".cache", ".turbo", ".pytest_cache", ".mypy_cache", ".eggs"];
const CACHE_ENDINGS: [&str; 2] = [".pyc", ".tsbuildinfo"];
/// Generated files get this time, in 1990, so that every build takes them for older than their sources.
const LONG_AGO: Duration = Duration::from_hours(20 * 366 * 24);

/// The topmost files and folders in a worktree that its tree does not have.
pub(crate) fn untracked(worktree: &Path, tree: &Tree) -> io::Result<Vec<String>> {
    let mut found = Vec::new();
    let mut pending = vec![String::new()];
    while let Some(parent) = pending.pop() {
        for entry in fs_err::read_dir(worktree.join(&parent))? {
            let entry = entry?;
            let Ok(name) = entry.file_name().into_string() else { continue };
            let path = format!("{parent}{name}");
            if !is_tracked(tree, &path) {
                found.push(path);
            } else if entry.file_type()?.is_dir() {
                pending.push(path + "/");
            }
        }
    }
    found.sort();
    Ok(found)
}

pub(crate) fn is_tracked(tree: &Tree, path: &str) -> bool {
    tree.has(path) || tree.under(&format!("{path}/")).next().is_some()
}

/// Whether it describes what is installed, so that the user's own version is of no use beside a layer.
pub(crate) fn describes_install(path: &str) -> bool {
    file_name(path).starts_with(".pnp.") || path.ends_with(".egg-info")
}

/// Whether it could answer in place of the sources of another tree.
pub(crate) fn would_go_stale(worktree: &Path, tree: &Tree, path: &str) -> bool {
    let name = file_name(path);
    // Python prefers what mypyc or Cython made of a module to the module itself.
    let module = name.strip_suffix(".so").and_then(|name| name.split('.').next());
    let hides_source = module.is_some_and(|module| tree.has(&format!("{}{module}.py", folder(path))));
    hides_source || is_cache(name) || worktree.join(path).join("CACHEDIR.TAG").exists()
}

fn is_cache(name: &str) -> bool {
    CACHES.contains(&name) || CACHE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Copies it into a worktree, unless the tree has something there or has lost the folder. Says whether it did.
pub(crate) fn put(source: &Path, worktree: &Path, path: &str) -> io::Result<bool> {
    let place = worktree.join(path);
    let is_free = has_real_parent(&place) && place.symlink_metadata().is_err();
    if is_free {
        copy(source, &place)?;
    }
    Ok(is_free)
}

pub(crate) fn remove(worktree: &Path, path: &str) -> io::Result<()> {
    let place = worktree.join(path);
    match place.symlink_metadata() {
        Ok(_) if !has_real_parent(&place) => Ok(()),
        Ok(metadata) if metadata.is_dir() => sandbox::remove_tree(&place),
        Ok(_) => fs_err::remove_file(&place),
        Err(_) => Ok(()),
    }
}

/// A tree or a command may have put a link to the user's files on the way. A worktree's own path has none.
fn has_real_parent(place: &Path) -> bool {
    place.parent().is_some_and(|parent| parent.canonicalize().is_ok_and(|real| real == parent))
}

/// The copy follows no link, and leaves caches out.
pub(crate) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let kind = fs_err::symlink_metadata(from)?.file_type();
    if kind.is_symlink() {
        fs_err::os::unix::fs::symlink(fs_err::read_link(from)?, to)?;
    } else if kind.is_file() {
        fs_err::copy(from, to)?;
        std::fs::File::open(to)?.set_modified(SystemTime::UNIX_EPOCH + LONG_AGO)?;
    } else if kind.is_dir() {
        fs_err::create_dir(to)?;
        for entry in fs_err::read_dir(from)? {
            let name = entry?.file_name();
            if !is_cache(&name.to_string_lossy()) {
                copy(&from.join(&name), &to.join(&name))?;
            }
        }
    }
    Ok(())
}
