//! One step of a run.

use std::ops::Range;

use plan::FlatStep;
use protocol::text::words;
use protocol::{Commitments, Details, Goal, Oid, PlanStep, Question, Rework, Usage, Usd, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::work::StepWork;

const MAX_WITNESSES: usize = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub name: String,
    pub goal: Goal,
    /// The goals of the steps that this one is part of, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub within: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub component: Option<String>,
    pub details: Details,
    pub origin: StepOrigin,
    pub spent: Spent,
    /// Whether the planner has looked at what blocks the step, since a person last did.
    pub(crate) was_revised: bool,
    /// The steps that must be settled first.
    pub(super) waits: Vec<Range<usize>>,
    /// Whether the step was added to a finished run, by a person or by the run's parent.
    pub follows_up: bool,
    pub is_skipped: bool,
    /// The work is dropped once a later step starts after the checkpoint, so that a long run's state stays small.
    pub work: Option<Box<StepWork>>,
    pub checkpoint: Option<Checkpoint>,
    /// In a tree, a step is not taken apart: its child has these as its plan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<PlanStep>,
    /// A step that a child does has no work of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delegation: Option<Delegation>,
    /// Advice for the step's next child, after one came to nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) advice: Option<String>,
    /// Why the run's change came back from its parent, if that is what the step is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rework: Option<Box<Rework>>,
    /// What people asked for, if the goal has words of devagent's own around theirs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) request: Option<String>,
}

/// A step's tie to the child that does it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delegation {
    pub child: usize,
    /// A copy of the child's question, which the fold keeps up to date.
    pub(super) question: Option<Question>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepOrigin {
    Plan,
    Detour,
    Replan,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Pending,
    Started,
    Waiting,
    /// Later steps build on the step's change, but it is not on the branch yet.
    Provisional,
    Done,
    Skipped,
}

/// What a step or a child has taken. Time spent waiting for a person does not count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spent {
    pub millis: u64,
    pub tokens: u64,
    /// `None` if no call had a price.
    pub cost: Option<Usd>,
}

/// All that is remembered of a step that is on the branch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub commit: Oid,
    pub verdict: Verdict,
    pub attempts: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<String>,
    #[serde(flatten)]
    pub commitments: Commitments,
    /// The reviewer's minor defects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub open_issues: Vec<String>,
    /// The tests that prove the step, as far as the plan named them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub witnesses: Vec<String>,
    /// The step's key files, if the plan named paths.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<String>,
}

impl Spent {
    pub(super) fn add(&mut self, usage: Usage, cost: Option<Usd>) {
        self.tokens = self.tokens.saturating_add(usage.total());
        if let Some(cost) = cost {
            self.cost = Some(Usd(cost.0.saturating_add(self.cost.unwrap_or_default().0)));
        }
    }
}

impl From<FlatStep> for Step {
    fn from(step: FlatStep) -> Self {
        let FlatStep { name, goal, within, paths, checks, component, details, waits, parts } = step;
        Self {
            name,
            goal,
            within,
            paths,
            checks,
            component,
            details,
            waits,
            parts,
            origin: StepOrigin::Plan,
            spent: Spent::default(),
            was_revised: false,
            follows_up: false,
            is_skipped: false,
            work: None,
            checkpoint: None,
            delegation: None,
            advice: None,
            rework: None,
            request: None,
        }
    }
}

impl Step {
    pub(super) fn follow_up(name: String, goal: Goal) -> Self {
        Self { follows_up: true, ..FlatStep::new(name, goal).into() }
    }

    pub fn as_planned(&self) -> PlanStep {
        PlanStep {
            name: self.name.clone(),
            goal: self.goal.text.clone(),
            kind: self.goal.intent.kind(),
            component: self.component.clone(),
            paths: self.paths.clone(),
            after: Vec::new(),
            checks: self.checks.clone(),
            details: self.details.clone(),
            steps: self.parts.clone(),
        }
    }

    pub fn status(&self) -> StepStatus {
        match &self.work {
            _ if self.checkpoint.is_some() => StepStatus::Done,
            _ if self.is_skipped => StepStatus::Skipped,
            None if self.question().is_some() => StepStatus::Waiting,
            None if self.delegation.is_some() => StepStatus::Started,
            None => StepStatus::Pending,
            Some(work) if work.is_settled => StepStatus::Provisional,
            Some(work) if work.question.is_some() => StepStatus::Waiting,
            Some(_) => StepStatus::Started,
        }
    }

    /// Whether the step is still to be built.
    pub fn is_open(&self) -> bool {
        matches!(self.status(), StepStatus::Pending | StepStatus::Started | StepStatus::Waiting)
    }

    /// Whether the step is on the branch or given up. A provisional step is neither open nor over.
    pub(crate) fn is_over(&self) -> bool {
        matches!(self.status(), StepStatus::Done | StepStatus::Skipped)
    }

    pub fn question(&self) -> Option<&Question> {
        match &self.delegation {
            Some(delegation) => delegation.question.as_ref(),
            None => self.work.as_ref()?.question.as_ref(),
        }
    }

    /// The commit that the step after this one starts from.
    pub fn tip(&self) -> Option<&Oid> {
        let provisional = || Some(&self.work.as_ref()?.approvable()?.outcome.as_ref()?.candidate);
        self.checkpoint.as_ref().map(|checkpoint| &checkpoint.commit).or_else(provisional)
    }

    /// The files that the step's first builder starts from. Rework starts from the merge that failed.
    pub(super) fn first_files<'a>(&'a self, base: &'a Oid) -> &'a Oid {
        self.rework.as_ref().map_or(base, |rework| &rework.files)
    }

    /// Witnesses and files are kept only as far as reports compare them with the plan.
    pub(super) fn set_checkpoint(&mut self, mut checkpoint: Checkpoint) {
        checkpoint.witnesses.retain(|id| self.details.tests.iter().any(|test| is_same_test(id, &test.name)));
        checkpoint.witnesses.truncate(MAX_WITNESSES);
        if self.paths.is_empty() {
            checkpoint.changed.clear();
        }
        self.checkpoint = Some(checkpoint);
    }
}

/// The number of the step at an index. Events count steps from 1.
pub fn number(step: usize) -> u32 {
    u32::try_from(step.saturating_add(1)).unwrap_or(u32::MAX)
}

/// Whether a runner's id is of the test that a planner named. Runners spell files and classes in their own ways, so only
/// the last part of the name counts.
pub(crate) fn is_same_test(id: &str, planned: &str) -> bool {
    let last = planned.rsplit("::").next().and_then(|part| part.rsplit(" > ").next()).unwrap_or_default();
    let after_dot = last.rsplit('.').next().unwrap_or(last);
    let is_dotted = !last.contains([' ', '/']) && after_dot.len() > 4;
    let name: Vec<&str> = words(if is_dotted { after_dot } else { last }).collect();
    !name.is_empty() && words(id).collect::<Vec<_>>().windows(name.len()).any(|window| window == name)
}
