//! When the planner looks at the plan again, and who approves a change.

use protocol::{Actor, Cause, Question, Revision, StopReason};

use super::{get_approval, plan_approver};
use crate::job::{Job, OwnJob};
use crate::state::{Run, Step};

/// Between steps, a person's words go to the planner before anything else is started.
pub(super) fn after_steering(run: &Run) -> Option<Job> {
    if let Some(proposal) = run.pending.proposal().filter(|proposal| proposal.blocked.is_none()) {
        return Some(approve(run, proposal, plan_approver(run)));
    }
    let is_root_with_plan = run.has_plan() && run.spec.lineage.is_none();
    let is_wanted = is_root_with_plan && !run.guidance.unread_by_planner().is_empty() && run.steps.is_between_steps();
    is_wanted.then_some(Job::Own(OwnJob::Revise { blocked: None }))
}

/// A child that is one builder has no plan that could be changed, so its parent's is.
pub(super) fn for_blocked_child(run: &Run) -> Option<Job> {
    let is_blocked = |step: &usize| {
        let report = run.delegate(*step).and_then(|child| child.stopped());
        report.is_some_and(|report| report.stop.reason == StopReason::Blocked)
            && run.steps[*step].parts.is_empty()
            && may_revise(run, &run.steps[*step])
    };
    let step = run.questions().map(|(step, _)| step).find(is_blocked)?;
    Some(Job::Own(OwnJob::Revise { blocked: Some(step) }))
}

/// Only a person lets a builder's trouble change what was agreed, and is asked once all else is done.
pub(super) fn after_block(run: &Run) -> Option<Job> {
    Some(approve(run, run.pending.proposal()?, None))
}

/// Whether the planner may look for a way round what blocks the step.
pub(super) fn may_revise(run: &Run, step: &Step) -> bool {
    run.has_plan() && !step.was_revised && run.pending.allows_revision()
}

fn approve(run: &Run, revision: &Revision, approver: Option<Actor>) -> Job {
    let text = format!("May the plan change like this? {}", revision.reason);
    get_approval(run, Question::new(Cause::Scope, text.trim()), approver)
}
