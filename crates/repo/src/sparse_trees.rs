//! Trees and indexes as a sparse checkout sees them.

use std::sync::{Arc, PoisonError};

use protocol::Oid;

use crate::git::Git;
use crate::objects::{Entries, Entry};
use crate::raw_path::{self, RawPath, lossy};
use crate::sparse::Sparse;
use crate::{Repo, Result};

impl Repo {
    /// The top-most files and folders that a sparse checkout leaves out.
    pub fn left_out_by_sparse_checkout(&self) -> Result<Vec<String>> {
        Ok(self.sparse()?.absent().map(|path| lossy(path)).collect())
    }

    /// The sparse checkout as it was at the last snapshot.
    pub(crate) fn sparse(&self) -> Result<Arc<Sparse>> {
        let known = self.sparse.lock().unwrap_or_else(PoisonError::into_inner).clone();
        known.map_or_else(|| self.refresh_sparse(), Ok)
    }

    pub(crate) fn refresh_sparse(&self) -> Result<Arc<Sparse>> {
        let sparse = Arc::new(Sparse::find(&self.git, &self.settings, self.root())?);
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

    /// A tree of only the [`Self::visible_entries`].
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
