//! Measures, copies and removes trees of files, without ever following a link.

use std::collections::VecDeque;
use std::fs::{Metadata, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use wildmatch::WildMatch;

use crate::rewrite::PathRewriter;

/// Removes a folder, even one with overlayfs's mode-000 work folders or read-only caches. It need not exist.
pub fn remove_tree(dir: &Path) -> io::Result<()> {
    match fs_err::remove_dir_all(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            make_writable(dir)?;
            fs_err::remove_dir_all(dir)
        }
        other => other,
    }
}

fn make_writable(root: &Path) -> io::Result<()> {
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        if fs_err::symlink_metadata(&path)?.is_dir() {
            fs_err::set_permissions(&path, Permissions::from_mode(0o700))?;
            for entry in fs_err::read_dir(&path)? {
                pending.push(entry?.path());
            }
        }
    }
    Ok(())
}

/// The entries of a folder, or none if it cannot be read.
pub(crate) fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The paths below a folder that fit a pattern, in whose names `*` and `?` stand for any characters. A pattern that ends
/// in `/` fits only folders.
pub fn matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut paths = vec![folder.to_owned()];
    for name in pattern.split_terminator('/') {
        if name.contains(['*', '?']) {
            let wanted = WildMatch::new(name);
            paths =
                paths.iter().flat_map(|path| children(path)).filter(|child| wanted.matches(&name_of(child))).collect();
        } else {
            paths = paths.iter().map(|path| path.join(name)).collect();
        }
    }
    paths.retain(|path| if pattern.ends_with('/') { path.is_dir() } else { path.exists() });
    paths
}

pub(crate) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The text at the start of a regular file. Anything else reads as empty, since a pipe would block.
pub(crate) fn read_start(file: &Path, max_bytes: u64) -> String {
    let mut bytes = Vec::new();
    if file.is_file() {
        let _ = std::fs::File::open(file).and_then(|opened| opened.take(max_bytes).read_to_end(&mut bytes));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Writes a file below a folder that commands can write, and never through a link that they left there.
pub(crate) fn write_within(root: &Path, relative: &Path, text: &str) -> io::Result<()> {
    let file = root.join(relative);
    if crosses_link(root, relative) || file.is_dir() {
        return Ok(());
    }
    // A pipe in its place would block the write.
    let _ = fs_err::remove_file(&file);
    file.parent().map_or(Ok(()), fs_err::create_dir_all)?;
    fs_err::write(file, text)
}

/// Whether any part of `relative`, below `root`, is a link.
pub(crate) fn crosses_link(root: &Path, relative: &Path) -> bool {
    relative.ancestors().any(|part| !part.as_os_str().is_empty() && root.join(part).is_symlink())
}

#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub(crate) bytes: u64,
    pub(crate) entries: u64,
}

/// The size of a file or folder, or `None` as soon as it passes `limit`.
pub(crate) fn measure(root: &Path, limit: Size) -> Option<Size> {
    let mut size = Size { bytes: 0, entries: 0 };
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(metadata) = path.symlink_metadata() else { continue };
        size.entries += 1;
        if metadata.is_dir() {
            pending.extend(fs_err::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
        } else {
            size.bytes += metadata.len();
        }
        if size.bytes > limit.bytes || size.entries + pending.len() as u64 > limit.entries {
            return None;
        }
    }
    Some(size)
}

/// The topmost matches among the first `max_entries` below a folder, breadth first.
pub(crate) fn find(root: &Path, max_entries: u64, matches: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut seen = 0;
    let mut pending = VecDeque::from([root.to_owned()]);
    while let Some(folder) = pending.pop_front() {
        for entry in fs_err::read_dir(folder).into_iter().flatten().flatten() {
            seen += 1;
            if seen > max_entries {
                return found;
            } else if matches(&entry.path()) {
                found.push(entry.path());
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push_back(entry.path());
            }
        }
    }
    found
}

/// Copies with modes and times. The standard library clones files where the disk can.
pub(crate) struct Copier<'a> {
    pub(crate) leave_out: &'a dyn Fn(&Path) -> bool,
    pub(crate) rewriter: Option<&'a PathRewriter>,
}

impl Copier<'_> {
    /// Returns whether `to` was made. Sockets, pipes, and files that are unreadable or have just vanished are skipped.
    pub(crate) fn copy(&self, from: &Path, to: &Path) -> io::Result<bool> {
        if (self.leave_out)(from) {
            return Ok(false);
        }
        match self.copy_entry(from, to) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => Ok(false),
            other => other,
        }
    }

    fn copy_entry(&self, from: &Path, to: &Path) -> io::Result<bool> {
        let metadata = fs_err::symlink_metadata(from)?;
        if metadata.is_dir() {
            if !self.copy_folder(from, to)? {
                return Ok(false);
            }
        } else if metadata.is_symlink() {
            let target = fs_err::read_link(from)?;
            let target = match self.rewriter {
                Some(rewriter) => rewriter.link(from, &target),
                None => Some(target),
            };
            let Some(target) = target else { return Ok(false) };
            fs_err::os::unix::fs::symlink(target, to)?;
        } else if !metadata.is_file() {
            return Ok(false);
        } else if let Some(text) = self.rewriter.and_then(|rewriter| rewriter.file(from, metadata.len())) {
            fs_err::write(to, text)?;
            fs_err::set_permissions(to, metadata.permissions())?;
            // With its old time, Python might go on using the bytecode that holds the old path.
            if to.extension().is_some_and(|extension| extension == "py") {
                return Ok(true);
            }
        } else {
            fs_err::copy(from, to)?;
        }
        keep_times(&metadata, to)?;
        Ok(true)
    }

    /// A folder whose whole content is left out is left out too: Python would import it as an empty package.
    fn copy_folder(&self, from: &Path, to: &Path) -> io::Result<bool> {
        let entries = fs_err::read_dir(from)?.collect::<io::Result<Vec<_>>>()?;
        fs_err::create_dir_all(to)?;
        let mut wanted = entries.is_empty();
        for entry in entries {
            wanted |= self.copy(&entry.path(), &to.join(entry.file_name()))?;
        }
        if !wanted {
            fs_err::remove_dir(to)?;
        }
        Ok(wanted)
    }
}

fn keep_times(original: &Metadata, copy: &Path) -> io::Result<()> {
    let time = Timespec { tv_sec: original.mtime(), tv_nsec: original.mtime_nsec() };
    let times = Timestamps { last_access: time, last_modification: time };
    Ok(rustix::fs::utimensat(CWD, copy, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

/// Creates the parents of a free path, and removes the empty folder that an earlier mount may have left at it.
pub(crate) fn prepare_path(path: &Path) -> io::Result<()> {
    let _ = fs_err::remove_dir(path);
    path.parent().map_or(Ok(()), fs_err::create_dir_all)
}
