//! `apply` and `undo`: the only code that writes the user's files.

use protocol::text::some_of;
use protocol::{Event, Problem, ProblemKind};
use repo::{Applied, OnConflict};

use crate::journal::Journal;

#[derive(Debug, Default)]
pub struct Delivery {
    pub paths: Vec<String>,
    /// Those of them that now have conflict markers.
    pub conflicts: Vec<String>,
}

impl Journal<'_> {
    /// Merges what the gate let through into the working files.
    pub fn apply(&self, on_conflict: OnConflict) -> Result<Delivery, Problem> {
        let run = self.run().clone();
        let Some(checkpoint) = &run.checkpoint else {
            let message = format!("run {} has no change that the gate let through", self.id);
            return Err(match run.approvable().and_then(schedule::Sprint::verdict) {
                Some(verdict) => Problem::new(ProblemKind::Waiting, format!("{message}: its verdict is {verdict}"))
                    .with_remedy("Read it with `devagent show`. To take it anyway: `devagent approve --apply`."),
                None => Problem::new(ProblemKind::Refused, message).with_remedy("`devagent show` says why."),
            });
        };
        let delivery = delivered(self.engine.repo.apply(&run.spec.base.snapshot, checkpoint, on_conflict)?, "apply")?;
        self.record(Event::Applied { paths: delivery.paths.clone(), conflicts: delivery.conflicts.clone() })?;
        Ok(delivery)
    }

    /// Takes the run's change out of the working files, and leaves every other edit.
    pub fn undo(&self, on_conflict: OnConflict) -> Result<Delivery, Problem> {
        let run = self.run().clone();
        let Some(checkpoint) = run.checkpoint.as_ref().filter(|_| run.applied) else {
            let message = format!("run {} is not applied, so there is nothing to undo", self.id);
            return Err(Problem::new(ProblemKind::Refused, message).with_remedy("Name another run with --run."));
        };
        let delivery = delivered(self.engine.repo.apply(checkpoint, &run.spec.base.snapshot, on_conflict)?, "undo")?;
        self.record(Event::Undone { paths: delivery.paths.clone(), conflicts: delivery.conflicts.clone() })?;
        Ok(delivery)
    }
}

fn delivered(applied: Applied, command: &str) -> Result<Delivery, Problem> {
    match applied {
        Applied::Clean { paths } => Ok(Delivery { paths, conflicts: Vec::new() }),
        Applied::Marked { paths, conflicts } => Ok(Delivery { paths, conflicts }),
        Applied::Refused { conflicts } => {
            let message =
                format!("your edits conflict with the run's in {}, so nothing was changed", some_of(&conflicts, 8));
            let remedy = format!("`devagent {command} --markers` writes both versions, for you to choose between.");
            Err(Problem::new(ProblemKind::Refused, message).with_remedy(remedy))
        }
    }
}
