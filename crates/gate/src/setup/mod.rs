//! Learns how a project tests itself.
//!
//! Each of its suites gets a list of guesses: first what the project's own files say, and then its language's
//! conventions. `choice` tries them in turn, and the first under which the tests start becomes the check.

mod choice;
mod compiled;
mod declared;
mod native;
mod node;
mod python;
mod python_commands;
mod python_conventions;
mod remembered;
mod scripting;

use std::collections::BTreeSet;
use std::sync::Arc;

use components::Graph;
use protocol::text::{shell_word, some_of};
use workspace::paths::{file_name, folder, stem};
use workspace::{ProjectEnv, Tree};

pub(crate) use self::choice::{Choice, Chooser};
pub(crate) use self::declared::Declared;
pub(crate) use self::python_commands::launchers;
use crate::check::Check;
use crate::file_kind::FileKind;
use crate::sides::is_test_file;

pub(crate) const NAME_THE_COMMAND: &str =
    "Name the command that runs them with --check, or as `checks` in devagent.toml.";
/// Each guess that fails costs a start of the tests.
const MOST_GUESSES: usize = 8;

/// Tests that one command runs.
#[derive(Debug, Clone)]
pub(crate) struct Suite {
    /// The likeliest first. It is never empty.
    pub guesses: Vec<String>,
    /// The extensions of the files that it tests. Empty if they could be any.
    extensions: &'static [&'static str],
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

/// What the guesses for one tree are made from.
struct Project<'a> {
    site: &'a ProjectEnv,
    tree: &'a Tree,
    declared: &'a Declared,
}

impl Project<'_> {
    /// `None` if there is no guess. The check starts with the guess that worked last time.
    fn check(&self, extensions: &'static [&'static str], guesses: impl IntoIterator<Item = String>) -> Option<Check> {
        let mut seen = BTreeSet::new();
        let guesses: Vec<String> =
            guesses.into_iter().filter(|it| seen.insert(it.clone())).take(MOST_GUESSES).collect();
        let first = guesses.first()?.clone();
        let suite = Suite { guesses, extensions };
        let command = remembered::recall(self.site, &suite).unwrap_or(first);
        Some(Check { discovered: true, suite: Some(Arc::new(suite)), ..Check::new(&command) })
    }
}

/// A check for each of the tree's suites.
pub(crate) fn discover(site: &ProjectEnv, tree: &Tree, graph: &Graph) -> Vec<Check> {
    // A change cannot choose the commands that judge it, unless the base names none.
    let mut declared = site.base.derived(Declared::read);
    if tree.id != site.base.id && !declared.names_tests() {
        declared = tree.derived(Declared::read);
    }
    let project = Project { site, tree, declared: &declared };
    let mut checks = python::checks(&project, graph);
    checks.extend(compiled::cargo(&project));
    checks.extend(compiled::go(&project));
    checks.extend(node::checks(&project));
    checks.extend(compiled::java(&project));
    checks.extend(scripting::checks(&project));
    if checks.is_empty() || native::has_tests_of_its_own(tree) {
        checks.extend(native::check(&project, checks.is_empty()));
    }
    checks
}

/// Why nothing runs the tests, if the tree has any.
pub(crate) fn unrun_tests(tree: &Tree) -> Option<String> {
    let in_test_folder =
        |path: &str| folder(path).split('/').any(|it| matches!(it, "test" | "tests" | "spec" | "__tests__"));
    let is_test = |path: &&str| {
        let is_test = match FileKind::of(path) {
            FileKind::Code => is_test_file(path) || in_test_folder(path),
            // It may be in a language that is not known.
            FileKind::Other => is_test_file(path) && in_test_folder(path),
            FileKind::Prose => false,
        };
        is_test && !matches!(stem(path), "__init__" | "conftest")
    };
    let is_foreign = |path: &str| path.split('/').any(|it| matches!(it, "vendor" | "third_party" | "node_modules"));
    let tests: Vec<&str> = tree.under("").filter(is_test).filter(|path| !is_foreign(path)).collect();
    (!tests.is_empty()).then(|| {
        format!(
            "no command was found that runs the project's tests ({}): none is named in a CI workflow, a Makefile or \
             other task file, a package script or AGENTS.md, and no usual runner fits",
            some_of(&tests, 3)
        )
    })
}

fn command_line<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    words.into_iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}
