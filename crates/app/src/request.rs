//! What a front end can ask for.

use std::path::PathBuf;

use protocol::Plan;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Invocation;

/// A request with all that another process needs to carry it out.
#[derive(Serialize, Deserialize)]
pub struct Envelope {
    pub invocation: Invocation,
    pub request: Request,
}

/// A request that is about one run acts on the chat's current run, else on the run that the invocation names, else on
/// the repository's latest.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Start(NewRun),
    Command(RunCommand),
    /// A line of the chat, in the conversation of the run that the invocation names, or else in a new conversation.
    Say {
        text: String,
        files: Vec<Upload>,
    },
    /// Opens the spec or the plan that waits in the person's editor, and then goes on with the run.
    OpenEditor,
    /// Drives a run that `--detach` has handed to this process.
    Drive,
    Publish(PullRequestOptions),

    Status,
    /// Lists the runs. Only with `look_at_files` is it certain whether each is applied.
    List {
        look_at_files: bool,
    },
    /// Follows a run until it stops. Without `from_start`, where the run stands takes the place of its past events.
    Watch {
        from_start: bool,
    },
    Show,
    Clean {
        all: bool,
    },

    Verify {
        base: Option<String>,
    },
    ShowProof {
        revision: Option<String>,
    },
    CheckProof {
        revision: Option<String>,
        rerun: bool,
    },

    Components,
    /// Says which components a request would be routed to.
    Route {
        request: String,
    },
    Explore,
    /// Stores the repository's own documents in memory, and then explores it.
    Onboard,
    /// Lists what could be refactored, with at most `limit` of each kind.
    Smells {
        limit: usize,
    },
    Explain {
        target: String,
    },
    Ask {
        question: String,
    },
    Memory(MemoryRequest),
}

/// What a run is started with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NewRun {
    /// With an issue, the text comes after the issue's own.
    Fix {
        text: String,
        issue: Option<String>,
    },
    Add {
        text: String,
        issue: Option<String>,
    },
    /// Any request. The dispatcher finds out what kind it is.
    Run {
        text: String,
    },
    /// A chat's message. If the dispatcher finds that it adds to the last change, it steers that run.
    Message {
        text: String,
    },
    /// Agrees a spec and a plan, and builds nothing.
    Plan {
        text: String,
        out: Option<PathBuf>,
    },
    /// Carries out a plan that exists.
    FromPlan(Box<Plan>),
}

/// But for `hand_in`, each is the terminal's command of that name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum RunCommand {
    /// Accepts what waits: a suggested answer, a spec, a plan, or a change despite its verdict.
    Approve { step: Option<String> },
    /// Answers a question, or comments on a spec or a plan.
    Answer { text: String, step: Option<String> },
    /// Redirects a running run, or adds to a finished one.
    Steer {
        text: String,
        /// What the text is a comment on, such as `calc.py:12`.
        about: Option<String>,
    },
    /// Replaces the spec (Markdown) or the plan (JSON) that waits.
    Edit { text: String },
    /// Gives the edits made in the run's machine to the gate. The text says what they are.
    HandIn { text: String },
    /// Goes back to a step's checkpoint; `0` is the start.
    Rewind { step: String },
    /// Goes on with a run that stopped, maybe with a larger budget.
    Resume { max_cost: Option<f64>, max_tokens: Option<u64> },
    /// Ends a run for good, or only that node of its tree.
    Cancel { node: Option<String> },
    /// Opens a pull request, or brings it up to date.
    Pr,
    /// Merges the change into the checkout.
    Apply {
        #[serde(default)]
        markers: bool,
    },
    /// Takes the change out of the checkout.
    Undo {
        #[serde(default)]
        markers: bool,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRequestOptions {
    /// The branch to merge into.
    pub base: Option<String>,
    /// With this, the pull request is then watched, until nothing has happened for so many seconds.
    pub watch_until_idle: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryRequest {
    Search { query: String, limit: usize },
    List { limit: usize },
    Add { text: String, scope: MemoryScope },
    Ingest { source: String },
    Correct { id: String, text: String },
    Forget { id: String },
}

/// Where a memory is recalled.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemoryScope {
    #[default]
    Repository,
    Organisation,
    User,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Upload {
    pub name: String,
    pub base64: String,
}

impl RunCommand {
    /// Goes on with the budget that the run has, or that the invocation gives.
    pub const RESUME: Self = Self::Resume { max_cost: None, max_tokens: None };

    pub fn steer(text: impl Into<String>) -> Self {
        Self::Steer { text: text.into(), about: None }
    }
}

impl Request {
    /// Whether the request may go on to drive a run, which can take hours.
    pub fn may_drive(&self) -> bool {
        match self {
            Self::Start(_) | Self::Say { .. } | Self::OpenEditor | Self::Drive => true,
            Self::Command(command) => matches!(
                command,
                RunCommand::Approve { .. }
                    | RunCommand::Answer { .. }
                    | RunCommand::Steer { .. }
                    | RunCommand::Edit { .. }
                    | RunCommand::HandIn { .. }
                    | RunCommand::Resume { .. }
            ),
            _ => false,
        }
    }

    /// Whether the request makes a repository of an empty folder.
    pub(crate) fn may_start_project(&self) -> bool {
        matches!(self, Self::Start(NewRun::Add { .. } | NewRun::Run { .. } | NewRun::FromPlan(_)))
    }

    /// Whether the request ends soon, and has to work on a full disk.
    pub(crate) fn is_brief(&self) -> bool {
        matches!(self, Self::Clean { .. } | Self::Status | Self::List { .. } | Self::Show)
    }
}
