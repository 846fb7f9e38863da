//! What a run asks of a person, and what a person tells a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Actor, Attachment, Request, Rework, Target};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    pub cause: Cause,
    pub text: String,
    /// What a question of permission asks for.
    pub request: Option<Request>,
    /// The step's batons and defects, oldest first.
    pub trail: Vec<String>,
    /// The answer that approving gives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Permission,
    /// The builder says that the goal cannot be met honestly.
    Blocked,
    /// The same defect came back after a replan, or sprints gain nothing.
    Stuck,
    AttemptsSpent,
    /// Which components a request is about.
    Route,
    /// Something that the spec needs.
    Detail,
    /// Whether the spec is right.
    Spec,
    /// Whether to carry out the plan.
    Plan,
    /// Whether the plan may change.
    Scope,
    /// Whether to take a child's change despite its verdict.
    Approval,
    /// Whether uncommitted work may be sent to the workers.
    Upload,
    /// Whether to use the test commands that a model worked out.
    SetUp,
}

impl Question {
    pub fn new(cause: Cause, text: impl Into<String>) -> Self {
        Self { cause, text: text.into(), request: None, trail: Vec::new(), suggestion: None, choices: Vec::new() }
    }
}

impl From<Request> for Question {
    fn from(request: Request) -> Self {
        let question = Self::new(Cause::Permission, request.to_string());
        Self { request: Some(request), ..question }
    }
}

/// A command waits in the run's inbox if another process is the driver.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Command {
    Approve {
        step: Target,
        by: Actor,
    },
    Answer {
        step: Target,
        text: String,
        by: Actor,
    },
    Steer {
        text: String,
    },
    /// A text to take the place of the spec or the plan that waits.
    Edit {
        text: String,
        by: String,
    },
    Attach {
        attachments: Vec<Attachment>,
    },
    Cancel,
    /// The names lead from a child of the run down to the node that is cancelled.
    CancelNode {
        path: Vec<String>,
    },
    /// This and the rest come only from a node's parent.
    Resume,
    #[serde(rename = "mend")]
    Rework(Box<Rework>),
    Message {
        from: String,
        text: String,
    },
}
