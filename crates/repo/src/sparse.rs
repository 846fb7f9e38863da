//! What the sparse checkout of a partial clone leaves out. Worktrees and searches leave it out too, since git would have
//! to fetch it. Every tree that is stored still has it. A full clone has every file at hand, and so hides none.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use protocol::Oid;

use crate::git::Git;
use crate::objects::{Entries, Entry};
use crate::raw_path::{self, RawPath, as_path, folders, shown};
use crate::{Repo, Result};

#[derive(Default)]
pub(crate) struct Sparse {
    /// The top-most files and folders that are left out.
    absent: BTreeSet<RawPath>,
    /// The folders that hold them.
    above: HashSet<RawPath>,
    /// What is left of each tree that has been asked about.
    narrowed: Mutex<HashMap<Oid, Oid>>,
}

impl Sparse {
    fn find(repo: &Repo) -> Result<Self> {
        let mut this = Self::default();
        if !repo.settings.is_on("core.sparseCheckout") || !repo.settings.is_partial_clone() {
            return Ok(this);
        }
        let listing = repo.git.run(&["ls-files", "-t", "-z"])?;
        let mut skipped = Vec::new();
        let mut wanted = HashSet::new();
        for record in raw_path::split(&listing) {
            match record {
                [b'S', b' ', path @ ..] => skipped.push(path),
                [_, b' ', path @ ..] => wanted.extend(folders(path)),
                _ => {}
            }
        }
        let is_absent =
            |part: &&[u8]| !wanted.contains(part) && repo.root().join(as_path(part)).symlink_metadata().is_err();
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

    fn narrowed(&self) -> MutexGuard<'_, HashMap<Oid, Oid>> {
        self.narrowed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Repo {
    /// The top-most files and folders that a sparse checkout leaves out.
    pub fn left_out_by_sparse_checkout(&self) -> Result<Vec<String>> {
        Ok(self.sparse()?.absent.iter().map(|path| shown(path)).collect())
    }

    /// As of the last snapshot.
    pub(crate) fn sparse(&self) -> Result<Arc<Sparse>> {
        let known = self.sparse.lock().unwrap_or_else(PoisonError::into_inner).clone();
        known.map_or_else(|| self.refresh_sparse(), Ok)
    }

    pub(crate) fn refresh_sparse(&self) -> Result<Arc<Sparse>> {
        let sparse = Arc::new(Sparse::find(self)?);
        *self.sparse.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::clone(&sparse));
        Ok(sparse)
    }

    /// The entries of a tree that the checkout has a place for.
    pub(crate) fn visible_entries(&self, tree: &Oid) -> Result<Entries> {
        let sparse = self.sparse()?;
        let mut entries = self.entries(tree)?;
        entries.retain(|path, _| !sparse.hides(path));
        Ok(entries)
    }

    /// A tree of only those entries.
    pub(crate) fn visible_tree(&self, tree: &Oid) -> Result<Oid> {
        let sparse = self.sparse()?;
        if sparse.is_empty() {
            return Ok(tree.clone());
        }
        if let Some(known) = sparse.narrowed().get(tree) {
            return Ok(known.clone());
        }
        let scratch = self.scratch()?;
        let git = self.git.with_index(&scratch.path().join("index")).dense();
        add_entries(&git, &self.visible_entries(tree)?)?;
        let narrowed = git.write_tree()?;
        sparse.narrowed().insert(tree.clone(), narrowed.clone());
        Ok(narrowed)
    }

    /// Makes that git's index the whole tree. Before 2.39, `read-tree` would fetch every file that is missing.
    pub(crate) fn fill_index(&self, git: &Git, tree: &Oid) -> Result<()> {
        git.run(&["read-tree", self.visible_tree(tree)?.as_str()])?;
        self.add_hidden_entries(git, tree)
    }

    /// Adds the rest of a tree to an index that has its [`Self::visible_tree`], marked so that git does not miss the files.
    pub(crate) fn add_hidden_entries(&self, git: &Git, tree: &Oid) -> Result<()> {
        let sparse = self.sparse()?;
        if sparse.is_empty() {
            return Ok(());
        }
        let mut hidden = self.entries(tree)?;
        hidden.retain(|path, _| sparse.hides(path));
        add_entries(git, &hidden)?;
        git.feed(&["update-index", "--skip-worktree", "-z", "--stdin"], &raw_path::join(hidden.keys())).map(drop)
    }
}

/// Git does not look for the objects that are named in this way.
fn add_entries(git: &Git, entries: &Entries) -> Result<()> {
    let record =
        |(path, Entry { mode, oid }): (&RawPath, &Entry)| [format!("{mode:o} {oid}\t").as_bytes(), path].concat();
    git.feed(&["update-index", "--add", "-z", "--index-info"], &raw_path::join(entries.iter().map(record))).map(drop)
}
