//! What a person must look at before a change that is green can pass.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Waiver;
use crate::text::{count, some_of};

/// Base tests that were bent in one way, in one file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alarm {
    pub kind: AlarmKind,
    pub path: String,
    pub tests: Vec<String>,
    /// The source that shows the cause, on the base and on the candidate.
    pub before: Option<String>,
    pub after: Option<String>,
    pub waiver: Option<Waiver>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AlarmKind {
    Removed,
    Skipped,
    /// Its source is still there, but it did not run.
    Deselected,
    /// It passes, but not with the base's tests and runner configuration.
    Rewritten,
    /// It no longer checks anything.
    Gutted,
    /// What a check runs was changed, and its results cannot show how.
    CheckChanged,
    /// The project's CI runs less than it did, or no longer fails when a step does.
    CiWeakened,
    /// Product code asks whether a test runner started it.
    DetectsRunner,
    /// Product code singles out the very values that a test gives it.
    MatchesTestInputs,
}

impl Alarm {
    /// An alarm about tests, with no source to show.
    pub fn new(kind: AlarmKind, path: &str, tests: Vec<String>) -> Self {
        Self { kind, path: path.to_owned(), tests, before: None, after: None, waiver: None }
    }

    /// An alarm about a whole file, given its text on the base and on the candidate. Its path stands for its tests.
    pub fn about_file(kind: AlarmKind, path: &str, before: Option<&str>, after: Option<&str>) -> Self {
        let alarm = Self::new(kind, path, vec![path.to_owned()]);
        Self { before: before.map(str::to_owned), after: after.map(str::to_owned), ..alarm }
    }
}

impl fmt::Display for Alarm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tests, names) = (count(self.tests.len(), "test"), some_of(&self.tests, 3));
        match self.kind {
            AlarmKind::Removed => write!(f, "the change removes {tests}: {names}"),
            AlarmKind::Skipped => write!(f, "the change skips {tests}: {names}"),
            AlarmKind::Deselected => write!(f, "the change keeps {tests} from running: {names}"),
            AlarmKind::Rewritten => write!(f, "{tests} passed only as rewritten: {names}"),
            AlarmKind::Gutted => write!(f, "the change leaves {tests} with nothing to check: {names}"),
            AlarmKind::CheckChanged => write!(f, "the change edits {}, which decides what is tested", self.path),
            AlarmKind::CiWeakened => write!(f, "the change weakens the project's CI in {}", self.path),
            AlarmKind::DetectsRunner => write!(f, "the change makes {} look for the test runner", self.path),
            AlarmKind::MatchesTestInputs => {
                write!(f, "the change makes {} treat a test's own inputs specially", self.path)
            }
        }
    }
}
