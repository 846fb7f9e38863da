//! What a builder is told about the attempts before its own.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::headline;

/// A fault that the gate or the reviewer found, for the next builder to fix.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Defect {
    pub defect_id: String,
    pub defect_severity: Severity,
    /// A test, or a file and maybe a line. It is empty if there is no one place.
    pub defect_location: String,
    pub error_type: ErrorType,
    pub root_cause_analysis: String,
    pub remediation_steps: Vec<String>,
    /// A command that shows it, or nothing.
    pub repro_script: String,
}

/// The first two go back to a builder. The last is carried as an open issue.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Severity {
    Critical,
    Major,
    Minor,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ErrorType {
    TestFailure,
    NoChange,
    MissingTest,
    Unfinished,
    LogicDrift,
    SchemaViolation,
    OutOfScope,
    Crash,
    /// The change and a sibling's edit the same lines.
    Conflict,
    /// It holds alone, and not with a sibling's.
    Clash,
}

/// What the reviewer made of a change that the gate did not reject.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub opinion: Opinion,
    pub summary: String,
    /// Worst first.
    pub defects: Vec<Defect>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Opinion {
    NoObjection,
    Veto,
    /// The reviewer gave no opinion that could be read, which is no consent.
    Unreadable,
    /// No reviewer read the change, since its model cannot call tools. The gate alone judges.
    NotRun,
}

/// The planner's second thoughts about a step whose defect came back. It is empty if the planner had none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reflection {
    pub cause: String,
    pub approach: String,
    pub lesson: String,
    /// Whether the next builder starts from the step's base, without the edits so far.
    pub start_over: bool,
}

impl fmt::Display for Defect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = headline(&self.root_cause_analysis, 240);
        if cause.contains(&self.defect_location) {
            f.write_str(&cause)
        } else {
            write!(f, "{}: {cause}", headline(&self.defect_location, 100))
        }
    }
}
