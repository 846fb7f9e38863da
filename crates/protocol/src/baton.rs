//! What one sprint leaves for the next.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a builder hands to the next sprint, which sees nothing else of its conversation.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Baton {
    /// The version of this format.
    pub synopsis_version: u32,
    pub sprint_id: String,
    pub completion_status: Completion,
    pub state_synopsis: Synopsis,
    /// The id that the step's synopsis has in memory, once the step holds.
    pub project_status_vector_id: String,
    pub open_issues: Vec<String>,
    /// The checks, and the test files that were changed.
    pub verification_hints: Vec<String>,
    pub commit_suggestion: String,
    /// What is to be done next: the rest of this step, or else the next step's goal.
    pub next_input: String,
}

/// How the sprint ended. Success is only the builder's claim.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Completion {
    Success,
    #[default]
    Partial,
    Timeout,
}

/// Where the work stands, in at most 120 words.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Synopsis {
    pub achieved: String,
    pub key_files: Vec<String>,
    pub next_objective: String,
}

impl Baton {
    pub const VERSION: u32 = 1;
}

impl Synopsis {
    pub fn new(achieved: &str, mut key_files: Vec<String>, next_objective: &str) -> Self {
        let first = |text: &str, most: usize| {
            let words = text.split_whitespace().take(most).collect::<Vec<_>>().join(" ");
            crate::text::headline(&words, most * 12)
        };
        key_files.truncate(10);
        Self { achieved: first(achieved, 70), key_files, next_objective: first(next_objective, 40) }
    }
}
