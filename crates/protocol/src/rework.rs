//! What a child is given when its change cannot be taken as it is.

use serde::{Deserialize, Serialize};

use crate::{Defect, Obligation, Oid};

/// A finished child's change goes back to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rework {
    pub defect: Defect,
    /// What the change is judged against from now on.
    pub base: Oid,
    /// The child's change on that base, with markers in the files that conflict.
    pub files: Oid,
    pub conflicts: Vec<String>,
    /// The siblings' checks.
    pub checks: Vec<String>,
    /// The parent's obligations that the tests of `base` may no longer uphold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub obligations: Vec<Obligation>,
}
