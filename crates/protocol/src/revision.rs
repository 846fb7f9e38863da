//! What the planner makes of a person's steering, or of a builder's "this cannot work".

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::PlanStep;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Revision {
    pub kind: RevisionKind,
    pub reason: String,
    /// The step whose builder was blocked. With none, a person steered.
    pub blocked: Option<u32>,
    pub steps: Vec<PlanStep>,
    pub new_requirements: Vec<String>,
    pub dropped_requirements: Vec<u32>,
    /// Whether the planner holds that the result will not be what was agreed.
    pub changes_scope: bool,
    /// The change to the requirements and the remaining steps.
    pub diff: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RevisionKind {
    /// The plan stands. A blocked step waits for a person.
    #[default]
    Keep,
    /// The blocked step is tried again, with the reason as advice.
    Note,
    /// The steps come before those that remain.
    Detour,
    /// The steps replace those that remain.
    Replan,
}

impl Revision {
    /// A replan can drop what was agreed, so it counts whatever the planner says.
    pub fn needs_approval(&self) -> bool {
        let changes_requirements = !self.new_requirements.is_empty() || !self.dropped_requirements.is_empty();
        changes_requirements || self.kind == RevisionKind::Replan || (self.changes_scope && !self.steps.is_empty())
    }
}
