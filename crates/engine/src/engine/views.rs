//! Reads runs from the ledger, whether or not they are being driven.

use protocol::{Event, Problem, RunId, Status};
use schedule::progress::Estimate;
use schedule::{FOLD_ID, Run, Spent};

use super::{Engine, nodes};
use crate::reservations::killed_calls;
use crate::view::{RunView, Whereabouts};

/// The folded state is cached so often, so that reading a run folds no more events than this.
pub(crate) const EVENTS_BETWEEN_STATES: u64 = 500;
/// An estimate rests on so many of the latest steps, from at most so many runs.
const ESTIMATE_STEPS: usize = 30;
const ESTIMATE_RUNS: usize = 10;

impl Engine {
    /// The checkout's runs, latest first.
    pub fn runs(&self) -> Result<Vec<RunId>, Problem> {
        Ok(self.ledger().runs(self.root())?)
    }

    pub fn view(&self, id: &RunId) -> Result<RunView, Problem> {
        let is_driven = self.ledger().is_driven(id);
        let mut run = self.replay(id)?;
        if !is_driven {
            // Only the next driver can store these charges, but the money is gone already.
            let charges: Vec<Event> = killed_calls(&self.ledger(), id)?.into_iter().map(|(_, charge)| charge).collect();
            if !charges.is_empty() {
                run = run.with_events(None, &charges)?;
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
        let tree = nodes::tree(self, id, &run, status);
        RunView { id: id.clone(), tree, run, status, estimate: None, whereabouts: Whereabouts::AsRecorded }
    }

    pub(crate) fn view_with_estimate(&self, id: &RunId, run: Run, status: Status) -> RunView {
        RunView { estimate: self.estimate(id, &run), ..self.view_of(id, run, status) }
    }

    pub fn estimate(&self, id: &RunId, run: &Run) -> Option<Estimate> {
        let is_ended = run.stop.as_ref().is_some_and(|stop| stop.status().is_final()) && run.awaits().is_none();
        let others = (run.steps_left() > 0 && !is_ended).then(|| self.runs().unwrap_or_default())?;
        let others =
            others.iter().filter(|other| *other != id).take(ESTIMATE_RUNS).filter_map(|other| self.replay(other).ok());
        let theirs = others.flat_map(|run| run.steps.settled_steps().map(|step| step.spent).rev().collect::<Vec<_>>());
        let past: Vec<Spent> =
            run.steps.settled_steps().map(|step| step.spent).rev().chain(theirs).take(ESTIMATE_STEPS).collect();
        schedule::progress::estimate(run, &past)
    }

    /// The number of the run's last event.
    pub fn last_seq(&self, id: &RunId) -> Result<u64, Problem> {
        Ok(self.ledger().last_seq(id)?)
    }

    pub fn is_driven(&self, id: &RunId) -> bool {
        self.ledger().is_driven(id)
    }

    /// Folds the run's events into its state.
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
                    run.apply_stored(record);
                }
            }
            seq = last.seq;
        }
        let mut run = run.ok_or_else(|| Problem::fault(format!("the ledger has lost the start of run {id}")))?;
        // The checkout may have moved since the run started, and its new nodes are filed under this path.
        self.root().clone_into(&mut run.spec.repository);
        if seq - first > EVENTS_BETWEEN_STATES {
            self.cache_state(id, &run, seq);
        }
        Ok(run)
    }

    /// The cache only saves time, so a failure does not matter.
    pub(crate) fn cache_state(&self, id: &RunId, run: &Run, seq: u64) {
        if let Ok(state) = serde_json::to_vec(run) {
            let _ = self.ledger().keep_state(id, FOLD_ID, seq, &state);
        }
    }
}
