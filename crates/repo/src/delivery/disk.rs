//! Reads the user's files as git sees them: nothing lies beyond a symbolic link.

use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::raw_path::{as_path, folders};
use crate::transaction::{Content, is_absent, is_executable};

fn is_beyond_link(root: &Path, path: &[u8]) -> bool {
    folders(path).any(|folder| root.join(as_path(folder)).is_symlink())
}

pub fn metadata(root: &Path, path: &[u8]) -> Option<std::fs::Metadata> {
    if is_beyond_link(root, path) {
        return None;
    }
    root.join(as_path(path)).symlink_metadata().ok()
}

/// The permissions of the plain file at a path.
pub fn mode(root: &Path, path: &[u8]) -> Option<u32> {
    metadata(root, path).filter(std::fs::Metadata::is_file).map(|metadata| metadata.mode() & 0o7777)
}

/// The file or link at a path. As for git, nothing lies beyond a symbolic link.
pub fn read(root: &Path, path: &[u8]) -> io::Result<Option<Content>> {
    if is_beyond_link(root, path) {
        return Ok(None);
    }
    match read_at(&root.join(as_path(path))) {
        Err(error) if is_absent(&error) => Ok(None),
        result => result,
    }
}

fn read_at(path: &Path) -> io::Result<Option<Content>> {
    let metadata = fs_err::symlink_metadata(path)?;
    if metadata.is_symlink() {
        return Ok(Some(Content::Link(fs_err::read_link(path)?.into_os_string().into_vec())));
    }
    if !metadata.is_file() {
        return Ok(None);
    }
    Ok(Some(Content::File { bytes: fs_err::read(path)?, executable: is_executable(metadata.mode()) }))
}
