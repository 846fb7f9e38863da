//! One step of a run, and its sprints.

use std::ops::Range;

use plan::FlatStep;
use protocol::{
    Baton, BlobId, Commitments, Details, Goal, Judgement, Mode, Oid, Opinion, PlanStep, Question, Reflection, Report,
    Review, Rework, Severity, SprintEnd, Survey, Usage, Usd, Verdict,
};
use serde::{Deserialize, Serialize};

use crate::tree::Delegation;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub name: String,
    pub goal: Goal,
    /// The goals of the steps that it is part of, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub within: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub component: Option<String>,
    pub details: Details,
    pub origin: Origin,
    pub spent: Spent,
    /// Whether the planner has looked at what blocks it, since a person last did.
    pub(crate) was_revised: bool,
    /// The steps that must be settled first.
    pub(crate) waits: Vec<Range<usize>>,
    /// Whether it was added to a finished run, by a person or by the run's parent.
    pub follows_up: bool,
    pub is_skipped: bool,
    /// From its start until a later step starts after its checkpoint, so that a long run's state stays small.
    pub work: Option<Box<Work>>,
    pub checkpoint: Option<Checkpoint>,
    /// In a tree, a step is not taken apart: its child has these as its plan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<PlanStep>,
    /// With one, a child does the step, and it has no work of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delegation: Option<Delegation>,
    /// For its next child, after one came to nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) advice: Option<String>,
    /// Why the run's change came back from its parent, if that is what the step is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mend: Option<Box<Rework>>,
    /// What people asked for, if its goal has words of devagent's own around theirs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) request: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Plan,
    Detour,
    Replan,
}

/// Time in which it waited for a person does not count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spent {
    pub millis: u64,
    pub tokens: u64,
    /// `None` if no call had a price.
    pub cost: Option<Usd>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub base: Oid,
    /// The commit that the next builder starts from.
    pub files: Oid,
    pub survey: Option<Survey>,
    pub sprints: Vec<Sprint>,
    /// How many of the sprints were before a person last had it try again.
    pub(crate) earlier: usize,
    /// With the number of sprints before it.
    pub reflection: Option<(usize, Reflection)>,
    /// What a person said of this step.
    pub answers: Vec<String>,
    pub(crate) has_post_mortem: bool,
    pub question: Option<Question>,
    /// Whether later steps build on its change.
    pub is_settled: bool,
    pub approved_by: Option<String>,
    /// The children that its lead has spawned, the commit with those that are merged, and what they bind the lead to.
    pub(crate) helpers: Vec<usize>,
    pub folded: Option<Oid>,
    pub(crate) of_helpers: Commitments,
    /// The files that a merge has put markers in.
    pub conflicts: Vec<String>,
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
    /// Those of the tests that prove it which the plan named.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub witnesses: Vec<String>,
    /// Its key files, if the plan named paths.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sprint {
    pub number: u32,
    pub mode: Mode,
    pub outcome: Option<Outcome>,
    pub judgement: Option<Judgement>,
    pub evidence: Option<BlobId>,
    pub review: Option<Review>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub end: SprintEnd,
    pub candidate: Oid,
    pub diff: BlobId,
    pub baton: Baton,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Pending,
    Started,
    Waiting,
    Provisional,
    Done,
    Skipped,
}

impl Spent {
    pub(crate) fn add(&mut self, usage: Usage, cost: Option<Usd>) {
        self.tokens = self.tokens.saturating_add(usage.total());
        self.cost = cost.map(|cost| Usd(cost.0.saturating_add(self.cost.unwrap_or_default().0))).or(self.cost);
    }
}

impl Sprint {
    pub fn verdict(&self) -> Option<Verdict> {
        self.judgement.as_ref().map(Judgement::verdict)
    }

    pub fn end(&self) -> Option<&SprintEnd> {
        Some(&self.outcome.as_ref()?.end)
    }

    pub fn report(&self) -> Option<&Report> {
        match self.end()? {
            SprintEnd::Claimed(report) => Some(report),
            _ => None,
        }
    }

    pub fn opinion(&self) -> Option<Opinion> {
        Some(self.review.as_ref()?.opinion)
    }

    pub fn open_issues(&self) -> Vec<String> {
        let defects = self.review.iter().flat_map(|review| &review.defects);
        defects.filter(|defect| defect.defect_severity == Severity::Minor).map(ToString::to_string).collect()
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
            waits,
            component,
            details,
            origin: Origin::Plan,
            spent: Spent::default(),
            was_revised: false,
            follows_up: false,
            is_skipped: false,
            work: None,
            checkpoint: None,
            parts,
            delegation: None,
            advice: None,
            mend: None,
            request: None,
        }
    }
}

impl Step {
    pub(crate) fn new(name: String, goal: Goal) -> Self {
        FlatStep::new(name, goal).into()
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

    pub fn standing(&self) -> Standing {
        match &self.work {
            _ if self.checkpoint.is_some() => Standing::Done,
            _ if self.is_skipped => Standing::Skipped,
            None if self.question().is_some() => Standing::Waiting,
            None if self.delegation.is_some() => Standing::Started,
            None => Standing::Pending,
            Some(work) if work.is_settled => Standing::Provisional,
            Some(work) if work.question.is_some() => Standing::Waiting,
            Some(_) => Standing::Started,
        }
    }

    /// Whether it is still to be built.
    pub fn is_open(&self) -> bool {
        matches!(self.standing(), Standing::Pending | Standing::Started | Standing::Waiting)
    }

    pub fn question(&self) -> Option<&Question> {
        match &self.delegation {
            Some(delegation) => delegation.question.as_ref(),
            None => self.work.as_ref()?.question.as_ref(),
        }
    }

    /// The commit that the step after it starts from.
    pub(crate) fn tip(&self) -> Option<&Oid> {
        let provisional = || Some(&self.work.as_ref()?.approvable()?.outcome.as_ref()?.candidate);
        self.checkpoint.as_ref().map(|checkpoint| &checkpoint.commit).or_else(provisional)
    }
}

impl Work {
    pub(crate) fn new(base: Oid) -> Self {
        Self {
            files: base.clone(),
            base,
            survey: None,
            sprints: Vec::new(),
            earlier: 0,
            reflection: None,
            answers: Vec::new(),
            has_post_mortem: false,
            question: None,
            is_settled: false,
            approved_by: None,
            helpers: Vec::new(),
            folded: None,
            of_helpers: Commitments::default(),
            conflicts: Vec::new(),
        }
    }

    /// The commit that its helpers start from, and are merged into.
    pub fn line(&self) -> &Oid {
        self.folded.as_ref().unwrap_or(&self.base)
    }

    /// The sprints since a person last had it try again.
    pub fn round(&self) -> &[Sprint] {
        &self.sprints[self.earlier..]
    }

    pub(crate) fn begin_round(&mut self) {
        self.sprints.pop_if(|sprint| sprint.outcome.is_none());
        self.earlier = self.sprints.len();
        self.reflection = None;
        self.has_post_mortem = false;
        self.question = None;
        self.is_settled = false;
        self.approved_by = None;
    }

    /// How many candidates the gate has judged in this round.
    pub fn attempts(&self) -> u32 {
        judged(self.round())
    }

    /// The latest finished candidate that the gate did not reject: the only one that a person can approve.
    pub fn approvable(&self) -> Option<&Sprint> {
        self.round().iter().rfind(|sprint| sprint.report().is_some() && sprint.verdict() > Some(Verdict::Rejected))
    }

    /// The sprint that reports are about.
    pub fn result(&self) -> Option<&Sprint> {
        self.approvable().or_else(|| self.sprints.iter().rfind(|sprint| sprint.outcome.is_some()))
    }

    /// The last one of a builder that got to work.
    pub fn baton(&self) -> Option<&Baton> {
        let mut outcomes = self.sprints.iter().filter_map(|sprint| sprint.outcome.as_ref());
        Some(&outcomes.rfind(|outcome| !matches!(outcome.end, SprintEnd::NoTools { .. }))?.baton)
    }
}

pub(crate) fn judged(sprints: &[Sprint]) -> u32 {
    sprints.iter().map(|sprint| u32::from(sprint.judgement.is_some())).sum()
}
