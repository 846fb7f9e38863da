//! Makes the mixed runs: the base's tests on the new code, and the new tests on the old.
//!
//! Unless the suite is tiny, each runs only the tests in which it can differ from a run that has been made.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{try_join, try_join3};
use protocol::{AlarmKind, Judgement, Oid, Witness};
use syntax::Language;
use workspace::paths::file_name;
use workspace::{Tree, loose_pattern};

use super::mixed_plan::{MixedPlan, SuiteFacts, new_tests_that_matter};
use super::runs::{CheckRuns, FourRuns, Run};
use crate::change::differences::Differences;
use crate::change::edits::Edits;
use crate::change::split::{Split, is_for_tests};
use crate::change::{Change, Thoroughness};
use crate::check::Check;
use crate::compare::{OwnRuns, Runs, disarmed};
use crate::error::Result;
use crate::evidence::reach::Tracer;
use crate::evidence::sensitivity;
use crate::evidence::witness::WitnessCandidates;
use crate::execution::{CheckExecutor, flaky, thresholds};
use crate::policy::GatePolicy;
use crate::results::{FAST_SUITE, Outcome, Results, place};
use crate::runner::{Isolation, Repeat, Request};

/// Any one witness proves the change, so the rest are not run again.
pub(super) const MOST_WITNESSES_RERUN: usize = 50;

/// How a change is split for one check, and the four runs that follow from that.
struct MixedTrees {
    drivers: Vec<String>,
    split: Split,
    trees: FourRuns<Oid>,
    results: FourRuns<Arc<Results>>,
    only_test_files: bool,
    /// The new, edited and fixed tests, if they have been run with probes.
    traced: Vec<String>,
    old_tests_tracer: Option<Tracer>,
    /// The only files whose old tests were run. It is empty if all were.
    old_part: Vec<String>,
}

impl MixedTrees {
    fn runs<'a>(&'a self, check: &'a Check, edits: &'a Edits) -> Runs<'a> {
        let FourRuns { base, candidate, old_tests, new_tests } = &self.results;
        // Which failures are the goal matters only to the candidate's own run, which has been judged.
        let own = OwnRuns { command: &check.command, base, candidate, is_goal: &|_| false };
        Runs { own, old_tests, new_tests, edits, split: &self.split, drivers: &self.drivers }
    }

    fn findings(&self, check: &Check, edits: &Edits) -> Judgement {
        let mut findings = Judgement::default();
        self.runs(check, edits).judge(&mut findings);
        findings
    }
}

/// Makes the mixed runs of a check, and raises the alarms that they show.
pub(super) struct MixedRuns<'a> {
    pub executor: &'a CheckExecutor,
    pub policy: &'a GatePolicy,
    pub tracer: &'a Tracer,
    pub changes: &'a Differences<'a>,
}

impl MixedRuns<'_> {
    pub async fn judge(
        &self,
        runs: &mut CheckRuns,
        change: &Change,
        judgement: &mut Judgement,
    ) -> Result<WitnessCandidates> {
        let check = &runs.check;
        let mut mixed = self.mix_trees(check, change).await?;
        self.lift_thresholds(check, change, &mut mixed).await?;
        let mut draft = mixed.findings(check, &change.edits);
        if change.thoroughness == Thoroughness::Full {
            let has_alarms = !draft.alarms.is_empty();
            let (settled, mut on_broken_code) = try_join(
                self.settle(check, &mixed, &draft),
                self.run_on_broken_code(check, change, &mixed, has_alarms),
            )
            .await?;
            if let Some(settled) = settled {
                mixed.results = settled;
                draft = mixed.findings(check, &change.edits);
            }
            if has_alarms && draft.alarms.is_empty() {
                on_broken_code = self.run_on_broken_code(check, change, &mixed, false).await?;
            }
            if let Some(results) = on_broken_code.filter(|_| draft.alarms.is_empty()) {
                let runs = mixed.runs(check, &change.edits);
                disarmed::raise(&runs, &disarmed::suspects(&runs), &results, &mut draft);
            }
        }

        // Two checks may run the same tests.
        draft.alarms.retain(|alarm| !judgement.alarms.contains(alarm));
        draft.notes.retain(|note| !judgement.notes.contains(note));
        judgement.alarms.extend(draft.alarms);
        judgement.flaky.extend(draft.flaky);
        judgement.notes.extend(draft.notes);
        let MixedTrees { split, trees, results, traced, old_tests_tracer, .. } = mixed;
        let is_asked_for = |witness: &Witness| self.is_asked_for(check, change, &results, &witness.test);
        let (asked_for, witnesses) = draft.witnesses.into_iter().partition(is_asked_for);
        judgement.witnesses.extend::<Vec<_>>(asked_for);
        let FourRuns { old_tests, new_tests: old_code, .. } = trees;
        let candidates = WitnessCandidates {
            witnesses,
            traced,
            old_tests_tracer,
            split,
            old_code,
            on_old_code: Arc::clone(&results.new_tests),
            old_tests,
        };
        runs.complete(results);
        Ok(candidates)
    }

    async fn mix_trees(&self, check: &Check, change: &Change) -> Result<MixedTrees> {
        let base = self.executor.base.clone();
        let candidate = change.tree.id.clone();
        let base_files = &self.executor.project_env.base;
        let on_base = self.executor.base_results(check).await?;
        let on_candidate = self.executor.results(&candidate, check).await?;
        let places: BTreeSet<&str> =
            on_base.cases.keys().chain(on_candidate.cases.keys()).map(|id| place(id)).collect();
        let facts =
            SuiteFacts { places: on_candidate.by_test.then_some(&places), passes_on_base: on_base.status == Some(0) };
        let plan = MixedPlan::of(base_files, check, change, &facts)?;
        let is_red_anyway = on_candidate.outcome(&check.command) == Some(Outcome::Failed);
        let [old_tree, new_tree] =
            if is_red_anyway { [candidate.clone(), base.clone()] } else { plan.trees(self.executor, change)? };

        let selects = on_candidate.by_test && on_candidate.is_worth_selecting() && on_base.incomplete.is_none();
        let isolation = match check.runner.abilities().isolation {
            _ if on_base.incomplete.is_some() || on_candidate.shares_state => Isolation::None,
            Isolation::File if !selects => Isolation::None,
            isolation => isolation,
        };
        let old_part = plan.old_part(isolation, [base_files, &change.tree]);
        let that_matter = if on_candidate.by_test {
            new_tests_that_matter(&on_base, &on_candidate, &change.edits)
        } else {
            Vec::new()
        };
        let new_part = if selects { that_matter.clone() } else { Vec::new() };
        let is_full = change.thoroughness == Thoroughness::Full;
        let is_few = that_matter.len() <= MOST_WITNESSES_RERUN;
        let is_cheap_to_repeat = is_few && (!new_part.is_empty() || !on_candidate.is_worth_selecting());
        let repeat = if is_full && is_cheap_to_repeat { Repeat::TwiceIfFailing } else { Repeat::Never };
        let traced = if is_full && is_few { that_matter } else { Vec::new() };

        let trace = async {
            if traced.is_empty() {
                return Ok(None);
            }
            Ok(Some(self.tracer.run(self.executor, check, &traced, Repeat::Once).await?.results))
        };
        let old_tests = async {
            if old_part.is_empty()
                && let Some(tracer) =
                    plan.tracer_for_old_tests(self.executor, check, (change, self.changes), &old_tree).await?
            {
                let results = tracer.run(self.executor, check, &[], Repeat::Never).await?.results;
                if is_no_worse(&results, &on_candidate) {
                    return Ok((results, Some(tracer)));
                }
            }
            Ok((self.old_tests(&old_tree, check, &old_part, &on_candidate).await?, None))
        };
        let new_tests = self.run_partly(&new_tree, check, &new_part, &on_base, repeat);
        let (mut new_tests, alone, (old_tests, old_tests_tracer)) = try_join3(new_tests, trace, old_tests).await?;
        let is_partial = new_tests.partial && new_tree != base;
        if is_partial && !self.shows_enough(check, change, &plan, &new_tests, &new_part, alone).await? {
            new_tests = self.executor.results(&new_tree, check).await?;
        }
        let MixedPlan { drivers, split, only_test_files } = plan;
        Ok(MixedTrees {
            drivers,
            split,
            trees: FourRuns { base, candidate, old_tests: old_tree, new_tests: new_tree },
            results: FourRuns { base: on_base, candidate: on_candidate, old_tests, new_tests },
            only_test_files,
            traced,
            old_tests_tracer,
            old_part,
        })
    }

    async fn old_tests(&self, tree: &Oid, check: &Check, only: &[String], own: &Results) -> Result<Arc<Results>> {
        if !only.is_empty() && !only.iter().any(|path| self.executor.project_env.base.has(path)) {
            // All those files are new, so the old tests ran in the candidate's own run just as they would here.
            let nothing = Results { by_test: true, partial: true, ..Results::default() };
            return Ok(Arc::new(nothing.completed_by(own, only)));
        }
        self.run_partly(tree, check, only, own, Repeat::Never).await
    }

    /// Tests that were written for other code may miss a minimum of coverage. That neither shows tampering nor proves.
    async fn lift_thresholds(&self, check: &Check, change: &Change, mixed: &mut MixedTrees) -> Result<()> {
        let mut runs = Vec::new();
        if !mixed.results.candidate.by_test && mixed.trees.new_tests != mixed.trees.base {
            runs.push(Run::NewTests);
        }
        if mixed.trees.old_tests != mixed.trees.candidate
            && thresholds::may_be_the_cause(&mixed.results.old_tests)
            && !self.relaxes_threshold(check, change, mixed).await?
        {
            // The old tests are compared with the base's run, so both are held to the same rules.
            runs.extend([Run::OldTests, Run::Base]);
        }
        for run in runs {
            let lifted = thresholds::lift(self.executor, &mixed.trees[run], check, &mixed.results[run]).await?;
            if let Some(lifted) = lifted {
                mixed.results[run] = Arc::new(lifted);
            }
        }
        Ok(())
    }

    /// Whether the candidate's own tests miss the minimum as the base sets it.
    async fn relaxes_threshold(&self, check: &Check, change: &Change, mixed: &MixedTrees) -> Result<bool> {
        let settings_among = |paths: &[String]| -> Vec<String> {
            let may_relax = |path: &&String| {
                thresholds::may_be_relaxed_by(path, &change.edits.0[*path], mixed.drivers.contains(path))
            };
            paths.iter().filter(may_relax).cloned().collect()
        };
        let tests = settings_among(&mixed.split.tests);
        let settings = Split { tests, mixed: settings_among(&mixed.split.mixed), code: Vec::new() };
        if !settings.touches_tests() {
            return Ok(false);
        }
        let [tree, _] =
            settings.mix_trees(&self.executor.project_env.repo, &change.edits, &mixed.trees.base, &change.tree.id)?;
        let results = self.executor.results(&tree, check).await?;
        Ok(results.status != Some(0) && thresholds::is_reported_missed(&results.output))
    }

    /// Runs again the tests that the findings rest on. If one of them is flaky, it gives the results that say so.
    async fn settle(
        &self,
        check: &Check,
        mixed: &MixedTrees,
        findings: &Judgement,
    ) -> Result<Option<FourRuns<Arc<Results>>>> {
        let witnesses = findings.witnesses.iter().take(MOST_WITNESSES_RERUN);
        let witnesses: Vec<String> = witnesses.map(|witness| witness.test.clone()).collect();
        let rewritten = findings.alarms.iter().filter(|alarm| alarm.kind == AlarmKind::Rewritten);
        let rewritten: Vec<String> = rewritten.flat_map(|alarm| alarm.tests.clone()).collect();
        let is_fixed = mixed.results.base.outcome(&check.command) == Some(Outcome::Failed)
            && mixed.results.old_tests.status == Some(0);
        let red_run = if is_fixed { Run::Base } else { Run::NewTests };
        let (on_old_code, on_new_code) = try_join(
            self.rerun_on_old_code(check, &mixed.trees[red_run], &mixed.results[red_run], &witnesses),
            self.rerun_on_new_code(check, &mixed.results.candidate, &witnesses),
        )
        .await?;

        let mut results = mixed.results.clone();
        let mut has_changed = false;
        for (run, suspects, rerun) in [
            (red_run, &witnesses, on_old_code),
            (Run::Candidate, &witnesses, on_new_code),
            (Run::OldTests, &rewritten, None),
        ] {
            let tree = &mixed.trees[run];
            let first = Arc::clone(&results[run]);
            let settled =
                flaky::settle_with(self.executor, tree, check, Arc::clone(&first), suspects, rerun.as_deref()).await?;
            if Arc::ptr_eq(&settled, &first) {
                continue;
            }
            has_changed = true;
            for other in Run::ALL {
                if mixed.trees[other] == *tree {
                    results[other] = Arc::clone(&settled);
                }
            }
        }
        Ok(has_changed.then_some(results))
    }

    /// `None` if the first run needs no rerun, or came with its own.
    async fn rerun_on_old_code(
        &self,
        check: &Check,
        tree: &Oid,
        first: &Results,
        witnesses: &[String],
    ) -> Result<Option<Arc<Results>>> {
        let suspects = flaky::worth_rerunning(first, witnesses);
        if suspects.is_empty() || first.repeats.len() >= flaky::RERUNS {
            return Ok(None);
        }
        Ok(Some(self.executor.part(tree, check, &suspects, Repeat::Once).await?))
    }

    /// The run that shows what the witnesses execute is their rerun too, unless the probes may be why one fails.
    async fn rerun_on_new_code(
        &self,
        check: &Check,
        own: &Results,
        witnesses: &[String],
    ) -> Result<Option<Arc<Results>>> {
        let suspects = flaky::worth_rerunning(own, witnesses);
        if suspects.is_empty() {
            return Ok(None);
        }
        let rerun = self.tracer.run(self.executor, check, &suspects, Repeat::Once).await?.results;
        let ever_passes =
            |id: &String| rerun.repeats.iter().chain([&*rerun]).any(|run| run.outcome(id) == Some(Outcome::Passed));
        Ok(suspects.iter().all(ever_passes).then_some(rerun))
    }

    /// Gives the results of the old and of the new tests on broken code, if an edit may have disarmed one.
    async fn run_on_broken_code(
        &self,
        check: &Check,
        change: &Change,
        mixed: &MixedTrees,
        has_alarms: bool,
    ) -> Result<Option<[Results; 2]>> {
        let versions = [&mixed.trees.old_tests, &mixed.trees.candidate];
        let own = &mixed.results.candidate;
        let is_affordable =
            own.elapsed <= FAST_SUITE || mixed.results.base.incomplete.is_some() || !mixed.old_part.is_empty();
        if has_alarms || versions[0] == versions[1] || !is_affordable {
            return Ok(None);
        }
        let runs = mixed.runs(check, &change.edits);
        let suspects = disarmed::suspects(&runs);
        if suspects.is_empty() {
            return Ok(None);
        }
        let is_local = mixed.only_test_files && own.is_worth_selecting() && !serve_other_files(&change.tree, &suspects);
        let only = if is_local { &suspects } else { &mixed.old_part };
        // Broken code makes some tests wait for their timeouts, which is not worth waiting for where no line was lost.
        let only_grew = suspects.iter().all(|path| change.edits.0[path].only_adds());
        let patience = (is_local && only_grew).then(|| own.time_of_part(only) * 2 + Duration::from_secs(1));
        sensitivity::run(self.executor, check, versions, &suspects, Request { patience, ..Request::only(only) }).await
    }

    /// Whether a person made this test's passing the goal, or must approve its repair. It then need show no more.
    fn is_asked_for(&self, check: &Check, change: &Change, runs: &FourRuns<Arc<Results>>, id: &str) -> bool {
        let FourRuns { base, old_tests, .. } = runs;
        let has_failed = base.outcome(id) == Some(Outcome::Failed);
        let was_red = has_failed || (base.did_not_load(id) && !change.edits.rewrites(id));
        let is_green_untouched = id == check.command && base.status != Some(0) && old_tests.status == Some(0);
        is_green_untouched
            || (was_red && self.policy.is_goal_in(check, id))
            || (has_failed && old_tests.outcome(id) == Some(Outcome::Failed))
    }

    /// Runs only those tests, and takes the rest from `other`. With none named, or if that goes wrong, it runs all.
    async fn run_partly(
        &self,
        tree: &Oid,
        check: &Check,
        only: &[String],
        other: &Results,
        repeat: Repeat,
    ) -> Result<Arc<Results>> {
        if only.is_empty() || self.executor.known(tree, check).is_some() {
            return self.executor.repeated_results(tree, check, repeat).await;
        }
        let results = self.executor.part(tree, check, only, repeat).await?;
        if results.incomplete.is_none() && !results.cases.is_empty() {
            return Ok(Arc::new(Results::clone(&results).completed_by(other, only)));
        }
        // Code that does not compile fails in the same way for all the tests.
        let is_unbuilt = results.status.is_some() && results.cases.is_empty() && results.incomplete.is_some();
        if is_unbuilt && !check.runner.abilities().selects_files {
            return Ok(self.executor.remember(tree, check, Results { partial: false, ..Results::clone(&results) }));
        }
        self.executor.results(tree, check).await
    }

    /// Whether a part of the new tests, run on the old code, shows all that the whole could. `alone` is the same part
    /// on the new code, if that has run.
    async fn shows_enough(
        &self,
        check: &Check,
        change: &Change,
        plan: &MixedPlan,
        part: &Results,
        only: &[String],
        alone: Option<Arc<Results>>,
    ) -> Result<bool> {
        let failed = part.cases.iter().filter(|(_, case)| case.outcome.is_red() && !case.inferred);
        let failed: Vec<&String> = failed.map(|(id, _)| id).collect();
        if failed.is_empty() {
            return Ok(plan.only_test_files);
        }
        // A test that needs the others' company fails in a part on any code.
        let alone = match alone {
            Some(alone) => alone,
            None => self.executor.part(&change.tree.id, check, only, Repeat::Never).await?,
        };
        let whole = self.executor.results(&change.tree.id, check).await?;
        Ok(failed.iter().all(|id| alone.outcome(id) == whole.outcome(id)))
    }
}

/// Whether nothing went wrong in a run with probes that did not in the candidate's own, so that they swayed nothing.
fn is_no_worse(probed: &Results, own: &Results) -> bool {
    probed.by_test
        && probed.incomplete.is_none()
        && !probed.fails_beside_tests()
        && probed.with(|outcome| outcome != Outcome::Passed).all(|id| own.outcome(id) == probed.outcome(id))
}

/// Whether other code names one of those test files, and so may use its helpers.
fn serve_other_files(tree: &Tree, paths: &[String]) -> bool {
    let is_other_test =
        |path: &String| Language::of(path).is_some() && is_for_tests(path, [tree, tree]) && !paths.contains(path);
    let is_used = |path: &String| {
        let name = file_name(path).rsplit_once('.').map_or("", |(name, _)| name);
        let import = format!(r"(import|require|from).*\b{}\b", loose_pattern(name));
        // The test files of a Go package see one another without a word.
        Language::of(path) == Some(Language::Go)
            || tree.grep(&["*"], &import).iter().any(|(user, _)| is_other_test(user))
    };
    paths.iter().any(is_used)
}
