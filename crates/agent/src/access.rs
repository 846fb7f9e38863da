//! One agent's access: the files that it may read, the commands that it may run, and the agents that it may ask.

use std::pin::Pin;
use std::time::Duration;

use protocol::{Judgement, NodeKind, Problem, StepKind};
use serde::{Deserialize, Serialize};
use workspace::Workbench;

use crate::fence::Fence;
use crate::tool_result::ToolError;

/// Another agent's work, which ends in the text that the asker is shown.
pub type SubAgentFuture<'a> = Pin<Box<dyn Future<Output = Result<String, ToolError>> + 'a>>;

/// A tool is offered only if the field that it needs is set.
#[derive(Clone, Copy, Default)]
pub struct Access<'a> {
    /// Without a fence, the agent reads the whole repository.
    pub fence: Option<&'a Fence>,
    /// The commands that a planner's tool `check` runs.
    pub commands: &'a [String],
    pub judge: Option<&'a dyn Judge>,
    pub researcher: Option<&'a dyn Researcher>,
    pub upstream: Option<&'a dyn Upstream>,
    pub team: Option<&'a dyn Team>,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct ResearchQuestion {
    #[serde(alias = "query")]
    pub question: String,
    pub library: Option<String>,
}

pub trait Researcher {
    /// `turn` is the call's place in the asker's conversation, so that the same research is resumed after a crash.
    fn research<'a>(&'a self, turn: usize, question: ResearchQuestion, bench: &'a mut Workbench) -> SubAgentFuture<'a>;
}

/// The gate that will judge a builder's change.
pub trait Judge {
    /// Judges the workbench's files as they are.
    fn judge<'a>(&'a self, bench: &'a mut Workbench) -> JudgementFuture<'a>;
}

pub type JudgementFuture<'a> = Pin<Box<dyn Future<Output = Result<Judgement, Problem>> + 'a>>;

/// The planners of the components that a planner's own depends on.
pub trait Upstream {
    fn ask(&self, turn: usize, component: String, request: String) -> SubAgentFuture<'_>;
}

/// The work that a lead gives to a helper.
#[derive(Debug, Serialize, Deserialize)]
pub struct HelperTask {
    pub name: String,
    #[serde(alias = "task", alias = "prompt")]
    pub goal: String,
    #[serde(default)]
    pub paths: Vec<String>,
    pub kind: Option<StepKind>,
}

/// A builder's helpers, and its own lead. Each call returns the text that the model is shown.
pub trait Team {
    fn may_spawn(&self) -> bool;

    fn spawn(&self, turn: usize, kind: NodeKind, task: HelperTask) -> Result<String, ToolError>;

    fn send(&self, to: &str, text: &str) -> Result<String, ToolError>;

    /// Waits until there is a message or the time is up, and brings what helpers have merged into the workbench.
    fn receive<'a>(&'a self, timeout: Duration, bench: &'a mut Workbench) -> SubAgentFuture<'a>;
}
