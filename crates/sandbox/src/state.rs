//! The private folder of a layout. Layers and copies last; the `session` folder is new for each sandbox.

use std::fs::TryLockError;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::error::SandboxError;
use crate::tree::{self, remove_tree};

/// The link in the private folder that says where the [`Temporary`] is.
const TEMPORARY: &str = "temporary";
const TEMPORARY_PREFIX: &str = "devagent-";

pub(crate) struct State {
    root: PathBuf,
    lock: std::fs::File,
    /// Copies that were moved into a worktree: the worktree, the path in it, and their place here.
    moved: Vec<(PathBuf, PathBuf, PathBuf)>,
}

/// A sandbox's own part of the system's temporary folder.
pub(crate) struct Temporary {
    /// The folder's name has only letters, digits and a hyphen.
    pub(crate) top: PathBuf,
    /// The empty folder inside `top` that `TMPDIR` names.
    pub(crate) folder: PathBuf,
}

impl State {
    /// Takes the folder for one sandbox: two overlays on the same upper layer would corrupt it.
    pub(crate) fn open(root: &Path) -> Result<Self, SandboxError> {
        fs_err::create_dir_all(root)?;
        let root = fs_err::canonicalize(root)?;
        let lock = fs_err::File::create(root.join("lock"))?.into_file();
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(SandboxError::Busy(root)),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
        remove_tree(&root.join("session"))?;
        remove_temporary(&root);
        Ok(Self { root, lock, moved: Vec::new() })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// A folder that lasts as long as this sandbox.
    pub(crate) fn session(&self, name: &str) -> io::Result<PathBuf> {
        made(self.root.join("session").join(name))
    }

    /// Makes the temporary folder of a backend that cannot mount, which lasts as long as this sandbox. Tests make
    /// sockets in `TMPDIR`, and a socket's whole path must fit in about 100 bytes, so the folder cannot lie in the
    /// private one.
    pub(crate) fn temporary(&self) -> io::Result<Temporary> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(TEMPORARY_PREFIX).permissions(std::fs::Permissions::from_mode(0o700));
        let made_in_system = builder.tempdir_in("/tmp").or_else(|_| builder.tempdir_in(&self.root))?;
        let top = fs_err::canonicalize(made_in_system.keep())?;
        fs_err::os::unix::fs::symlink(&top, self.root.join(TEMPORARY))?;
        Ok(Temporary { folder: made(top.join("tmp"))?, top })
    }

    /// An empty folder that stands for `source` as long as this sandbox lasts.
    pub(crate) fn fresh(&self, role: &str, source: &Path) -> io::Result<PathBuf> {
        let folder = self.session(role)?.join(key(source));
        remove_tree(&folder)?;
        made(folder)
    }

    /// The folder called `role` that is kept for `source`.
    pub(crate) fn lasting(&self, role: &str, source: &Path) -> io::Result<PathBuf> {
        made(self.root.join(role).join(key(source)))
    }

    /// Marks paths below `source` as deleted in its upper layer, unless commands have put something there.
    pub(crate) fn white_out(&self, source: &Path, paths: &[PathBuf]) -> io::Result<()> {
        let upper = self.lasting("upper", source)?;
        for relative in paths.iter().filter_map(|path| path.strip_prefix(source).ok()) {
            let place = upper.join(relative);
            let is_vacant = place.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
            let is_covered = || relative.ancestors().any(|folder| is_opaque(&upper.join(folder)));
            if is_vacant && !tree::crosses_link(&upper, relative) && !is_covered() {
                place.parent().map_or(Ok(()), fs_err::create_dir_all)?;
                make_whiteout(&place)?;
            }
        }
        Ok(())
    }

    /// Leaves only those paths of `source` to be seen through its overlay.
    pub(crate) fn white_out_all_but(&self, source: &Path, kept: &[&PathBuf]) -> io::Result<()> {
        let upper = self.lasting("upper", source)?;
        let mut unwanted = Vec::new();
        let mut pending = vec![source.to_owned()];
        while let Some(folder) = pending.pop() {
            if kept.contains(&&folder) {
                continue;
            }
            for child in tree::children(&folder) {
                if !kept.iter().any(|path| path.starts_with(&child)) {
                    unwanted.push(child);
                    continue;
                }
                // An earlier sandbox may not have needed it.
                let relative = child.strip_prefix(source).unwrap_or(&child);
                let is_whiteout =
                    upper.join(relative).metadata().is_ok_and(|metadata| metadata.file_type().is_char_device());
                if is_whiteout && !tree::crosses_link(&upper, relative) {
                    fs_err::remove_file(upper.join(relative))?;
                }
                pending.push(child);
            }
        }
        self.white_out(source, &unwanted)
    }

    /// Where the copy of `source` belongs. It exists only once it is whole.
    pub(crate) fn copy_of(&self, source: &Path) -> PathBuf {
        self.root.join("copies").join(key(source))
    }

    /// Moves a copy into the worktree until this sandbox ends, so that resetting the tree does not destroy it.
    pub(crate) fn move_into_worktree(&mut self, source: &Path, worktree: &Path, relative: &Path) -> io::Result<()> {
        let copy = self.copy_of(source);
        let place = worktree.join(relative);
        match fs_err::rename(&copy, &place) {
            Ok(()) => self.moved.push((worktree.to_owned(), relative.to_owned(), copy)),
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                tree::Copier { leave_out: &|_| false, rewriter: None }.copy(&copy, &place)?;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

impl Drop for State {
    // Whatever fails here is made again, or removed, by the next start.
    fn drop(&mut self) {
        for (worktree, relative, copy) in &self.moved {
            if !tree::crosses_link(worktree, relative) && worktree.join(relative).is_dir() {
                let _ = fs_err::rename(worktree.join(relative), copy);
            }
        }
        remove_temporary(&self.root);
        // Closing is not enough while a child that another thread has just forked shares the file.
        let _ = self.lock.unlock();
    }
}

/// Anything that cannot be removed is left to the system, which clears its temporary folder in time.
fn remove_temporary(root: &Path) {
    let link = root.join(TEMPORARY);
    let top = link.read_link().ok().filter(|top| tree::name_of(top).starts_with(TEMPORARY_PREFIX));
    if let Some(top) = top {
        let _ = remove_tree(&top);
    }
    let _ = fs_err::remove_file(link);
}

fn made(folder: PathBuf) -> io::Result<PathBuf> {
    fs_err::create_dir_all(&folder)?;
    Ok(folder)
}

/// Whether commands removed this folder and made it anew. A whiteout in it would be listed as a broken entry.
fn is_opaque(folder: &Path) -> bool {
    rustix::fs::lgetxattr(folder, "user.overlay.opaque", &mut [0_u8; 1][..]).is_ok()
}

/// overlayfs reads device 0 as a deleted file. Anyone may make one since Linux 5.8, before overlays were open to all.
#[cfg(target_os = "linux")]
fn make_whiteout(path: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, FileType, Mode};
    rustix::fs::mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), 0)
        .map_err(|error| io::Error::new(error.kind(), format!("cannot create {}: {error}", path.display())))
}

#[cfg(not(target_os = "linux"))]
fn make_whiteout(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// A short name for a path. If the hash changes with Rust's version, a cache is merely cold once.
fn key(source: &Path) -> String {
    let mut hasher = DefaultHasher::new();
    source.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
