//! A plan, as its file gives it.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub goal: String,
    /// The spec, in Markdown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spec: Option<String>,
    /// Requirements are numbered by their place, from 1.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<String>,
    /// The components that change only because others need them to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub upstream: Vec<String>,
    /// Each step comes after the siblings that it waits for.
    pub steps: Vec<PlanStep>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PlanStep {
    pub name: String,
    pub goal: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<StepKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub component: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// Names of siblings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    /// More commands that must pass.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<String>,
    #[serde(flatten)]
    pub details: Details,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<PlanStep>,
}

/// What a planner foresees for a leaf.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Details {
    /// Why each of its paths changes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub reasons: BTreeMap<String, String>,
    /// The numbers of the requirements that the leaf meets.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<u32>,
    /// These tests should fail before the leaf, and pass after.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<PlannedTest>,
    /// Commands for whoever does the step. Unlike `checks`, they decide nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
    /// Tests that the leaf may change, if a person approves the plan by hand.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub accept_tests: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlannedTest {
    pub name: String,
    /// The numbers of the requirements that the test shows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shows: Vec<u32>,
}

/// A requirement's number stays the same when others are added or dropped.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Requirement {
    pub number: u32,
    pub text: String,
}

impl Requirement {
    pub fn numbered(texts: &[String], first: u32) -> Vec<Self> {
        (first..).zip(texts).map(|(number, text)| Self { number, text: text.clone() }).collect()
    }

    /// "R1, R3".
    pub fn labels(numbers: &[u32]) -> String {
        numbers.iter().map(|number| format!("R{number}")).collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "R{}. {}", self.number, self.text)
    }
}

impl PlanStep {
    /// The steps below this one that have no parts, or else this step itself.
    pub fn leaves(&self) -> Vec<&Self> {
        if self.steps.is_empty() { vec![self] } else { self.steps.iter().flat_map(Self::leaves).collect() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Fix,
    Feature,
    Refactor,
    Test,
    Docs,
    /// Configuration, CI, dependencies and version numbers.
    Chore,
}

impl StepKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fix => "fix",
            Self::Feature => "feature",
            Self::Refactor => "refactor",
            Self::Test => "test",
            Self::Docs => "docs",
            Self::Chore => "chore",
        }
    }
}
