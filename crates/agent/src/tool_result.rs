//! The result of a tool call. A tool's failure is a result for the model, and no error of the run.

use protocol::text::headline;
use protocol::{Problem, ToolSummary};
use workspace::WorkspaceError;

use crate::host::Halt;

pub(crate) struct ToolOutput {
    pub ok: bool,
    /// The summary is for the person who watches.
    pub summary: ToolSummary,
    /// The text is for the model.
    pub text: String,
}

impl ToolOutput {
    pub fn new(ok: bool, summary: impl Into<String>, text: impl Into<String>) -> Self {
        Self { ok, summary: ToolSummary::Text(summary.into()), text: text.into() }
    }

    /// A success whose first line serves as its summary.
    pub fn done(text: String) -> Self {
        Self::new(true, headline(&text, 160), text)
    }

    pub fn failed(text: impl Into<String>) -> Self {
        let text = text.into();
        Self::new(false, headline(&text, 160), text)
    }
}

#[derive(Debug)]
pub enum ToolError {
    /// The call failed or was refused. The model is told why, and goes on.
    Failed(String),
    /// The agent cannot go on for now. The call is left unanswered.
    Halt(Halt),
}

impl ToolError {
    pub(crate) fn failed(why: impl std::fmt::Display) -> Self {
        Self::Failed(why.to_string())
    }
}

impl From<String> for ToolError {
    fn from(why: String) -> Self {
        Self::Failed(why)
    }
}

impl From<Halt> for ToolError {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

impl From<Problem> for ToolError {
    fn from(problem: Problem) -> Self {
        Self::Halt(problem.into())
    }
}

impl From<WorkspaceError> for ToolError {
    fn from(error: WorkspaceError) -> Self {
        Self::Halt(error.into())
    }
}
