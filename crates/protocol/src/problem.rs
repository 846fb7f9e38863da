//! An error as a person meets it: what happened, what to do, and whose turn it is.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Request, Stop, StopReason};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub kind: ProblemKind,
    pub message: String,
    pub remedy: Option<String>,
    /// The permission with which the work could go on.
    pub request: Option<Box<Request>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProblemKind {
    /// The command or the settings are wrong.
    Usage,
    /// The provider or the machine failed.
    Fault,
    /// What was asked cannot be done, and nothing was changed.
    Refused,
    /// What was asked can be done once a person has decided something.
    Waiting,
}

impl Problem {
    pub fn new(kind: ProblemKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), remedy: None, request: None }
    }

    pub fn usage(message: impl fmt::Display) -> Self {
        Self::new(ProblemKind::Usage, message)
    }

    pub fn fault(message: impl fmt::Display) -> Self {
        Self::new(ProblemKind::Fault, message)
    }

    pub fn refused(message: impl fmt::Display) -> Self {
        Self::new(ProblemKind::Refused, message)
    }

    pub fn with_remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

/// Whatever goes wrong in the middle of a run leaves it resumable.
impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self { reason: StopReason::Fault, message: problem.message, remedy: problem.remedy }
    }
}

impl From<Request> for Problem {
    fn from(request: Request) -> Self {
        Self { request: Some(Box::new(request.clone())), ..Self::new(ProblemKind::Waiting, request) }
    }
}
