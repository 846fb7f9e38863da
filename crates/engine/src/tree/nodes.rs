//! A tree as anyone can read it: each node with its state, time and cost.

use protocol::text::{headline, some_of};
use protocol::{PlanStep, Problem, RunId, Status, Usd, Verdict};
use schedule::{Child, Phase, Run, Spent, Standing, Step};
use serde::Serialize;

use crate::runs::Engine;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Node {
    pub name: String,
    pub goal: String,
    pub state: &'static str,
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

impl Node {
    fn new(name: &str, goal: &str, state: &'static str, Spent { millis, tokens, cost }: Spent) -> Self {
        Self { name: name.into(), goal: headline(goal, 200), state, millis, tokens, cost, ..Self::default() }
    }

    fn planned(step: &PlanStep) -> Self {
        let children = step.steps.iter().map(Self::planned).collect();
        Self { children, ..Self::new(&step.name, &step.goal, "pending", Spent::default()) }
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
            Status::Cancelled => Some("cancelled"),
            _ => Some("interrupted"),
        };
        if run.is_tree || !run.children.is_empty() { self.nodes(id, run, overtaken) } else { Vec::new() }
    }

    fn nodes(&self, id: &RunId, run: &Run, overtaken: Option<&'static str>) -> Vec<Node> {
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

    fn node(&self, (parent, above): (&RunId, &Run), child: &Child, overtaken: Option<&'static str>) -> Node {
        let id = parent.child(child.name());
        let assignment = &child.assignment;
        let has_more = assignment.kind == protocol::NodeKind::Subtree || above.spec.options.pr_per_step;
        let run = has_more.then(|| self.replay(&id).ok()).flatten();
        let pull_request = run.as_ref().and_then(|run| Some(run.publication.pull.as_ref()?.url.clone()));
        let state = match &child.phase {
            Phase::Merged => "merged",
            Phase::Cancelled => "cancelled",
            Phase::Dropped => "failed",
            _ if overtaken == Some("cancelled") => "cancelled",
            Phase::Stopped(standstill) => standstill.stop.status().name(),
            Phase::Refused(_) => "waiting",
            _ if let Some(state) = overtaken => state,
            Phase::Running if pull_request.is_some() && run.as_ref().is_some_and(Run::is_achieved) => "checking",
            Phase::Running | Phase::Due(_) if child.harvest.is_some() => "mending",
            Phase::Running | Phase::Due(_) => "running",
            Phase::Finished => "reviewing",
            Phase::Queued | Phase::Deferred => "queued",
        };
        let below =
            if child.is_over() { Some("cancelled") } else { overtaken.or(child.standstill().map(|_| "interrupted")) };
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

    /// The root of the run's tree, and the names that lead from there down to it.
    pub fn path_to(&self, id: &RunId) -> Result<(RunId, Vec<String>), Problem> {
        let Some(lineage) = self.replay(id)?.spec.lineage else { return Ok((id.clone(), Vec::new())) };
        let (root, mut path) = self.path_to(&lineage.parent)?;
        path.push(lineage.assignment.name);
        Ok((root, path))
    }

    /// The node below that run with that name, which may have its parents' before it.
    pub fn find_node(&self, id: &RunId, name: &str) -> Result<RunId, Problem> {
        let tree = self.view(id)?.tree;
        let runs: Vec<&RunId> = tree.iter().flat_map(Node::all).filter_map(|node| node.run.as_ref()).collect();
        let whole = id.child(name);
        let ending = format!(".{name}");
        let labels: Vec<&str> = runs.iter().filter_map(|it| it.node_label()).collect();
        match runs.iter().filter(|it| it.as_str().ends_with(&ending)).collect::<Vec<_>>()[..] {
            _ if runs.contains(&&whole) => Ok(whole),
            [only] => Ok((*only).clone()),
            _ if labels.is_empty() => Err(Problem::usage("no step of the run has been given to a node of its own")
                .with_remedy("`devagent cancel` ends the whole run.")),
            _ => Err(Problem::usage(format!("{} does not name one node of the run", headline(name, 100)))
                .with_remedy(format!("Its nodes are {}.", some_of(&labels, 12)))),
        }
    }
}

fn own(step: &Step, overtaken: Option<&'static str>) -> Node {
    let state = match step.standing() {
        Standing::Pending => "pending",
        Standing::Started => overtaken.unwrap_or("running"),
        Standing::Waiting => "waiting",
        Standing::Provisional => "provisional",
        Standing::Done => "done",
        Standing::Skipped => "skipped",
    };
    Node {
        verdict: step.checkpoint.as_ref().map(|it| it.verdict),
        ..Node::new(&step.name, &step.goal.text, state, step.spent)
    }
}
