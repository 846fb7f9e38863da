//! A tree of agents. Each node is a run, with a log of its own, and this is what passes between a node and its parent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    Baton, Commitments, Goal, Grants, ModelChoice, Obligation, Oid, Options, PlanStep, Question, Requirement, Role,
    RunId, Stop, Target, Verdict,
};

/// A node's place in its tree, and its part of the whole.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    pub root: RunId,
    pub parent: RunId,
    /// The root's children are at 1.
    pub depth: u32,
    pub assignment: Assignment,
    /// The goals that the node is part of, outermost first.
    pub within: Vec<String>,
    /// The step as the plan gave it, with its parts.
    pub step: PlanStep,
    pub requirements: Vec<Requirement>,
    pub spec: Option<String>,
    /// The baton of the sibling that was merged last.
    pub baton: Option<Baton>,
    /// The parent's obligations that the tests of the node's base may no longer uphold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub obligations: Vec<Obligation>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    /// No sibling ever has this name. The child's run is `PARENT.NAME`.
    pub name: String,
    /// The parent's step that the child does, or helps with.
    pub step: u32,
    pub kind: NodeKind,
    pub goal: Goal,
    pub paths: Vec<String>,
    pub base: Oid,
    /// Without a branch the child works in place: it holds its paths, and its candidate is its base plus those.
    pub has_branch: bool,
    /// The lead's call that made it. A child that the plan gave has none.
    pub call: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeKind {
    /// The node may have children.
    Subtree,
    Worker,
}

/// What a finished child hands to its parent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChildResult {
    pub commit: Oid,
    pub verdict: Verdict,
    pub attempts: u32,
    /// The tests that prove the change as a whole.
    pub witnesses: Vec<String>,
    /// The plan's commands that must still pass once the change is merged.
    pub checks: Vec<String>,
    /// The tests that a person let the child change.
    pub waived: Vec<String>,
    pub approved_by: Option<String>,
    pub open_issues: Vec<String>,
    pub baton: Baton,
    /// Whether no reviewer has yet seen all of the change at once.
    #[serde(rename = "needs_inspection")]
    pub needs_review: bool,
    #[serde(default, skip_serializing_if = "Commitments::is_empty")]
    pub commitments: Commitments,
}

/// Why a child cannot go on by itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChildStop {
    pub stop: Stop,
    /// `None` if resuming is all that the child needs.
    pub question: Option<Question>,
    /// What an answer is for, within the child.
    pub step: Target,
    pub is_approvable: bool,
    /// With this, the child waits for the root to find out how the tests are run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing_set_up: Option<crate::MissingSetUp>,
}

/// The terms that a child takes over from its parent when those change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inheritance {
    pub model: ModelChoice,
    pub stronger_model: Option<ModelChoice>,
    pub models: BTreeMap<Role, ModelChoice>,
    pub options: Options,
    pub grants: Grants,
}
