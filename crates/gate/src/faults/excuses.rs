//! A failure on the base excuses a test only if the test started and failed on its own terms. One that the machine
//! kept from running says nothing, however many others pass, and may well pass or fail for the user.

use std::collections::{BTreeMap, BTreeSet};

use protocol::text::{count, headline, some_of};
use workspace::commands::folder_of;
use workspace::node::OUTPUT_FOLDERS;
use workspace::paths::{file_name, folder, in_sample_folder, stem};
use workspace::{Fault, FaultKind, Tree, fault};

use super::diagnosis;
use super::output::{last_error, plain};
use crate::change::file_kind::{FileKind, package_of};
use crate::change::split::is_test_file;
use crate::check::Check;
use crate::results::{self, Case, Outcome, Results};

const INSTALL: &str = "Install what the tests need in the project's environment, pass --allow install, or name a command that works with --check.";
const MAKE_IT_RUN: &str = "Make them run in your checkout, or name a command without them with --check.";
/// The signs that a test lacks something on this machine.
const LACKS: &[&str] = &[
    "ModuleNotFoundError",
    "No module named",
    "ImportError",
    "Cannot find module",
    "Cannot find package",
    "Failed to resolve import",
    "Failed to load url",
    "cannot open shared object file",
    "async def functions are not natively supported",
    "command not found",
    "executable file not found",
    "ImproperlyConfigured",
    "PackageNotFoundError",
    "cannot load such file",
    "Can't locate ",
];
const READ_ONLY: &[&str] = &["Read-only file system", "read-only file system", "EROFS"];
/// The errors that only the project's own code can cause.
const OWN_FAULTS: &[&str] = &["AssertionError", "NotImplementedError", "NameError", "SyntaxError", "IndentationError"];
/// When this many tests, and a quarter of the suite, end with one error, its cause is not in them.
const MASS_FAILURE: usize = 10;

/// Tests that did not get to run, for one cause.
pub(crate) struct Unstarted {
    /// Each entry is a test's id, or a file or package of tests.
    pub tests: Vec<String>,
    pub fault: Fault,
}

impl Unstarted {
    /// The cause and the remedy, for those of its tests.
    pub fn explain(&self, tests: &[&String]) -> String {
        let Fault { cause, remedy, .. } = &self.fault;
        format!("{} could not start ({}): {cause}. {remedy}", count(tests.len(), "test"), some_of(tests, 3))
    }
}

/// Among the candidate's `excused` failures and the tests that it never got to.
pub(crate) fn unstarted(tree: &Tree, check: &Check, own: &Results, excused: &[String]) -> Vec<Unstarted> {
    let failed: Vec<(&String, &Case)> = excused.iter().filter_map(|id| own.cases.get_key_value(id)).collect();
    let mut times: BTreeMap<&str, usize> = BTreeMap::new();
    for (_, case) in &failed {
        *times.entry(last_error(&case.output)).or_default() += 1;
    }
    let is_mass = |case: &Case| times[last_error(&case.output)] >= MASS_FAILURE.max(own.cases.len() / 4);
    let mut groups: BTreeMap<String, Unstarted> = BTreeMap::new();
    for (id, case) in &failed {
        let never_ran = case.outcome == Outcome::Broken || case.in_setup || is_mass(case);
        let hidden = diagnosis::withheld(own, &case.output);
        if let Some(fault) = hidden.or_else(|| obstacle_in(tree, &case.output, never_ran)) {
            let group = groups.entry(fault.cause.clone()).or_insert(Unstarted { tests: Vec::new(), fault });
            group.tests.push((*id).clone());
        }
    }
    groups.into_values().chain(after_a_stop(tree, check, own)).collect()
}

/// Whether a check that reports its tests fails in a way that neither they nor the base account for.
pub(crate) fn lacks_excuse(base: &Results, candidate: &Results, must_pass: bool) -> bool {
    if !candidate.by_test || candidate.status == Some(0) {
        return false;
    }
    if !candidate.deferred.linters.is_subset(&base.deferred.linters) {
        return true;
    }
    if candidate.fails_beside_tests() {
        return must_pass || !candidate.deferred.only_linters_failed();
    }
    // A test that fails on both sides cannot be why the command, or the rest of it, has begun to fail.
    let has_got_worse = base.status == Some(0) || (base.deferred.rest_passed && !candidate.deferred.rest_passed);
    let has_failed_before = |id: &str| base.outcome(id).is_some_and(Outcome::is_red);
    has_got_worse && candidate.with(|outcome| outcome >= Outcome::Flaky).all(has_failed_before)
}

/// A note for each linter's step that fails on both sides.
pub(crate) fn of_linters(base: &Results, candidate: &Results) -> Vec<String> {
    let steps = candidate.deferred.linters.intersection(&base.deferred.linters);
    steps.map(|step| format!("the step `{step}` fails with and without the change")).collect()
}

/// Finds what kept a test from running, if it did not fail on its own terms.
fn obstacle_in(tree: &Tree, output: &str, never_ran: bool) -> Option<Fault> {
    let fault = |line: &str, remedy: &str| Fault {
        kind: FaultKind::Other,
        cause: headline(plain(line), 200),
        remedy: remedy.to_owned(),
    };
    let errors = || output.lines().filter(|line| is_error(line));
    let has = |line: &str, signs: &[&str]| signs.iter().any(|sign| line.contains(sign));
    if let Some(line) = missing_line(output) {
        return (!lacks_own_code(tree, line)).then(|| fault(line, INSTALL));
    }
    if let Some(line) = errors().find(|line| has(line, READ_ONLY)) {
        return Some(fault(line, "Checks can write only to the checkout, the home folder and $TMPDIR."));
    }
    let last = last_error(output);
    let is_own = has(last, OWN_FAULTS) || plain(last).starts_with("assert");
    errors().find_map(fault::in_output).or_else(|| (never_ran && !is_own).then(|| fault(last, MAKE_IT_RUN)))
}

/// The line which says that a test lacked a package that is not the project's own.
pub(crate) fn missing_package(tree: &Tree, output: &str) -> Option<String> {
    missing_line(output).filter(|line| !lacks_own_code(tree, line)).map(|line| headline(plain(line), 200))
}

fn missing_line(output: &str) -> Option<&str> {
    // pytest opens with "ImportError while importing" and closes with the error's bare name. Neither says what lacks.
    let mut errors = output.lines().filter(|line| is_error(line) && !line.ends_with("Error"));
    errors.rfind(|line| LACKS.iter().any(|sign| line.contains(sign)) || is_missing_fixture(line))
}

fn is_missing_fixture(line: &str) -> bool {
    line.contains("fixture '") && line.contains("' not found")
}

/// pytest quotes the source around a failure, and that may name any error.
fn is_error(line: &str) -> bool {
    let code = line.trim_start_matches(['>', ' ']);
    let is_source = ["except", "raise ", "with ", "#", "assert ", "\"\"\""].iter().any(|lead| code.starts_with(lead));
    !is_source
}

/// Whether what is missing is code that the project has yet to write, and not a package or something that is built.
fn lacks_own_code(tree: &Tree, line: &str) -> bool {
    let quoted: Vec<&str> = line.split(['\'', '"']).skip(1).step_by(2).collect();
    if line.contains("cannot import name") {
        return !line.contains("-packages/") && !line.contains("/lib/python");
    }
    let Some(module) = quoted.first().filter(|_| !is_missing_fixture(line)) else { return false };
    let is_built = |part: &str| {
        OUTPUT_FOLDERS.contains(&part) || part == "version" || part.starts_with('_') || part.ends_with("_pb2")
    };
    if module.starts_with(['.', '/']) {
        return !module.split('/').any(|part| is_built(part) || part == "node_modules");
    }
    let Some((package, inner)) = module.split_once('.') else { return false };
    let is_own = tree.named("__init__.py").any(|path| file_name(folder(path).trim_end_matches('/')) == package);
    // A module that the tree has, and that the tests cannot find, is a fault of the set-up.
    let path = module.replace('.', "/");
    let exists = tree.find(&format!("{path}.py")).is_some() || tree.find(&format!("{path}.pyx")).is_some();
    is_own && !exists && !inner.split('.').any(is_built)
}

/// A script that runs one package after another may stop at the first that fails.
fn after_a_stop(tree: &Tree, check: &Check, own: &Results) -> Option<Unstarted> {
    if own.status == Some(0) || own.deferred.rest_passed || !own.by_test || check.runner.abilities().runs_to_the_end {
        return None;
    }
    let reported: BTreeSet<&str> = own.cases.keys().map(|id| package_of(tree, results::place(id))).collect();
    let folder = folder_of(&check.command);
    let is_left = |path: &&str| {
        let package = package_of(tree, path);
        is_test_file(path)
            && stem(path) != "conftest"
            && FileKind::of(path) == FileKind::Code
            && !reported.contains(package)
            && !in_sample_folder(package)
    };
    let tests: Vec<String> = tree.under(&folder).filter(is_left).map(str::to_owned).collect();
    let fault = Fault {
        kind: FaultKind::Other,
        cause: format!("`{}` failed before it got to them", check.command),
        remedy: "Fix the tests that fail, or name each package's tests with --check.".into(),
    };
    (!tests.is_empty()).then_some(Unstarted { tests, fault })
}

#[cfg(test)]
mod tests {
    use super::{is_error, last_error};

    #[test]
    fn the_error_is_found_among_quoted_source_and_stack_frames() {
        let pytest = "    try:\n        go()\n    except ImportError:\n>       stop()\nE       KeyError: 'a'\n\nt.py:4: KeyError";
        assert_eq!(last_error(pytest), "E       KeyError: 'a'");
        assert!(!pytest.lines().any(|line| is_error(line) && line.contains("ImportError")));
        assert_eq!(last_error("TypeError: x is null\n    at go (a.js:1)"), "TypeError: x is null");
        assert_eq!(last_error("# example.test/m\n./a.go:3: undefined: c\nFAIL"), "./a.go:3: undefined: c");
    }
}
