//! What a question, an answer or an approval is about.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A target is stored, and shown, as the step's number from 1, or as 0 for the run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "u32", into = "u32")]
pub enum Target {
    /// The run as a whole.
    Run,
    /// The step at this index of the run's steps.
    Step(usize),
}

impl Target {
    pub fn step(self) -> Option<usize> {
        match self {
            Self::Run => None,
            Self::Step(index) => Some(index),
        }
    }
}

impl From<u32> for Target {
    fn from(number: u32) -> Self {
        number.checked_sub(1).map_or(Self::Run, |index| Self::Step(index as usize))
    }
}

impl From<Target> for u32 {
    fn from(target: Target) -> Self {
        target.step().map_or(0, |index| Self::try_from(index.saturating_add(1)).unwrap_or(Self::MAX))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        u32::from(*self).fmt(f)
    }
}
