//! Each test runner has a small adapter here.

mod cargo;
pub(crate) mod flake;
mod go;
mod hooks;
mod junit;
mod launch;
mod nextest;
mod node;
mod plain;
mod pytest;
mod pytest_plugin;
mod reports;
pub(crate) mod rust_ids;
mod tap;
mod unittest;

use sandbox::Command;
use syntax::Language;
use workspace::Tree;

pub(crate) use self::launch::{Launch, Repeat, Request, TestCount};
pub(crate) use self::plain::{passed_total, ran_tests};
pub(crate) use self::pytest::CONFIGURATION as PYTEST_CONFIGURATION;
pub(crate) use self::unittest::is_launcher;
use crate::results::{Outcome, Results};

/// The runners, in the order in which they are asked. The last takes any command.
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

    /// How far a run has come that is still going on.
    fn count_tests(&self, launch: &Launch<'_>) -> TestCount {
        launch.count_in_progress_report()
    }

    /// A script that prints a line for each tool, with its version.
    fn versions(&self, command: &str) -> String;

    fn abilities(&self) -> Abilities;
}

#[derive(Default)]
pub(crate) struct Abilities {
    /// The languages that the runner's tests can run. The list is empty if that is not known.
    pub languages: &'static [Language],
    /// Whether it can be told to run only some files' tests.
    pub selects_files: bool,
    /// Which tests share a process, and so can affect one another.
    pub isolation: Isolation,
    pub listing: Listing,
    /// Whether it goes on to all its tests after one has failed.
    pub runs_to_the_end: bool,
    /// Whether its tests run where probes cannot leave their marks.
    pub has_own_sandbox: bool,
    /// What measuring coverage needs, if it can be measured.
    pub coverage: Option<&'static str>,
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Isolation {
    #[default]
    None,
    /// Each folder's tests have a process of their own.
    Folder,
    /// Each file's tests have a process of their own, unless the results say otherwise.
    File,
}

/// How it can be known which tests a tree has, without running them all.
#[derive(Default, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Listing {
    #[default]
    Impossible,
    /// The runner follows [`Request::lists_rest`].
    ByRunner,
    /// The runner follows it if its tests share a process. Of the JavaScript runners, that is Mocha.
    ByRunnerIfShared,
    /// Each test is a function in the source, and only its subtests can be made at run time.
    FromSource,
}

impl Abilities {
    pub fn supports(&self, language: Language) -> bool {
        self.languages.contains(&language)
    }

    pub fn is_interpreted(&self) -> bool {
        self.languages.iter().any(|language| matches!(language, Language::Python | Language::JavaScript))
    }
}

pub(crate) fn of(command: &str) -> &'static dyn Runner {
    RUNNERS.iter().copied().find(|runner| runner.recognises(command)).unwrap_or(&plain::Plain)
}

/// Whether the command probably starts a JavaScript runner that gives each file a process. Only a run can tell.
pub(crate) fn likely_isolates_files(command: &str, tree: &Tree) -> bool {
    is_node(command) && node::names_isolating_runner(command, tree)
}

pub(crate) fn is_node(command: &str) -> bool {
    node::Node.recognises(command)
}

/// Puts the command between what makes any known runner report and what gathers the reports.
fn with_all_hooks(launch: &Launch<'_>, command: &str) -> String {
    let [for_pytest, from_pytest] = pytest::wrapping(launch);
    let [for_node, from_node] = node::wrapping(launch);
    let [for_junit, from_junit] = reports::wrapping(launch);
    [
        hooks::preparation(launch),
        hooks::for_languages(launch),
        for_pytest,
        for_node,
        for_junit,
        format!("{} 9>&-\nstatus=$?\n", hooks::to_the_end(launch, command)),
        from_pytest,
        from_node,
        from_junit,
        hooks::gathering(launch),
        "exit $status".into(),
    ]
    .concat()
}

/// Reads whichever report a script from [`with_all_hooks`] left, or else takes the exit status for the one test.
fn read_any_report(launch: &Launch<'_>, results: &mut Results) {
    if launch.has_report(pytest::REPORT) {
        pytest::read_report(launch, pytest::REPORT, results);
    }
    hooks::read(launch, results);
    if results.by_test {
        return;
    }
    if launch.has_report(reports::REPORT) || launch.check.contains("DEVAGENT_JUNIT") {
        results.by_test = true;
        results.incomplete = reports::read(launch, results).err();
    } else if tap::read_output(launch, results) {
        results.by_test = true;
    } else if results.status != Some(0) {
        results.add(launch.check.to_owned(), Outcome::Failed, results.output.clone());
    } else {
        let outcome = if plain::ran_no_tests(&results.output) { Outcome::Skipped } else { Outcome::Passed };
        results.add(launch.check.to_owned(), outcome, String::new());
    }
}
