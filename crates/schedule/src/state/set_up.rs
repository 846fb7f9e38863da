//! The search for a way to run the tests, when no guess can start them.

use protocol::{MissingSetUp, SetUpProposal};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SetUpSearch {
    pub missing: MissingSetUp,
    /// Each proposal that a person sent back, with their words.
    pub comments: Vec<String>,
    pub(crate) stage: SearchStage,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum SearchStage {
    Searching,
    Proposed(SetUpProposal),
    Confirmed(SetUpProposal),
    Failed { reason: String },
}
