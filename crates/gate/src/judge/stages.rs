//! The stages of one judgement, in their order.

use protocol::{ChangedFile, Judgement, Reach};

use super::earlier_steps::{self, EarlierSteps};
use super::evidence::{self, Pending};
use super::linting::Linting;
use super::mixed_runs::MixedRuns;
use super::narrowing::Narrowing;
use super::overlap::RunsAhead;
use super::own_run::{EarlyRegressions, OwnRun};
use super::runs::CheckRuns;
use super::selection::Selection;
use super::{lazy_base, prose, settings, waivers};
use crate::change::differences::Differences;
use crate::change::{Change, Thoroughness, fit};
use crate::check::Check;
use crate::error::Result;
use crate::evidence::reach::{self, CandidateRun, ReachGap, Tracer};
use crate::execution::CheckExecutor;
use crate::execution::memo::Memo;
use crate::lint::Linter;
use crate::policy::GatePolicy;
use crate::results::Outcome;
use crate::{compare, tampering};

pub(super) struct Stages<'a> {
    pub executor: &'a CheckExecutor,
    pub policy: &'a GatePolicy,
    pub linting: &'a Linting,
    pub change: &'a Change,
    pub changes: &'a Differences<'a>,
}

/// A judgement, with the runs that it rests on.
#[derive(Clone, Default)]
pub(super) struct Judged {
    pub judgement: Judgement,
    pub runs: Vec<CheckRuns>,
}

impl Stages<'_> {
    /// Adds to what is known already. A guess that works replaces the one that was tried first in `base_checks`.
    pub async fn judge(&self, base_checks: &mut Vec<Check>, mut judgement: Judgement) -> Result<Judged> {
        let Self { executor, policy, linting, change, changes } = *self;
        let linters = linting.linters(change);
        if self.needs_no_tests(base_checks) {
            return self.judge_prose(&linters, judgement).await;
        }
        let known = base_checks.clone();
        let mut selection = Selection { executor, policy, checks: base_checks };
        let wanted = selection.wanted_for(change, &mut judgement).await?;
        let is_known = |check: &&Check| known.iter().any(|known| known.is_like(check));
        let old_checks: Vec<Check> = wanted.iter().filter(is_known).cloned().collect();
        let early_regressions = Memo::default();
        let own_run = OwnRun { executor, policy, checks: &known, early_regressions: &early_regressions };

        let stages = async {
            for check in old_checks.iter().filter(|_| policy.goal.is_none()) {
                lazy_base::assume(executor, check, change).await?;
            }
            loop {
                let start = judgement.clone();
                let judged = Box::pin(self.run_all(&mut selection, &wanted, &linters, &early_regressions, start)).await;
                let has_assumed = executor.forget_assumed_bases(&old_checks);
                let judged = judged?;
                if !has_assumed || !lazy_base::is_in_doubt(&judged.judgement, !judged.judgement.witnesses.is_empty()) {
                    return Ok(judged);
                }
            }
        };
        let ahead = async {
            if executor.benches.is_wide() {
                // The stages meet the same error if they need the same run.
                let _ = Box::pin(RunsAhead { executor, change, changes }.make(&own_run, &old_checks, &linters)).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            judged = Box::pin(stages) => judged,
            never = ahead => never,
        }
    }

    /// A failing test that is the goal stays failing under a change to prose, and the verdict must say so.
    fn needs_no_tests(&self, checks: &[Check]) -> bool {
        let has_open_goal = |check: &Check| {
            let base = self.executor.known_on_base(check);
            let may_be_goal = |id: &str| id == check.command || self.policy.is_goal_in(check, id);
            base.is_none_or(|base| {
                !base.is_green() && (base.cases.is_empty() || base.with(Outcome::is_red).any(may_be_goal))
            })
        };
        let is_free = self.policy.options.more_checks.is_empty()
            && (self.policy.goal.is_none() || !checks.iter().any(has_open_goal));
        is_free && prose::is_unread(&self.executor.project_env, checks, self.change)
    }

    async fn judge_prose(&self, linters: &[Linter], mut judgement: Judgement) -> Result<Judged> {
        let Self { executor, change, .. } = *self;
        judgement.only_unread_prose = true;
        if change.thoroughness == Thoroughness::Full {
            self.linting.run(executor, linters, change, &mut judgement).await?;
        }
        let not_code = |path: &String| ChangedFile {
            path: path.clone(),
            reach: Reach::NotCode,
            is_test: false,
            is_opaque: false,
            why: None,
        };
        judgement.files = change.edits.0.keys().map(not_code).collect();
        judgement.fit = Some(fit::of(&executor.project_env.base, change));
        Ok(Judged { judgement, runs: Vec::new() })
    }

    async fn run_all(
        &self,
        selection: &mut Selection<'_>,
        wanted: &[Check],
        linters: &[Linter],
        early_regressions: &EarlyRegressions,
        mut judgement: Judgement,
    ) -> Result<Judged> {
        let Self { executor, policy, change, changes, .. } = *self;
        let project_env = &executor.project_env;
        let mut checks = selection.working_among(wanted, change, &mut judgement).await?;
        let gaps = selection.add_extra_checks(&mut checks, change, changes, &mut judgement).await?;
        let own_run = OwnRun { executor, policy, checks: selection.checks, early_regressions };
        let mut runs = Vec::new();
        for check in &checks {
            runs.extend(own_run.judge(check, change, &mut judgement).await?);
        }
        for runs in &runs {
            Narrowing { executor, policy, change }.learn_from(runs);
        }
        settings::judge(project_env, policy, &runs, change, &mut judgement);
        // A check that could not run on the candidate leaves nothing to compare the further runs with.
        let have_all_run = runs.len() == checks.len();
        if judgement.failures.is_empty() && have_all_run {
            earlier_steps::require_earlier_proofs(policy, &runs, &mut judgement);
        }
        if judgement.failures.is_empty() && have_all_run {
            Box::pin(self.judge_green_change(&mut runs, linters, gaps, &mut judgement)).await?;
        }

        judgement.excused.sort();
        judgement.excused.dedup();
        tampering::judge(project_env, change, &mut judgement);
        judgement.fit = Some(fit::of(&project_env.base, change));
        judgement.alarms = compare::group(judgement.alarms, &change.edits);
        EarlierSteps { executor, policy, runs: &runs }.judge(&checks, change, &mut judgement).await?;
        judgement.alarms = waivers::apply(judgement.alarms, policy);
        judgement.alarms = judgement.alarms.into_iter().map(protocol::Alarm::narrowed).collect();
        Ok(Judged { judgement, runs })
    }

    /// Makes the further runs for a change under which no check has failed.
    async fn judge_green_change(
        &self,
        runs: &mut [CheckRuns],
        linters: &[Linter],
        gaps: Vec<ReachGap>,
        judgement: &mut Judgement,
    ) -> Result<()> {
        let Self { executor, policy, linting, change, changes } = *self;
        let tracer = match change.thoroughness {
            Thoroughness::Full => {
                let own = runs.iter().map(|runs| CandidateRun { check: &runs.check, own: &runs.candidate });
                reach::tracer(executor, change, changes, &own.collect::<Vec<_>>()).await?
            }
            Thoroughness::TestsOnly => Tracer::without_probes(&change.tree.id),
        };
        let mut all_candidates = Vec::new();
        for runs in runs.iter_mut() {
            all_candidates
                .push(MixedRuns { executor, policy, tracer: &tracer, changes }.judge(runs, change, judgement).await?);
        }
        if change.thoroughness == Thoroughness::TestsOnly {
            judgement.witnesses.extend(all_candidates.into_iter().flat_map(|candidates| candidates.witnesses));
            return Ok(());
        }
        let has_witness = all_candidates.iter().any(|candidates| !candidates.witnesses.is_empty());
        if runs.iter().any(|runs| runs.base.partial) && lazy_base::is_in_doubt(judgement, has_witness) {
            // The change is about to be judged again, with the real base.
            judgement.witnesses.clear();
            return Ok(());
        }

        linting.run(executor, linters, change, judgement).await?;
        if judgement.failures.is_empty() {
            let pending = Pending { tracer, all_candidates, gaps };
            Box::pin(evidence::weigh(executor, policy, runs, change, changes, pending, judgement)).await?;
            for linter in linters {
                linter.place_declarations(executor, change, &mut judgement.files).await?;
            }
        }
        let checks: Vec<Check> = runs.iter().map(|runs| runs.check.clone()).collect();
        evidence::measure(executor, policy, &checks, change, judgement).await
    }
}
