//! Looks at each changed file before git stores it, so that no secret and no bulky leftover reaches the repository.

use std::ffi::OsStr;
use std::fmt;

use cap_std::fs::Dir;
use protocol::text::decode;

use super::walk::Stamps;
use super::{State, Worktree};
use crate::edit::Files;
use crate::filters::Filter;
use crate::raw_path::{RawPath, as_path, lossy};
use crate::{Result, git};

/// A larger new file is a dump, a download or a build's product.
const LARGEST_FILE_MB: u64 = 10;
/// Where the new files are larger together, the largest go, but none as small as a source file.
const ALL_NEW_FILES: u64 = 50 << 20;
const LARGEST_SOURCE: u64 = 256 << 10;

/// A file whose change was not captured. Its `Display` is a message for the builder and for the user.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LeftOut {
    pub path: String,
    pub reason: Reason,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Secret,
    StrayMask,
    Private,
    Filtered,
    Large,
    Sparse,
}

impl fmt::Display for LeftOut {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let path = protocol::text::headline(&self.path, 200);
        match self.reason {
            Reason::Secret => write!(
                formatter,
                "a secret was written to {path}, so that file's change is left out. Read the value at run time instead."
            ),
            Reason::StrayMask => {
                write!(formatter, "the change to {path} is left out: {}.", secrets::StrayMask)
            }
            Reason::Private => write!(
                formatter,
                "the change to {path} is left out: it is untracked and holds secrets, so it must be changed by hand."
            ),
            Reason::Filtered => write!(
                formatter,
                "the change to {path} is left out: its git filter was not run, so it would be stored in the clear."
            ),
            Reason::Sparse => write!(
                formatter,
                "{path} is left out of the change: it is outside the user's sparse checkout. Use a folder that exists."
            ),
            Reason::Large => write!(
                formatter,
                "{path} is left out of the change for its size: a file may have {LARGEST_FILE_MB} MB, and all new \
                 ones {} MB. If it is needed, commit a script that makes it.",
                ALL_NEW_FILES >> 20
            ),
        }
    }
}

pub(super) struct CaptureFilter<'a> {
    worktree: &'a Worktree,
    state: &'a State,
    stamps: &'a Stamps,
    /// The worktree's folder. No link that a command has made leads out of it.
    dir: Dir,
    largest_new_file: u64,
}

impl<'a> CaptureFilter<'a> {
    /// `new` are all the files that the base lacks and git does not ignore.
    pub fn new(worktree: &'a Worktree, state: &'a State, stamps: &'a Stamps, new: &[&[u8]]) -> Result<Self> {
        let dir = Dir::open_ambient_dir(&worktree.path, cap_std::ambient_authority())?;
        let largest_new_file = largest_that_fits(new.iter().map(|path| stamps[*path].size()).collect());
        Ok(Self { worktree, state, stamps, dir, largest_new_file })
    }

    /// The paths that must not be stored. In the other files, masks are replaced by the values that they stand for.
    pub fn refusals(&self, paths: &[&[u8]]) -> Result<Vec<(RawPath, Reason)>> {
        let repo = &self.worktree.repo;
        let filters = repo.filters(&self.worktree.git, paths)?;
        // A command may have taken a file's filter out of the worktree's attributes.
        let encrypted = repo.encrypted(paths)?;
        let sparse = repo.sparse()?;
        let mut refusals = Vec::new();
        for &path in paths {
            let filter = filters.get(path).copied();
            let skips_filter =
                filter == Some(Filter::Skipped) || (encrypted.contains_key(path) && filter != Some(Filter::Encrypting));
            let reason = if self.worktree.private_files.contains(path) && !self.state.entries.contains_key(path) {
                Some(Reason::Private)
            } else if sparse.is_in_the_way_of(path) {
                Some(Reason::Sparse)
            } else if skips_filter && !self.is_stored_as_it_is(path)? {
                Some(Reason::Filtered)
            } else if !self.worktree.is_filtered {
                None
            } else if filter != Some(Filter::Pointer) && self.is_too_large(path)? {
                Some(Reason::Large)
            } else {
                self.reason_in_text(path, filter == Some(Filter::Encrypting))?
            };
            refusals.extend(reason.map(|reason| (path.to_vec(), reason)));
        }
        Ok(refusals)
    }

    /// Whether the user's own file is what the base has, which shows that its filter hides nothing.
    fn is_stored_as_it_is(&self, path: &[u8]) -> Result<bool> {
        let Some(entry) = self.state.entries.get(path) else { return Ok(false) };
        Ok(unfiltered_id(&self.worktree.repo.git, path)?.is_some_and(|id| id == entry.oid))
    }

    fn is_too_large(&self, path: &[u8]) -> Result<bool> {
        let size = self.stamps[path].size();
        let git = &self.worktree.git;
        if let Some(entry) = self.state.entries.get(path) {
            if size <= LARGEST_FILE_MB << 20 {
                return Ok(false);
            }
            let old_size = lossy(&git.run(&["cat-file", "-s", entry.oid.as_str()])?).trim().parse().unwrap_or(0_u64);
            return Ok(size / 2 > old_size);
        }
        if size <= self.largest_new_file {
            return Ok(false);
        }
        // A file that was only moved must arrive, or the change would delete it.
        let mut gone = self.state.entries.iter().filter(|(path, _)| !self.stamps.contains_key(*path)).peekable();
        let id = if gone.peek().is_some() { unfiltered_id(git, path)? } else { None };
        Ok(!gone.any(|(_, entry)| Some(&entry.oid) == id.as_ref()))
    }

    fn reason_in_text(&self, path: &[u8], is_encrypted: bool) -> Result<Option<Reason>> {
        let file = as_path(path);
        let is_readable =
            |metadata: cap_std::fs::Metadata| metadata.is_file() && metadata.len() <= LARGEST_FILE_MB << 20;
        if !self.dir.symlink_metadata(file).is_ok_and(is_readable) {
            return Ok(None);
        }
        // A process that a command left behind may have deleted it just now.
        let Ok(bytes) = self.dir.read(file) else { return Ok(None) };
        let text = decode(&bytes);
        if !is_encrypted && self.worktree.repo.leak_in(&lossy(path), &text, Some(&self.state.base))?.is_some() {
            return Ok(Some(Reason::Secret));
        }
        if secrets::may_hold_mask(&text) { self.restore_masks(path) } else { Ok(None) }
    }

    fn restore_masks(&self, path: &[u8]) -> Result<Option<Reason>> {
        let repo = &self.worktree.repo;
        let name = lossy(path);
        let Ok(files) = Files::open(&self.worktree.path) else { return Ok(None) };
        let Ok(text) = files.read(&name) else { return Ok(None) };
        // A new file has no earlier text, and git then prints nothing.
        let source = decode(&self.worktree.git.attempt(&["cat-file", "--filters", &format!(":0:{name}")], &[])?.stdout);
        let is_restored = match repo.restore_masks(&text, &source, &self.state.base) {
            Ok(restored) => restored == text || files.write(&name, &restored).is_ok(),
            Err(secrets::StrayMask) => false,
        };
        Ok((!is_restored).then_some(Reason::StrayMask))
    }
}

/// The id that the working file would have as a blob, if it can be read. Nothing is stored.
fn unfiltered_id(git: &git::Git, path: &[u8]) -> Result<Option<protocol::Oid>> {
    let args = [OsStr::new("hash-object"), OsStr::new("--no-filters"), OsStr::new("--"), as_path(path).as_os_str()];
    let output = git.attempt(&args, &[])?;
    Ok(output.status.success().then(|| git::oid(&output.stdout)))
}

/// The size up to which new files are taken, so that together they stay within their limit.
fn largest_that_fits(mut sizes: Vec<u64>) -> u64 {
    sizes.sort_unstable();
    let mut total = 0;
    for size in sizes {
        total += size;
        if total > ALL_NEW_FILES {
            return size.saturating_sub(1).clamp(LARGEST_SOURCE, LARGEST_FILE_MB << 20);
        }
    }
    LARGEST_FILE_MB << 20
}
