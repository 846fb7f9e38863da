//! Walking a worktree, and telling from file metadata whether anything changed.

use std::collections::HashMap;
use std::fs::{Metadata, Permissions};
use std::hash::{DefaultHasher, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::raw_path::{RawPath, as_path, folders};
use crate::transaction::is_absent;
use crate::{RepoError, Result};

const MAX_DEPTH: usize = 200;
/// Writing a larger file twice within one tick of the clock is not a risk worth reading it for.
const MAX_DIGESTED: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Folder,
    /// A regular file or a symbolic link.
    File,
    ReadOnlyFile,
    /// A socket, pipe or device.
    Special,
}

/// Visits what is below `root`, and enters a folder if the visitor returns true. Links are not followed.
pub fn walk(root: &Path, mut visit: impl FnMut(&[u8], Kind, &Metadata) -> Result<bool>) -> Result<()> {
    let mut pending = vec![(RawPath::new(), fs_err::symlink_metadata(root)?)];
    while let Some((prefix, metadata)) = pending.pop() {
        let folder = root.join(as_path(&prefix));
        if folders(&prefix).count() > MAX_DEPTH {
            return Err(RepoError::TooDeep { path: folder, limit: MAX_DEPTH });
        }
        grant(&folder, &metadata, 0o700)?;
        // A command may have left a process behind that is still deleting files.
        let Some(entries) = unless_absent(fs_err::read_dir(&folder))? else { continue };
        for entry in entries {
            let entry = entry?;
            let Some(metadata) = unless_absent(entry.metadata())? else { continue };
            let kind = match metadata.file_type() {
                kind if kind.is_dir() => Kind::Folder,
                kind if kind.is_file() && metadata.mode() & 0o600 != 0o600 => Kind::ReadOnlyFile,
                kind if kind.is_file() || kind.is_symlink() => Kind::File,
                _ => Kind::Special,
            };
            let mut path = [&prefix[..], entry.file_name().as_bytes()].concat();
            if visit(&path, kind, &metadata)? && kind == Kind::Folder {
                path.push(b'/');
                pending.push((path, metadata));
            }
        }
    }
    Ok(())
}

/// Gives the owner back the permissions that a command took away.
pub fn grant(path: &Path, metadata: &Metadata, bits: u32) -> Result<()> {
    if metadata.mode() & bits != bits {
        fs_err::set_permissions(path, Permissions::from_mode(metadata.mode() | bits))?;
    }
    Ok(())
}

/// Removes whatever is there, write-protected folders included.
pub fn remove(path: &Path) -> Result<()> {
    let Some(metadata) = unless_absent(fs_err::symlink_metadata(path))? else { return Ok(()) };
    if !metadata.is_dir() {
        unless_absent(fs_err::remove_file(path))?;
    } else if fs_err::remove_dir_all(path).is_err() {
        walk(path, |_, _, _| Ok(true))?;
        fs_err::remove_dir_all(path)?;
    }
    Ok(())
}

fn unless_absent<T>(outcome: std::io::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if is_absent(&error) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

pub type Stamps = HashMap<RawPath, Stamp>;

pub struct Stamp {
    identity: (u64, u64, u32),
    times: [i64; 4],
    /// A hash of the content, kept only for a file so fresh that another write could get the same time stamp.
    digest: Option<u64>,
}

impl Stamp {
    pub fn size(&self) -> u64 {
        self.identity.1
    }

    /// The file's stamp, and whether it has changed since `old`. `now` is from before the walk began.
    pub fn take(root: &Path, path: &[u8], metadata: &Metadata, old: Option<&Self>, now: SystemTime) -> (Self, bool) {
        let digest = || {
            let mut hasher = DefaultHasher::new();
            hasher.write(&fs_err::read(root.join(as_path(path))).ok()?);
            Some(hasher.finish())
        };
        let is_small_file = metadata.is_file() && metadata.len() <= MAX_DIGESTED;
        let stamp = Self {
            identity: (metadata.ino(), metadata.len(), metadata.mode()),
            times: [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()],
            digest: (is_small_file && is_fresh(metadata, now)).then(digest).flatten(),
        };
        let is_same = old.is_some_and(|old| {
            (old.identity, old.times) == (stamp.identity, stamp.times)
                && (old.digest.is_none() || old.digest == stamp.digest.or_else(digest))
        });
        (stamp, !is_same)
    }
}

fn is_fresh(metadata: &Metadata, now: SystemTime) -> bool {
    let nanos = u32::try_from(metadata.ctime_nsec()).unwrap_or(0);
    let changed = UNIX_EPOCH + Duration::new(u64::try_from(metadata.ctime()).unwrap_or(0), nanos);
    // No fraction suggests a file system that counts in whole seconds.
    let tick = Duration::from_millis(if nanos == 0 { 2000 } else { 20 });
    changed + tick > now
}
