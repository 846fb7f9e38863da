//! Whether a check's results show a suite that ran.

use std::collections::BTreeSet;

use protocol::text::headline;
use syntax::Language;
use workspace::commands::folder_of;
use workspace::{Fault, FaultKind, Tree};

use super::excuses::{self, Unstarted};
use super::output::last_error;
use crate::change::split::is_test_file;
use crate::check::Check;
use crate::results::{Outcome, Results, place};
use crate::runner::ran_tests;

const MAKE_IT_WORK: &str =
    "Make that command work in your checkout, or name another with --check or as `checks` in devagent.toml.";

/// Why the results say nothing of the project's health. A check that has no tests to run is not at fault.
pub(crate) fn did_not_run(tree: &Tree, check: &Check, results: &Results) -> Option<Fault> {
    if has_no_tests(tree, check, results) {
        return None;
    }
    did_not_start(tree, check, results).or_else(|| none_passed(results))
}

/// The fault, if the run ended early or most of its tests could not start.
pub(crate) fn did_not_start(tree: &Tree, check: &Check, results: &Results) -> Option<Fault> {
    let Some(why) = &results.incomplete else {
        if !results.by_test {
            return None;
        }
        let red: Vec<String> = results.with(Outcome::is_red).map(str::to_owned).collect();
        return mostly_unstarted(results, &excuses::unstarted(tree, check, results, &red));
    };
    if results.status.is_none() {
        let remedy = "If it needs longer or more room, raise timeout_seconds, memory_mb or processes in devagent.toml.";
        return Some(Fault {
            kind: FaultKind::Other,
            cause: format!("it did not finish: {why}"),
            remedy: remedy.into(),
        });
    }
    let cause = format!("it did not finish: {why} ({})", headline(last_error(&results.output), 200));
    Some(Fault { kind: FaultKind::Other, cause, remedy: MAKE_IT_WORK.into() })
}

/// `make` exits with 2 where a shell would say with 127 that a program is missing.
pub(crate) fn program_that_make_lacks(results: &Results) -> Option<Fault> {
    let lacked = |line: &str| {
        let (speaker, rest) = line.split_once(": ")?;
        let program = rest.strip_suffix(": No such file or directory")?;
        // A path may be a script that is yet to be written.
        let is_program = speaker.starts_with("make") && !program.contains(['/', '.', ' ']);
        is_program.then(|| format!("{program} is not installed"))
    };
    let has_ended_so = results.got_nowhere() && results.output.contains("] Error 127");
    let cause = results.output.lines().find_map(lacked).filter(|_| has_ended_so)?;
    Some(Fault { kind: FaultKind::Other, cause, remedy: "Install it, or name another command with --check.".into() })
}

fn has_no_tests(tree: &Tree, check: &Check, results: &Results) -> bool {
    let languages = check.runner.abilities().languages;
    let is_its =
        |path: &str| languages.is_empty() || Language::of(path).is_some_and(|language| languages.contains(&language));
    let folder = folder_of(&check.command);
    let has_files = tree.under(&folder).any(|path| is_test_file(path) && is_its(path));
    let has_cases = results.by_test && results.cases.values().any(|case| case.outcome != Outcome::Skipped);
    let says_so = ran_tests(&results.output) == Some(false) || (results.by_test && results.status == Some(0));
    !has_files && !has_cases && says_so
}

/// A file that does not load is one result, however many tests it has, so files are counted as well as tests.
pub(crate) fn mostly_unstarted(results: &Results, groups: &[Unstarted]) -> Option<Fault> {
    let mut unstarted: BTreeSet<&str> = results.with(|outcome| outcome == Outcome::Broken).collect();
    unstarted.extend(groups.iter().flat_map(|group| &group.tests).map(String::as_str));
    let started: Vec<&str> =
        results.with(|outcome| outcome != Outcome::Skipped).filter(|id| !unstarted.contains(id)).collect();
    let started_files: BTreeSet<&str> = started.iter().copied().map(place).collect();
    let lost_files: BTreeSet<&str> =
        unstarted.iter().copied().map(place).filter(|file| !started_files.contains(file)).collect();
    if unstarted.len() <= started.len() && lost_files.len() <= started_files.len() {
        return None;
    }
    let fault = match groups.iter().max_by_key(|group| group.tests.len()) {
        Some(group) => group.fault.clone(),
        None => Fault { kind: FaultKind::Other, cause: first_error(results)?, remedy: MAKE_IT_WORK.into() },
    };
    Some(Fault { cause: format!("most tests could not start: {}", fault.cause), ..fault })
}

fn none_passed(results: &Results) -> Option<Fault> {
    if results.count(Outcome::Passed) > 0 {
        return None;
    }
    Some(match first_error(results) {
        Some(error) => Fault {
            kind: FaultKind::Other,
            cause: format!("no test passed: {error}"),
            remedy: format!("If the code is at fault, `devagent fix tests` works on that. {MAKE_IT_WORK}"),
        },
        None => Fault {
            kind: FaultKind::Other,
            cause: "it ran no test, or skipped them all".into(),
            remedy: MAKE_IT_WORK.into(),
        },
    })
}

fn first_error(results: &Results) -> Option<String> {
    let (id, case) = results.cases.iter().find(|(_, case)| case.outcome.is_red())?;
    let error = headline(last_error(&case.output), 200);
    Some(if error.is_empty() { format!("{id} failed") } else { error })
}
