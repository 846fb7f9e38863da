//! The candidate's own run, against the base's.

use std::sync::Arc;

use protocol::Judgement;

use super::runs::CheckRuns;
use crate::change::{Change, Thoroughness};
use crate::check::Check;
use crate::check::steps::Steps;
use crate::compare::OwnRuns;
use crate::error::{GateError, Result};
use crate::execution::memo::Memo;
use crate::execution::related;
use crate::execution::{CheckExecutor, crash, flaky};
use crate::faults::{diagnosis, excuses, packages};
use crate::policy::GatePolicy;
use crate::results::{FAST_SUITE, Outcome, Results, place};
use crate::runner::Request;

/// Related tests that take more of the suite's time than this would delay a green attempt too much.
const LARGEST_EARLY_SHARE: f32 = 0.2;

/// What [`OwnRun::early_regression`] found for each command.
pub(super) type EarlyRegressions = Memo<String, Option<Arc<Results>>>;

/// Runs a check on the candidate, and holds its results against the base's.
pub(super) struct OwnRun<'a> {
    pub executor: &'a CheckExecutor,
    pub policy: &'a GatePolicy,
    /// The base's checks, as opposed to those that the change adds.
    pub checks: &'a [Check],
    pub early_regressions: &'a EarlyRegressions,
}

impl OwnRun<'_> {
    /// Gives `None` if the check cannot judge the change, and leaves the reason in the judgement.
    pub async fn judge(&self, check: &Check, change: &Change, judgement: &mut Judgement) -> Result<Option<CheckRuns>> {
        let base_tree = self.executor.base.clone();
        let tree = &change.tree.id;
        let mut base = self.executor.results(&base_tree, check).await?;
        let mut candidate = match self.early_regression(check, change).await? {
            Some(failed) => failed,
            None => self.executor.results(tree, check).await?,
        };
        if let Some(why) = diagnosis::lacks_download(&change.edits, &candidate) {
            judgement.unverified = Some(why);
            return Ok(None);
        }
        if let Some(why) = self.lacks_new_package(check, change, &base, &candidate) {
            judgement.unverified = Some(why);
            return Ok(None);
        }
        // What the cache holds may be from before the machine broke.
        let looks_wrong = candidate.incomplete.is_some()
            || candidate.fails_beside_tests()
            || !self.blamed(check, &base, &candidate).is_empty();
        if looks_wrong && self.executor.forget_cached(check) {
            base = self.executor.results(&base_tree, check).await?;
            let fault = diagnosis::diagnose(self.executor, check, &base, self.policy.needs_all()).await?;
            if let Some(fault) = fault.or_else(|| diagnosis::never_starts(&base)) {
                return Err(GateError::cannot_run(&check.command, fault));
            }
        }
        if change.thoroughness == Thoroughness::Full && !candidate.partial {
            let blamed = self.blamed(check, &base, &candidate);
            let first = Arc::clone(&candidate);
            candidate = flaky::settle(self.executor, tree, check, candidate, &blamed).await?;
            candidate = flaky::confirm_flaky(self.executor, tree, check, [&base, &first], candidate).await?;
            let mut regressed = self.blamed(check, &base, &candidate);
            regressed.retain(|id| base.outcome(id) == Some(Outcome::Passed));
            base = flaky::settle(self.executor, &base_tree, check, base, &regressed).await?;
            self.executor.store(tree, check);
        }
        // A run that ends early without the change too says nothing of it.
        if let Some(why) = candidate.incomplete.as_ref().filter(|_| base.incomplete == candidate.incomplete)
            && self.policy.goal.is_none()
            && self.blamed(check, &base, &candidate).is_empty()
            && self.checks.iter().any(|known| known.command == check.command)
        {
            judgement.unverified = Some(format!(
                "`{}` does not finish, with or without the change ({why}). Make it work in your checkout, or name \
                 another command with --check.",
                check.command
            ));
            return Ok(None);
        }
        let is_goal = |id: &str| self.must_pass(check, id);
        OwnRuns { command: &check.command, base: &base, candidate: &candidate, is_goal: &is_goal }.judge(judgement);
        if self.executor.is_limited(check) {
            // A script may start a runner that takes no list of files.
            if crate::runner::is_node(&check.command) && self.executor.exceeds_limit(check, &candidate) {
                judgement.notes.push(format!("all of `{}` ran: no part of it could be singled out", check.command));
            } else {
                judgement.quick = true;
            }
        }
        if change.thoroughness == Thoroughness::Full && !judgement.failures.is_empty() && judgement.backtrace.is_none()
        {
            judgement.backtrace = crash::backtrace(self.executor, Some(tree), check, &candidate).await?;
        }
        let is_excused =
            judgement.failures.is_empty() && candidate.status != Some(0) && candidate.count(Outcome::Flaky) == 0;
        if is_excused
            && candidate.by_test
            && !candidate.deferred.rest_passed
            && Steps::of(check, &self.executor.project_env.base, &change.edits).go_on_after_tests()
        {
            judgement.unverified = Some(format!(
                "`{}` fails with and without the change, so its other steps cannot be judged; name each with --check",
                check.command
            ));
        }
        Ok(Some(CheckRuns::new(check.clone(), base, candidate)))
    }

    /// Why the change cannot be tested, if all that it seems to break lacks a package, and it declares a new one.
    fn lacks_new_package(&self, check: &Check, change: &Change, base: &Results, candidate: &Results) -> Option<String> {
        let manifest = packages::gains_a_name(&change.edits)?;
        let blamed = self.blamed(check, base, candidate);
        let mut outputs: Vec<&str> = blamed.iter().map(|id| candidate.cases[id].output.as_str()).collect();
        if outputs.is_empty() && candidate.incomplete.is_some() {
            outputs.push(&candidate.output);
        }
        let faults: Option<Vec<_>> =
            outputs.iter().map(|output| excuses::missing_package(&change.tree, output)).collect();
        let cause = faults?.into_iter().next()?;
        Some(format!(
            "the change needs a package that is not installed ({cause}). Install what {manifest} now declares."
        ))
    }

    /// Whether a failure on the base is no excuse. A whole check has none if the change adds it, or if a person named it
    /// for a run.
    fn must_pass(&self, check: &Check, id: &str) -> bool {
        let is_added = self.checks.iter().all(|known| known.command != check.command);
        let is_named_for_run = self.policy.goal.is_some() && self.policy.options.checks.contains(&check.command);
        self.policy.is_goal_in(check, id) || (id == check.command && (is_added || is_named_for_run))
    }

    fn blamed(&self, check: &Check, base: &Results, candidate: &Results) -> Vec<String> {
        let own = OwnRuns { command: &check.command, base, candidate, is_goal: &|id| self.must_pass(check, id) };
        candidate.with(Outcome::is_red).filter(|id| own.blame(id).is_some()).map(str::to_owned).collect()
    }

    /// An attempt on a slow suite runs the failing and related tests first, and stops at a failure that counts.
    pub async fn early_regression(&self, check: &Check, change: &Change) -> Result<Option<Arc<Results>>> {
        let Some(base) = self.executor.known_on_base(check) else { return Ok(None) };
        self.early_regressions.get_or(check.command.clone(), Box::pin(self.run_in_stages(check, change, &base))).await
    }

    async fn run_in_stages(&self, check: &Check, change: &Change, base: &Results) -> Result<Option<Arc<Results>>> {
        let tree = &change.tree.id;
        let is_worth_it =
            self.policy.goal.is_some() && base.elapsed > FAST_SUITE && check.runner.abilities().selects_files;
        if !is_worth_it || self.executor.is_limited(check) || self.executor.known(tree, check).is_some() {
            return Ok(None);
        }
        let (goals, excused): (Vec<&str>, Vec<&str>) =
            base.with(Outcome::is_red).partition(|id| self.policy.is_goal_in(check, id));
        let related = related::test_files(self.executor, change).await?;
        let related = related.filter(|files| base.share(files) < LARGEST_EARLY_SHARE).unwrap_or_default();
        let goals: Vec<String> = goals.into_iter().map(str::to_owned).collect();
        // The last stage is the whole suite, unless that is running beside these stages.
        let last_stage = (!self.executor.benches.is_wide()).then(Vec::new);
        for only in [goals, related].into_iter().filter(|only| !only.is_empty()).chain(last_stage) {
            let is_in_the_way = |id: &&str| only.is_empty() || only.iter().any(|file| file == place(id));
            let request = Request { stop_at_failure: !excused.iter().any(is_in_the_way), ..Request::only(&only) };
            let results = self.executor.run(tree, check, request).await?;
            let blamed = self.blamed(check, base, &results);
            if blamed.is_empty() && only.is_empty() && (!request.stop_at_failure || results.status == Some(0)) {
                self.executor.remember(tree, check, results);
            } else if !blamed.is_empty() && self.is_steady(check, change, base, &blamed).await? {
                return Ok(Some(Arc::new(Results { partial: true, ..results })));
            }
        }
        Ok(None)
    }

    /// Whether one of the tests fails again, and is not one that fails on the base too without the others' company.
    async fn is_steady(&self, check: &Check, change: &Change, base: &Results, blamed: &[String]) -> Result<bool> {
        let request = Request::only(blamed);
        let mut steady = blamed.to_vec();
        for _ in 0..flaky::RERUNS {
            let again = self.executor.run(&change.tree.id, check, request).await?;
            steady.retain(|id| again.outcome(id).is_some_and(Outcome::is_red));
        }
        if steady.iter().any(|id| base.outcome(id) == Some(Outcome::Passed)) {
            let alone = self.executor.run(&self.executor.base.clone(), check, request).await?;
            steady.retain(|id| base.outcome(id) != Some(Outcome::Passed) || alone.outcome(id) == Some(Outcome::Passed));
        }
        Ok(!steady.is_empty())
    }
}
