//! Tries the guesses for a suite in turn. One under which most tests cannot start was wrong.

use std::sync::Arc;

use protocol::text::headline;
use syntax::shell::simple_commands;
use workspace::{Fault, Tree, fault};

use super::remembered;
use crate::check::Check;
use crate::error::Result;
use crate::execution::CheckExecutor;
use crate::faults::{diagnosis, excuses, output, suite};
use crate::policy::GatePolicy;
use crate::results::{Outcome, Results};

/// Once most of the tests start, only this many more guesses are tried for the rest, as each costs a whole run.
const MORE_GUESSES: usize = 2;
/// The words of the line of output that is likeliest to say why a guess failed.
const SIGNS_OF_CAUSE: &[&str] = &["error", "not found", "could not", "no such"];

pub(crate) struct Chooser<'a> {
    pub executor: &'a CheckExecutor,
    pub policy: &'a GatePolicy,
}

pub(crate) struct Choice {
    pub check: Check,
    attempts: Vec<Attempt>,
}

struct Attempt {
    check: Check,
    result: GuessResult,
    /// Why its tests, or some of them, did not start.
    why: String,
    results: Arc<Results>,
    /// What the machine was found to lack, if not every test had to run.
    fault: Option<Fault>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum GuessResult {
    /// Every test started, whether or not it passed.
    Works,
    /// Most of them did.
    MostlyWorks,
    /// The command failed, and no test says why. The code may be the cause as well as the guess.
    Fails,
    FindsNoTests,
    /// Most tests lack something that the guess should have given them.
    CannotStart,
    /// The sandbox keeps something from the tests, or they hang. Another guess could only do better by running less.
    Blocked,
}

impl Chooser<'_> {
    /// If no guess works, the choice is the first.
    pub async fn choose(&self, check: &Check, tree: &Tree) -> Result<Choice> {
        let Some(suite) = check.suite.clone() else { return Ok(Choice { check: check.clone(), attempts: Vec::new() }) };
        let is_remembered = check.command != suite.guesses[0];
        let others = suite.guesses.iter().filter(|guess| **guess != check.command);
        let mut attempts: Vec<Attempt> = Vec::new();
        let mut best = 0;
        for command in [&check.command].into_iter().chain(others) {
            let attempt = self.attempt(check, command, tree).await?;
            if attempts.get(best).is_some_and(|known| attempt.beats(known, self.policy)) {
                best = attempts.len();
            }
            attempts.push(attempt);
            let is_settled = match attempts[best].result {
                GuessResult::Works | GuessResult::Blocked => true,
                GuessResult::MostlyWorks => (is_remembered && best == 0) || attempts.len() - best > MORE_GUESSES,
                GuessResult::Fails | GuessResult::FindsNoTests | GuessResult::CannotStart => false,
            };
            if is_settled {
                break;
            }
        }
        let chosen = &attempts[best];
        let is_of_base = tree.id == self.executor.project_env.base.id;
        if best > 0 && is_of_base && !self.executor.is_limited(check) {
            let is_certain = attempts[..best].iter().all(|attempt| attempt.result != GuessResult::Fails);
            remembered::keep(&self.executor.project_env, &suite, &chosen.check.command, is_certain);
        }
        let check = if chosen.starts() || !is_remembered { chosen.check.clone() } else { check.by(&suite.guesses[0]) };
        Ok(Choice { check, attempts })
    }

    async fn attempt(&self, first: &Check, command: &str, tree: &Tree) -> Result<Attempt> {
        let project_env = Arc::clone(&self.executor.project_env);
        let check = first.by(command);
        let is_of_base = tree.id == project_env.base.id;
        let files = if is_of_base { self.executor.base.clone() } else { tree.id.clone() };
        self.executor.limit_like(&check, first);
        if is_of_base {
            self.executor.load_cached(&check).await?;
        }
        let results = self.executor.results(&files, &check).await?;
        let fault = diagnosis::diagnose(self.executor, &check, &results, false).await?;
        let (mut result, why) = result(tree, &check, &results, fault.as_ref());
        if result == GuessResult::FindsNoTests && self.executor.is_limited(&check) {
            // All the tests that it is limited to may be new.
            result = GuessResult::Works;
        }
        Ok(Attempt { check, result, why, results, fault })
    }
}

impl Attempt {
    fn starts(&self) -> bool {
        matches!(self.result, GuessResult::Works | GuessResult::MostlyWorks)
    }

    fn beats(&self, other: &Self, policy: &GatePolicy) -> bool {
        let passed = |attempt: &Self| if attempt.results.by_test { attempt.results.count(Outcome::Passed) } else { 0 };
        let has_failed_openly = other.result == GuessResult::Fails;
        // A bare exit status may be that of a failing test, which a weaker command would hide.
        let may_have_run_tests = !other.results.by_test && !other.check.runner.abilities().runs_to_the_end;
        if !self.starts() || (has_failed_openly && policy.needs_all() && !other.results.got_nowhere()) {
            false
        } else if has_failed_openly && may_have_run_tests {
            let last_command = |attempt: &Self| simple_commands(&attempt.check.command).pop();
            self.results.by_test || (last_command(self) == last_command(other) && !policy.needs_all())
        } else if other.starts() || (passed(other) > 0 && !has_failed_openly) {
            passed(self) > passed(other)
        } else {
            passed(self) >= passed(other)
        }
    }
}

impl Choice {
    /// Tells a person why, if the likeliest guess was not taken.
    pub fn note(&self) -> Option<String> {
        let first = self.attempts.first().filter(|first| first.check.command != self.check.command)?;
        Some(format!(
            "the tests ran by `{}`, since `{}` does not work here: {}",
            self.check.command, first.check.command, first.why
        ))
    }

    /// A line for each other guess that was tried, with why it failed. It is empty if there was none.
    pub fn others_tried(&self) -> String {
        let others = self.attempts.iter().filter(|attempt| attempt.check.command != self.check.command);
        others.flat_map(|attempt| ["\nAlso tried `", &attempt.check.command, "`: ", &attempt.why]).collect()
    }

    /// Why the tests start under no guess, if no change to the code is likely to help.
    pub fn why_no_guess_can_start(&self, tree: &Tree) -> Option<String> {
        let own = self.attempts.iter().find(|attempt| attempt.check.command == self.check.command)?;
        // A module that the tree lacks may be the very thing that is to be written.
        let module = own.why.split_once("No module named '").and_then(|(_, rest)| rest.split('\'').next());
        let is_in_tree = |module: &str| {
            let path = module.replace('.', "/");
            tree.find(&format!("{path}.py")).or_else(|| tree.find(&format!("{path}/__init__.py"))).is_some()
        };
        let is_of_set_up = module.is_some_and(is_in_tree) || own.why.contains("ImproperlyConfigured");
        (own.results.got_nowhere() && is_of_set_up)
            .then(|| format!("no test starts under `{}`: {}{}", self.check.command, own.why, self.others_tried()))
    }

    /// Finds the machine's fault in a run of the chosen check. The diagnosis of a guess is used again where it holds.
    pub async fn diagnose(
        &self,
        executor: &CheckExecutor,
        policy: &GatePolicy,
        results: &Arc<Results>,
    ) -> Result<Option<Fault>> {
        let tried = self.attempts.iter().find(|attempt| Arc::ptr_eq(&attempt.results, results));
        match tried.filter(|_| !policy.needs_all()) {
            Some(attempt) => Ok(attempt.fault.clone()),
            None => diagnosis::diagnose(executor, &self.check, results, policy.needs_all()).await,
        }
    }
}

/// `fault` is what the machine was found to lack.
fn result(tree: &Tree, check: &Check, results: &Results, fault: Option<&Fault>) -> (GuessResult, String) {
    let red: Vec<String> = results.with(Outcome::is_red).map(str::to_owned).collect();
    let groups = if results.by_test { excuses::unstarted(tree, check, results, &red) } else { Vec::new() };
    let commonest = groups.iter().max_by_key(|group| group.tests.len()).map(|group| group.fault.cause.clone());
    let has_fault = fault.is_some();
    let why = fault
        .map(|fault| fault.cause.clone())
        .or(commonest)
        .or_else(|| excuses::missing_package(tree, &results.output));
    let why = why.unwrap_or_else(|| {
        headline(output::line_with(&results.output, SIGNS_OF_CAUSE).unwrap_or("it failed and printed nothing"), 200)
    });
    let is_blocked = |output: &str| diagnosis::withheld(results, output).or_else(|| fault::in_output(output)).is_some();
    let is_kept_from = |id: &String| results.cases.get(id).is_some_and(|case| is_blocked(&case.output));
    let unstarted: Vec<&String> = groups.iter().flat_map(|group| &group.tests).collect();
    let is_all_blocked = !unstarted.is_empty() && unstarted.iter().all(|id| is_kept_from(id));
    let result = if results.status.is_none() || is_all_blocked || (results.got_nowhere() && is_blocked(&results.output))
    {
        GuessResult::Blocked
    } else if has_fault {
        GuessResult::CannotStart
    } else if results.incomplete.is_some()
        || results.fails_beside_tests()
        || (!results.by_test && results.status != Some(0))
    {
        GuessResult::Fails
    } else if results.with(|outcome| outcome != Outcome::Skipped).next().is_none() {
        return (GuessResult::FindsNoTests, "it ran no test".into());
    } else if unstarted.is_empty() {
        GuessResult::Works
    } else if suite::mostly_unstarted(results, &groups).is_some() {
        GuessResult::CannotStart
    } else {
        GuessResult::MostlyWorks
    };
    (result, why)
}
