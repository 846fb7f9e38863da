//! What a worker and the driver say to each other. Both must be of one version, so none of this is a stable format.

use std::sync::LazyLock;

use agent::{Halt, HelperTask, Rules};
use engine::{Seen, Wait};
use protocol::{Attempt, BlobId, Demand, Event, Judgement, NodeKind, Oid, Price, Problem, Record, RunId, Span};
use schedule::{Job, Run};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Two builds of one release differ in this if they might read a run differently.
pub static VERSION: LazyLock<String> =
    LazyLock::new(|| format!("{}+{:08x}", env!("CARGO_PKG_VERSION"), schedule::FOLD_ID));

#[derive(Serialize, Deserialize)]
pub struct Envelope {
    pub attempt: Attempt,
    /// Whether the call has been sent before, with no answer. The driver may then have carried it out already.
    pub is_repeat: bool,
    /// The run's last event that the worker has. If it is given, the answer brings the events after it.
    pub(crate) last_seq: Option<u64>,
    pub(crate) spans: Vec<Span>,
    pub(crate) call: Call,
}

/// Apart from `Begin` and `Finish`, each call stands for a method of [`engine::RunStore`].
#[derive(Serialize, Deserialize)]
pub(crate) enum Call {
    Begin {
        worker: String,
    },
    Child(String),
    Record {
        agent: Option<String>,
        event: Box<Event>,
    },
    /// Why the model is slow to answer, in words for the person.
    Notice(String),
    Conversation {
        agent: Option<String>,
    },
    ReadSteering,
    Put {
        base64: String,
    },
    Blob(BlobId),
    /// The commit is on the remote, and the driver is to keep it under that name.
    Commit {
        commit: Oid,
        name: String,
    },
    Reserve {
        price: Option<Price>,
        demand: Demand,
    },
    Release,
    LastingGrants,
    MemoriesForStep,
    Passages(String),
    SpawnHelper {
        turn: usize,
        kind: NodeKind,
        #[serde(rename = "commission")]
        task: HelperTask,
    },
    SendMessage {
        to: String,
        text: String,
    },
    /// The driver pushes the commit before it answers.
    HelpersCommit,
    Finish(Outcome),
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub(crate) result: Result<Value, Problem>,
    pub(crate) records: Vec<Record>,
}

/// The answer to `Begin`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Briefing {
    pub id: RunId,
    pub run: Run,
    pub last_seq: u64,
    pub job: Job,
    pub person: String,
    pub rules: Rules,
    pub hook: Option<workspace::Hook>,
    /// Whether the driver lets commands reach any service.
    pub has_services: bool,
    /// Whether the driver has done the waiting that the job paused for.
    pub has_waited: bool,
    /// The job's span, if the driver traces.
    pub span: Option<u64>,
    pub spans_have_content: bool,
}

/// The answer to `Reserve`.
#[derive(Serialize, Deserialize)]
pub(crate) enum Reservation {
    Crowded,
    Output(Option<u64>),
}

/// How an attempt at a job ends.
#[derive(Serialize, Deserialize)]
pub(crate) enum Outcome {
    Ended(Box<Event>),
    /// The builder waits for other agents, who may need its worker's slot, so the driver waits in its place.
    Paused(Wait, Seen),
    BudgetSpent,
    Failed(Problem),
}

impl Envelope {
    pub fn is_first(&self) -> bool {
        matches!(self.call, Call::Begin { .. })
    }
}

impl Outcome {
    pub fn judgement(&mut self) -> Option<&mut Judgement> {
        let Self::Ended(event) = self else { return None };
        match &mut **event {
            Event::Judged { judgement, .. } | Event::RunJudged { judgement, .. } => Some(judgement),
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
