//! The record of what `apply` wrote for a run. It holds the files' contents, so `undo` needs neither the run's branch
//! nor its commits.

use std::collections::BTreeMap;
use std::path::Path;

use protocol::{Oid, RunId};
use serde::{Deserialize, Serialize};

use super::edit::{Edit, Folders};
use super::{Presence, changes, disk, markers};
use crate::merge::Merged;
use crate::raw_path::{folders, lossy};
use crate::{Repo, Result, store};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Receipt {
    /// The edits, oldest first. A file has one for each `apply` that wrote it.
    edits: Vec<Edit>,
    /// The folders that were the user's. `undo` removes none of them, and gives their modes to those that it makes again.
    pub(super) folders: Folders,
    /// The branch that was checked out, if one was.
    pub branch: Option<String>,
}

impl Receipt {
    pub fn load(repo: &Repo, run: &RunId) -> Result<Option<Self>> {
        Ok(store::read(&repo.store().receipt(run))?)
    }

    /// Stands in for the receipt of an `apply` that left none, and that wrote those paths of the change `from`→`to`.
    pub fn from_commits(repo: &Repo, from: &Oid, to: &Oid, paths: &[String]) -> Result<Self> {
        let mut edits = changes::edits_between(repo, from, to)?.0;
        edits.retain(|edit| paths.contains(&lossy(&edit.path)));
        for edit in &mut edits {
            if let Some(marked) = edit_that_marked(repo, edit)? {
                *edit = marked;
            }
        }
        Ok(Self { edits, ..Self::default() })
    }

    /// For a run that is undone: the part of its receipt whose files lacked the change then, and have it now.
    pub fn returned(repo: &Repo, run: &RunId) -> Result<Self> {
        let mut receipt = Self::load(repo, run)?.unwrap_or_default();
        let files = receipt.presence(repo)?;
        receipt.retain(|path| files.get(&lossy(path)) == Some(&Presence::Whole));
        Ok(if receipt.is_empty() { Self::default() } else { receipt })
    }

    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    pub fn paths(&self) -> Vec<String> {
        self.by_path().into_keys().map(lossy).collect()
    }

    /// How much each file still holds of what was written to it.
    pub fn presence(&self, repo: &Repo) -> Result<BTreeMap<String, Presence>> {
        let mut found = BTreeMap::new();
        for (path, edits) in self.by_path() {
            let before = edits[0].before.as_ref();
            let after = edits[edits.len() - 1].after.as_ref();
            if before != after {
                found.insert(lossy(path), Presence::of(repo, path, before, after)?);
            }
        }
        Ok(found)
    }

    pub(super) fn retain(&mut self, is_wanted: impl Fn(&[u8]) -> bool) {
        self.edits.retain(|edit| is_wanted(&edit.path));
    }

    /// Whether every file that was written is again as it was before, as after `git stash` or `git restore`.
    pub fn is_reverted(&self, repo: &Repo) -> Result<bool> {
        for (path, edits) in self.by_path() {
            let content = disk::read(repo.root(), path)?;
            if content != edits[0].before {
                return Ok(false);
            }
        }
        Ok(!self.edits.is_empty())
    }

    /// Each file's edits, oldest first.
    pub(super) fn by_path(&self) -> BTreeMap<&[u8], Vec<&Edit>> {
        let mut all: BTreeMap<&[u8], Vec<&Edit>> = BTreeMap::new();
        for edit in &self.edits {
            all.entry(&edit.path).or_default().push(edit);
        }
        all
    }

    pub(super) fn add(&mut self, root: &Path, edits: &[Edit]) {
        // A folder above an earlier edit is either known already, or was made for that edit.
        let earlier: Vec<&[u8]> = self.edits.iter().flat_map(|edit| folders(&edit.path)).collect();
        self.folders.add(Folders::above(root, edits), |folder| !earlier.contains(&folder));
        self.edits.extend_from_slice(edits);
    }
}

/// If merging `change` left the markers that its file has now, the edit that did so. The user's version is worked out
/// from the markers, and counts only if merging into it gives this very file again.
fn edit_that_marked(repo: &Repo, change: &Edit) -> Result<Option<Edit>> {
    let current = disk::read(repo.root(), &change.path)?;
    let Some(current) = current.filter(|current| markers::count(Some(current)) > 0) else { return Ok(None) };
    let base = change.before.as_ref();
    let theirs = change.after.as_ref();
    // Outside the markers, the file still has the parts of the change that merged cleanly.
    let ours = match repo.merge(theirs, Some(&markers::our_side(&current)), base)? {
        Merged::Clean(Some(content)) => content,
        Merged::Marked(content) => markers::our_side(&content),
        Merged::Clean(None) | Merged::Impossible => markers::our_side(&current),
    };
    let is_exact = matches!(repo.merge(base, Some(&ours), theirs)?, Merged::Marked(again) if again == current);
    Ok(is_exact.then(|| Edit::new(change.path.clone(), Some(ours), Some(current))))
}
