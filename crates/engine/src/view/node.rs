//! A tree as anyone can read it: each node with its state, time and cost.

use protocol::text::headline;
use protocol::{PlanStep, RunId, Status, Usd, Verdict};
use schedule::Spent;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Node {
    pub name: String,
    pub goal: String,
    pub state: NodeState,
    pub verdict: Option<Verdict>,
    /// `None` for a step that its parent builds itself, or that has not started.
    pub run: Option<RunId>,
    pub branch: Option<String>,
    /// The address of the node's own pull request, under `--pr-per-step`.
    pub pull_request: Option<String>,
    pub millis: u64,
    /// The tokens and the cost include those of the nodes below.
    pub tokens: u64,
    pub cost: Option<Usd>,
    pub children: Vec<Node>,
    /// What a person would accept by approving the node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alarms: Vec<protocol::Alarm>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    #[default]
    Pending,
    Running,
    Waiting,
    /// The step passed, and waits for an approval of its own or of an earlier step.
    Provisional,
    Done,
    Skipped,
    /// The node has finished, and its parent's reviewer reads the change.
    Reviewing,
    /// The node waits to be merged.
    Queued,
    /// The node waits for CI on its pull request.
    Checking,
    /// The node had finished, and was sent back to fix a defect.
    #[serde(rename = "mending")]
    Fixing,
    Merged,
    Failed,
    Faulted,
    Interrupted,
    Cancelled,
}

impl NodeState {
    /// The word that the JSON has.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Provisional => "provisional",
            Self::Done => "done",
            Self::Skipped => "skipped",
            Self::Reviewing => "reviewing",
            Self::Queued => "queued",
            Self::Checking => "checking",
            Self::Fixing => "mending",
            Self::Merged => "merged",
            Self::Failed => "failed",
            Self::Faulted => "faulted",
            Self::Interrupted => "interrupted",
            Self::Cancelled => "cancelled",
        }
    }
}

impl From<Status> for NodeState {
    fn from(status: Status) -> Self {
        match status {
            Status::Running => Self::Running,
            Status::Done => Self::Done,
            Status::Failed => Self::Failed,
            Status::Cancelled => Self::Cancelled,
            Status::Waiting => Self::Waiting,
            Status::Faulted => Self::Faulted,
            Status::Interrupted => Self::Interrupted,
        }
    }
}

impl Node {
    pub(crate) fn new(name: &str, goal: &str, state: NodeState, Spent { millis, tokens, cost }: Spent) -> Self {
        Self { name: name.into(), goal: headline(goal, 200), state, millis, tokens, cost, ..Self::default() }
    }

    pub(crate) fn planned(step: &PlanStep) -> Self {
        let children = step.steps.iter().map(Self::planned).collect();
        Self { children, ..Self::new(&step.name, &step.goal, NodeState::Pending, Spent::default()) }
    }

    /// The node, and all below it.
    pub fn all(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.children.iter().flat_map(Self::all)).collect()
    }
}
