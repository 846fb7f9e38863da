//! The jobs that a worker can do, and how each can end.

use agent::Halt;
use gate::proof::Evidence;
use protocol::{Commitments, Event, Judgement, Oid, Problem, RunId};
use schedule::{OwnJob, Run};
use serde::{Deserialize, Serialize};

use crate::jobs::{Task, Trial};
use crate::past::Heard;
use crate::tree::Until;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    /// Jobs that call a model.
    Build,
    /// Jobs that only run checks.
    Verify,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum RemoteJob {
    Relay(OwnJob),
    Merge(Box<Trial>),
    Inspect { name: String, child: Box<Run> },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Outcome {
    Ended(Box<Event>),
    Gated(Box<Judgement>, Option<Vec<Evidence>>),
    /// The builder waits for other agents, who may need its worker's slot. The driver waits in its place.
    Paused(Until, Heard),
    BudgetSpent,
    Failed(Problem),
}

impl Queue {
    pub fn name(self) -> &'static str {
        match self {
            Self::Build => "build",
            Self::Verify => "verify",
        }
    }
}

impl Outcome {
    pub fn judgement(&mut self) -> Option<&mut Judgement> {
        match self {
            Self::Gated(judgement, _) => Some(judgement),
            Self::Ended(event) => match &mut **event {
                Event::Judged { judgement, .. } | Event::RunJudged { judgement, .. } => Some(judgement),
                _ => None,
            },
            _ => None,
        }
    }
}

impl From<Halt> for Outcome {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::BudgetSpent => Self::BudgetSpent,
            Halt::Problem(problem) => Self::Failed(problem),
        }
    }
}

impl RemoteJob {
    /// `None` for planning and for what writes the run's branch, which stay with the driver.
    pub fn of(job: &OwnJob) -> Option<Self> {
        use OwnJob::{Replan, Review, Sprint, Survey, Verify, VerifyRun};
        matches!(job, Survey { .. } | Sprint(_) | Verify { .. } | Review { .. } | Replan { .. } | VerifyRun { .. })
            .then(|| Self::Relay(job.clone()))
    }

    pub fn queue(&self) -> Queue {
        match self {
            Self::Relay(OwnJob::Sprint(_) | OwnJob::Review { .. } | OwnJob::Replan { .. }) | Self::Inspect { .. } => {
                Queue::Build
            }
            Self::Relay(_) | Self::Merge(_) => Queue::Verify,
        }
    }

    pub fn lane(&self) -> String {
        match self {
            Self::Relay(_) => "relay".into(),
            Self::Merge(_) => "merge".into(),
            Self::Inspect { name, .. } => format!("inspect:{name}"),
        }
    }

    /// It stays the same until the job has ended, so that a restarted driver finds the job again.
    pub fn key(&self, id: &RunId, run: &Run) -> String {
        let step = run.current.map_or(0, schedule::number);
        let name = match self {
            Self::Relay(OwnJob::Sprint(job)) => format!("sprint-{}", job.sprint),
            Self::Relay(OwnJob::Verify { sprint, candidate, .. }) => format!("verify-{sprint}-{}", candidate.short()),
            Self::Relay(OwnJob::Review { sprint, .. }) => format!("review-{sprint}"),
            Self::Relay(OwnJob::VerifyRun { tip }) => format!("verify-{}", tip.short()),
            Self::Relay(OwnJob::Replan { .. }) => format!("replan-{step}-{}", run.attempts),
            Self::Relay(_) => format!("survey-{step}-{}", run.tip().short()),
            Self::Merge(trial) => format!("merge-{}-{}", trial.onto.short(), trial.tree.short()),
            Self::Inspect { name, child } => format!("inspect-{name}-{}", child.branch_tip().short()),
        };
        format!("{id}/{name}")
    }

    /// A sprint goes on from where the last attempt left it.
    pub fn as_of(&self, run: &Run) -> Self {
        let mut duty = self.clone();
        if let (Self::Relay(OwnJob::Sprint(job)), Some(work)) = (&mut duty, run.work()) {
            job.from = work.files.clone();
            job.mode = work.sprints.last().filter(|it| it.number == job.sprint).map(|it| it.mode).or(job.mode);
        }
        duty
    }

    /// Those that it reads, each with its history.
    pub fn commits(&self, run: &Run) -> Vec<Oid> {
        let task = Task::of(run, run.current).ok();
        let commitments = match (self, task) {
            (Self::Relay(OwnJob::VerifyRun { .. }), _) => run.commitments_of_whole(),
            (Self::Relay(OwnJob::Verify { .. } | OwnJob::Sprint(_)), Some(task)) => run.commitments_of_step(task.step),
            (Self::Merge(trial), _) => trial.commitments.clone(),
            _ => Commitments::default(),
        };
        let mut commits = match self {
            Self::Relay(OwnJob::VerifyRun { tip }) => vec![&run.spec.base.snapshot, tip],
            Self::Relay(job) => {
                let mut commits = Vec::from_iter(run.spec.base.head.as_ref());
                commits.extend(task.filter(|task| task.step.follows_up).map(|_| &run.spec.base.snapshot));
                commits.extend(task.into_iter().flat_map(|it| [it.base(), &it.work.base, &it.work.files]));
                if let OwnJob::Verify { candidate, .. } | OwnJob::Review { candidate, .. } = job {
                    commits.push(candidate);
                }
                commits
            }
            Self::Merge(trial) => vec![&trial.onto, &trial.files],
            Self::Inspect { child, .. } => vec![&child.spec.base.snapshot, child.branch_tip()],
        };
        commits.extend(commitments.obligations.iter().map(|obligation| &obligation.commit));
        commits.extend(commitments.approvals.iter().flat_map(|approval| [&approval.base, &approval.commit]));
        commits.sort();
        commits.dedup();
        commits.into_iter().cloned().collect()
    }

    /// Whether its worker may record that on the way. None may record a verdict, an approval or a stop.
    pub fn may_record(&self, event: &Event) -> bool {
        use Event as E;
        match event {
            E::Noted { .. } => true,
            E::SprintStarted { .. }
            | E::CandidateTried { .. }
            | E::TestTried { .. }
            | E::Gathered { .. }
            | E::MailRead { .. } => {
                matches!(self, Self::Relay(OwnJob::Sprint(_)))
            }
            E::ReviewStarted { .. }
            | E::ReplanStarted
            | E::AgentStarted { .. }
            | E::Researched(_)
            | E::Prompted { .. }
            | E::ModelReplied { .. }
            | E::Billed { .. }
            | E::FoundPaid { .. }
            | E::ToolStarted { .. }
            | E::ToolFinished { .. } => self.queue() == Queue::Build,
            _ => false,
        }
    }

    /// Only a job that judges can end in a verdict.
    pub fn may_end_with(&self, outcome: &Outcome) -> bool {
        match (self, outcome) {
            (_, Outcome::BudgetSpent | Outcome::Failed(_))
            | (Self::Merge(_), Outcome::Gated(..))
            | (Self::Relay(OwnJob::Sprint(_)), Outcome::Paused(..)) => true,
            (_, Outcome::Ended(event)) => matches!(
                (self, &**event),
                (Self::Relay(OwnJob::Survey { .. }), Event::Surveyed(_) | Event::SetUpMissing(_))
                    | (Self::Relay(OwnJob::Sprint(_)), Event::SprintEnded { .. })
                    | (Self::Relay(OwnJob::Verify { .. }), Event::Judged { .. })
                    | (Self::Relay(OwnJob::Review { .. }), Event::Reviewed { .. })
                    | (Self::Relay(OwnJob::Replan { .. }), Event::Replanned(_))
                    | (Self::Relay(OwnJob::VerifyRun { .. }), Event::RunJudged { .. })
                    | (Self::Inspect { .. }, Event::Inspected { .. })
            ),
            _ => false,
        }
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
        let judgement = Box::default();
        let judged = Event::Judged { sprint: 1, verdict: Verdict::Proven, judgement, evidence: None };
        let job =
            SprintJob { step: 0, sprint: 1, attempt: 1, mode: None, from: candidate.clone(), defects: Vec::new() };
        let sprint = RemoteJob::Relay(OwnJob::Sprint(job));
        let verify = RemoteJob::Relay(OwnJob::Verify { step: 0, sprint: 1, candidate });
        let ending = Outcome::Ended(Box::new(judged.clone()));
        assert_eq!((sprint.may_end_with(&ending), verify.may_end_with(&ending)), (false, true));
        let approved = Event::Approved { step: 1, by: "it".into(), is_automatic: false };
        for event in [judged, approved, Event::Stopped(Stop::cancelled())] {
            assert!(!sprint.may_record(&event) && !verify.may_record(&event), "{event:?}");
        }
        let started = Event::SprintStarted { sprint: 1, attempt: 1, mode: Mode::Tools, defect: None };
        assert_eq!((sprint.may_record(&started), verify.may_record(&started)), (true, false));
    }
}
