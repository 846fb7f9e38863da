//! What the app tells a front end while it handles a request.

use std::rc::Rc;
use std::time::Duration;

use ::components::Component;
use engine::RunView;
use insight::Smell;
use memory::{Entry, Hit, Ingested};
use protocol::{GateProgress, Problem, Record, RunId, Status, Usd};
use serde::{Deserialize, Serialize};

use crate::clean::Cleaned;
use crate::components::Components;
use crate::deliver::{Delivery, Direction};
use crate::guide::Explanation;
use crate::health::Finding;
use crate::proofs::OpenedProof;
use crate::verify::Verification;

/// A [`Report`] is serialised as its lines of `--json`, so another process reads `Update<Vec<serde_json::Value>>`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Update<R = Box<Report>> {
    /// The ledger has stored this event.
    Event(Box<Record>),
    /// The request is about this run, so advice from here on should name it.
    Selected(RunId),
    Phase(Phase),
    /// A small piece of work begins.
    Step(String),
    /// The gate is at work, or has just finished.
    Progress(GateProgress),
    /// A line of an answer that is being written.
    Prose(String),
    Downloading {
        file: String,
        done: u64,
        total: u64,
    },
    Indexing {
        done: usize,
        total: usize,
    },
    /// A call to a model failed, and is tried again after `wait`.
    Retrying {
        cause: String,
        wait: Duration,
    },
    /// A model is being made ready.
    Preparing(String),
    /// The empty folder was made a git repository.
    ProjectCreated,
    /// This model is about to write about the code, outside any run.
    GuideModel {
        name: String,
        cap: Option<Usd>,
    },
    /// The person's answer was not taken, since the run has moved on from the question that they saw.
    AnswerOutdated,
    /// A pull request was opened or updated, and the request goes on.
    Published(PullNews),
    /// Something that the person should know.
    Note(String),
    /// A note that names commands in backticks, which a front end may word in its own way.
    Advice(String),
    /// Something failed. The request may still go on.
    Problem(Problem),
    Report(R),
}

/// A longer piece of work that begins without an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Specifying,
    Planning,
    /// The planner fits the plan to a person's words.
    Revising,
    /// The planner looks for a way round what blocks a builder.
    Unblocking,
    Surveying,
    FindingSetUp,
    Judging,
    JudgingRun,
    WatchingPull,
}

impl Phase {
    pub fn label(self) -> &'static str {
        match self {
            Self::Specifying => "Working on the spec",
            Self::Planning => "Planning",
            Self::Revising => "Fitting the plan to what you said",
            Self::Unblocking => "The builder is blocked, so the planner looks for a way",
            Self::Surveying => "Running the checks before any change",
            Self::FindingSetUp => "Working out how to run the tests",
            Self::Judging => "Judging the change",
            Self::JudgingRun => "Judging all the steps together",
            Self::WatchingPull => "Watching for CI's results and for comments",
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PullNews {
    /// What was done to which pull request, in one line.
    pub headline: String,
    /// Why the pull request is a draft, if it is one.
    pub draft_reason: Option<String>,
}

/// A request's result. [`Report::json`] gives its documented JSON, and each front end words it for people.
pub enum Report {
    /// Every step of the plan was ticked already, so no run was started.
    NothingToDo,
    /// The run has stopped, after it was driven or watched.
    Concluded {
        view: RunView,
        diff: String,
    },
    /// The run goes on in a process of its own.
    Detached(RunView),
    /// Another process drives the run, and has the command in its inbox.
    PassedOn(RunId),
    /// The run is back at the step with that name, or at its start. `kept` is the ref that has what was given up.
    Rewound {
        view: RunView,
        step: Option<String>,
        kept: String,
    },
    Cancelled(RunView),
    NodeCancelled {
        view: RunView,
        path: Vec<String>,
    },
    /// `status` is that of the pull request, here and in `WatchEnded`.
    Published {
        view: RunView,
        status: Status,
        news: PullNews,
    },
    WatchEnded {
        view: RunView,
        status: Status,
        message: &'static str,
    },
    Delivered {
        run: RunId,
        direction: Direction,
        delivery: Delivery,
    },

    NoRuns,
    Status(RunView),
    /// One run of a list.
    Listed(RunView),
    Shown {
        view: RunView,
        diff: String,
    },
    /// `kept` has the runs whose branches stay, because their change is nowhere else.
    Cleaned {
        cleaned: Cleaned,
        kept: Vec<RunId>,
    },

    Verified {
        verification: Box<Verification>,
        status: Status,
    },
    VerifyInterrupted,
    Proof(Box<OpenedProof>),
    ProofChecked {
        proof: Box<OpenedProof>,
        was_rerun: bool,
    },

    Components(Components),
    Routed {
        components: Vec<Component>,
        reason: String,
    },
    /// The smells are sorted by kind, and the first `limit` of each kind are wanted.
    Smells {
        smells: Vec<Smell>,
        limit: usize,
    },
    Explained(Rc<Explanation>),

    Recalled(Vec<Hit>),
    Memories(Vec<Entry>),
    Remembered {
        entry: Entry,
        is_new: bool,
    },
    Corrected(Entry),
    Forgotten(Entry),
    Ingested {
        source: String,
        passages: Ingested,
    },

    /// What `doctor` found of one part of the machine.
    Finding {
        part: &'static str,
        finding: Finding,
    },
}
