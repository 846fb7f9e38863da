//! Describes a change as far as its files tell, without running anything.

pub(crate) mod differences;
pub(crate) mod edits;
pub(crate) mod file_kind;
pub(crate) mod fit;
pub(crate) mod related;
pub(crate) mod split;

use workspace::Tree;

use self::edits::Edits;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Thoroughness {
    Full,
    /// Runs the tests alone, with no reruns. That is enough for choosing among candidates.
    TestsOnly,
}

/// A candidate, and how it differs from the base.
pub(crate) struct Change {
    pub tree: Tree,
    pub edits: Edits,
    pub thoroughness: Thoroughness,
}
