//! Which step is next, and when the run is over.

use protocol::text::{count, headline};
use protocol::{Cause, Command, Event, Oid, Stop, StopReason, Verdict};

use crate::commands::obey;
use crate::job::{Job, OwnJob, SprintJob};
use crate::run::{Run, number};
use crate::step::Standing;
use crate::{pooling, preparation, relay, revision, set_up, tree};

/// Every job that is wanted now: the run's own, then one for each child that needs one, then a merge.
///
/// An executor drops the running jobs whose key is cancellable and no longer listed, and then starts the listed jobs
/// whose key is not running. See [`Job::key`].
///
/// [`Run::stop`] tells "stopped" from "waiting":
/// - Without a stop, the list is never empty. A lone [`Job::Stop`] means that the run can get no further. A list with no
///   job of the run's own means that the run is waiting for its children.
/// - With a stop, the run is stopped, and the list has only what it still owes, which is usually nothing. Those jobs
///   need not change the state, so a caller carries out each of them once.
pub fn next(run: &Run) -> Vec<Job> {
    if run.stop.is_some() {
        return after_stop(run);
    }
    let mut jobs = Vec::from_iter(next_own(run));
    jobs.extend(run.children.iter().filter_map(tree::Child::job));
    jobs.extend(run.batch().map(|batch| Job::Merge(Box::new(batch))));
    jobs
}

/// A run does not stop of its own accord while a child is busy.
fn next_own(run: &Run) -> Option<Job> {
    if let Some(stop) = &run.stop {
        return Some(Job::Stop(stop.clone()));
    }
    decide(run).filter(|job| !(matches!(job, Job::Stop(_)) && run.has_busy_children()))
}

fn after_stop(run: &Run) -> Vec<Job> {
    let mut jobs = Vec::new();
    let tip = run.branch_tip().clone();
    if run.spec.lineage.is_some() {
        if let Some(reason) = run.reason_to_decline() {
            jobs.push(Job::record(Event::FeedbackDeclined { reason: reason.to_owned() }));
        } else if run.is_achieved() && run.spec.options.pr_per_step {
            jobs.push(Job::PublishNode { tip });
        }
        return jobs;
    }
    if run.spec.options.pr && run.is_publishable() {
        jobs.push(Job::Publish { tip });
    }
    if let Some(pull) = &run.publication.pull
        && run.is_achieved()
        && !run.has_unpublished_work()
    {
        jobs.push(Job::WatchPull { number: pull.number, head: pull.head.clone() });
    }
    jobs
}

/// The sprint that a person's own edits stand in for.
pub struct ManualSprint {
    /// The events that lead up to the sprint.
    pub events: Vec<Event>,
    pub job: SprintJob,
    pub step_name: String,
    /// The commit that the step started from.
    pub work_base: Oid,
    /// The commit that the step's change is judged against.
    pub judged_against: Oid,
}

/// The sprint that would follow a command to a stopped run, or `None` if something else would. The step's survey is left
/// for later.
pub fn manual_sprint(run: &Run, command: Command) -> Option<ManualSprint> {
    run.stop.as_ref()?;
    let mut events = obey(run, command).ok()?;
    let mut run = run.clone();
    for event in &events {
        run.apply(event);
    }
    let job = loop {
        match next_own(&run)? {
            Job::Record(event) if matches!(*event, Event::StepStarted { .. }) => {
                run.apply(&event)?;
                events.push(*event);
            }
            Job::Own(OwnJob::Survey { step, .. }) => break relay::next_without_survey(&run, step, run.work()?)?,
            job => break job,
        }
    };
    let Job::Own(OwnJob::Sprint(job)) = job else { return None };
    let step = &run.steps[job.step];
    let work = step.work.as_ref()?;
    Some(ManualSprint {
        events,
        job,
        step_name: step.name.clone(),
        work_base: work.base.clone(),
        judged_against: run.base_of(step, work).clone(),
    })
}

/// `None` if nothing can be done until a child has got further.
fn decide(run: &Run) -> Option<Job> {
    if let Some(job) = preparation::next(run).or_else(|| pooling::next(run)).or_else(|| set_up::next(run)) {
        return Some(job);
    }
    if let Some(&step) = run.chain.get(run.checkpoints())
        && run.objection(&run.steps[step]).is_none()
        && run.steps[step].question().is_none()
    {
        return Some(Job::Own(OwnJob::Checkpoint { step }));
    }
    if let Some(job) = revision::after_steering(run) {
        return Some(job);
    }
    if let Some(step) = run.current.filter(|step| run.steps[*step].standing() == Standing::Started)
        && let Some(work) = run.work().filter(|work| work.base == *run.tip())
    {
        return Some(relay::next(run, step, work));
    }
    let ready = run.first_ready();
    let for_child = ready.filter(|step| run.is_tree && !run.steps[*step].follows_up);
    if let Some(job) = revision::for_blocked_child(run).or_else(|| tree::spawning(run, for_child?)) {
        return Some(job);
    }
    if run.has_busy_children() {
        return None;
    }
    if let Some(stop) = run.setbacks().next() {
        return Some(Job::Stop(stop.clone()));
    }
    if let Some(step) = ready {
        return Some(Job::record(Event::StepStarted {
            step: number(step),
            of: number(run.steps.len() - 1),
            name: run.steps[step].name.clone(),
            goal: headline(&run.steps[step].goal.text, 200),
            base: run.tip().clone(),
        }));
    }
    Some(revision::after_block(run).or_else(|| waiting(run).map(Job::Stop)).unwrap_or_else(|| ending(run)))
}

fn waiting(run: &Run) -> Option<Stop> {
    let step = &run.steps[run.questions().map(|(step, _)| step).chain(run.unapproved()).next()?];
    let (reason, text) = match step.question() {
        None => (StopReason::NeedsApproval, run.objection(step)?),
        Some(question) => {
            let reason = match question.cause {
                Cause::Permission => StopReason::NeedsPermission,
                Cause::Blocked => StopReason::Blocked,
                Cause::Approval => StopReason::NeedsApproval,
                Cause::AttemptsSpent if !run.is_part_of_plan() => StopReason::AttemptsSpent,
                Cause::Stuck | Cause::AttemptsSpent => StopReason::Stuck,
                Cause::Route
                | Cause::Detail
                | Cause::Spec
                | Cause::Plan
                | Cause::Scope
                | Cause::Upload
                | Cause::SetUp => StopReason::NeedsAnswer,
            };
            (reason, question.text.clone())
        }
    };
    Some(Stop::new(reason, if run.has_plan { format!("step {}: {text}", step.name) } else { text }))
}

/// Weakening a test in one step and breaking the code in the next passes both, so the steps are also gated as one.
fn ending(run: &Run) -> Job {
    let stop = |reason, message| Job::Stop(Stop::new(reason, message));
    // Words that came after the last builder had finished are not lost.
    if run.heard < run.guidance.len() && !run.chain.is_empty() && run.spec.lineage.is_none() {
        return Job::record(Event::Continued { text: run.guidance[run.heard..].join("\n\n") });
    }
    let is_judged = run.chain.len() < if run.is_tree { 1 } else { 2 }
        || run.chain.last().is_some_and(|step| run.steps[*step].mend.is_some());
    // A node's parent needs its findings, which are gone once a later step has been given up.
    let is_judged = is_judged && (run.spec.lineage.is_none() || run.chain.is_empty() || run.judgement().is_some());
    let tip = run.tip().clone();
    let skipped = run.steps.iter().filter(|step| run.has_plan && step.is_skipped && !step.follows_up).count();
    match (&run.whole, run.objection_to_whole()) {
        (None, _) if !is_judged => Job::Own(OwnJob::VerifyRun { tip }),
        (Some(whole), Some(why)) => {
            let is_rejected = whole.judgement.verdict() == Verdict::Rejected;
            let reason = if is_rejected { StopReason::Rejected } else { StopReason::NeedsApproval };
            stop(reason, format!("each step held, but taken together, {why}"))
        }
        (Some(whole), None) if !whole.is_proven => Job::Own(OwnJob::ProveRun { tip }),
        _ if run.chain.is_empty() && skipped > 0 => stop(StopReason::Cancelled, "every step was skipped".into()),
        _ if run.chain.is_empty() && run.replans > 0 => {
            stop(StopReason::Cancelled, "a replan left no step, so nothing was built".into())
        }
        _ => {
            let steps = || format!("{} held", count(run.chain.len(), "step"));
            let mut message = run.judgement().map_or_else(steps, protocol::Judgement::reason);
            if skipped > 0 {
                message.push_str(&format!("; a person skipped {}", count(skipped, "step")));
            }
            let lacks_checks = run.steps.iter().any(|step| step.is_skipped && !step.checks.is_empty());
            if lacks_checks {
                message.push_str(", and so checks of the plan's were not run");
            }
            stop(StopReason::Achieved, message)
        }
    }
}
