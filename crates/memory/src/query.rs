//! The query of a recall, and its result.

use std::path::Path;

use protocol::Usd;
use serde::Serialize;

use crate::{Entry, Kind};

pub const MAX_QUERY_BYTES: usize = 16 << 10;
pub const MAX_HITS: usize = 50;

#[derive(Clone, Copy)]
pub struct Query<'a> {
    /// The user's own entries are searched as well.
    pub repository: &'a Path,
    /// Plain text, with no syntax. Only its start is compared by meaning, in which the first of several lines is taken
    /// for a heading, such as a step's goal above its defect, and counts for less.
    pub text: &'a str,
    pub limit: usize,
    /// Empty means every kind.
    pub kinds: &'a [Kind],
    /// Whether the file at a path still has that blob id. The function is called once for each file, and only for good
    /// matches.
    pub is_current: &'a dyn Fn(&str, &str) -> bool,
    pub prepay: Prepay<'a>,
}

/// Takes that much from a budget before a paid embedder is asked. False means that the budget is spent.
pub type Prepay<'a> = &'a (dyn Fn(Usd) -> bool + Sync);

impl<'a> Query<'a> {
    /// A query for five entries of any kind, with every file taken as unchanged, and with no budget.
    pub fn new(repository: &'a Path, text: &'a str) -> Self {
        Self { repository, text, limit: 5, kinds: &[], is_current: &|_, _| true, prepay: &|_| true }
    }
}

/// The text without the words that open every report of failing tests, which make any two such reports look alike.
pub(crate) fn gist(text: &str) -> String {
    text.split_inclusive('\n').map(|line| failing_tests(line).unwrap_or(line)).collect()
}

/// The names in a line such as `the change breaks 2 tests: a, b`, as `protocol::Failure` words it.
fn failing_tests(line: &str) -> Option<&str> {
    let (opening, names) = line.strip_prefix("the change ")?.split_once(": ")?;
    let words: Vec<_> = opening.split(' ').collect();
    matches!(words[..], ["breaks" | "adds" | "leaves", _, "test" | "tests", ..]).then_some(names)
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Recalled {
    /// Best first.
    pub hits: Vec<Hit>,
    /// Why some or all entries could be found only by keyword.
    pub note: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Hit {
    pub entry: Entry,
    /// The score runs from 0 to 1.
    pub score: f32,
    /// Whether one of the entry's files has changed since.
    pub stale: bool,
}
