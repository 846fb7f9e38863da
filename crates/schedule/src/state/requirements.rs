//! The requirements that were agreed for a run.

use std::ops::Deref;

use protocol::{Requirement, Revision};
use serde::{Deserialize, Serialize};

/// Reads as a slice. The number of a requirement that was dropped is never used again.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Requirements {
    list: Vec<Requirement>,
    last_number: u32,
}

impl Deref for Requirements {
    type Target = [Requirement];

    fn deref(&self) -> &[Requirement] {
        &self.list
    }
}

impl Requirements {
    pub(crate) fn new(list: Vec<Requirement>) -> Self {
        Self { last_number: list.last().map_or(0, |requirement| requirement.number), list }
    }

    /// The number that a new requirement would get.
    pub fn next_number(&self) -> u32 {
        self.last_number + 1
    }

    pub(crate) fn revise(&mut self, revision: &Revision) {
        self.list.retain(|requirement| !revision.dropped_requirements.contains(&requirement.number));
        for added in Requirement::numbered(&revision.new_requirements, self.next_number()) {
            self.last_number = added.number;
            self.list.push(added);
        }
    }
}
