//! The paths that the sparse checkout of a partial clone leaves out. Worktrees and searches leave them out too, since
//! git would have to fetch them. Every stored tree still has them. A full clone has every file at hand, and so hides
//! none.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use protocol::Oid;

use crate::Result;
use crate::git::Git;
use crate::raw_path::{self, RawPath, as_path, folders};
use crate::settings::Settings;

#[derive(Default)]
pub(crate) struct Sparse {
    /// The top-most files and folders that are left out.
    absent: BTreeSet<RawPath>,
    /// The folders that hold them.
    above: HashSet<RawPath>,
    /// The visible part of each tree that has been asked about.
    narrowed: Mutex<HashMap<Oid, Oid>>,
}

impl Sparse {
    pub fn find(git: &Git, settings: &Settings, root: &Path) -> Result<Self> {
        let mut this = Self::default();
        if !settings.is_on("core.sparseCheckout") || !settings.is_partial_clone() {
            return Ok(this);
        }
        let listing = git.run(&["ls-files", "-t", "-z"])?;
        let mut skipped = Vec::new();
        let mut wanted = HashSet::new();
        for record in raw_path::split(&listing) {
            match record {
                [b'S', b' ', path @ ..] => skipped.push(path),
                [_, b' ', path @ ..] => wanted.extend(folders(path)),
                _ => {}
            }
        }
        let is_absent = |part: &&[u8]| !wanted.contains(part) && root.join(as_path(part)).symlink_metadata().is_err();
        for path in skipped {
            if !this.hides(path)
                && let Some(top) = folders(path).chain([path]).find(is_absent)
            {
                this.above.extend(folders(top).map(<[u8]>::to_vec));
                this.absent.insert(top.to_vec());
            }
        }
        Ok(this)
    }

    pub fn absent(&self) -> impl Iterator<Item = &RawPath> {
        self.absent.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.absent.is_empty()
    }

    pub fn hides(&self, path: &[u8]) -> bool {
        !self.is_empty() && folders(path).chain([path]).any(|part| self.absent.contains(part))
    }

    /// Whether a file at this path would replace something that is left out, or lie among it.
    pub fn is_in_the_way_of(&self, path: &[u8]) -> bool {
        self.hides(path) || self.above.contains(path)
    }

    pub fn narrowed(&self) -> MutexGuard<'_, HashMap<Oid, Oid>> {
        self.narrowed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
