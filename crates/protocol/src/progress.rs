//! How far the gate has come. This is shown while it works, and never stored.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GateProgress {
    /// The node of a tree whose gate it is, unless that is the root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// What is going on now. The list is empty once the gate has finished.
    pub phases: Vec<GatePhase>,
    pub elapsed_seconds: u64,
    /// An estimate of how long the phases that are going on will still take.
    pub remaining_seconds: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GatePhase {
    pub name: String,
    pub tests_done: Option<usize>,
    pub tests_total: Option<usize>,
}

impl GateProgress {
    pub fn is_over(&self) -> bool {
        self.phases.is_empty()
    }
}

impl fmt::Display for GateProgress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(node) = &self.node {
            write!(f, "{node}: ")?;
        }
        write!(f, "{} s", self.elapsed_seconds)?;
        if let Some(remaining) = self.remaining_seconds {
            write!(f, ", about {remaining} s more")?;
        }
        let phases: Vec<String> = self.phases.iter().map(ToString::to_string).collect();
        write!(f, ": {}", phases.join("; "))
    }
}

impl fmt::Display for GatePhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.tests_done, self.tests_total) {
            (Some(done), Some(total)) => write!(f, "{} ({done} of {total})", self.name),
            (Some(done), None) => write!(f, "{} ({done} done)", self.name),
            (None, _) => f.write_str(&self.name),
        }
    }
}
