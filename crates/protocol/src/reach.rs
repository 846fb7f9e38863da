//! How far the checks got into each file that a change touches.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangedFile {
    pub path: String,
    pub reach: Reach,
    /// Why it is `untested` or `unreached`, or what is known of it besides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

/// From worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// The project has a check that reaches it, and that check did not run here.
    Unreached,
    /// The project has no check that reaches it.
    Untested,
    /// It was compiled, imported or type-checked, but no passing test is known to have executed a changed line.
    Loaded,
    /// A passing test executed a changed line.
    Run,
    /// Nothing in it that runs was changed: it is prose, data or configuration, or only its comments differ.
    NotCode,
}

impl Reach {
    /// The words for a report.
    pub fn label(self) -> &'static str {
        match self {
            Self::Unreached => "unreached",
            Self::Untested => "untested",
            Self::Loaded => "loaded",
            Self::Run => "run",
            Self::NotCode => "not code",
        }
    }
}
