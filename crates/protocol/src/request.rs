//! What comes before any building: a request in a person's own words, and what is learnt about it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{BlobId, PlanStep, RunId};

/// A request that has yet to become steps.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FreeRequest {
    /// Without a kind, the dispatcher chooses.
    #[serde(rename = "way")]
    pub kind: Option<RequestKind>,
    /// Whether the run stops once it has a plan.
    pub plan_only: bool,
    /// Where the plan is saved.
    pub out: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestKind {
    /// The request is answered, and nothing changes.
    Question,
    /// One step, with no spec and no plan.
    Change,
    /// A spec, a plan, and then its steps.
    Goal,
    /// The request adds to the conversation's last change, whose run takes it over.
    FollowUp,
}

/// A conversation is the runs that its messages started. It has the name of the first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    /// `None` in the first run.
    pub id: Option<RunId>,
    /// The last few exchanges.
    pub earlier: String,
    /// The run that a follow-up would continue.
    pub last_change: Option<RunId>,
}

/// A document, a page or a picture that came with a message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    /// The attachment's path or address.
    pub source: String,
    /// The blob is a message: its text, or the picture.
    pub content: BlobId,
    pub bytes: usize,
}

/// The researcher's answer.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub question: String,
    pub answer: String,
    /// Only the sources that the researcher has read.
    pub sources: Vec<String>,
}

/// All that leaves the conversation of one component's planner.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    pub component: String,
    /// The component whose planner asked for it.
    pub asked_by: Option<String>,
    pub answer: String,
    pub steps: Vec<PlanStep>,
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.sources[..] {
            [] => write!(f, "{}\nNo source backs this.", self.answer),
            sources => write!(f, "{}\nSources: {}", self.answer, sources.join(", ")),
        }
    }
}
