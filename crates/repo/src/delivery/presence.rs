//! Finds out how much of a change the working files hold now. Nothing here changes a file.

use std::collections::{BTreeMap, HashMap};

use protocol::Oid;

use super::{changes, disk, markers};
use crate::merge::Merged;
use crate::raw_path::lossy;
use crate::transaction::Content;
use crate::{Repo, Result};

/// How much of its change one file holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Whole,
    /// The file is as it was before the change.
    Absent,
    /// Some or all of the change is missing, and would merge in again.
    Lacking,
    /// The file has something else where the change was.
    Overwritten,
}

impl Presence {
    /// The presence of each file of the change `from`→`to`.
    pub fn of_change(repo: &Repo, from: &Oid, to: &Oid) -> Result<BTreeMap<String, Self>> {
        let mut found = BTreeMap::new();
        for edit in changes::edits_between(repo, from, to)?.0 {
            found.insert(lossy(&edit.path), Self::of(repo, &edit.path, edit.before.as_ref(), edit.after.as_ref())?);
        }
        Ok(found)
    }

    pub(super) fn of(repo: &Repo, path: &[u8], before: Option<&Content>, after: Option<&Content>) -> Result<Self> {
        let current = disk::read(repo.root(), path)?;
        Ok(match repo.merge(before, current.as_ref(), after)? {
            Merged::Clean(merged) if merged == current => Self::Whole,
            Merged::Clean(_) if current.as_ref() == before => Self::Absent,
            Merged::Clean(_) => Self::Lacking,
            Merged::Marked(_) if has_changed_lines(before, after, current.as_ref()) => Self::Whole,
            Merged::Marked(_) | Merged::Impossible => Self::Overwritten,
        })
    }
}

/// Whether the working file at that path has conflict markers.
pub fn has_markers(repo: &Repo, path: &str) -> Result<bool> {
    Ok(markers::count(disk::read(repo.root(), path.as_bytes())?.as_ref()) > 0)
}

/// An edit next to the change makes a merge conflict too. The change is still there if every line that it added is,
/// and none that it removed.
fn has_changed_lines(before: Option<&Content>, after: Option<&Content>, current: Option<&Content>) -> bool {
    if markers::count(current) > markers::count(after) {
        return false;
    }
    let [before, after, current] = [before, after, current].map(line_counts);
    let is_kept = |line: &&[u8]| {
        let [old, new, now] = [&before, &after, &current].map(|counts| counts.get(line).copied().unwrap_or(0));
        (new <= old || now >= new) && (new >= old || now <= new)
    };
    before != after && before.keys().chain(after.keys()).all(is_kept)
}

fn line_counts(content: Option<&Content>) -> HashMap<&[u8], usize> {
    let mut counts = HashMap::new();
    if let Some(Content::File { bytes, .. }) = content {
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            *counts.entry(line).or_default() += 1;
        }
    }
    counts
}
