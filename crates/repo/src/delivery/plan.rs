//! Works out what `apply` or `undo` would write. Nothing here changes a file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use protocol::Oid;

use super::attributes::Attributes;
use super::changes::edits_between;
use super::edit::{Edit, Folders};
use super::{Receipt, disk, markers};
use crate::merge::Merged;
use crate::raw_path::{self, RawPath, as_path, lossy};
use crate::transaction::{Content, with_executable};
use crate::{Repo, Result};

#[derive(Default)]
pub struct Plan {
    /// Deletions come first, since they make room for the others.
    pub(super) edits: Vec<Edit>,
    /// Folders that stay even if they become empty.
    pub(super) folders: Folders,
    /// The contents that would exist nowhere else afterwards, and so are backed up first.
    pub(super) only_copies: Vec<(RawPath, Content)>,
    /// The run's receipt from then on.
    pub(super) receipt: Option<Receipt>,
    /// The files that get conflict markers.
    pub marked: Vec<String>,
    /// The files that stay as they are, because markers cannot show their conflict.
    pub skipped: Vec<String>,
    /// The skipped files that a sparse checkout leaves out.
    pub not_checked_out: Vec<String>,
}

impl Plan {
    /// Merges the change `from`→`to` into the working files. `receipt` has what earlier applies of the run wrote.
    pub fn apply(repo: &Repo, from: &Oid, to: &Oid, mut receipt: Receipt) -> Result<Self> {
        let (wanted, submodules) = edits_between(repo, from, to)?;
        let mut plan = Self { skipped: submodules, ..Self::default() };
        let left_out = left_out(repo, &wanted)?;
        for Edit { path, before: base, after: theirs, .. } in wanted {
            if left_out.contains(&path) {
                plan.skipped.push(lossy(&path));
                plan.not_checked_out.push(lossy(&path));
                continue;
            }
            let ours = disk::read(repo.root(), &path)?;
            let merged = merge_without_nesting(repo, base.as_ref(), ours.as_ref(), theirs.as_ref())?;
            let mode = disk::mode(repo.root(), &path).map(|mode| mode & 0o777);
            let attributes = Attributes::of(repo.root(), &path);
            plan.add(repo.root(), path, ours, merged, mode, attributes);
        }
        plan.follow_renames(repo, from, to)?;
        plan.skip_blocked(repo.root());
        plan.only_copies = plan.uncommitted_deletions(repo, from)?;
        receipt.add(repo.root(), &plan.edits);
        receipt.branch = repo.current_branch()?;
        plan.receipt = Some(receipt);
        Ok(plan)
    }

    /// Takes back what the receipt holds. If `is_only_copy`, no branch has the change any more.
    pub fn undo(repo: &Repo, receipt: &Receipt, is_only_copy: bool) -> Result<Self> {
        let mut plan = Self { folders: receipt.folders.clone(), ..Self::default() };
        let histories = receipt.by_path();
        for (path, edits) in &histories {
            let ours = disk::read(repo.root(), path)?;
            let (merged, mode) = reverse(repo, edits, ours.clone(), disk::mode(repo.root(), path))?;
            let attributes = match ours {
                Some(Content::File { .. }) => Attributes::of(repo.root(), path),
                _ => edits.iter().find_map(|edit| edit.old_attributes.clone()),
            };
            plan.add(repo.root(), path.to_vec(), ours, merged, mode, attributes);
        }
        plan.skip_blocked(repo.root());
        // The receipt goes, and with it the user's earlier version of a file that cannot be put back.
        for (path, edits) in histories.iter().filter(|(path, _)| plan.skipped.contains(&lossy(path))) {
            plan.only_copies.extend(edits[0].before.clone().map(|content| (path.to_vec(), content)));
        }
        for edit in plan.edits.iter().filter(|_| is_only_copy) {
            plan.only_copies.extend(edit.before.clone().map(|content| (edit.path.clone(), content)));
        }
        // A file that lacks the change may get it back, from a stash or with its branch, and must then be undone too.
        let mut left = receipt.clone();
        let written: HashSet<&[u8]> = plan.edits.iter().map(|edit| edit.path.as_slice()).collect();
        left.retain(|path| !written.contains(path) && !plan.skipped.contains(&lossy(path)));
        plan.receipt = Some(left);
        Ok(plan)
    }

    /// The files that are written or deleted, and so not those that have the change already.
    pub fn paths(&self) -> Vec<String> {
        sorted(self.edits.iter().map(|edit| lossy(&edit.path)))
    }

    /// Whether an `undo` finds the change in none of the files that `apply` wrote.
    pub fn finds_nothing_to_undo(&self) -> bool {
        self.edits.is_empty() && self.receipt.as_ref().is_some_and(|left| !left.is_empty())
    }

    pub fn deleted(&self) -> Vec<String> {
        sorted(self.deletions().map(|edit| lossy(&edit.path)))
    }

    pub fn conflicts(&self) -> Vec<String> {
        sorted(self.marked.iter().chain(&self.skipped).cloned())
    }

    fn deletions(&self) -> impl Iterator<Item = &Edit> {
        self.edits.iter().filter(|edit| edit.after.is_none())
    }

    fn add(
        &mut self,
        root: &Path,
        path: RawPath,
        before: Option<Content>,
        merged: Merged,
        mode: Option<u32>,
        new_attributes: Option<Attributes>,
    ) {
        let after = match merged {
            Merged::Clean(content) => content,
            Merged::Marked(content) => {
                self.marked.push(lossy(&path));
                Some(content)
            }
            Merged::Impossible => return self.skipped.push(lossy(&path)),
        };
        if after == before {
            return;
        }
        let new_mode = match &after {
            Some(Content::File { executable, .. }) => mode.map(|mode| with_executable(mode, *executable)),
            _ => None,
        };
        let old_mode = disk::mode(root, &path);
        let old_attributes = Attributes::of(root, &path);
        self.edits.push(Edit { path, before, after, old_mode, new_mode, old_attributes, new_attributes });
    }

    /// Gives a renamed file the mode and the attributes that it had under its old name.
    fn follow_renames(&mut self, repo: &Repo, from: &Oid, to: &Oid) -> Result<()> {
        if self.deletions().next().is_none() {
            return Ok(());
        }
        let old_names = repo.old_names(from, to)?;
        for edit in self.edits.iter_mut().filter(|edit| edit.before.is_none()) {
            if let Some(Content::File { executable, .. }) = &edit.after
                && let Some(old_name) = old_names.get(&edit.path)
                && let Some(mode) = disk::mode(repo.root(), old_name)
            {
                edit.new_mode = Some(with_executable(mode & 0o777, *executable));
                edit.new_attributes = Attributes::of(repo.root(), old_name);
            }
        }
        Ok(())
    }

    /// Gives up each file that something of the user's is in the way of, and puts the rest in order.
    fn skip_blocked(&mut self, root: &Path) {
        let deleted: HashSet<_> = self.deletions().map(|edit| root.join(as_path(&edit.path))).collect();
        let is_blocked = |edit: &mut Edit| edit.after.is_some() && !has_room(root, as_path(&edit.path), &deleted);
        self.skipped.extend(self.edits.extract_if(.., is_blocked).map(|edit| lossy(&edit.path)));
        self.edits.sort_by_key(|edit| edit.after.is_some());
    }

    /// The files to be deleted that HEAD does not have as `from` has them.
    fn uncommitted_deletions(&self, repo: &Repo, from: &Oid) -> Result<Vec<(RawPath, Content)>> {
        if self.deletions().next().is_none() {
            return Ok(Vec::new());
        }
        let head = repo.resolve("HEAD")?;
        let committed = head.map(|head| repo.entries(&head)).transpose()?.unwrap_or_default();
        let deleted = repo.entries(from)?;
        let is_committed = |path: &RawPath| {
            committed.get(path).zip(deleted.get(path)).is_some_and(|(committed, deleted)| committed.oid == deleted.oid)
        };
        let uncommitted = self.deletions().filter(|edit| !is_committed(&edit.path));
        Ok(uncommitted.filter_map(|edit| Some((edit.path.clone(), edit.before.clone()?))).collect())
    }
}

/// The files to be changed that are missing because the checkout is sparse, and not because the user deleted them.
fn left_out(repo: &Repo, edits: &[Edit]) -> Result<HashSet<RawPath>> {
    let is_missing = |edit: &&Edit| edit.before.is_some() && disk::metadata(repo.root(), &edit.path).is_none();
    let missing: HashSet<&[u8]> = edits.iter().filter(is_missing).map(|edit| edit.path.as_slice()).collect();
    if missing.is_empty() {
        return Ok(HashSet::new());
    }
    let listing = repo.git.run(&["ls-files", "-t", "-z"])?;
    let skipped = raw_path::split(&listing).filter_map(|record| record.strip_prefix(b"S "));
    Ok(skipped.filter(|path| missing.contains(path)).map(<[u8]>::to_vec).collect())
}

fn sorted(paths: impl Iterator<Item = String>) -> Vec<String> {
    let mut paths: Vec<_> = paths.collect();
    paths.sort();
    paths
}

/// A file and its mode with those edits taken out, the latest first. A mode that the user has set since stays.
fn reverse(
    repo: &Repo,
    edits: &[&Edit],
    mut content: Option<Content>,
    mut mode: Option<u32>,
) -> Result<(Merged, Option<u32>)> {
    let mut is_marked = false;
    for edit in edits.iter().rev() {
        if !matches!(content, Some(Content::File { .. })) || mode == edit.new_mode {
            mode = edit.old_mode;
        }
        content = match merge_without_nesting(repo, edit.after.as_ref(), content.as_ref(), edit.before.as_ref())? {
            Merged::Clean(content) => content,
            Merged::Marked(content) => {
                is_marked = true;
                Some(content)
            }
            Merged::Impossible => return Ok((Merged::Impossible, mode)),
        };
    }
    match content {
        Some(content) if is_marked => Ok((Merged::Marked(content), mode)),
        content => Ok((Merged::Clean(content), mode)),
    }
}

/// Markers around other markers cannot be read. Those that all three versions have are part of the text.
fn merge_without_nesting(
    repo: &Repo,
    base: Option<&Content>,
    ours: Option<&Content>,
    theirs: Option<&Content>,
) -> Result<Merged> {
    let is_nested = || [base, theirs].into_iter().any(|other| markers::count(other) != markers::count(ours));
    Ok(match repo.merge(base, ours, theirs)? {
        Merged::Marked(_) if is_nested() => Merged::Impossible,
        merged => merged,
    })
}

/// Whether a file can go there without losing anything but the files that are being deleted.
fn has_room(root: &Path, path: &Path, deleted: &HashSet<PathBuf>) -> bool {
    let mut place = root.to_owned();
    let mut parts = path.iter().peekable();
    while let Some(part) = parts.next() {
        place.push(part);
        let Ok(found) = place.symlink_metadata() else { return true };
        if !found.is_dir() {
            let is_the_file = parts.peek().is_none() && (found.is_file() || found.is_symlink());
            return is_the_file || deleted.contains(&place);
        }
    }
    holds_only(&place, deleted)
}

fn holds_only(folder: &Path, deleted: &HashSet<PathBuf>) -> bool {
    let is_going = |entry: fs_err::DirEntry| {
        deleted.contains(&entry.path())
            || entry.file_type().is_ok_and(|kind| kind.is_dir()) && holds_only(&entry.path(), deleted)
    };
    fs_err::read_dir(folder).is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_going)))
}

/// Whether a file can be made there without replacing anything.
pub(super) fn is_vacant(root: &Path, path: &[u8]) -> bool {
    disk::metadata(root, path).is_none() && has_room(root, as_path(path), &HashSet::new())
}
