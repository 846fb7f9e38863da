//! The candidate's own run, against the base's.

use std::sync::Arc;

use protocol::Judgement;

use super::{Change, FAST_SUITE, Gate, Thoroughness};
use crate::check::Check;
use crate::compare::Own;
use crate::error::{GateError, Result};
use crate::results::{Outcome, Results, place};
use crate::runner::Request;
use crate::steps::Steps;
use crate::{crash, environment, excuses, related};

impl Gate {
    pub(super) async fn judge_own_run(
        &mut self,
        check: &Check,
        change: &Change,
        judgement: &mut Judgement,
    ) -> Result<()> {
        let base_tree = self.trials.base.clone();
        let tree = &change.tree.id;
        (self.on_step)(&format!("running `{}` on the change", check.command));
        let mut base = self.trials.results(&base_tree, check).await?;
        let mut candidate = match self.first_regression(check, change, &base).await? {
            Some(failed) => failed,
            None => self.trials.results(tree, check).await?,
        };
        if let Some(why) = environment::lacks_download(&change.edits, &candidate) {
            judgement.unverified = Some(why);
            return Ok(());
        }
        if let Some(why) = self.lacks_new_package(check, change, &base, &candidate) {
            judgement.unverified = Some(why);
            return Ok(());
        }
        // What the cache holds may be from before the machine broke.
        let is_amiss = candidate.incomplete.is_some()
            || candidate.fails_beside_tests()
            || !self.blamed(check, &base, &candidate).is_empty();
        if is_amiss && self.trials.forget_recalled(check) {
            base = self.trials.results(&base_tree, check).await?;
            if let Some(fault) = self.diagnose(check, &base).await?.or_else(|| environment::never_starts(&base)) {
                return Err(GateError::cannot_run(&check.command, fault));
            }
        }
        if change.thoroughness == Thoroughness::Full && !candidate.partial {
            let blamed = self.blamed(check, &base, &candidate);
            let first = Arc::clone(&candidate);
            candidate = self.trials.settle(tree, check, candidate, &blamed).await?;
            candidate = self.trials.confirm_flaky(tree, check, [&base, &first], candidate).await?;
            let mut regressed = self.blamed(check, &base, &candidate);
            regressed.retain(|id| base.outcome(id) == Some(Outcome::Passed));
            base = self.trials.settle(&base_tree, check, base, &regressed).await?;
            self.trials.store(tree, check);
        }
        // A run that ends early without the change too says nothing of it.
        if let Some(why) = candidate.incomplete.as_ref().filter(|_| base.incomplete == candidate.incomplete)
            && self.terms.goal.is_none()
            && self.blamed(check, &base, &candidate).is_empty()
            && self.checks.iter().any(|known| known.command == check.command)
        {
            judgement.unverified = Some(format!(
                "`{}` does not finish, with or without the change ({why}). Make it work in your checkout, or name \
                 another command with --check.",
                check.command
            ));
            return Ok(());
        }
        let is_goal = |id: &str| self.must_pass(check, id);
        Own { command: &check.command, base: &base, candidate: &candidate, is_goal: &is_goal }.judge(judgement);
        if self.trials.is_limited(check) {
            // Of Node's runners, node:test takes no list of files.
            if crate::runner::is_node(&check.command) && self.trials.exceeds_limit(check, &candidate) {
                judgement.notes.push(format!("all of `{}` ran: no part of it could be singled out", check.command));
            } else {
                judgement.quick = true;
            }
        }
        if change.thoroughness == Thoroughness::Full && !judgement.failures.is_empty() && judgement.backtrace.is_none()
        {
            judgement.backtrace = crash::backtrace(&mut self.trials, Some(tree), check, &candidate).await?;
        }
        let is_excused =
            judgement.failures.is_empty() && candidate.status != Some(0) && candidate.count(Outcome::Flaky) == 0;
        if is_excused
            && candidate.by_test
            && !candidate.set_aside.rest_passed
            && Steps::of(check, &self.site.base, &change.edits).go_on_after_tests()
        {
            judgement.unverified = Some(format!(
                "`{}` fails with and without the change, so its other steps cannot be judged; name each with --check",
                check.command
            ));
        }
        self.runs.push((check.clone(), vec![base, candidate]));
        Ok(())
    }

    /// Why the change cannot be tested, if all that it seems to break lacks a package, and it declares a new one.
    fn lacks_new_package(&self, check: &Check, change: &Change, base: &Results, candidate: &Results) -> Option<String> {
        let manifest = crate::shortage::gains_a_name(&change.edits)?;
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
        let is_named_for_run = self.terms.goal.is_some() && self.terms.options.checks.contains(&check.command);
        self.terms.is_goal_in(check, id) || (id == check.command && (is_added || is_named_for_run))
    }

    fn blamed(&self, check: &Check, base: &Results, candidate: &Results) -> Vec<String> {
        let own = Own { command: &check.command, base, candidate, is_goal: &|id| self.must_pass(check, id) };
        candidate.with(Outcome::is_red).filter(|id| own.blame(id).is_some()).map(str::to_owned).collect()
    }

    /// An attempt on a slow suite runs the failing and related tests first, and stops at a failure that counts.
    async fn first_regression(
        &mut self,
        check: &Check,
        change: &Change,
        base: &Results,
    ) -> Result<Option<Arc<Results>>> {
        let tree = &change.tree.id;
        let is_worth_it =
            self.terms.goal.is_some() && base.elapsed > FAST_SUITE && check.runner.abilities().selects_files;
        if !is_worth_it || self.trials.is_limited(check) || self.trials.known(tree, check).is_some() {
            return Ok(None);
        }
        let (goals, excused): (Vec<&str>, Vec<&str>) =
            base.with(Outcome::is_red).partition(|id| self.terms.is_goal_in(check, id));
        let related = related::test_files(&mut self.trials.bench, change).await?;
        let related = related.filter(|files| base.share(files) < 0.5).unwrap_or_default();
        let goals: Vec<String> = goals.into_iter().map(str::to_owned).collect();
        // The last stage is the whole suite.
        for only in [goals, related].into_iter().filter(|only| !only.is_empty()).chain([Vec::new()]) {
            let is_in_the_way = |id: &&str| only.is_empty() || only.iter().any(|file| file == place(id));
            let request = Request { only: &only, stop_at_failure: !excused.iter().any(is_in_the_way), coverage: false };
            let results = self.trials.run(tree, check, request).await?;
            let blamed = self.blamed(check, base, &results);
            if blamed.is_empty() && only.is_empty() && (!request.stop_at_failure || results.status == Some(0)) {
                self.trials.remember(tree, check, results);
            } else if !blamed.is_empty() && self.is_steady(check, change, base, &blamed).await? {
                return Ok(Some(Arc::new(Results { partial: true, ..results })));
            }
        }
        Ok(None)
    }

    /// Whether one of the tests fails again, and is not one that fails on the base too without the others' company.
    async fn is_steady(&mut self, check: &Check, change: &Change, base: &Results, blamed: &[String]) -> Result<bool> {
        let request = Request { only: blamed, ..Request::default() };
        let mut steady = blamed.to_vec();
        for _ in 0..crate::flaky::RERUNS {
            let again = self.trials.run(&change.tree.id, check, request).await?;
            steady.retain(|id| again.outcome(id).is_some_and(Outcome::is_red));
        }
        if steady.iter().any(|id| base.outcome(id) == Some(Outcome::Passed)) {
            let alone = self.trials.run(&self.trials.base.clone(), check, request).await?;
            steady.retain(|id| base.outcome(id) != Some(Outcome::Passed) || alone.outcome(id) == Some(Outcome::Passed));
        }
        Ok(!steady.is_empty())
    }
}
