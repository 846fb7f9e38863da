//! How a project's tests are run, where devagent could not tell by itself and a model had to work it out.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The commands that would otherwise stand in `devagent.toml`, under the same names.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SetUp {
    pub checks: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub prepare: Vec<String>,
}

/// The project has tests, and no command that was found for them works.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MissingSetUp {
    /// What was tried, and why each failed.
    pub cause: String,
    pub remedy: String,
}

/// A set-up that the gate has seen run the project's tests.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetUpProposal {
    pub set_up: SetUp,
    /// The set-up as the text of a `devagent.toml`.
    pub toml: String,
    /// What each check gave on the base, in one line.
    pub results: Vec<String>,
}
