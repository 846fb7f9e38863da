//! Says what a change is held to, and which failing tests are its goal.

use protocol::text::words;
use protocol::{Commitments, Goal, Intent, Options};
use workspace::paths::file_name;

use crate::check::Check;
use crate::results;

/// The goal, the options and the commitments that a change is held to.
#[derive(Debug, Clone, Default)]
pub struct GatePolicy {
    /// `None` judges a change whatever it is for.
    pub goal: Option<Goal>,
    pub options: Options,
    /// What earlier steps of the run bind the change to.
    pub commitments: Commitments,
    /// Who gave the options.
    pub person: String,
    /// Whether the base's results may come from the cache.
    pub recall: bool,
    /// Whether a slow suite may run only the tests that the change can affect, since a whole run follows before delivery.
    pub may_select: bool,
}

impl GatePolicy {
    pub(crate) fn needs_all(&self) -> bool {
        self.goal.as_ref().is_some_and(|goal| goal.intent == Intent::FixTests)
    }

    /// Many projects have failures that are nothing to do with the goal, and they would lead a builder astray.
    pub(crate) fn may_concern(&self, id: &str) -> bool {
        let id_text = id.to_lowercase();
        let goal = self.goal.as_ref().map_or("", |goal| &goal.text).to_lowercase();
        let is_informative =
            |word: &&str| word.len() > 2 && !matches!(*word, "the" | "and" | "for" | "not" | "test" | "tests");
        self.is_goal(id) || words(&goal).filter(is_informative).any(|word| id_text.contains(word))
    }

    /// All the tests of a step's own check are part of its goal.
    pub(crate) fn is_goal_in(&self, check: &Check, id: &str) -> bool {
        self.options.more_checks.contains(&check.command) || self.is_goal(id)
    }

    pub(crate) fn is_goal(&self, id: &str) -> bool {
        let names = |text: &str| {
            let is_about_its_file = text.contains(file_name(results::place(id))) && text.contains("fail");
            is_about_its_file || text.contains(id) || words(text).any(|word| word == results::name(id))
        };
        self.needs_all() || self.goal.as_ref().is_some_and(|goal| names(&goal.text))
    }
}
