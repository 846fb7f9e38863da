//! A tree as anyone can read it: each node with its state, time and cost.

use protocol::text::headline;
use protocol::{PlanStep, RunId, Status, Usd, Verdict};
use schedule::{Child, Phase, Run, Spent, Standing, Step};
use serde::Serialize;

use crate::runs::Engine;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Node {
    pub name: String,
    pub goal: String,
    pub state: NodeState,
    pub verdict: Option<Verdict>,
    /// `None` for a step that its parent builds itself, or that has not started.
    pub run: Option<RunId>,
    pub branch: Option<String>,
    /// The address of its own, under `--pr-per-step`.
    pub pull_request: Option<String>,
    pub millis: u64,
    /// These include the nodes below.
    pub tokens: u64,
    pub cost: Option<Usd>,
    pub children: Vec<Node>,
    /// What a person would accept by approving it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alarms: Vec<protocol::Alarm>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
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
    fn new(name: &str, goal: &str, state: NodeState, Spent { millis, tokens, cost }: Spent) -> Self {
        Self { name: name.into(), goal: headline(goal, 200), state, millis, tokens, cost, ..Self::default() }
    }

    fn planned(step: &PlanStep) -> Self {
        let children = step.steps.iter().map(Self::planned).collect();
        Self { children, ..Self::new(&step.name, &step.goal, NodeState::Pending, Spent::default()) }
    }

    /// Itself and all below it.
    pub fn all(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.children.iter().flat_map(Self::all)).collect()
    }
}

impl Engine {
    /// The nodes below a run that has or will have children.
    pub(crate) fn tree(&self, id: &RunId, run: &Run, status: Status) -> Vec<Node> {
        // A child that was under way is in whatever state has overtaken it.
        let overtaken = match status {
            Status::Running => None,
            Status::Cancelled => Some(NodeState::Cancelled),
            _ => Some(NodeState::Interrupted),
        };
        if run.is_tree || !run.children.is_empty() { self.nodes(id, run, overtaken) } else { Vec::new() }
    }

    fn nodes(&self, id: &RunId, run: &Run, overtaken: Option<NodeState>) -> Vec<Node> {
        let of_step = |(at, step): (usize, &Step)| match run.delegate(at) {
            Some(child) => vec![self.node((id, run), child, overtaken)],
            None => {
                let helpers = run.children.iter().filter(|it| it.is_helper() && it.step == step.name);
                let helpers = helpers.map(|it| self.node((id, run), it, overtaken));
                let children = helpers.chain(step.parts.iter().map(Node::planned)).collect();
                // The step that is all of its node is not drawn twice.
                if run.has_plan { vec![Node { children, ..own(step, overtaken) }] } else { children }
            }
        };
        run.steps.iter().enumerate().flat_map(of_step).collect()
    }

    fn node(&self, (parent, above): (&RunId, &Run), child: &Child, overtaken: Option<NodeState>) -> Node {
        let id = parent.child(child.name());
        let assignment = &child.assignment;
        let has_more = assignment.kind == protocol::NodeKind::Subtree || above.spec.options.pr_per_step;
        let run = has_more.then(|| self.replay(&id).ok()).flatten();
        let pull_request = run.as_ref().and_then(|run| Some(run.publication.pull.as_ref()?.url.clone()));
        let state = match &child.phase {
            Phase::Merged => NodeState::Merged,
            Phase::Cancelled => NodeState::Cancelled,
            Phase::Dropped => NodeState::Failed,
            _ if overtaken == Some(NodeState::Cancelled) => NodeState::Cancelled,
            Phase::Stopped(standstill) => standstill.stop.status().into(),
            Phase::Refused(_) => NodeState::Waiting,
            _ if let Some(state) = overtaken => state,
            Phase::Running if pull_request.is_some() && run.as_ref().is_some_and(Run::is_achieved) => {
                NodeState::Checking
            }
            Phase::Running | Phase::Due(_) if child.harvest.is_some() => NodeState::Fixing,
            Phase::Running | Phase::Due(_) => NodeState::Running,
            Phase::Finished => NodeState::Reviewing,
            Phase::Queued | Phase::Deferred => NodeState::Queued,
        };
        let below = if child.is_over() {
            Some(NodeState::Cancelled)
        } else {
            overtaken.or(child.standstill().map(|_| NodeState::Interrupted))
        };
        let waiting = child.is_approvable().then(|| self.replay(&id).ok()).flatten();
        Node {
            alarms: waiting
                .iter()
                .filter_map(Run::judgement)
                .flat_map(protocol::Judgement::open_alarms)
                .cloned()
                .collect(),
            verdict: child.harvest.as_ref().map(|harvest| harvest.verdict),
            branch: assignment.has_branch.then(|| id.branch()),
            children: run.map(|run| self.nodes(&id, &run, below)).unwrap_or_default(),
            run: Some(id),
            pull_request,
            ..Node::new(child.name(), &assignment.goal.text, state, child.spent)
        }
    }
}

fn own(step: &Step, overtaken: Option<NodeState>) -> Node {
    let state = match step.standing() {
        Standing::Pending => NodeState::Pending,
        Standing::Started => overtaken.unwrap_or(NodeState::Running),
        Standing::Waiting => NodeState::Waiting,
        Standing::Provisional => NodeState::Provisional,
        Standing::Done => NodeState::Done,
        Standing::Skipped => NodeState::Skipped,
    };
    Node {
        verdict: step.checkpoint.as_ref().map(|it| it.verdict),
        ..Node::new(&step.name, &step.goal.text, state, step.spent)
    }
}
