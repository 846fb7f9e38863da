//! Which step is next, and when the run is over.

use protocol::text::{count, headline};
use protocol::{
    Assignment, Cause, Defect, ErrorType, Event, Judgement, NodeKind, Rework, Severity, Stop, StopReason, Verdict,
};

use super::{relay, revision};
use crate::job::{Job, OwnJob};
use crate::state::{Run, number};

/// No more children are spawned once this many have stopped with a fault.
const MAX_FAULTED_CHILDREN: usize = 3;

/// `None` if nothing can be done until a child has got further.
pub(super) fn next(run: &Run) -> Option<Job> {
    if let Some(&step) = run.steps.provisional().first()
        && run.objection(&run.steps[step]).is_none()
        && run.steps[step].question().is_none()
    {
        return Some(Job::Own(OwnJob::Checkpoint { step }));
    }
    if let Some(job) = revision::after_steering(run) {
        return Some(job);
    }
    if let Some(step) = run.steps.under_way()
        && let Some(work) = run.work().filter(|work| work.base == *run.tip())
    {
        return Some(relay::next(run, step, work));
    }
    if let Some(job) = revision::for_blocked_child(run) {
        return Some(job);
    }
    let ready = run.steps.first_ready();
    if let Some(step) = ready
        && run.steps.is_tree()
        && !run.steps[step].follows_up
        && may_spawn(run)
    {
        return Some(spawn(run, step));
    }
    if run.children.has_busy() {
        return None;
    }
    if let Some(stop) = run.children.resumable_stops().next() {
        return Some(Job::Stop(stop.clone()));
    }
    if let Some(step) = ready {
        return Some(start(run, step));
    }
    Some(revision::after_block(run).or_else(|| wait_for_person(run)).unwrap_or_else(|| finish(run)))
}

/// Children in the merge queue count as busy, so that each new one starts from a tip that is as fresh as can be. A
/// provider that is down, or a budget that is spent, would only stop every new child too.
fn may_spawn(run: &Run) -> bool {
    let children = &run.children;
    children.iter().filter(|child| child.is_busy()).count() < run.spec.options.parallel_limit()
        && children.resumable_stops().count() < MAX_FAULTED_CHILDREN
        && children.resumable_stops().all(|stop| stop.reason != StopReason::BudgetSpent)
}

fn spawn(run: &Run, index: usize) -> Job {
    let step = &run.steps[index];
    let fits_one_builder = step.parts.is_empty() && !step.paths.is_empty();
    Job::record(Event::Spawned(Box::new(Assignment {
        name: run.children.free_name(&step.name, run.spec.options.depth_limit()),
        step: number(index),
        kind: if fits_one_builder { NodeKind::Worker } else { NodeKind::Subtree },
        goal: step.goal.clone(),
        paths: step.paths.clone(),
        base: run.tip().clone(),
        has_branch: true,
        call: None,
    })))
}

fn start(run: &Run, step: usize) -> Job {
    Job::record(Event::StepStarted {
        step: number(step),
        of: number(run.steps.len() - 1),
        name: run.steps[step].name.clone(),
        goal: headline(&run.steps[step].goal.text, 200),
        base: run.tip().clone(),
    })
}

fn wait_for_person(run: &Run) -> Option<Job> {
    let step = &run.steps[run.waiting_steps().next()?];
    let (reason, text) = match step.question() {
        Some(question) => (stop_reason(run, question.cause), question.text.clone()),
        None => (StopReason::NeedsApproval, run.objection(step)?),
    };
    Some(Job::Stop(Stop::new(reason, if run.has_plan() { format!("step {}: {text}", step.name) } else { text })))
}

fn stop_reason(run: &Run, cause: Cause) -> StopReason {
    match cause {
        Cause::Permission => StopReason::NeedsPermission,
        Cause::Blocked => StopReason::Blocked,
        Cause::Approval => StopReason::NeedsApproval,
        Cause::AttemptsSpent if !run.is_part_of_plan() => StopReason::AttemptsSpent,
        Cause::Stuck | Cause::AttemptsSpent => StopReason::Stuck,
        Cause::Route | Cause::Detail | Cause::Spec | Cause::Plan | Cause::Scope | Cause::Upload | Cause::SetUp => {
            StopReason::NeedsAnswer
        }
    }
}

/// What is left once every step is done or skipped.
fn finish(run: &Run) -> Job {
    // Words that came after the last builder had finished are not lost.
    let unread = run.guidance.unread_by_builder();
    if !unread.is_empty() && !run.steps.settled().is_empty() && run.spec.lineage.is_none() {
        return Job::record(Event::Continued { text: unread.join("\n\n") });
    }
    let tip = run.tip().clone();
    match (run.final_gate.check(), run.objection_to_whole()) {
        (None, _) if needs_final_check(run) => Job::Own(OwnJob::VerifyRun { tip }),
        (Some(check), Some(_)) if run.final_gate.follows_selection() && !check.judgement.failures.is_empty() => {
            send_back(run, &check.judgement)
        }
        (Some(check), Some(why)) => {
            let is_rejected = check.judgement.verdict() == Verdict::Rejected;
            let reason = if is_rejected { StopReason::Rejected } else { StopReason::NeedsApproval };
            Job::Stop(Stop::new(reason, format!("each step held, but taken together, {why}")))
        }
        (Some(check), None) if !check.is_proven => Job::Own(OwnJob::ProveRun { tip }),
        _ => Job::Stop(final_stop(run)),
    }
}

/// A whole run of the tests has found what a step's selection missed, so a builder hears of it as it would have then.
fn send_back(run: &Run, judgement: &Judgement) -> Job {
    let facts: Vec<String> =
        judgement.failures.iter().map(|failure| format!("{failure}\n{}", failure.output)).collect();
    let defect = Defect {
        defect_id: "D0".into(),
        defect_severity: Severity::Major,
        defect_location: judgement
            .failures
            .iter()
            .find_map(|failure| failure.tests.first())
            .cloned()
            .unwrap_or_default(),
        error_type: ErrorType::TestFailure,
        root_cause_analysis: facts.join("\n"),
        remediation_steps: vec![
            "All the steps are built. Find the cause and fix the code, and keep what they did.".into(),
        ],
        repro_script: judgement.failures.first().map(|failure| failure.command.clone()).unwrap_or_default(),
    };
    Job::record(Event::ReworkReceived(Box::new(Rework {
        defect,
        base: run.spec.base.snapshot.clone(),
        files: run.tip().clone(),
        conflicts: Vec::new(),
        checks: Vec::new(),
        obligations: Vec::new(),
    })))
}

fn needs_final_check(run: &Run) -> bool {
    let Some(last) = run.steps.settled_steps().next_back() else { return false };
    // The gate of a run's only step, or of rework, has judged all of the change already.
    let is_only_step = run.steps.settled().len() == 1 && !run.steps.is_tree();
    let is_judged = is_only_step || last.rework.is_some();
    // A node's parent needs its findings, which are gone once a later step has been given up.
    let lacks_findings = run.spec.lineage.is_some() && run.judgement().is_none();
    !is_judged || lacks_findings
}

fn final_stop(run: &Run) -> Stop {
    let held = run.steps.settled().len();
    let skipped = run.steps.iter().filter(|step| run.has_plan() && step.is_skipped && !step.follows_up).count();
    if held == 0 && skipped > 0 {
        return Stop::new(StopReason::Cancelled, "every step was skipped");
    }
    if held == 0 && run.steps.replans() > 0 {
        return Stop::new(StopReason::Cancelled, "a replan left no step, so nothing was built");
    }
    let mut message = run.judgement().map_or_else(|| format!("{} held", count(held, "step")), Judgement::reason);
    if skipped > 0 {
        message += &format!("; a person skipped {}", count(skipped, "step"));
    }
    if run.steps.iter().any(|step| step.is_skipped && !step.checks.is_empty()) {
        message += ", and so checks of the plan's were not run";
    }
    Stop::new(StopReason::Achieved, message)
}
