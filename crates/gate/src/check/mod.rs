//! A command that judges a tree.

pub(crate) mod steps;

use std::sync::Arc;

use protocol::text::shell_word;
use workspace::paths::file_name;

use crate::change::file_kind::FileKind;
use crate::runner::{self, Runner};

#[derive(Clone)]
pub(crate) struct Check {
    pub command: String,
    pub runner: &'static dyn Runner,
    /// Whether nobody named it.
    pub discovered: bool,
    pub part: Option<CheckScope>,
    /// The tests that it was guessed for, with the other guesses.
    pub suite: Option<Arc<Suite>>,
}

impl Check {
    pub fn new(command: &str) -> Self {
        Self { command: command.to_owned(), runner: runner::of(command), discovered: false, part: None, suite: None }
    }

    /// The check of the same tests by another command.
    pub fn by(&self, command: &str) -> Self {
        Self { command: command.to_owned(), runner: runner::of(command), ..self.clone() }
    }

    /// Whether both run the same tests, though one may have fallen back on a later guess.
    pub fn is_like(&self, other: &Self) -> bool {
        let suites = self.suite.as_ref().zip(other.suite.as_ref());
        self.command == other.command || suites.is_some_and(|(own, other)| own.guesses[0] == other.guesses[0])
    }
}

/// Tests that one command runs.
#[derive(Debug, Clone)]
pub(crate) struct Suite {
    /// The commands that may run the suite, the likeliest first. There is always at least one.
    pub guesses: Vec<String>,
    /// The extensions of the files that it tests. Empty if they could be any.
    pub extensions: &'static [&'static str],
}

impl Suite {
    /// Whether the file is in the suite's language.
    pub fn may_test(&self, path: &str) -> bool {
        let extension = file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension);
        self.extensions.contains(&extension) || (self.extensions.is_empty() && FileKind::of(path) != FileKind::Prose)
    }

    pub fn rewritten(&self, rewrite: impl Fn(&str) -> String) -> Self {
        Self { guesses: self.guesses.iter().map(|guess| rewrite(guess)).collect(), ..*self }
    }
}

/// The component that a check was made for.
#[derive(Clone)]
pub(crate) struct CheckScope {
    /// The folder is empty, or ends in `/`.
    pub folder: String,
    /// The folders that the component's own pytest imports from.
    pub imports: Vec<String>,
}

impl CheckScope {
    /// The start of a command that lets Python find the imports.
    pub fn search_path(&self) -> String {
        if self.imports.is_empty() {
            return String::new();
        }
        format!("PYTHONPATH={}:$PYTHONPATH ", shell_word(&self.imports.join(":")))
    }
}
