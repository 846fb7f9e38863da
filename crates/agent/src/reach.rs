//! How far one agent reaches: what it may read, what it may run, and whom it may ask.

use std::pin::Pin;
use std::time::Duration;

use protocol::{NodeKind, Problem, StepKind};
use serde::{Deserialize, Serialize};
use workspace::Workbench;

use crate::fence::Fence;
use crate::host::Halt;

/// Another agent's work, which ends in the text that the asker is shown, or in a refusal.
pub type SubAgentFuture<'a> = Pin<Box<dyn Future<Output = Result<Result<String, String>, Halt>> + 'a>>;

/// A tool whose part is missing is not offered.
#[derive(Clone, Copy, Default)]
pub struct Reach<'a> {
    /// Without one, it reads the whole repository.
    pub fence: Option<&'a Fence>,
    /// What `check` runs.
    pub commands: &'a [String],
    pub colleagues: Option<&'a dyn Colleagues>,
    pub upstream: Option<&'a dyn Upstream>,
    pub team: Option<&'a dyn Team>,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Inquiry {
    #[serde(alias = "query")]
    pub question: String,
    pub library: Option<String>,
}

/// `turn` is the call's place in the asker's conversation, so that the same errand is taken up again after a crash.
pub trait Colleagues {
    fn research<'a>(&'a self, turn: usize, inquiry: Inquiry, bench: &'a mut Workbench) -> SubAgentFuture<'a>;
}

pub trait Upstream {
    fn ask(&self, turn: usize, component: String, request: String) -> SubAgentFuture<'_>;
}

/// What a lead asks of a helper.
#[derive(Debug, Serialize, Deserialize)]
pub struct Commission {
    pub name: String,
    #[serde(alias = "task", alias = "prompt")]
    pub goal: String,
    #[serde(default)]
    pub paths: Vec<String>,
    pub kind: Option<StepKind>,
}

/// A builder's helpers, and its own lead. The inner error is a refusal for the model.
pub trait Team {
    fn may_spawn(&self) -> bool;

    fn spawn(&self, turn: usize, kind: NodeKind, commission: Commission) -> Result<Result<String, String>, Problem>;

    fn send(&self, to: &str, text: &str) -> Result<Result<String, String>, Problem>;

    /// Ends when there is mail or the time is up, and brings what helpers have merged into the workbench.
    fn receive<'a>(&'a self, timeout: Duration, bench: &'a mut Workbench) -> SubAgentFuture<'a>;
}
