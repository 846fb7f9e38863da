//! What a run asks of a person, and what a person tells a run.

use serde::{Deserialize, Serialize};

use crate::Request;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub cause: Cause,
    pub text: String,
    /// For a question of permission.
    pub request: Option<Request>,
    /// The step's batons and defects, oldest first.
    pub trail: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Permission,
    /// The builder says that the goal cannot be met honestly.
    Blocked,
    /// The same defect came back after a replan, or sprints gain nothing.
    Stuck,
    AttemptsSpent,
}

impl From<Request> for Question {
    fn from(request: Request) -> Self {
        Self { cause: Cause::Permission, text: request.to_string(), request: Some(request), trail: Vec::new() }
    }
}

/// It waits in the run's inbox if another process is the driver. Steps are counted from 1.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Command {
    Approve { step: u32, by: String },
    Answer { step: u32, text: String, by: String },
    Steer { text: String },
    Cancel,
}
