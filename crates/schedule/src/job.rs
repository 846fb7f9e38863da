//! The kinds of work. A job is plain data that names its commits, and is safe to run twice.

use protocol::{ChildResult, Command, Commitments, Defect, Event, Mode, Oid, Options, SetUpProposal, Stop, Verdict};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Job {
    /// Store that the run has stopped. No other job is wanted beside this one.
    Stop(Stop),
    /// Store a decision that takes no work.
    Record(Box<Event>),
    Own(OwnJob),
    /// Put a command into a child's inbox.
    TellChild {
        child: String,
        command: Command,
    },
    /// Drive a child until it stops, and store its report.
    DriveChild {
        child: String,
    },
    /// Review a finished child's change as a whole.
    ReviewChild {
        child: String,
        commit: Oid,
    },
    /// Gate finished children together, and merge them if they hold.
    Merge(Box<Batch>),
    /// Gate the files of a merge. The merge asks for this, and not `next`, so that a worker can do this part of it.
    VerifyMerge(Box<MergeTrial>),
    /// Open a finished node's own pull request, and wait for CI and the reviewers.
    PublishNode {
        tip: Oid,
    },
    /// Open or update the pull request of a stopped root.
    Publish {
        tip: Oid,
    },
    /// Wait for feedback on a root's pull request, which has all of its work.
    WatchPull {
        number: u64,
        head: Oid,
    },
}

/// The run's own work, as opposed to its children's. A run does one of these at a time, and `step` indexes its steps.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum OwnJob {
    /// Choose the shortest way for the request.
    Dispatch,
    /// Find the components that the request is about.
    Route,
    /// Answer a request that is a question.
    Reply,
    Specify {
        may_ask: bool,
    },
    Plan,
    /// Fit the plan to a person's steering, or to what blocks a step.
    Revise {
        blocked: Option<usize>,
    },
    /// Run the checks on a step's base.
    Survey {
        step: usize,
        base: Oid,
    },
    /// Have a model work out how the tests are run.
    FindSetUp,
    /// Remember the set-up that a person has confirmed.
    KeepSetUp(Box<SetUpProposal>),
    Sprint(SprintJob),
    Verify {
        step: usize,
        sprint: u32,
        candidate: Oid,
    },
    Review {
        step: usize,
        sprint: u32,
        candidate: Oid,
    },
    /// Think of another approach, because the same defect came twice running.
    Replan {
        step: usize,
    },
    /// Write down why the step failed, and remember it.
    PostMortem {
        step: usize,
        why: String,
    },
    /// Put the step's change on the run's branch.
    Checkpoint {
        step: usize,
    },
    /// Gate all the steps together against the snapshot.
    VerifyRun {
        tip: Oid,
    },
    ProveRun {
        tip: Oid,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SprintJob {
    pub step: usize,
    pub sprint: u32,
    pub attempt: u32,
    /// `None` leaves the mode to what the model can do.
    pub mode: Option<Mode>,
    pub from: Oid,
    /// The worst defect comes first.
    pub defects: Vec<Defect>,
}

/// Children that are merged as one, if they hold as one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    /// The tip that the children are merged into.
    pub onto: Oid,
    /// Whether `onto` is the run's branch, and not a lead's own line of commits.
    pub is_for_branch: bool,
    pub children: Vec<(String, ChildResult)>,
    /// The checks of the steps that `onto` already has.
    pub checks: Vec<String>,
    /// The commitments of the work that `onto` already has.
    pub(crate) existing: Commitments,
}

/// Merged files, and what they are held to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MergeTrial {
    pub onto: Oid,
    pub files: Oid,
    /// The tree of `files`. Unlike the commit, the tree is the same when the merge is made again.
    pub tree: Oid,
    pub options: Options,
    pub commitments: Commitments,
    /// The least verdict with which the files pass.
    pub due: Verdict,
}

/// Names a running job. A run has at most one job for each key at a time.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum JobKey {
    Own,
    Merge,
    TellChild(String),
    DriveChild(String),
    ReviewChild(String),
    Forge,
}

impl Job {
    pub(crate) fn record(event: Event) -> Self {
        Self::Record(Box::new(event))
    }

    /// Decisions share the key of the run's own work, so they are stored only between its jobs.
    pub fn key(&self) -> JobKey {
        match self {
            Self::Stop(_) | Self::Record(_) | Self::Own(_) => JobKey::Own,
            Self::TellChild { child, .. } => JobKey::TellChild(child.clone()),
            Self::DriveChild { child } => JobKey::DriveChild(child.clone()),
            Self::ReviewChild { child, .. } => JobKey::ReviewChild(child.clone()),
            Self::Merge(_) | Self::VerifyMerge(_) => JobKey::Merge,
            Self::PublishNode { .. } | Self::Publish { .. } | Self::WatchPull { .. } => JobKey::Forge,
        }
    }
}

impl JobKey {
    /// Whether the running job is dropped once it is no longer wanted. The other jobs move branches or store events on
    /// their way, so they are left to end by themselves unless the run stops.
    pub fn is_cancellable(&self) -> bool {
        matches!(self, Self::TellChild(_) | Self::DriveChild(_) | Self::ReviewChild(_))
    }
}

impl OwnJob {
    /// The step that the job is part of.
    pub fn step(&self) -> Option<usize> {
        match self {
            Self::Survey { step, .. }
            | Self::Sprint(SprintJob { step, .. })
            | Self::Verify { step, .. }
            | Self::Review { step, .. }
            | Self::Replan { step }
            | Self::PostMortem { step, .. }
            | Self::Checkpoint { step } => Some(*step),
            _ => None,
        }
    }
}

impl Batch {
    /// What the merged tree is held to.
    pub fn commitments(&self) -> Commitments {
        let mut all = self.existing.clone();
        for (_, result) in &self.children {
            all.extend(&result.commitments);
        }
        all
    }

    /// The merge's verdict need be no better than the worst that was taken of its parts.
    pub fn required_verdict(&self) -> Verdict {
        let verdicts = self.children.iter().map(|(_, result)| result.verdict);
        verdicts.fold(Verdict::Passed, Ord::min).max(Verdict::Unverified)
    }
}
