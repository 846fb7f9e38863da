//! The tests that proved earlier steps must pass on the candidate, as they were then written.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use protocol::text::some_of;
use protocol::{Alarm, AlarmKind, Failure, FailureKind, Judgement, Obligation, Oid};
use repo::ChangeKind;
use syntax::Language;
use workspace::Tree;
use workspace::commands::folder_of;
use workspace::paths::is_runners_name;

use super::{Change, Gate, Thoroughness};
use crate::check::Check;
use crate::compare::{self, Own, Runs};
use crate::edits::Edits;
use crate::error::Result;
use crate::file_kind::FileKind;
use crate::results::{Outcome, Results, function, place};
use crate::runner::Request;
use crate::sides::{Known, Sides, expected_outputs};
use crate::steps::Steps;
use crate::waiver::approvals;

/// An obligation's own tree, and how the candidate differs from it.
struct Since {
    tree: Tree,
    edits: Edits,
    /// Whether the base has the obligation's step, so that its tests are absent only if their check was left out.
    is_in_base: bool,
}

impl Gate {
    /// A test that proved a step may have failed on the base, where it would be excused.
    pub(super) fn judge_obligations(&self, judgement: &mut Judgement) {
        for (check, runs) in &self.runs {
            let own = &runs[1];
            let is_red =
                |id: &&String| own.outcome(id).map_or(**id == check.command && own.status != Some(0), Outcome::is_red);
            let tests: BTreeSet<&String> = self.terms.options.must_pass.iter().filter(is_red).collect();
            let tests: Vec<String> = tests.into_iter().cloned().collect();
            if !tests.is_empty() {
                let failure = Failure::new(FailureKind::ProofLost, &check.command, compare::excerpt(own, &tests));
                judgement.failures.push(Failure { tests, ..failure });
            }
        }
    }

    /// Lifts the alarms that a person has already approved, and then raises those about obligations. An earlier
    /// approval never lifts one of these, since it is the approved version of a test that an obligation holds.
    pub(super) async fn judge_commitments(
        &mut self,
        checks: &[Check],
        change: &Change,
        judgement: &mut Judgement,
    ) -> Result<()> {
        let alarms = std::mem::take(&mut judgement.alarms);
        judgement.alarms = approvals::apply(alarms, &self.terms.commitments.approvals, &self.site, change)?;
        if change.thoroughness != Thoroughness::Full
            || !judgement.failures.is_empty()
            || self.runs.len() != checks.len()
        {
            return Ok(());
        }
        for obligation in self.terms.commitments.obligations.clone() {
            let alarms = Box::pin(self.alarms_about(&obligation, change)).await?;
            let tests: Vec<&String> = alarms.iter().flat_map(|alarm| &alarm.tests).collect();
            if !tests.is_empty() {
                let names = some_of(&tests, 3);
                judgement
                    .notes
                    .push(format!("{names}: compared with the version that proved step {}", obligation.step));
            }
            judgement.alarms.extend(alarms);
        }
        Ok(())
    }

    async fn alarms_about(&mut self, obligation: &Obligation, change: &Change) -> Result<Vec<Alarm>> {
        if self.plainly_holds(obligation, change)? {
            return Ok(Vec::new());
        }
        let repo = &self.site.repo;
        let tree = Tree::open(repo, &repo.tree_of(&obligation.commit)?)?;
        let edits = Edits::between(repo, &tree, &change.tree)?;
        let since = Since { tree, edits, is_in_base: repo.is_ancestor(&obligation.commit, self.site.base())? };

        let mut by_check: BTreeMap<Option<usize>, Vec<String>> = BTreeMap::new();
        for test in &obligation.tests {
            by_check.entry(self.check_of(test)).or_default().push(test.clone());
        }
        let mut alarms = Vec::new();
        for (check, tests) in by_check {
            match check.map(|at| self.runs[at].clone()) {
                Some((check, runs)) => {
                    alarms.extend(self.run_as_written(&check, &runs[1], tests, &since, change).await?);
                }
                None => alarms.extend(since.removal_of(tests)),
            }
        }
        Ok(compare::group(alarms, &since.edits))
    }

    /// Whether its tests pass in the candidate's own run, and files were only added since, none of them a runner's.
    fn plainly_holds(&self, obligation: &Obligation, change: &Change) -> Result<bool> {
        let passes = |test: &String| self.runs.iter().any(|(_, runs)| runs[1].outcome(test) == Some(Outcome::Passed));
        let is_harmless = |file: &repo::Change| file.kind == ChangeKind::Added && !is_runners_name(&file.path);
        Ok(obligation.tests.iter().all(passes)
            && self.site.repo.changes(&obligation.commit, &change.tree.id)?.iter().all(is_harmless))
    }

    /// The place in `self.runs` of the check that runs the test, or that would if the test were still there.
    fn check_of(&self, test: &str) -> Option<usize> {
        let file = place(test);
        let has_test = |runs: &[Arc<Results>]| runs.iter().any(|run| run.outcome(test).is_some());
        let has_file = |runs: &[Arc<Results>]| runs.iter().any(|run| run.cases.keys().any(|id| place(id) == file));
        let could_have = |check: &Check| {
            let folder = check.part.as_ref().map_or_else(|| folder_of(&check.command), |part| part.folder.clone());
            let languages = check.runner.abilities().languages;
            file.starts_with(&folder) && Language::of(file).is_some_and(|language| languages.contains(&language))
        };
        let all = || self.runs.iter();
        all()
            .position(|(_, runs)| has_test(runs))
            .or_else(|| all().position(|(_, runs)| has_file(runs)))
            .or_else(|| all().position(|(check, runs)| runs[1].by_test && could_have(check)))
    }

    /// Judges the candidate as if the obligation's tree were its base, and these were the only tests there.
    async fn run_as_written(
        &mut self,
        check: &Check,
        own: &Arc<Results>,
        mut tests: Vec<String>,
        since: &Since,
        change: &Change,
    ) -> Result<Vec<Alarm>> {
        let edits = &since.edits;
        if since.is_in_base || self.trials.is_limited(check) {
            tests.retain(|test| own.outcome(test).is_some() || edits.0.contains_key(place(test)));
        }
        let drivers = Steps::of(check, &since.tree, edits).drivers;
        let places: BTreeSet<&str> = own.cases.keys().chain(&tests).map(|id| place(id)).collect();
        let mut deciding = drivers.clone();
        if !own.by_test {
            deciding.extend(expected_outputs(&check.command, &drivers, edits, &since.tree)?);
        }
        let known = Known { drivers: &deciding, places: own.by_test.then_some(&places) };
        let sides = Sides::of(edits, [&since.tree, &change.tree], &known);

        let changes_code =
            !sides.mixed.is_empty() || sides.code.iter().any(|path| FileKind::of(path) != FileKind::Prose);
        let all_pass = tests.iter().all(|test| own.outcome(test) == Some(Outcome::Passed));
        if tests.is_empty() || (all_pass && !(sides.touches_tests() && changes_code)) {
            return Ok(Vec::new());
        }
        let old_tests = if sides.touches_tests() {
            (self.on_step)("running the tests of an earlier step as they were written");
            let [tree, _] = sides.cross(&self.site.repo, edits, &since.tree.id, &change.tree.id)?;
            self.run_some(&tree, check, &tests).await?
        } else {
            Arc::clone(own)
        };
        if !own.by_test {
            let is_broken = old_tests.outcome(&check.command).is_none_or(Outcome::is_red);
            let cause = sides.tests.iter().chain(&sides.mixed).filter_map(|path| edits.0.get(path));
            let cause = cause.max_by_key(|edit| edit.before.text.is_some()).filter(|_| is_broken);
            return Ok(cause.map(|edit| Alarm { tests, ..edit.alarm(AlarmKind::Rewritten) }).into_iter().collect());
        }

        // An approval names a rewritten test by its old id, which is gone if its parameters or its name changed.
        let is_stale = |test: &String| {
            let is_unknown = own.outcome(test).is_none() && old_tests.outcome(test).is_none();
            let has_other_cases = own.cases_of(function(test)).next().is_some();
            is_unknown && !old_tests.did_not_load(test) && (has_other_cases || edits.before(test).is_none())
        };
        let mut then = Results { by_test: true, status: Some(0), ..Results::default() };
        for test in tests.iter().filter(|test| !is_stale(test)) {
            then.add(test.clone(), Outcome::Passed, String::new());
        }
        let own = Own { command: &check.command, base: &then, candidate: own, is_goal: &|_| false };
        let mut found = Judgement::default();
        Runs { own, old_tests: &old_tests, new_tests: &then, edits, sides: &sides, drivers: &drivers }
            .judge(&mut found);
        for alarm in &mut found.alarms {
            alarm.tests.retain(|test| then.outcome(test).is_some());
        }
        found.alarms.retain(|alarm| !alarm.tests.is_empty());
        Ok(found.alarms)
    }

    /// A test may need the company of the others, so one that fails alone is tried in a whole run before it counts.
    async fn run_some(&mut self, tree: &Oid, check: &Check, tests: &[String]) -> Result<Arc<Results>> {
        if self.trials.known(tree, check).is_none() && !tests.contains(&check.command) {
            let alone = self.trials.run(tree, check, Request { only: tests, ..Request::default() }).await?;
            if tests.iter().all(|test| alone.outcome(test) == Some(Outcome::Passed)) {
                return Ok(Arc::new(alone));
            }
        }
        let whole = self.trials.results(tree, check).await?;
        if !whole.by_test
            && let Some(lifted) = crate::thresholds::lift(&mut self.trials, tree, check, &whole).await?
        {
            return Ok(Arc::new(lifted));
        }
        self.trials.settle(tree, check, whole, tests).await
    }
}

impl Since {
    /// For tests that no check of this gate could run.
    fn removal_of(&self, mut tests: Vec<String>) -> Option<Alarm> {
        tests.retain(|test| self.edits.before(test).is_some() && self.edits.after(test).is_none());
        let path = place(tests.first().filter(|_| !self.is_in_base)?).to_owned();
        Some(Alarm::new(AlarmKind::Removed, &path, tests))
    }
}
