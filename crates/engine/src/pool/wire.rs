//! What a worker and the driver say to each other. Both must be of one version, so none of this is a stable format.

use std::sync::LazyLock;

use agent::{Commission, Rules};
use protocol::{Attempt, BlobId, Demand, Event, NodeKind, Oid, Price, Problem, Record, RunId, Span};
use schedule::Run;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::{Outcome, RemoteJob};

/// Two builds of one release differ in it if they might read a run differently.
pub static VERSION: LazyLock<String> =
    LazyLock::new(|| format!("{}+{:08x}", env!("CARGO_PKG_VERSION"), schedule::FOLD_ID));

#[derive(Serialize, Deserialize)]
pub struct Envelope {
    pub attempt: Attempt,
    /// Whether it has been sent before, with no answer. The driver may then have carried it out already.
    pub is_repeat: bool,
    /// The run's last event that the worker has. With one, the answer brings those after it.
    pub(crate) seen: Option<u64>,
    pub(crate) spans: Vec<Span>,
    pub(crate) call: Call,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Call {
    Begin {
        worker: String,
    },
    Record {
        events: Vec<Event>,
        agent: Option<String>,
    },
    /// Those of that agent's conversation, or else of the step's own.
    Events {
        agent: Option<String>,
    },
    Put {
        base64: String,
    },
    Blob(BlobId),
    Reserve {
        price: Option<Price>,
        demand: Demand,
    },
    Release,
    Grants,
    /// For the person: why the model is slow to answer.
    Notice(String),
    /// Has the driver read its inbox.
    Listen,
    /// The commit is on the remote, and the driver is to keep it under that name.
    Keep {
        commit: Oid,
        name: String,
    },
    /// Has the driver push what helpers have merged, and say which commit that is.
    Folded,
    Recall,
    Passages(String),
    Spawn {
        turn: usize,
        kind: NodeKind,
        commission: Commission,
    },
    Send {
        to: String,
        text: String,
    },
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
    pub seq: u64,
    pub duty: RemoteJob,
    pub person: String,
    pub rules: Rules,
    pub hook: Option<workspace::Hook>,
    /// Whether the driver lets commands reach any.
    pub has_services: bool,
    /// Whether the driver has done the waiting that the job paused for.
    pub has_waited: bool,
    /// If the driver traces: the job's span, and whether spans have the conversation's text.
    pub tracing: Option<(u64, bool)>,
}

/// The answer to `Reserve`.
#[derive(Serialize, Deserialize)]
pub(crate) enum Reservation {
    Crowded,
    Output(Option<u64>),
}

/// The driver's end of a job. Dropping it before `done` is sent cancels the job.
pub struct Posting {
    pub incoming: mpsc::Receiver<Incoming>,
    pub done: oneshot::Sender<()>,
}

pub enum Incoming {
    /// A call that gets no answer is from an attempt that no longer counts.
    Call(Box<Envelope>, oneshot::Sender<Answer>),
    /// No worker has the job.
    Idle,
    /// For the person: why nothing happens.
    Remark(String),
    Failed(Problem),
    /// Any other job would fail so too.
    Unusable(Problem),
}

impl Envelope {
    pub fn is_first(&self) -> bool {
        matches!(self.call, Call::Begin { .. })
    }
}
