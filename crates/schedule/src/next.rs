//! The relay of one leaf: build, gate, and try again with the defect.

use protocol::{Defect, Intent, Mode, Oid, SprintEnd, Stop, StopReason, Verdict};

use crate::{Run, Sprint, defect};

pub const MAX_ATTEMPTS: u32 = 5;

#[derive(Debug, Clone, PartialEq)]
pub enum Next {
    Job(Job),
    Stop(Stop),
}

/// Plain data that names commits, and is safe to run twice.
#[derive(Debug, Clone, PartialEq)]
pub enum Job {
    /// Run the checks on the base.
    Survey,
    Sprint(SprintJob),
    Verify {
        sprint: u32,
        candidate: Oid,
    },
    /// Put the candidate on the run's branch.
    Checkpoint {
        sprint: u32,
        candidate: Oid,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct SprintJob {
    pub sprint: u32,
    pub attempt: u32,
    /// `None` leaves it to what the model can do.
    pub mode: Option<Mode>,
    pub from: Oid,
    pub defect: Option<Defect>,
}

pub fn next(run: &Run) -> Next {
    if let Some(stop) = &run.stop {
        return Next::Stop(stop.clone());
    }
    if run.checkpoint.is_some() {
        return stop(StopReason::Achieved, reason(run.result()));
    }
    let Some(survey) = &run.survey else { return Next::Job(Job::Survey) };
    if run.spec.goal.intent == Intent::FixTests && survey.failing.is_empty() {
        return if survey.is_empty() {
            stop(StopReason::NothingToRun, "no tests ran, so there are none to fix")
        } else {
            stop(StopReason::AlreadyGreen, "the tests already pass, so there is nothing to fix")
        };
    }
    if let Some(sprint) = run.approvable()
        && let Some(outcome) = &sprint.outcome
        && holds(run, sprint)
        && !deserves_advice(run, sprint)
    {
        return Next::Job(Job::Checkpoint { sprint: sprint.number, candidate: outcome.candidate.clone() });
    }
    let Some(last) = run.sprints.last() else { return build(run, 1) };
    let Some(outcome) = &last.outcome else { return build(run, last.number) };
    match (&outcome.end, last.verdict()) {
        (SprintEnd::Blocked { reason }, _) if !last.resumed => stop(StopReason::Blocked, reason),
        (SprintEnd::Stuck { reason }, _) if !last.resumed => stop(StopReason::Stuck, reason),
        (SprintEnd::Blocked { .. } | SprintEnd::Stuck { .. } | SprintEnd::NoTools { .. }, _) => {
            build(run, last.number + 1)
        }
        (_, None) => Next::Job(Job::Verify { sprint: last.number, candidate: outcome.candidate.clone() }),
        _ if run.attempts() < MAX_ATTEMPTS && worth_another_attempt(run, last) => build(run, last.number + 1),
        _ if run.approvable().is_some() => stop(StopReason::NeedsApproval, reason(run.approvable())),
        (SprintEnd::Partial { reason }, _) => stop(
            StopReason::AttemptsSpent,
            format!("after {MAX_ATTEMPTS} attempts the builder had not finished: {reason}"),
        ),
        _ => stop(StopReason::AttemptsSpent, format!("after {MAX_ATTEMPTS} attempts, {}", reason(Some(last)))),
    }
}

/// No flag lowers the bar to `needs_review`: only a person lifts that.
fn holds(run: &Run, sprint: &Sprint) -> bool {
    let due = run.spec.options.accept.unwrap_or(Verdict::Proven).max(Verdict::Unverified);
    sprint.verdict() >= Some(due) || run.approval.as_ref().is_some_and(|(number, _)| *number == sprint.number)
}

/// A builder hears once of the hunks that no test misses. If that comes to nothing, the change still holds.
fn deserves_advice(run: &Run, sprint: &Sprint) -> bool {
    let first = run.sprints.iter().find(|it| it.judgement.as_ref().is_some_and(|it| !it.unnoticed().is_empty()));
    first.is_some_and(|first| first.number == sprint.number)
        && run
            .sprints
            .iter()
            .all(|later| later.number <= sprint.number || later.outcome.is_none() || is_unjudged(later))
        && sprint.mode == Mode::Tools
        && run.approval.is_none()
        && run.attempts() < MAX_ATTEMPTS
}

fn is_unjudged(sprint: &Sprint) -> bool {
    sprint.report().is_some() && sprint.judgement.is_none()
}

fn worth_another_attempt(run: &Run, last: &Sprint) -> bool {
    let Some(judgement) = &last.judgement else { return false };
    match judgement.verdict() {
        _ if last.report().is_none() => true,
        Verdict::Rejected => true,
        _ if holds(run, last) => deserves_advice(run, last),
        // Ask once for the missing test, if this builder can write one and a check could show it.
        Verdict::Passed => {
            last.mode == Mode::Tools
                && judgement.checks.iter().any(|check| check.by_test)
                && run.sprints.iter().filter(|sprint| sprint.verdict() == Some(Verdict::Passed)).count() == 1
        }
        _ => false,
    }
}

fn build(run: &Run, sprint: u32) -> Next {
    let started = run.sprints.last().filter(|last| last.number == sprint);
    Next::Job(Job::Sprint(SprintJob {
        sprint,
        attempt: run.attempts() + 1,
        mode: started.map(|sprint| sprint.mode).or(run.toolless.contains(run.model()).then_some(Mode::Direct)),
        from: run.work().clone(),
        defect: run.sprints.iter().rev().find_map(defect::of),
    }))
}

fn reason(sprint: Option<&Sprint>) -> String {
    sprint.and_then(|sprint| sprint.judgement.as_ref()).map(protocol::Judgement::reason).unwrap_or_default()
}

fn stop(reason: StopReason, message: impl Into<String>) -> Next {
    Next::Stop(Stop::new(reason, message))
}
