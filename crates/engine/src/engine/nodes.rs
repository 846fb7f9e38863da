//! Reads the nodes of a run's tree from the ledger.

use protocol::{RunId, Status};
use schedule::{Child, Phase, Run, Step, StepStatus};

use super::Engine;
use crate::view::{Node, NodeState};

/// The nodes below a run that has or will have children.
pub(super) fn tree(engine: &Engine, id: &RunId, run: &Run, status: Status) -> Vec<Node> {
    // A child that was under way is in whatever state has overtaken it.
    let overtaken = match status {
        Status::Running => None,
        Status::Cancelled => Some(NodeState::Cancelled),
        _ => Some(NodeState::Interrupted),
    };
    if run.steps.is_tree() || !run.children.is_empty() { nodes(engine, id, run, overtaken) } else { Vec::new() }
}

fn nodes(engine: &Engine, id: &RunId, run: &Run, overtaken: Option<NodeState>) -> Vec<Node> {
    let of_step = |(at, step): (usize, &Step)| match run.delegate(at) {
        Some(child) => vec![node(engine, (id, run), child, overtaken)],
        None => {
            let helpers = run.children.iter().filter(|child| child.is_helper() && child.step == step.name);
            let helpers = helpers.map(|child| node(engine, (id, run), child, overtaken));
            let children = helpers.chain(step.parts.iter().map(Node::planned)).collect();
            // The step that is all of its node is not drawn twice.
            if run.has_plan() { vec![Node { children, ..node_of_step(step, overtaken) }] } else { children }
        }
    };
    run.steps.iter().enumerate().flat_map(of_step).collect()
}

fn node(engine: &Engine, (parent, above): (&RunId, &Run), child: &Child, overtaken: Option<NodeState>) -> Node {
    let id = parent.child(child.name());
    let assignment = &child.assignment;
    let has_more = assignment.kind == protocol::NodeKind::Subtree || above.spec.options.pr_per_step;
    let run = has_more.then(|| engine.replay(&id).ok()).flatten();
    let pull_request = run.as_ref().and_then(|run| Some(run.publication.pull()?.url.clone()));
    let state = match &child.phase {
        Phase::Merged => NodeState::Merged,
        Phase::Cancelled => NodeState::Cancelled,
        Phase::Dropped => NodeState::Failed,
        _ if overtaken == Some(NodeState::Cancelled) => NodeState::Cancelled,
        Phase::Stopped(standstill) => standstill.stop.status().into(),
        Phase::Refused(_) => NodeState::Waiting,
        _ if let Some(state) = overtaken => state,
        Phase::Running if pull_request.is_some() && run.as_ref().is_some_and(Run::is_achieved) => NodeState::Checking,
        Phase::Running | Phase::ToBeTold(_) if child.result.is_some() => NodeState::Fixing,
        Phase::Running | Phase::ToBeTold(_) => NodeState::Running,
        Phase::Finished => NodeState::Reviewing,
        Phase::Queued | Phase::Deferred => NodeState::Queued,
    };
    let below = if child.is_over() {
        Some(NodeState::Cancelled)
    } else {
        overtaken.or(child.stopped().map(|_| NodeState::Interrupted))
    };
    let waiting = child.is_approvable().then(|| engine.replay(&id).ok()).flatten();
    Node {
        alarms: waiting.iter().filter_map(Run::judgement).flat_map(protocol::Judgement::open_alarms).cloned().collect(),
        verdict: child.result.as_ref().map(|harvest| harvest.verdict),
        branch: assignment.has_branch.then(|| id.branch()),
        children: run.map(|run| nodes(engine, &id, &run, below)).unwrap_or_default(),
        run: Some(id),
        pull_request,
        ..Node::new(child.name(), &assignment.goal.text, state, child.spent)
    }
}

fn node_of_step(step: &Step, overtaken: Option<NodeState>) -> Node {
    let state = match step.status() {
        StepStatus::Pending => NodeState::Pending,
        StepStatus::Started => overtaken.unwrap_or(NodeState::Running),
        StepStatus::Waiting => NodeState::Waiting,
        StepStatus::Provisional => NodeState::Provisional,
        StepStatus::Done => NodeState::Done,
        StepStatus::Skipped => NodeState::Skipped,
    };
    Node {
        verdict: step.checkpoint.as_ref().map(|checkpoint| checkpoint.verdict),
        ..Node::new(&step.name, &step.goal.text, state, step.spent)
    }
}
