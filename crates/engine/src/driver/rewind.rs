//! Takes a run back to an earlier checkpoint.

use memory::Memory;
use protocol::{Event, Problem, Target};

use crate::jobs::synopsis_id;
use crate::refs;
use crate::store::Journal;

pub(super) async fn rewind(
    journal: &Journal<'_>,
    step: Option<usize>,
    memory: Option<&Memory>,
) -> Result<String, Problem> {
    let before = journal.run().clone();
    let engine = journal.engine();
    let id = journal.id();
    if before.steps.is_empty() {
        return Err(
            Problem::refused("the run has no steps to go back to").with_remedy("Start another with `devagent run`.")
        );
    }
    let target = match step.map(|step| &before.steps[step]) {
        None => &before.spec.base.snapshot,
        Some(step) => step.checkpoint.as_ref().map(|checkpoint| &checkpoint.commit).ok_or_else(|| {
            Problem::refused(format!("step {} has no checkpoint", step.name))
                .with_remedy("Name a step that `devagent status` shows as done, or 0 for the start.")
        })?,
    };
    let unfinished = before.work().filter(|work| work.base == *before.tip()).map(|work| &work.files);
    // This ref is outside the run's private refs, so `clean` leaves it.
    let kept = format!("refs/devagent/abandoned/{id}/{}", engine.last_seq(id)?);
    engine.repo.set_ref(&kept, unfinished.unwrap_or(before.tip()))?;
    refs::move_branch(&engine.repo, id, &before, target)?;
    journal.record(Event::Rewound { step: step.map_or(Target::Run, Target::Step), kept: kept.clone() })?;
    let Some(memory) = memory else { return Ok(kept) };
    let after = journal.run().clone();
    for step in before.steps.settled().iter().filter(|step| after.steps[**step].checkpoint.is_none()) {
        // The synopsis may never have been stored, and a memory that fails stops nothing.
        let _ = memory.forget(&synopsis_id(id, &before.steps[*step].name)).await;
    }
    Ok(kept)
}
