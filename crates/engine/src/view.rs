//! A run as anyone can read it, whether or not it is being driven.

use std::time::Duration;

use protocol::text::headline;
use protocol::{Event, Problem, RunId, Status};
use schedule::{Estimate, FOLD_ID, Run, Spent, Standing};
use serde_json::{Value, json};

use crate::journal::Journal;
use crate::runs::Engine;
use crate::tree::{Node, killed_calls};
use crate::whereabouts::{Whereabouts, locate};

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

impl RunView {
    /// The JSON that results and `status` share.
    pub fn summary(&self, kind: &str) -> Value {
        let Self { id, run, status, estimate, tree, .. } = self;
        let stop = run.stop.as_ref();
        let question = |(step, question): (usize, &protocol::Question)| {
            let mut json = json!(question);
            json["step"] = json!(run.steps[step].name);
            json
        };
        let steps = run.steps.iter().map(|step| {
            let checkpoint = step.checkpoint.as_ref();
            let verdict = checkpoint.map(|it| it.verdict).or_else(|| step.work.as_ref()?.result()?.verdict());
            json!({"name": step.name, "status": step.standing(), "verdict": verdict, "commit": checkpoint.map(|it| &it.commit),
                   "goal": headline(&step.goal.text, 200), "component": step.component, "origin": step.origin,
                   "millis": step.spent.millis, "tokens": step.spent.tokens, "cost": step.spent.cost})
        });
        json!({
            "type": kind,
            "status": status,
            "verdict": run.verdict(),
            "run": id,
            "branch": id.branch(),
            "goal": run.spec.goal.text,
            "reason": stop.map(|stop| stop.reason),
            "message": stop.map(|stop| &stop.message),
            "remedy": stop.and_then(|stop| stop.remedy.as_ref()).map(|remedy| id.named_in(remedy)),
            "commit": run.checkpoint(),
            "applied": self.is_applied(),
            "conflicts": run.conflicts,
            "pull_request": run.publication.pull,
            "attempts": run.attempts,
            "usage": run.usage,
            "cost": (!run.has_unpriced_calls).then_some(run.cost),
            "steps": steps.collect::<Vec<_>>(),
            "questions": run.query.iter().map(|it| json!(it)).chain(run.questions().map(question)).collect::<Vec<_>>(),
            "open_issues": self.open_issues(),
            "answer": run.preparation.reply,
            "components": run.preparation.route,
            "spec": run.preparation.spec,
            "plan": run.preparation.plan,
            "proposal": run.proposal,
            "set_up": run.spec.options.set_up,
            "requirements": run.shown(),
            "estimate": estimate,
            "score": run.score(),
            "tree": tree,
        })
    }

    /// Brings what the ledger says of the user's files up to date.
    pub fn look_at_files(&mut self, engine: &Engine) -> Result<(), Problem> {
        (self.whereabouts, self.run.conflicts) = locate(engine, &self.id, &self.run)?;
        Ok(())
    }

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

    /// The reviewer's minor defects.
    pub fn open_issues(&self) -> Vec<String> {
        let mut all = Vec::new();
        for step in &self.run.steps {
            let unsettled = || Some(step.work.as_ref()?.approvable()?.open_issues());
            let issues =
                step.checkpoint.as_ref().map(|it| it.open_issues.clone()).or_else(unsettled).unwrap_or_default();
            let is_one_of_many = self.run.steps.len() > 1;
            all.extend(
                issues.into_iter().map(|it| if is_one_of_many { format!("step {}: {it}", step.name) } else { it }),
            );
        }
        all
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

    /// With the estimate, for which other runs are read, and with a look at the checkout. Where that cannot be read,
    /// the ledger's word stands.
    pub fn forecast(&self, id: &RunId) -> Result<RunView, Problem> {
        let mut view = self.view(id)?;
        view.estimate = self.estimate(id, &view.run);
        let _ = view.look_at_files(self);
        Ok(view)
    }

    fn estimate(&self, id: &RunId, run: &Run) -> Option<Estimate> {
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

    /// Shows the observer the events, the past ones too if asked, until nothing drives the run.
    pub async fn follow(&self, id: &RunId, from_start: bool) -> Result<(), Problem> {
        let mut seq = if from_start { 0 } else { self.ledger().last_seq(id)? };
        loop {
            let is_driven = self.is_driven(id);
            let records = self.ledger().events_after(id, seq)?;
            for record in &records {
                self.observer.event(record);
            }
            match records.last() {
                Some(last) => seq = last.seq,
                None if is_driven => tokio::time::sleep(Duration::from_millis(100)).await,
                None => return Ok(()),
            }
        }
    }

    /// The change that reports are about, whether or not the gate let it through.
    pub fn diff(&self, run: &Run) -> Result<String, Problem> {
        let outcome = run.result().and_then(|sprint| sprint.outcome.as_ref());
        let is_settled = run.focus().is_none_or(|step| run.steps[step].standing() == Standing::Done);
        let tip = run.checkpoint().filter(|_| outcome.is_none() || (is_settled && run.chain.len() > 1));
        // Once the branch is deleted, git may drop its commits.
        match tip.and_then(|tip| self.repo.diff(&run.spec.base.snapshot, tip).ok()) {
            Some(diff) => Ok(diff),
            None => outcome.map_or(Ok(String::new()), |outcome| self.text(&outcome.diff)),
        }
    }

    pub(crate) fn replay(&self, id: &RunId) -> Result<Run, Problem> {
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
