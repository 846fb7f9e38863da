//! Gets a folder of packages into an installer's worktree, and out again in a form that any later sandbox can use.

use std::io;
use std::path::{Path, PathBuf};

use crate::rewrite::PathRewriter;
use crate::tree::{self, Copier};
use crate::{Backend, Layout};

impl Backend {
    /// Copies a folder that was made for the checkout to that path in the worktree.
    pub fn copy_in(&self, layout: &Layout, source: &Path, relative: &Path) -> io::Result<()> {
        let place = within_worktree(layout, relative)?;
        let rewriter =
            PathRewriter::new(&layout.checkout, &layout.worktree).for_folder(source, &layout.checkout.join(relative));
        tree::prepare_path(&place)?;
        copy(source, &place, (!self.mounts()).then_some(&rewriter))
    }

    /// Moves a folder out of the worktree, once the sandbox is closed. The result can be a [`crate::Substitute`]'s
    /// source.
    pub fn take_out(&self, layout: &Layout, relative: &Path, destination: &Path) -> io::Result<()> {
        let place = within_worktree(layout, relative)?;
        tree::prepare_path(destination)?;
        if !self.mounts() {
            return copy(&place, destination, Some(&PathRewriter::new(&layout.worktree, &layout.checkout)));
        }
        match fs_err::rename(&place, destination) {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => copy(&place, destination, None),
            other => other,
        }
    }
}

/// The tree, or an installer, may have put a link to the user's files there.
fn within_worktree(layout: &Layout, relative: &Path) -> io::Result<PathBuf> {
    if tree::crosses_link(&layout.worktree, relative) {
        return Err(io::Error::other(format!("{} is a link, or lies behind one", relative.display())));
    }
    Ok(layout.worktree.join(relative))
}

/// The source may be a link to the folder, but it must exist.
fn copy(from: &Path, to: &Path, rewriter: Option<&PathRewriter>) -> io::Result<()> {
    fs_err::metadata(from)?;
    Copier { leave_out: &|_| false, rewriter }.copy(&from.join(""), to).map(drop)
}
