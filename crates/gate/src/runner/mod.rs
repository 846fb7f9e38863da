//! One small adapter for each test runner.

mod cargo;
pub(crate) mod flake;
mod go;
mod hooks;
mod launch;
mod nextest;
mod node;
mod plain;
mod pytest;
mod reports;
pub(crate) mod rust_ids;
mod tap;
mod unittest;

use sandbox::Command;
use syntax::Language;

pub(crate) use self::hooks::SetAside;
pub(crate) use self::launch::{Launch, Request};
pub(crate) use self::plain::{passed_total, ran_tests};
pub(crate) use self::pytest::CONFIGURATION as PYTEST_CONFIGURATION;
pub(crate) use self::unittest::is_launcher;
use crate::results::Results;

/// In the order in which they are asked. The last takes any command.
const RUNNERS: &[&dyn Runner] = &[
    &pytest::Pytest,
    &unittest::Unittest,
    &unittest::Launcher,
    &cargo::Cargo,
    &nextest::Nextest,
    &go::Go,
    &node::Node,
    &flake::Flake,
    &reports::Builds,
    &plain::Plain,
];

pub(crate) trait Runner: Sync {
    fn recognises(&self, command: &str) -> bool;

    /// The check's command, made to report each test.
    fn command(&self, launch: &Launch<'_>) -> Command;

    /// Fills in the tests. `results` already holds the output and the exit status.
    fn read(&self, launch: &Launch<'_>, results: &mut Results);

    /// A script that prints a line for each tool, with its version.
    fn versions(&self, command: &str) -> String;

    fn abilities(&self) -> Abilities;
}

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub(crate) struct Abilities {
    /// What its tests can run. Empty if that is not known.
    pub languages: &'static [Language],
    /// Whether it can be told to run only some files' tests.
    pub selects_files: bool,
    /// Whether the tests of one file cannot affect those of another.
    pub isolates_files: bool,
    /// Whether it goes on to all its tests after one has failed.
    pub runs_to_the_end: bool,
    /// Whether its tests run where probes cannot leave their marks.
    pub has_own_sandbox: bool,
    /// What measuring coverage needs, if it can be measured.
    pub coverage: Option<&'static str>,
}

impl Abilities {
    pub fn speaks(&self, language: Language) -> bool {
        self.languages.contains(&language)
    }

    pub fn is_interpreted(&self) -> bool {
        self.languages.iter().any(|it| matches!(it, Language::Python | Language::JavaScript))
    }
}

pub(crate) fn of(command: &str) -> &'static dyn Runner {
    RUNNERS.iter().copied().find(|runner| runner.recognises(command)).unwrap_or(&plain::Plain)
}

pub(crate) fn is_node(command: &str) -> bool {
    node::Node.recognises(command)
}
