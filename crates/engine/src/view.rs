//! A run as anyone can read it, whether or not it is being driven.

use protocol::{Event, Problem, RunId, Status};
use schedule::{Estimate, FOLD_ID, Run, Spent};

use crate::journal::Journal;
use crate::runs::Engine;
use crate::tree::{Node, killed_calls};

/// No more than this are folded when a run is read.
pub(crate) const EVENTS_BETWEEN_STATES: u64 = 500;
/// An estimate rests on so many of the latest steps, from at most so many runs.
const PAST: (usize, usize) = (30, 10);

pub struct RunView {
    pub id: RunId,
    pub run: Run,
    pub status: Status,
    pub estimate: Option<Estimate>,
    /// Empty unless it has children, or will have.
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
        let Some((pull, replay)) = publication.pull.as_ref().zip(publication.replays.last()) else { return false };
        Some(&replay.source) == self.run.checkpoint() && pull.head == replay.head
    }
}

impl Journal<'_> {
    pub fn view(&self, status: Status) -> RunView {
        let run = self.run().clone();
        RunView { estimate: self.engine.estimate(&self.id, &run), ..self.engine.view_of(&self.id, run, status) }
    }
}

impl Engine {
    pub fn view(&self, id: &RunId) -> Result<RunView, Problem> {
        let is_driven = self.ledger().is_driven(id);
        let mut run = self.replay(id)?;
        if !is_driven {
            // Only the next driver can store these charges, but the money is gone already.
            for (_, charge) in killed_calls(self, id)? {
                let _ = run.apply(&charge);
            }
        }
        let unstopped = match &run.spec.lineage {
            Some(lineage) if run.stop.is_none() => {
                let parent = self.view(&lineage.parent)?;
                let is_over = parent.run.child(&lineage.assignment.name).is_none_or(schedule::Child::is_over);
                if is_over { Status::Cancelled } else { parent.status }
            }
            _ if is_driven => Status::Running,
            _ => Status::Interrupted,
        };
        let status = run.stop.as_ref().map_or(unstopped, protocol::Stop::status);
        Ok(self.view_of(id, run, status))
    }

    pub(crate) fn view_of(&self, id: &RunId, run: Run, status: Status) -> RunView {
        let tree = self.tree(id, &run, status);
        RunView { id: id.clone(), tree, run, status, estimate: None, whereabouts: Whereabouts::AsRecorded }
    }

    pub fn estimate(&self, id: &RunId, run: &Run) -> Option<Estimate> {
        let is_ended = run.stop.as_ref().is_some_and(|stop| stop.status().is_final()) && run.awaits().is_none();
        let others = (run.steps_left() > 0 && !is_ended).then(|| self.runs().unwrap_or_default())?;
        let others = others.iter().filter(|it| *it != id).take(PAST.1).filter_map(|it| self.replay(it).ok());
        let theirs = others.flat_map(|run| run.finished_steps().rev().collect::<Vec<_>>());
        run.estimate(&run.finished_steps().rev().chain(theirs).take(PAST.0).collect::<Vec<Spent>>())
    }

    /// It grows with each event of the run.
    pub fn last_seq(&self, id: &RunId) -> Result<u64, Problem> {
        Ok(self.ledger().last_seq(id)?)
    }

    pub fn is_driven(&self, id: &RunId) -> bool {
        self.ledger().is_driven(id)
    }

    pub fn replay(&self, id: &RunId) -> Result<Run, Problem> {
        let kept = self.ledger().state(id, FOLD_ID)?;
        let kept = kept.and_then(|(seq, state)| Some((seq, Some(serde_json::from_slice::<Run>(&state).ok()?))));
        let (first, mut run) = kept.unwrap_or_default();
        let mut seq = first;
        loop {
            let records = self.ledger().events_after(id, seq)?;
            let Some(last) = records.last() else { break };
            for record in &records {
                if let (None, Event::RunStarted(spec)) = (&run, &record.event) {
                    run = Some(Run::new((**spec).clone()));
                }
                if let Some(run) = &mut run {
                    run.absorb(record);
                }
            }
            seq = last.seq;
        }
        let mut run = run.ok_or_else(|| Problem::fault(format!("the ledger has lost the start of run {id}")))?;
        // The checkout may have moved since the run started, and its new nodes are filed under this path.
        self.root().clone_into(&mut run.spec.repository);
        if seq - first > EVENTS_BETWEEN_STATES {
            self.keep_state(id, &run, seq);
        }
        Ok(run)
    }

    /// It only saves time, so a failure does not matter.
    pub(crate) fn keep_state(&self, id: &RunId, run: &Run, seq: u64) {
        if let Ok(state) = serde_json::to_vec(run) {
            let _ = self.ledger().keep_state(id, FOLD_ID, seq, &state);
        }
    }
}
