//! Which commands judge a tree, and what can be told from a command's words.

use std::sync::Arc;

use workspace::settings::Settings;
use workspace::{ProjectEnv, Tree};

use crate::parts::{self, Part};
use crate::runner::{self, Runner};
use crate::setup::{self, Suite};

#[derive(Clone)]
pub(crate) struct Check {
    pub command: String,
    pub runner: &'static dyn Runner,
    /// Whether nobody named it.
    pub discovered: bool,
    pub part: Option<Part>,
    /// The tests that it was guessed for, with the other guesses.
    pub suite: Option<Arc<Suite>>,
}

impl Check {
    pub fn new(command: &str) -> Self {
        Self { command: command.to_owned(), runner: runner::of(command), discovered: false, part: None, suite: None }
    }

    /// The checks that the person gave, else those that the tree's settings name, else those that can be found.
    pub fn all(site: &ProjectEnv, tree: &Tree, given: &[String]) -> Vec<Self> {
        if !given.is_empty() {
            return given.iter().map(|command| Self::new(command)).collect();
        }
        let graph = parts::graph_of(site, tree);
        let named = Settings::of(tree).unwrap_or_default().or_confirmed(site.premises.set_up.as_ref()).checks;
        let checks = if named.is_empty() {
            setup::discover(site, tree, &graph)
        } else {
            named.iter().map(|command| Self::new(command)).collect()
        };
        parts::with_components(site, tree, &graph, checks)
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
