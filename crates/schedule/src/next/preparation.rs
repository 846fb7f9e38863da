//! What comes before the first step: dispatch, route, spec and plan, and the permission to use workers.

use protocol::{Actor, Cause, Event, Question, RequestKind, Stop, StopReason, Target};

use super::{get_approval, plan_approver};
use crate::job::{Job, OwnJob};
use crate::state::{Run, Stage};

/// After this many questions, the writer of the spec must assume.
const MAX_QUESTIONS: usize = 8;

/// `None` once there are steps to build.
pub(super) fn next(run: &Run) -> Option<Job> {
    let has_yes = run.spec.options.yes;
    Some(match run.preparation.stage {
        Stage::Build => return None,
        Stage::Over => {
            let is_question = run.preparation.kind == Some(RequestKind::Question);
            let message = if is_question { "the question is answered" } else { "it adds to the last change" };
            Job::Stop(Stop::new(StopReason::Answered, message))
        }
        Stage::ApprovePlan if run.spec.request.as_ref().is_some_and(|request| request.plan_only) => {
            Job::Stop(Stop::new(StopReason::Planned, "the plan is ready, and nothing was changed"))
        }
        Stage::AcceptSpec => {
            get_approval(run, Question::new(Cause::Spec, "Is this spec right?"), has_yes.then_some(Actor::YesFlag))
        }
        Stage::ApprovePlan => {
            get_approval(run, Question::new(Cause::Plan, "Shall this plan be carried out?"), plan_approver(run))
        }
        _ if let Some(question) = run.pending.question() => get_answer(run, question),
        Stage::Dispatch => Job::Own(OwnJob::Dispatch),
        Stage::Route => Job::Own(OwnJob::Route),
        Stage::Reply => Job::Own(OwnJob::Reply),
        Stage::Specify => {
            let asked = run.preparation.said_about(Cause::Detail).count();
            Job::Own(OwnJob::Specify { may_ask: !has_yes && asked < MAX_QUESTIONS })
        }
        Stage::Plan => Job::Own(OwnJob::Plan),
    })
}

fn get_answer(run: &Run, question: &Question) -> Job {
    if !run.spec.options.yes {
        return Job::Stop(Stop::new(StopReason::NeedsAnswer, &question.text));
    }
    let text = question.suggestion.clone().unwrap_or_default();
    Job::record(Event::Answered { step: Target::Run, text, grant: None, by: Actor::YesFlag })
}

/// Asks whether uncommitted work may go to the workers. `--yes` does not answer, since a push cannot be taken back.
pub(super) fn upload(run: &Run) -> Option<Job> {
    let remote = &run.pooling.pool.as_ref().filter(|_| run.cleared_pool().is_none())?.remote;
    if run.pending.question().is_some_and(|question| question.cause != Cause::Upload) {
        return None;
    }
    let text = format!(
        "The workers need your uncommitted work too, untracked files included. May it be pushed to {remote}, \
         under refs/devagent/? Whoever can read that repository can then read it."
    );
    Some(get_approval(run, Question::new(Cause::Upload, text), None))
}
