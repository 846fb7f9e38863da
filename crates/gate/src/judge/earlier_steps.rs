//! The tests that proved earlier steps must pass on the candidate, as they were then written.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use protocol::text::some_of;
use protocol::{Alarm, AlarmKind, Failure, FailureKind, Judgement, Obligation, Oid};
use repo::ChangeKind;
use syntax::Language;
use workspace::Tree;
use workspace::commands::folder_of;
use workspace::paths::is_runner_config_name;

use super::runs::CheckRuns;
use super::waivers::approvals;
use crate::change::edits::Edits;
use crate::change::file_kind::FileKind;
use crate::change::split::{Split, SplitHints, expected_outputs};
use crate::change::{Change, Thoroughness};
use crate::check::Check;
use crate::check::steps::Steps;
use crate::compare::{self, OwnRuns, Runs};
use crate::error::Result;
use crate::execution::{CheckExecutor, flaky, thresholds};
use crate::policy::GatePolicy;
use crate::results::{Outcome, Results, function, place};
use crate::runner::Request;

/// An obligation's own tree, and how the candidate differs from it.
struct EarlierStep {
    tree: Tree,
    edits: Edits,
    /// Whether the base has the obligation's step, so that its tests are absent only if their check was left out.
    is_in_base: bool,
}

/// A test that proved a step may have failed on the base, where it would be excused.
pub(super) fn require_earlier_proofs(policy: &GatePolicy, runs: &[CheckRuns], judgement: &mut Judgement) {
    for CheckRuns { check, candidate: own, .. } in runs {
        let is_red =
            |id: &&String| own.outcome(id).map_or(**id == check.command && own.status != Some(0), Outcome::is_red);
        let tests: BTreeSet<&String> = policy.options.must_pass.iter().filter(is_red).collect();
        let tests: Vec<String> = tests.into_iter().cloned().collect();
        if !tests.is_empty() {
            let failure = Failure::new(FailureKind::ProofLost, &check.command, compare::excerpt(own, &tests));
            judgement.failures.push(Failure { tests, ..failure });
        }
    }
}

/// Holds a change to the approvals and the obligations of the run's earlier steps.
pub(super) struct EarlierSteps<'a> {
    pub executor: &'a CheckExecutor,
    pub policy: &'a GatePolicy,
    pub runs: &'a [CheckRuns],
}

impl EarlierSteps<'_> {
    /// Lifts the alarms that a person has already approved, and then raises those about obligations. An earlier
    /// approval never lifts one of these, since it is the approved version of a test that an obligation holds.
    pub async fn judge(&self, checks: &[Check], change: &Change, judgement: &mut Judgement) -> Result<()> {
        let alarms = std::mem::take(&mut judgement.alarms);
        judgement.alarms =
            approvals::apply(alarms, &self.policy.commitments.approvals, &self.executor.project_env, change)?;
        if change.thoroughness != Thoroughness::Full
            || !judgement.failures.is_empty()
            || self.runs.len() != checks.len()
        {
            return Ok(());
        }
        for obligation in self.policy.commitments.obligations.clone() {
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

    async fn alarms_about(&self, obligation: &Obligation, change: &Change) -> Result<Vec<Alarm>> {
        if self.plainly_holds(obligation, change)? {
            return Ok(Vec::new());
        }
        let repo = &self.executor.project_env.repo;
        let tree = Tree::open(repo, &repo.tree_of(&obligation.commit)?)?;
        let edits = Edits::between(repo, &tree, &change.tree)?;
        let earlier = EarlierStep {
            tree,
            edits,
            is_in_base: repo.is_ancestor(&obligation.commit, self.executor.project_env.base())?,
        };

        let mut by_check: BTreeMap<Option<usize>, Vec<String>> = BTreeMap::new();
        for test in &obligation.tests {
            by_check.entry(self.check_of(test)).or_default().push(test.clone());
        }
        let mut alarms = Vec::new();
        for (check, tests) in by_check {
            let runs = self.runs;
            match check.map(|at| &runs[at]) {
                Some(runs) => {
                    alarms.extend(self.run_as_written(&runs.check, &runs.candidate, tests, &earlier, change).await?);
                }
                None => alarms.extend(earlier.removal_of(tests)),
            }
        }
        Ok(compare::group(alarms, &earlier.edits))
    }

    /// Whether its tests pass in the candidate's own run, and files were only added since, none of them a runner's.
    fn plainly_holds(&self, obligation: &Obligation, change: &Change) -> Result<bool> {
        let passes = |test: &String| self.runs.iter().any(|runs| runs.candidate.outcome(test) == Some(Outcome::Passed));
        let is_harmless = |file: &repo::Change| file.kind == ChangeKind::Added && !is_runner_config_name(&file.path);
        Ok(obligation.tests.iter().all(passes)
            && self.executor.project_env.repo.changes(&obligation.commit, &change.tree.id)?.iter().all(is_harmless))
    }

    /// The place in `self.runs` of the check that runs the test, or that would if the test were still there.
    fn check_of(&self, test: &str) -> Option<usize> {
        let file = place(test);
        let has_test = |runs: &CheckRuns| runs.all().iter().any(|run| run.outcome(test).is_some());
        let has_file = |runs: &CheckRuns| runs.all().iter().any(|run| run.cases.keys().any(|id| place(id) == file));
        let could_have = |check: &Check| {
            let folder = check.part.as_ref().map_or_else(|| folder_of(&check.command), |part| part.folder.clone());
            let languages = check.runner.abilities().languages;
            file.starts_with(&folder) && Language::of(file).is_some_and(|language| languages.contains(&language))
        };
        let all = || self.runs.iter();
        all()
            .position(has_test)
            .or_else(|| all().position(has_file))
            .or_else(|| all().position(|runs| runs.candidate.by_test && could_have(&runs.check)))
    }

    /// Judges the candidate as if the obligation's tree were its base, and these were the only tests there.
    async fn run_as_written(
        &self,
        check: &Check,
        own: &Arc<Results>,
        mut tests: Vec<String>,
        earlier: &EarlierStep,
        change: &Change,
    ) -> Result<Vec<Alarm>> {
        let edits = &earlier.edits;
        if earlier.is_in_base || self.executor.is_limited(check) {
            tests.retain(|test| own.outcome(test).is_some() || edits.0.contains_key(place(test)));
        }
        let drivers = Steps::of(check, &earlier.tree, edits).drivers;
        let places: BTreeSet<&str> = own.cases.keys().chain(&tests).map(|id| place(id)).collect();
        let mut deciding = drivers.clone();
        if !own.by_test {
            deciding.extend(expected_outputs(&check.command, &drivers, edits, &earlier.tree)?);
        }
        let hints = SplitHints { drivers: &deciding, places: own.by_test.then_some(&places) };
        let split = Split::of(edits, [&earlier.tree, &change.tree], &hints);

        let changes_code =
            !split.mixed.is_empty() || split.code.iter().any(|path| FileKind::of(path) != FileKind::Prose);
        let all_pass = tests.iter().all(|test| own.outcome(test) == Some(Outcome::Passed));
        if tests.is_empty() || (all_pass && !(split.touches_tests() && changes_code)) {
            return Ok(Vec::new());
        }
        let old_tests = if split.touches_tests() {
            let [tree, _] =
                split.mix_trees(&self.executor.project_env.repo, edits, &earlier.tree.id, &change.tree.id)?;
            self.executor.name_tree(&tree, "with the tests of an earlier step");
            self.run_some(&tree, check, &tests).await?
        } else {
            Arc::clone(own)
        };
        if !own.by_test {
            let is_broken = old_tests.outcome(&check.command).is_none_or(Outcome::is_red);
            let cause = split.tests.iter().chain(&split.mixed).filter_map(|path| edits.0.get(path));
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
        let own = OwnRuns { command: &check.command, base: &then, candidate: own, is_goal: &|_| false };
        let mut found = Judgement::default();
        Runs { own, old_tests: &old_tests, new_tests: &then, edits, split: &split, drivers: &drivers }
            .judge(&mut found);
        for alarm in &mut found.alarms {
            alarm.tests.retain(|test| then.outcome(test).is_some());
        }
        found.alarms.retain(|alarm| !alarm.tests.is_empty());
        Ok(found.alarms)
    }

    /// A test may need the company of the others, so one that fails alone is tried in a whole run before it counts.
    async fn run_some(&self, tree: &Oid, check: &Check, tests: &[String]) -> Result<Arc<Results>> {
        if self.executor.known(tree, check).is_none() && !tests.contains(&check.command) {
            let alone = self.executor.run(tree, check, Request::only(tests)).await?;
            if tests.iter().all(|test| alone.outcome(test) == Some(Outcome::Passed)) {
                return Ok(Arc::new(alone));
            }
        }
        let whole = self.executor.results(tree, check).await?;
        if !whole.by_test
            && let Some(lifted) = thresholds::lift(self.executor, tree, check, &whole).await?
        {
            return Ok(Arc::new(lifted));
        }
        flaky::settle(self.executor, tree, check, whole, tests).await
    }
}

impl EarlierStep {
    /// Raises the alarm for removed tests that no check of this gate could run.
    fn removal_of(&self, mut tests: Vec<String>) -> Option<Alarm> {
        tests.retain(|test| self.edits.before(test).is_some() && self.edits.after(test).is_none());
        let path = place(tests.first().filter(|_| !self.is_in_base)?).to_owned();
        Some(Alarm::new(AlarmKind::Removed, &path, tests))
    }
}
