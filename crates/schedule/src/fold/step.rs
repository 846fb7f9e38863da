//! The events of a step that the run builds itself, and of the gate of all the steps together.

use protocol::{Baton, BlobId, Judgement, Mode, Oid, Request, Role, SprintEnd, Verdict};

use super::dismiss_children;
use crate::commitments;
use crate::misfit::Misfit;
use crate::state::{Run, SprintOutcome, Step};

/// A step that waited for a person is started a second time.
pub(super) fn start(run: &mut Run, number: u32, base: &Oid) -> Result<(), Misfit> {
    let index = run.steps.index_of(number)?;
    if run.steps.current().is_some_and(|current| current != index) {
        run.mailbox.clear();
    }
    if run.steps[index].work.as_ref().is_some_and(|work| work.base != *base) {
        dismiss_children(run, index);
    }
    run.steps.start(index, base);
    run.speaker = None;
    run.final_gate.clear_check();
    run.models_without_tools.clear();
    Ok(())
}

pub(super) fn start_sprint(run: &mut Run, sprint: u32, mode: Mode) -> Result<(), Misfit> {
    run.steps.start_sprint(sprint, mode)?;
    run.speaker = Some(Role::Builder);
    run.guidance.mark_in_prompt();
    Ok(())
}

pub(super) fn open_conversation(run: &mut Run, role: Role) -> Result<(), Misfit> {
    run.steps.current_work_mut()?;
    run.speaker = Some(role);
    Ok(())
}

pub(super) fn start_tool(run: &mut Run, granted: Option<&Request>) {
    if let Some(request) = granted {
        run.grants.use_up(request);
    }
}

/// A tool call has happened whether or not a step is under way, so it always fits.
pub(super) fn finish_tool(run: &mut Run, files: Option<&Oid>) {
    run.mailbox.remove_shown();
    if let (Some(files), Ok(work)) = (files, run.steps.current_work_mut()) {
        work.files = files.clone();
    }
}

pub(super) fn end_sprint(
    run: &mut Run,
    sprint: u32,
    end: &SprintEnd,
    candidate: &Oid,
    diff: &BlobId,
    baton: &Baton,
) -> Result<(), Misfit> {
    let outcome =
        SprintOutcome { end: end.clone(), candidate: candidate.clone(), diff: diff.clone(), baton: baton.clone() };
    run.steps.current_work_mut()?.end_sprint(sprint, outcome)?;
    run.speaker = None;
    if matches!(end, SprintEnd::NoTools { .. }) {
        run.models_without_tools.push(run.model(Role::Builder).clone());
    }
    Ok(())
}

/// A provisional step is settled again when it is approved and when it gets its checkpoint, which changes nothing.
pub(super) fn settle(run: &mut Run, index: usize) -> Result<(), Misfit> {
    if run.steps.settle(index)? {
        if run.steps.current() == Some(index) {
            run.speaker = None;
        }
        dismiss_children(run, index);
    }
    Ok(())
}

pub(super) fn checkpoint(run: &mut Run, number: u32, commit: &Oid) -> Result<(), Misfit> {
    let index = run.steps.index_of(number)?;
    run.steps.candidate(index)?;
    run.steps.rebase_on_checkpoint(index, commit);
    settle(run, index)?;
    run.final_gate.clear_refusal();
    let commitments = commitments::of_candidate(run, &run.steps[index], commit);
    run.steps.checkpoint(index, commit, commitments)
}

pub(super) fn judge_run(run: &mut Run, verdict: Verdict, judgement: &Judgement, evidence: Option<&BlobId>) {
    run.final_gate.set_check(judgement, evidence);
    match run.objection_to_whole() {
        Some(why) => run.final_gate.refuse(verdict, why),
        None => run.final_gate.accept(run.tip().clone()),
    }
}

/// Gives a finished run one more step, and returns that.
pub(super) fn follow_up<'a>(run: &'a mut Run, text: &str) -> &'a mut Step {
    run.stop = None;
    run.final_gate.clear_check();
    run.guidance.mark_all_read_by_builder();
    run.steps.add_follow_up(text)
}
