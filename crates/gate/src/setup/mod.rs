//! Learns how a project tests itself.
//!
//! Each of its suites gets a list of guesses: first what the project's own files say, and then its language's
//! conventions. `choice` tries them in turn, and the first under which the tests start becomes the check.

mod by_component;
mod choice;
mod compiled;
mod declared;
pub(crate) mod extra_checks;
mod left_over;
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
use workspace::paths::stem;
use workspace::settings::Settings;
use workspace::{ProjectEnv, Tree};

pub use self::by_component::Components;
pub(crate) use self::choice::{Choice, Chooser};
pub(crate) use self::declared::Declared;
pub(crate) use self::python_commands::launchers;
use crate::change::file_kind::FileKind;
use crate::change::split::{has_test_folder_name, is_test_file};
use crate::check::{Check, Suite};
use crate::monorepo;

pub(crate) const NAME_THE_COMMAND: &str =
    "Name the command that runs them with --check, or as `checks` in devagent.toml.";
/// Each guess that fails costs a start of the tests.
const MOST_GUESSES: usize = 8;

/// What the guesses for one tree are made from.
struct GuessInputs<'a> {
    project_env: &'a ProjectEnv,
    tree: &'a Tree,
    declared: &'a Declared,
}

impl GuessInputs<'_> {
    /// `None` if there is no guess. The check starts with the guess that worked last time.
    fn check(&self, extensions: &'static [&'static str], guesses: impl IntoIterator<Item = String>) -> Option<Check> {
        let mut seen = BTreeSet::new();
        let guesses: Vec<String> =
            guesses.into_iter().filter(|guess| seen.insert(guess.clone())).take(MOST_GUESSES).collect();
        let first = guesses.first()?.clone();
        let suite = Suite { guesses, extensions };
        let command = remembered::recall(self.project_env, &suite).unwrap_or(first);
        Some(Check { discovered: true, suite: Some(Arc::new(suite)), ..Check::new(&command) })
    }
}

/// A check for each of the tree's suites.
fn discover(project_env: &ProjectEnv, tree: &Tree, graph: &Graph) -> Vec<Check> {
    // A change cannot choose the commands that judge it, unless the base names none.
    let mut declared = project_env.base.derived(Declared::read);
    if tree.id != project_env.base.id && !declared.names_tests() {
        declared = tree.derived(Declared::read);
    }
    let project = GuessInputs { project_env, tree, declared: &declared };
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
    let is_test = |path: &&str| {
        // Perl and shell projects keep their tests in `t`, under any name.
        let is_in_t = path.starts_with("t/") && FileKind::of(path) != FileKind::Prose;
        let is_test = match FileKind::of(path) {
            FileKind::Code => is_test_file(path) || has_test_folder_name(path),
            // The file may be in a language that is not known.
            FileKind::Other => is_test_file(path) && has_test_folder_name(path),
            FileKind::Prose => false,
        };
        (is_test || is_in_t) && !matches!(stem(path), "__init__" | "conftest")
    };
    let is_foreign = |path: &str| path.split('/').any(|part| matches!(part, "vendor" | "third_party" | "node_modules"));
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

/// The checks that the person gave, else those that the tree's settings name, else those that can be found.
pub(crate) fn checks_of(project_env: &ProjectEnv, tree: &Tree, given: &[String]) -> Vec<Check> {
    if !given.is_empty() {
        return given.iter().map(|command| Check::new(command)).collect();
    }
    let graph = monorepo::graph_of(project_env, tree);
    let named = Settings::of(tree).unwrap_or_default().or_confirmed(project_env.machine.set_up.as_ref()).checks;
    let checks = if named.is_empty() {
        discover(project_env, tree, &graph)
    } else {
        named.iter().map(|command| Check::new(command)).collect()
    };
    monorepo::with_components(project_env, tree, &graph, checks)
}
