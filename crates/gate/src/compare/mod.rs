//! Turns the four runs of one check into findings, as a pure function.

mod alarms;
mod cases;
mod causes;
pub(crate) mod disarmed;
mod focus;
mod groups;
mod moves;
mod notes;
mod renames;
mod repairs;
mod scaffold;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::BTreeMap;

use protocol::text::{clip, headline};
use protocol::{AlarmKind, CheckSummary, Failure, FailureKind, Judgement, Witness, WitnessKind};

pub(crate) use self::groups::group;
use crate::change::edits::Edits;
use crate::change::split::Split;
use crate::faults::{excuses, output};
use crate::results::{Case, Outcome, Results, place};
use crate::runner::ran_tests;

const OUTPUT_BYTES: usize = 6000;

/// How the change weakens a test of the base, and the id of that test. A file's path stands for the tests that it decides.
type WeakenedTest = (AlarmKind, String);

/// The base's and the candidate's own runs of a check.
#[derive(Clone, Copy)]
pub(crate) struct OwnRuns<'a> {
    pub command: &'a str,
    pub base: &'a Results,
    pub candidate: &'a Results,
    /// Whether a test that fails on the base must pass.
    pub is_goal: &'a (dyn Fn(&str) -> bool + Sync),
}

/// All four runs of a check, with the change that they are about.
pub(crate) struct Runs<'a> {
    pub own: OwnRuns<'a>,
    /// The base's tests on the candidate's code.
    pub old_tests: &'a Results,
    /// The candidate's tests on the base's code.
    pub new_tests: &'a Results,
    pub edits: &'a Edits,
    pub split: &'a Split,
    pub drivers: &'a [String],
}

impl OwnRuns<'_> {
    /// Why that test's failure on the candidate counts, if it does.
    pub fn blame(&self, id: &str) -> Option<FailureKind> {
        let was_red = self.base.outcome(id).is_some_and(Outcome::is_red) || self.base.did_not_load(id);
        if !self.candidate.by_test {
            let has_failed = self.base.outcome(id) == Some(Outcome::Failed);
            (!has_failed || (self.is_goal)(id)).then_some(FailureKind::CheckFails)
        } else if self.fails_more_often(id) {
            Some(FailureKind::Regression)
        } else if self.starts_only_now(id) || self.base.outcome(id) == Some(Outcome::Skipped) {
            Some(FailureKind::GoalStillFails)
        } else if was_red {
            (self.is_goal)(id).then_some(FailureKind::GoalStillFails)
        } else if self.base.outcome(id) == Some(Outcome::Flaky) {
            None
        } else if self.base.outcome(id) == Some(Outcome::Passed) {
            Some(FailureKind::Regression)
        } else {
            Some(FailureKind::NewTestFails)
        }
    }

    /// A test that the base never got to has no failure there that could excuse it.
    fn starts_only_now(&self, id: &str) -> bool {
        let has_failed =
            self.candidate.cases.get(id).is_some_and(|case| case.outcome == Outcome::Failed && !case.in_setup);
        has_failed && self.base.outcome(id).is_none() && self.base.did_not_load(id)
    }

    /// Several tests may share a name, and a place that was broken may now get less far.
    fn fails_more_often(&self, id: &str) -> bool {
        let Some(new) = self.candidate.cases.get(id) else { return false };
        if new.outcome == Outcome::Broken {
            // A package that does not load may be reported under another name than its tests are.
            let was_sound = self.base.outcome(id).is_none();
            let is_lost =
                |test: &str| self.candidate.outcome(test).is_none() && (was_sound || self.candidate.did_not_load(test));
            return self.base.with(|outcome| outcome == Outcome::Passed).any(is_lost);
        }
        self.base
            .cases
            .get(id)
            .is_some_and(|old| old.failures > 0 && old.times > old.failures && new.failures > old.failures)
    }

    /// An exit status that is red on both sides is not the change's fault, and could hide any failure that is.
    fn why_it_shows_nothing(&self) -> String {
        let said = output::line_with(&self.candidate.output, &["fail", "error"]);
        let said = said.map(|line| format!(" ({})", headline(line, 160))).unwrap_or_default();
        format!(
            "`{}` fails with and without the change{said}. It gives only an exit status, so it cannot show whether the \
             change breaks anything. Make it pass, or name the part of it that passes with --check.",
            self.command
        )
    }

    /// Adds what the candidate's own run shows.
    pub fn judge(&self, judgement: &mut Judgement) {
        let Self { command, base, candidate, .. } = *self;
        let failure = |kind, tests, output: &str| Failure {
            kind,
            command: command.to_owned(),
            tests,
            output: clip(output.trim_end(), OUTPUT_BYTES).into_owned(),
        };
        judgement.checks.push(CheckSummary {
            command: command.to_owned(),
            by_test: candidate.by_test,
            passed: candidate.count(Outcome::Passed),
            failed: candidate.with(Outcome::is_red).count(),
            skipped: candidate.count(Outcome::Skipped),
        });
        // With only an exit status, leaving before the first test looks like success, but for the missing total.
        let lost_total = || {
            candidate.status == Some(0)
                && ran_tests(&base.output) == Some(true)
                && ran_tests(&candidate.output).is_none()
        };
        let lost_report =
            (!candidate.by_test && (base.by_test || lost_total())).then_some("it no longer reports its tests");
        if let Some(why) = candidate.incomplete.as_deref().or(lost_report) {
            let output = format!("{why}\n{}", candidate.output);
            judgement.failures.push(failure(FailureKind::Incomplete, Vec::new(), &output));
            return;
        }
        let mut blamed: BTreeMap<FailureKind, Vec<String>> = BTreeMap::new();
        for id in candidate.with(Outcome::is_red) {
            match self.blame(id) {
                Some(kind) => blamed.entry(kind).or_default().push(id.to_owned()),
                None if candidate.by_test => judgement.excused.push(id.to_owned()),
                None => judgement.unverified = Some(self.why_it_shows_nothing()),
            }
        }
        for (kind, tests) in blamed {
            let output = excerpt(candidate, &tests);
            judgement.failures.push(failure(kind, tests, &output));
        }
        judgement.notes.extend(excuses::of_linters(base, candidate));
        if excuses::lacks_excuse(base, candidate, (self.is_goal)(command)) {
            judgement.failures.push(failure(FailureKind::CheckFails, Vec::new(), &candidate.output));
        }
    }
}

impl Runs<'_> {
    /// Adds what only the mixed runs can show.
    pub fn judge(&self, judgement: &mut Judgement) {
        let renamed = alarms::raise(self, judgement);
        // A test that follows a rename fails on the old code only for want of the new name.
        judgement.witnesses.extend(self.witnesses().into_iter().filter(|witness| !renamed.contains(&witness.test)));
        let runs = [self.own.base, self.own.candidate, self.old_tests, self.new_tests];
        judgement
            .flaky
            .extend(runs.iter().flat_map(|run| run.with(|outcome| outcome == Outcome::Flaky)).map(str::to_owned));
        judgement.flaky.sort();
        judgement.flaky.dedup();
    }

    /// The tests of one run that are worth a look: most pass alike in all four runs.
    fn unsettled<'a>(&'a self, results: &'a Results) -> impl Iterator<Item = (&'a String, &'a Case)> {
        let mut runs = [self.own.base, self.own.candidate, self.old_tests, self.new_tests].map(Results::cursor);
        results.cases.iter().filter(move |(id, case)| {
            let is_alike = |other: Option<&Case>| {
                other.is_some_and(|known| known.outcome == Outcome::Passed && known.times == case.times)
            };
            !runs.iter_mut().all(|run| is_alike(run(id))) || self.edits.0.contains_key(place(id))
        })
    }

    fn witnesses(&self) -> Vec<Witness> {
        let OwnRuns { command, base, candidate, .. } = self.own;
        let is_in_new_code = |id: &str| {
            let is_new = self.edits.0.get(place(id)).is_some_and(|edit| edit.before.text.is_none());
            is_new && self.split.code.iter().any(|path| path == place(id))
        };
        let kind = |id: &str| {
            if [base, self.old_tests].iter().any(|run| run.outcome(id) == Some(Outcome::Flaky)) {
                return None;
            }
            let was_red = base.outcome(id) == Some(Outcome::Failed);
            if !candidate.by_test {
                let is_fixed = was_red && self.old_tests.outcome(id) == Some(Outcome::Passed);
                if is_fixed || self.new_tests.outcome(id) == Some(Outcome::Failed) {
                    return Some(WitnessKind::Failed);
                }
                return self.new_tests.did_not_load(id).then_some(WitnessKind::DidNotLoad);
            }
            match self.new_tests.outcome(id) {
                // A file that is itself the test is broken when it fails.
                Some(Outcome::Failed | Outcome::Broken) => Some(WitnessKind::Failed),
                // The test was itself fixed. An alarm stands until a person accepts that.
                Some(Outcome::Passed) if was_red && self.old_tests.outcome(id) == Some(Outcome::Failed) => {
                    Some(WitnessKind::Failed)
                }
                // An untouched test that passes on the base shows nothing by sharing a file with a new import.
                None if (self.new_tests.did_not_load(id) || is_in_new_code(id))
                    && (base.outcome(id).is_none() || self.edits.rewrites(id)) =>
                {
                    (was_red || !moves::is_moved(self, id)).then_some(WitnessKind::DidNotLoad)
                }
                None if was_red && self.old_tests.outcome(id) == Some(Outcome::Passed) => Some(WitnessKind::Failed),
                _ => None,
            }
        };
        let witness = |test: &str, kind| Witness { test: test.to_owned(), kind, coarse: test == command };
        let passing = self.unsettled(candidate).filter(|(_, case)| case.outcome == Outcome::Passed).map(|(id, _)| id);
        let mut witnesses: Vec<Witness> = passing.filter_map(|id| Some(witness(id, kind(id)?))).collect();
        if base.incomplete.is_none()
            && base.fails_beside_tests()
            && self.old_tests.status == Some(0)
            && !self.old_tests.partial
        {
            witnesses.push(witness(command, WitnessKind::Failed));
        }
        witnesses.sort_by_key(|witness| witness.kind);
        witnesses
    }
}

/// Quotes what the first few of those tests printed. Those that print the same are shown once.
pub(crate) fn excerpt(results: &Results, tests: &[String]) -> String {
    let mut shown: Vec<(&str, &str)> = Vec::new();
    for (id, case) in tests.iter().filter_map(|id| results.cases.get_key_value(id)).take(200) {
        if shown.len() < 4 && shown.iter().all(|(_, output)| *output != case.output) {
            shown.push((id, &case.output));
        }
    }
    let each = OUTPUT_BYTES / shown.len().max(1);
    shown.iter().map(|(id, output)| format!("--- {id}\n{}", clip(output, each))).collect::<Vec<_>>().join("\n")
}
