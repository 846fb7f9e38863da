//! Gets a folder of packages into an installer's worktree, and out again in a form that any later sandbox can use.

use std::io;
use std::path::Path;

use crate::repoint::Repoint;
use crate::tree::Copier;
use crate::{Backend, Layout, furnish};

impl Backend {
    /// Copies a folder that was made for the checkout to that path in the worktree.
    pub fn copy_in(&self, layout: &Layout, source: &Path, relative: &Path) -> io::Result<()> {
        let repoint = (!self.mounts()).then(|| Repoint::new(&layout.checkout, &layout.worktree));
        let place = layout.worktree.join(relative);
        furnish::make_way(&place)?;
        Copier { leave_out: &|_| false, repoint: repoint.as_ref() }.copy(source, &place).map(drop)
    }

    /// The reverse, once the sandbox is closed. The result can be a [`crate::Substitute`]'s source.
    pub fn take_out(&self, layout: &Layout, relative: &Path, destination: &Path) -> io::Result<()> {
        let place = layout.worktree.join(relative);
        if crate::tree::crosses_link(&layout.worktree, relative) {
            return Err(io::Error::other(format!("{} is a link", relative.display())));
        }
        furnish::make_way(destination)?;
        if self.mounts() {
            return fs_err::rename(place, destination);
        }
        let repoint = Repoint::new(&layout.worktree, &layout.checkout);
        Copier { leave_out: &|_| false, repoint: Some(&repoint) }.copy(&place, destination).map(drop)
    }
}
