//! What a builder is told about the attempt before its own.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Defect {
    pub defect_id: String,
    pub defect_severity: Severity,
    pub defect_location: String,
    pub error_type: ErrorType,
    pub root_cause_analysis: String,
    pub remediation_steps: Vec<String>,
    pub repro_script: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Severity {
    Critical,
    Major,
    Minor,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorType {
    TestFailure,
    NoChange,
    MissingTest,
    Unfinished,
}
