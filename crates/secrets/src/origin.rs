//! Where a value was learned, and what that means for a commit that holds it.

use std::sync::Arc;

use crate::names::{is_log, is_sample};

/// Which files a value is kept out of, from fewest to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CommitBan {
    /// The value is only masked.
    Nowhere,
    /// A log also has the made-up keys of the tests that ran.
    OutsideSamples,
    Everywhere,
}

/// Of two origins of one value, the greater counts.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin {
    pub bar: CommitBan,
    pub is_file: bool,
    /// A path, or words that follow "known from".
    pub place: Arc<str>,
}

impl Origin {
    pub fn file(path: &str) -> Self {
        let bar = if is_log(path) { CommitBan::OutsideSamples } else { CommitBan::Everywhere };
        Self { bar, is_file: true, place: path.into() }
    }

    pub fn other(place: &str) -> Self {
        Self { bar: CommitBan::Everywhere, is_file: false, place: place.into() }
    }

    pub fn forbids(&self, path: &str) -> bool {
        self.bar == CommitBan::Everywhere || (self.bar == CommitBan::OutsideSamples && !is_sample(path))
    }
}
