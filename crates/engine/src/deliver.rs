//! `apply` and `undo`: the only code that writes the user's files.

use gate::proof::Proof;
use protocol::text::some_of;
use protocol::{Event, Problem, ProblemKind, Verdict};
use repo::{Applied, OnConflict};
use schedule::Run;

use crate::journal::Journal;

#[derive(Debug, Default)]
pub struct Delivery {
    pub paths: Vec<String>,
    /// Those of them that now have conflict markers.
    pub conflicts: Vec<String>,
    /// What the person must run, to have the packages that the checks ran with.
    pub installs: Vec<String>,
}

impl Journal<'_> {
    /// Merges what the gate let through into the working files. If the run's steps have not yet been gated together,
    /// they are now, and `accept_tests` names more tests that they may change.
    pub async fn apply(&self, on_conflict: OnConflict, accept_tests: &[String]) -> Result<Delivery, Problem> {
        let run = self.run().clone();
        let (snapshot, tip) = (&run.spec.base.snapshot, run.branch_tip());
        if run.checkpoint().is_none() && run.applied.is_none() {
            let message = format!("run {} has no change that the gate let through", self.id);
            return Err(match run.result().filter(|it| it.report().is_some()).and_then(schedule::Sprint::verdict) {
                Some(verdict) if verdict > Verdict::Rejected => {
                    unapproved(format!("{message}: its verdict is {verdict}"))
                }
                _ => Problem::refused(message).with_remedy("`devagent show` says why."),
            });
        }
        if let Some((verdict, why)) = &run.refusal {
            let message = format!("each step of run {} held, but taken together, {why}", self.id);
            return Err(match verdict {
                Verdict::Rejected => {
                    Problem::refused(message).with_remedy("`devagent steer` or `devagent rewind` can mend that.")
                }
                _ => unapproved(message),
            });
        }
        if run.has_ungated_branch() {
            Box::pin(self.gate_branch(&run, accept_tests)).await?;
        }
        // Only what is new since the last time, unless nothing is: then the person may have lost the change.
        let from = run.applied.as_ref().filter(|applied| *applied != tip).unwrap_or(snapshot);
        let mut delivery = delivered(self.engine.repo.apply(from, tip, on_conflict)?, "apply")?;
        delivery.installs = run.judgement().map(|judgement| judgement.installs.clone()).unwrap_or_default();
        self.record(Event::Applied { paths: delivery.paths.clone(), conflicts: delivery.conflicts.clone() })?;
        Ok(delivery)
    }

    /// The gate of the whole run, for the checkpoints of a run that has not got as far as its own.
    async fn gate_branch(&self, run: &Run, accept_tests: &[String]) -> Result<(), Problem> {
        let engine = self.engine;
        let snapshot = &run.spec.base.snapshot;
        let tree = engine.repo.tree_of(run.branch_tip())?;
        let mut delivered = run.clone();
        delivered.chain.truncate(run.checkpoints());
        let mut terms = crate::jobs::terms_of_whole(&delivered, engine.person());
        // The steps that are still to come may be the ones that meet the run's goal.
        terms.goal = None;
        terms.options.coverage.get_or_insert(false);
        terms.options.mutate = false;
        terms.options.accept_tests.extend_from_slice(accept_tests);
        let options = terms.options.clone();

        engine.observer.step("the run is unfinished, so its steps so far are gated together");
        let site = engine.site(snapshot, &options, Some(run.grants.clone()))?;
        let (judgement, evidence) = engine.judge_at(&site, &tree, terms).await?;
        if judgement.verdict() < run.due_of_whole() {
            let message = format!("each step of run {} held, but taken together, {}", self.id, judgement.reason());
            let way_on = "Finish the run, or go back with `devagent rewind STEP`.";
            return Err(match judgement.verdict() {
                Verdict::Rejected => Problem::refused(message).with_remedy(way_on),
                Verdict::NeedsReview => Problem::new(ProblemKind::Waiting, message)
                    .with_remedy(format!("{way_on} To take it as it is: `devagent apply --accept-tests PATTERN`.")),
                _ => Problem::new(ProblemKind::Waiting, message).with_remedy(way_on),
            });
        }
        let approved_by = run.steps.iter().find_map(|step| step.checkpoint.as_ref()?.approved_by.clone());
        let draft = engine.draft(snapshot, options, judgement, evidence)?;
        let sealed = engine.seal(&tree, Proof { run: Some(self.id.clone()), approved_by, ..draft })?;
        Ok(engine.repo.annotate(&[&tree], &sealed.note)?)
    }

    /// Takes the run's change out of the working files, and leaves every other edit.
    pub fn undo(&self, on_conflict: OnConflict) -> Result<Delivery, Problem> {
        let run = self.run().clone();
        let Some(checkpoint) = run.applied.as_ref() else {
            let message = format!("run {} is not applied, so there is nothing to undo", self.id);
            return Err(Problem::refused(message).with_remedy("Name another run with --run."));
        };
        let delivery = delivered(self.engine.repo.apply(checkpoint, &run.spec.base.snapshot, on_conflict)?, "undo")?;
        self.record(Event::Undone { paths: delivery.paths.clone(), conflicts: delivery.conflicts.clone() })?;
        Ok(delivery)
    }
}

fn unapproved(message: String) -> Problem {
    Problem::new(ProblemKind::Waiting, message)
        .with_remedy("Read it with `devagent show`. To take it anyway: `devagent approve --apply`.")
}

fn delivered(applied: Applied, command: &str) -> Result<Delivery, Problem> {
    match applied {
        Applied::Clean { paths } => Ok(Delivery { paths, ..Delivery::default() }),
        Applied::Marked { paths, conflicts } => Ok(Delivery { paths, conflicts, installs: Vec::new() }),
        Applied::Refused { conflicts } => {
            let message =
                format!("your edits conflict with the run's in {}, so nothing was changed", some_of(&conflicts, 8));
            let remedy = format!("`devagent {command} --markers` writes both versions, for you to choose between.");
            Err(Problem::refused(message).with_remedy(remedy))
        }
    }
}
