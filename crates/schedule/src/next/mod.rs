//! Which jobs a run wants now.

mod manual;
mod preparation;
mod relay;
mod revision;
mod set_up;
mod steps;

use protocol::{Actor, Event, Question, Stop, StopReason, Target};

pub use self::manual::{ManualSprint, manual_sprint};
pub use self::relay::MAX_ATTEMPTS;
use crate::job::Job;
use crate::merge;
use crate::state::{Child, Phase, Run};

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
    let mut jobs = Vec::from_iter(own_job(run));
    jobs.extend(run.children.iter().filter_map(job_for_child));
    jobs.extend(merge::next_batch(run).map(|batch| Job::Merge(Box::new(batch))));
    jobs
}

/// A run does not stop of its own accord while a child is busy.
fn own_job(run: &Run) -> Option<Job> {
    let before_steps = preparation::next(run).or_else(|| preparation::upload(run)).or_else(|| set_up::next(run));
    let job = before_steps.or_else(|| steps::next(run))?;
    let must_wait = matches!(job, Job::Stop(_)) && run.children.has_busy();
    (!must_wait).then_some(job)
}

fn job_for_child(child: &Child) -> Option<Job> {
    let name = || child.name().to_owned();
    match &child.phase {
        Phase::Running => Some(Job::DriveChild { child: name() }),
        Phase::ToBeTold(command) => Some(Job::TellChild { child: name(), command: command.clone() }),
        Phase::Finished => Some(Job::ReviewChild { child: name(), commit: child.result.as_ref()?.commit.clone() }),
        _ => None,
    }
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
    if let Some(pull) = run.publication.pull()
        && run.is_achieved()
        && !run.has_unpublished_work()
    {
        jobs.push(Job::WatchPull { number: pull.number, head: pull.head.clone() });
    }
    jobs
}

/// The flag or the setting that approves plans without asking.
fn plan_approver(run: &Run) -> Option<Actor> {
    let options = &run.spec.options;
    if options.yes { Some(Actor::YesFlag) } else { options.approve_plans.then_some(Actor::ApprovePlansSetting) }
}

/// Has `approver` approve, or else asks a person and then stops for the answer.
fn get_approval(run: &Run, question: Question, approver: Option<Actor>) -> Job {
    match (approver, run.pending.question()) {
        (Some(by), _) => Job::record(Event::Approved { step: Target::Run, by, is_automatic: true }),
        (None, None) => Job::record(Event::Asked { step: Target::Run, name: String::new(), question }),
        (None, Some(asked)) => Job::Stop(Stop::new(StopReason::NeedsAnswer, &asked.text)),
    }
}
