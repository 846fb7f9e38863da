//! Which jobs go to workers, what each is called and needs, and what its worker may record.

use engine::{RunStore, Task};
use protocol::{Commitments, Event, Oid, Problem, RunId};
use schedule::{Job, OwnJob, Run};

use crate::queue::Queue;
use crate::wire::Outcome;

/// `None` is for planning and for what writes the run's branch, which stay with the driver.
pub(crate) fn queue(job: &Job) -> Option<Queue> {
    match job {
        Job::Own(OwnJob::Sprint(_) | OwnJob::Review { .. } | OwnJob::Replan { .. }) | Job::ReviewChild { .. } => {
            Some(Queue::Build)
        }
        Job::Own(OwnJob::Survey { .. } | OwnJob::Verify { .. } | OwnJob::VerifyRun { .. }) | Job::VerifyMerge(_) => {
            Some(Queue::Verify)
        }
        _ => None,
    }
}

/// The ledger keeps the latest attempt under this name. Jobs with the same one never run side by side.
pub(crate) fn lane(job: &Job) -> String {
    match job {
        Job::VerifyMerge(_) => "merge".into(),
        Job::ReviewChild { child, .. } => format!("inspect:{child}"),
        _ => "relay".into(),
    }
}

/// The key stays the same until the job has ended, so that a restarted driver finds the job again.
pub(crate) fn key(job: &Job, id: &RunId, run: &Run) -> Option<String> {
    let name = match job {
        Job::Own(OwnJob::Survey { step, .. }) => format!("survey-{}-{}", schedule::number(*step), run.tip().short()),
        Job::Own(OwnJob::Sprint(job)) => format!("sprint-{}", job.sprint),
        Job::Own(OwnJob::Verify { sprint, candidate, .. }) => format!("verify-{sprint}-{}", candidate.short()),
        Job::Own(OwnJob::Review { sprint, .. }) => format!("review-{sprint}"),
        Job::Own(OwnJob::Replan { step }) => format!("replan-{}-{}", schedule::number(*step), run.steps.attempts()),
        Job::Own(OwnJob::VerifyRun { tip }) => format!("verify-{}", tip.short()),
        Job::VerifyMerge(trial) => format!("merge-{}-{}", trial.onto.short(), trial.tree.short()),
        Job::ReviewChild { child, commit } => format!("inspect-{child}-{}", commit.short()),
        _ => return None,
    };
    Some(format!("{id}/{name}"))
}

/// The job for a new attempt. A sprint goes on from where the last attempt left it.
pub(crate) fn resumed(job: &Job, run: &Run) -> Job {
    let mut job = job.clone();
    if let (Job::Own(OwnJob::Sprint(job)), Some(work)) = (&mut job, run.work()) {
        let started = work.sprints.last().filter(|sprint| sprint.number == job.sprint);
        job.from = work.files.clone();
        job.mode = started.map(|sprint| sprint.mode).or(job.mode);
    }
    job
}

/// The commits that the job reads, each with its history.
pub(crate) fn commits(job: &Job, store: &dyn RunStore) -> Result<Vec<Oid>, Problem> {
    let (mut commits, commitments) = match job {
        Job::Own(job) => inputs_of_own_job(job, &store.run()),
        Job::VerifyMerge(trial) => (vec![trial.onto.clone(), trial.files.clone()], trial.commitments.clone()),
        Job::ReviewChild { child, .. } => {
            let child = store.child(child)?;
            (vec![child.spec.base.snapshot.clone(), child.branch_tip().clone()], Commitments::default())
        }
        _ => Default::default(),
    };
    commits.extend(commitments.obligations.into_iter().map(|obligation| obligation.commit));
    commits.extend(commitments.approvals.into_iter().flat_map(|approval| [approval.base, approval.commit]));
    commits.sort();
    commits.dedup();
    Ok(commits)
}

fn inputs_of_own_job(job: &OwnJob, run: &Run) -> (Vec<Oid>, Commitments) {
    let base = &run.spec.base;
    if let OwnJob::VerifyRun { tip } = job {
        return (vec![base.snapshot.clone(), tip.clone()], schedule::commitments::for_whole(run));
    }
    let mut commits = Vec::from_iter(base.head.clone());
    let mut commitments = Commitments::default();
    if let Ok(task) = Task::current(run) {
        commits.extend([task.base(), &task.work.base, &task.work.files].map(Oid::clone));
        if task.step.follows_up {
            commits.push(base.snapshot.clone());
        }
        if matches!(job, OwnJob::Verify { .. } | OwnJob::Sprint(_)) {
            commitments = schedule::commitments::for_step(run, task.step);
        }
    }
    if let OwnJob::Verify { candidate, .. } | OwnJob::Review { candidate, .. } = job {
        commits.push(candidate.clone());
    }
    (commits, commitments)
}

/// Whether the job's worker may record that on the way. None may record a verdict, an approval or a stop.
pub(crate) fn may_record(job: &Job, event: &Event) -> bool {
    match event {
        Event::Noted { .. } => true,
        Event::SprintStarted { .. }
        | Event::CandidateTried { .. }
        | Event::TestTried { .. }
        | Event::HelpersMerged { .. }
        | Event::MailRead { .. } => matches!(job, Job::Own(OwnJob::Sprint(_))),
        Event::ReviewStarted { .. }
        | Event::ReplanStarted
        | Event::AgentStarted { .. }
        | Event::Researched(_)
        | Event::Prompted { .. }
        | Event::ModelReplied { .. }
        | Event::Billed { .. }
        | Event::FoundPaid { .. }
        | Event::ToolStarted { .. }
        | Event::ToolFinished { .. } => queue(job) == Some(Queue::Build),
        _ => false,
    }
}

/// Only a job that judges can end in a verdict.
pub(crate) fn may_end_with(job: &Job, outcome: &Outcome) -> bool {
    match outcome {
        Outcome::BudgetSpent | Outcome::Failed(_) => true,
        Outcome::Paused(..) => matches!(job, Job::Own(OwnJob::Sprint(_))),
        Outcome::Ended(event) => matches!(
            (job, &**event),
            (Job::Own(OwnJob::Survey { .. }), Event::Surveyed(_) | Event::SetUpMissing(_))
                | (Job::Own(OwnJob::Sprint(_)), Event::SprintEnded { .. })
                | (Job::Own(OwnJob::Verify { .. }), Event::Judged { .. })
                | (Job::Own(OwnJob::Review { .. }), Event::Reviewed { .. })
                | (Job::Own(OwnJob::Replan { .. }), Event::Replanned(_))
                | (Job::Own(OwnJob::VerifyRun { .. }) | Job::VerifyMerge(_), Event::RunJudged { .. })
                | (Job::ReviewChild { .. }, Event::ChildReviewed { .. })
        ),
    }
}

#[cfg(test)]
mod tests {
    use protocol::{Mode, Stop, Verdict};
    use schedule::SprintJob;

    use super::*;

    #[test]
    fn only_the_job_that_judges_can_give_a_verdict() {
        let candidate = Oid::new("a");
        let job =
            SprintJob { step: 0, sprint: 1, attempt: 1, mode: None, from: candidate.clone(), defects: Vec::new() };
        let sprint = Job::Own(OwnJob::Sprint(job));
        let verify = Job::Own(OwnJob::Verify { step: 0, sprint: 1, candidate });

        let judged = Event::Judged { sprint: 1, verdict: Verdict::Proven, judgement: Box::default(), evidence: None };
        let ending = Outcome::Ended(Box::new(judged.clone()));
        assert_eq!((may_end_with(&sprint, &ending), may_end_with(&verify, &ending)), (false, true));

        let approved =
            Event::Approved { step: protocol::Target::Step(0), by: protocol::Actor::Unnamed, is_automatic: false };
        for event in [judged, approved, Event::Stopped(Stop::cancelled())] {
            assert!(!may_record(&sprint, &event) && !may_record(&verify, &event), "{event:?}");
        }
        let started = Event::SprintStarted { sprint: 1, attempt: 1, mode: Mode::Tools, defect: None };
        assert_eq!((may_record(&sprint, &started), may_record(&verify, &started)), (true, false));
    }
}
