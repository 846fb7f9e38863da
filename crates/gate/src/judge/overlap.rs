//! Makes the runs of a judgement side by side.
//!
//! The stages ask for their runs one after another. [`RunsAhead`] asks at once for those that they are likely to need,
//! and the executor makes each only once. A wrong guess costs processor time, and cannot change a verdict.

use std::collections::BTreeSet;

use futures_util::future::{try_join, try_join_all, try_join3};

use super::lazy_base;
use super::mixed_plan::{MixedPlan, SuiteFacts};
use super::mixed_runs::MOST_WITNESSES_RERUN;
use super::own_run::OwnRun;
use crate::change::differences::Differences;
use crate::change::related::holds_tests;
use crate::change::{Change, Thoroughness};
use crate::check::Check;
use crate::error::Result;
use crate::evidence::reach::{self, CandidateRun};
use crate::execution::CheckExecutor;
use crate::lint::Linter;
use crate::results::{Outcome, function};
use crate::runner::{self, Isolation, Repeat};

#[derive(Clone, Copy)]
pub(super) struct RunsAhead<'a> {
    pub executor: &'a CheckExecutor,
    pub change: &'a Change,
    pub changes: &'a Differences<'a>,
}

impl RunsAhead<'_> {
    /// The longest runs are asked for first, as workbenches are given out in that order.
    pub async fn make(self, own_run: &OwnRun<'_>, checks: &[Check], linters: &[Linter]) -> Result<()> {
        let Self { executor, change, .. } = self;
        let bases = checks.iter().map(|check| async {
            executor.load_cached(check).await?;
            if own_run.policy.goal.is_some() || !lazy_base::is_likely(executor, check, change) {
                executor.base_results(check).await?;
            }
            Ok(())
        });
        let candidates = checks.iter().map(|check| self.candidate_and_new_tests(check));
        let rest = async {
            for check in checks {
                if own_run.early_regression(check, change).await?.is_some() {
                    return Ok(());
                }
            }
            let old_tests = checks.iter().map(|check| self.old_tests(check));
            let linters = linters.iter().filter(|_| change.thoroughness == Thoroughness::Full);
            let lint = async {
                for linter in linters {
                    linter.run_ahead(executor, change).await?;
                }
                Ok(())
            };
            try_join(try_join_all(old_tests), lint).await.map(drop)
        };
        try_join3(try_join_all(bases), try_join_all(candidates), rest).await.map(drop)
    }

    /// The new tests need not wait for the base, since the source shows which they are.
    async fn candidate_and_new_tests(self, check: &Check) -> Result<()> {
        let Self { executor, change, changes } = self;
        let own = executor.results(&change.tree.id, check).await?;
        let edited = own.with(|outcome| outcome == Outcome::Passed).filter(|id| change.edits.rewrites(id));
        let edited: BTreeSet<&str> = edited.map(function).collect();
        let edited: Vec<String> = edited.into_iter().map(str::to_owned).collect();
        let is_usual = own.is_green() && own.is_worth_selecting() && (1..=MOST_WITNESSES_RERUN).contains(&edited.len());
        if !is_usual || change.thoroughness != Thoroughness::Full || executor.known_on_base(check).is_some() {
            return Ok(());
        }
        let [_, old_code] = self.expected_plan(check)?.trees(executor, change)?;
        let tracer = reach::tracer(executor, change, changes, &[CandidateRun { check, own: &own }]).await?;
        let on_old_code = executor.part(&old_code, check, &edited, Repeat::TwiceIfFailing);
        try_join(on_old_code, tracer.run(executor, check, &edited, Repeat::Once)).await.map(drop)
    }

    async fn old_tests(self, check: &Check) -> Result<()> {
        let Self { executor, change, changes } = self;
        let base = &executor.project_env.base;
        let plan = self.expected_plan(check)?;
        if plan.only_test_files && runner::likely_isolates_files(&check.command, base) {
            // Only the edited files will run, and that is quick.
            return Ok(());
        }
        let [tree, _] = plan.trees(executor, change)?;
        let by_folder = check.runner.abilities().isolation == Isolation::Folder;
        let part = if by_folder { plan.old_part(Isolation::Folder, [base, &change.tree]) } else { Vec::new() };
        if part.iter().any(|path| base.has(path)) {
            executor.part(&tree, check, &part, Repeat::Never).await?;
        } else if part.is_empty() {
            match plan.tracer_for_old_tests(executor, check, (change, changes), &tree).await? {
                Some(tracer) => drop(tracer.run(executor, check, &[], Repeat::Never).await?),
                None => drop(executor.results(&tree, check).await?),
            }
        }
        Ok(())
    }

    /// The plan that the mixed runs will have, if the names of the changed files do not mislead.
    fn expected_plan(self, check: &Check) -> Result<MixedPlan> {
        let Self { executor, change, .. } = self;
        let places: BTreeSet<&str> =
            change.edits.0.keys().map(String::as_str).filter(|path| holds_tests(path)).collect();
        let is_known_runner = !check.runner.abilities().languages.is_empty();
        let reports_tests = executor.known_on_base(check).map_or(is_known_runner, |base| base.by_test);
        let facts = SuiteFacts { places: reports_tests.then_some(&places), passes_on_base: true };
        MixedPlan::of(&executor.project_env.base, check, change, &facts)
    }
}
