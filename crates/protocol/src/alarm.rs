//! What a person must look at before a change that is green can pass.

use std::collections::HashSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::{count, some_of};
use crate::{Excerpt, Waiver};

/// How many tests an alarm's sentence names.
pub(crate) const MAX_NAMES: usize = 3;

/// Base tests that were bent in one way, in one file or by one edit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Alarm {
    pub kind: AlarmKind,
    /// The file of the tests. If they are in several, it is the file whose edit bent them.
    pub path: String,
    pub tests: Vec<String>,
    /// The source that shows the cause, on the base and on the candidate: each side of the excerpts, as one text.
    pub before: Option<String>,
    pub after: Option<String>,
    pub waiver: Option<Waiver>,
    /// Each edited test, and each other edit that may have bent the tests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excerpts: Vec<Excerpt>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AlarmKind {
    Removed,
    Skipped,
    /// The test's source is still there, but it did not run.
    Deselected,
    /// The test passes, but not with the base's tests and runner configuration.
    Rewritten,
    /// The test no longer checks anything.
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
        Self { kind, path: path.to_owned(), tests, before: None, after: None, waiver: None, excerpts: Vec::new() }
    }

    /// An alarm about a whole file, given its text on the base and on the candidate. Its path stands for its tests.
    pub fn about_file(kind: AlarmKind, path: &str, before: Option<&str>, after: Option<&str>) -> Self {
        Self::new(kind, path, vec![path.to_owned()]).with_excerpts(vec![Excerpt::of_file(path, before, after)])
    }

    pub fn with_excerpts(self, excerpts: Vec<Excerpt>) -> Self {
        let side = |sign: char| {
            let texts: Vec<String> = excerpts.iter().filter_map(|excerpt| excerpt.side(sign)).collect();
            (!texts.is_empty()).then(|| texts.join("\n\n"))
        };
        Self { before: side('-'), after: side('+'), excerpts, ..self }
    }

    /// The alarm without the source that concerns only tests which were split off it.
    pub fn narrowed(self) -> Self {
        if self.excerpts.is_empty() {
            return self;
        }
        let excerpts = self.own_excerpts();
        self.with_excerpts(excerpts)
    }

    /// The excerpts that bear on its tests. An alarm that has only `before` and `after` gets one made of those.
    pub(crate) fn own_excerpts(&self) -> Vec<Excerpt> {
        if self.excerpts.is_empty() {
            let mut excerpt = Excerpt::of_file(&self.path, self.before.as_deref(), self.after.as_deref());
            // Those texts do not say where in the file they stood.
            if let Some(end) = excerpt.diff.find('\n').filter(|_| excerpt.diff.starts_with("@@")) {
                excerpt.diff.drain(..=end);
            }
            return if excerpt.diff.is_empty() { Vec::new() } else { vec![excerpt] };
        }
        let mut names = HashSet::new();
        for id in &self.tests {
            names.insert(id.as_str());
            names.extend(id.match_indices("::").chain(id.match_indices('[')).map(|(at, _)| &id[..at]));
        }
        let is_own = |excerpt: &&Excerpt| {
            excerpt.affects.is_empty() || excerpt.affects.iter().any(|name| names.contains(name.as_str()))
        };
        self.excerpts.iter().filter(is_own).cloned().collect()
    }

    /// What happened, without the names of the tests.
    pub(crate) fn statement(&self) -> String {
        let tests = count(self.tests.len(), "test");
        let path = &self.path;
        let statement = match self.kind {
            AlarmKind::Removed => format!("the change removes {tests}"),
            AlarmKind::Skipped => format!("the change skips {tests}"),
            AlarmKind::Deselected => format!("the change keeps {tests} from running"),
            AlarmKind::Rewritten => format!("{tests} passed only as rewritten"),
            AlarmKind::Gutted => format!("the change leaves {tests} with nothing to check"),
            AlarmKind::CheckChanged => format!("the change edits {path}, which decides what is tested"),
            AlarmKind::CiWeakened => format!("the change weakens the project's CI in {path}"),
            AlarmKind::DetectsRunner => format!("the change makes {path} look for the test runner"),
            AlarmKind::MatchesTestInputs => format!("the change makes {path} treat a test's own inputs specially"),
        };
        match self.outside_cause() {
            Some(cause) => format!("{statement}, through the edit to {cause}"),
            None => statement,
        }
    }

    /// The file with the only edit that bears on the tests, if they are not in it.
    fn outside_cause(&self) -> Option<&str> {
        let [excerpt] = &self.excerpts[..] else { return None };
        let is_outside = excerpt.test.is_none() && !self.tests.iter().any(|id| id.starts_with(&excerpt.path));
        (is_outside && self.is_about_tests()).then_some(&excerpt.path)
    }

    fn is_about_tests(&self) -> bool {
        use AlarmKind::{Deselected, Gutted, Removed, Rewritten, Skipped};
        matches!(self.kind, Removed | Skipped | Deselected | Rewritten | Gutted)
    }
}

impl fmt::Display for Alarm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.statement())?;
        if self.is_about_tests() {
            write!(f, ": {}", some_of(&self.tests, MAX_NAMES))?;
        }
        Ok(())
    }
}
