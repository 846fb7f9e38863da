//! A run as anyone can read it, whether or not it is being driven.

mod node;
mod summary;

use protocol::{RunId, Status};
use schedule::Run;
use schedule::progress::Estimate;

pub use self::node::{Node, NodeState};
pub use self::summary::{RunSummary, SummaryKind};

pub struct RunView {
    pub id: RunId,
    pub run: Run,
    pub status: Status,
    pub estimate: Option<Estimate>,
    /// The tree is empty unless the run has children, or will have.
    pub tree: Vec<Node>,
    pub whereabouts: Whereabouts,
}

/// What has become of a run's change in the user's files. A view has `AsRecorded` until the files are looked at.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Whereabouts {
    AsRecorded,
    /// The change was applied, but the files are again as they were before.
    Reverted,
    /// The change was applied, but these files lack some of it, which `apply` would bring back.
    Lacking(Vec<String>),
    /// The change was applied, but these files now have something else in its place.
    Overwritten(Vec<String>),
    /// The change was undone while these files did not have it, and now they do, as after `git stash pop`.
    Returned(Vec<String>),
    /// The run's branch was deleted, and git has dropped its commits.
    Gone,
}

impl RunView {
    /// Whether all that is on the branch is in the user's files.
    pub fn is_applied(&self) -> bool {
        let is_latest = self.run.applied.is_some() && self.run.applied.as_ref() == self.run.checkpoint();
        is_latest && self.run.conflicts.is_empty() && self.whereabouts == Whereabouts::AsRecorded
    }

    /// Whether all that is on the branch is in a pull request.
    pub fn is_published(&self) -> bool {
        let publication = &self.run.publication;
        let Some((pull, replay)) = publication.pull().zip(publication.replays().last()) else { return false };
        Some(&replay.source) == self.run.checkpoint() && pull.head == replay.head
    }
}
