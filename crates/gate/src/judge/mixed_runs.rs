//! Makes the mixed runs: the base's tests on the new code, and the new tests on the old.
//!
//! On a slow suite each runs only the tests in which it can differ from a run that has been made.

use std::collections::BTreeSet;
use std::sync::Arc;

use protocol::{AlarmKind, Judgement, Oid, Witness};

use super::runs::{CheckRuns, FourRuns, Run};
use crate::change::edits::Edits;
use crate::change::split::{Split, SplitHints, expected_outputs};
use crate::change::{Change, Thoroughness};
use crate::check::Check;
use crate::check::steps::Steps;
use crate::compare::{OwnRuns, Runs, disarmed};
use crate::error::Result;
use crate::evidence::sensitivity;
use crate::evidence::witness::WitnessCandidates;
use crate::execution::{CheckExecutor, flaky, thresholds};
use crate::policy::GatePolicy;
use crate::results::{FAST_SUITE, Outcome, Results, function, place};
use crate::runner::Request;

/// Any one witness proves the change, so the rest are not run again.
const MOST_WITNESSES_RERUN: usize = 50;

/// How a change is split for one check, and the four runs that follow from that.
struct MixedTrees {
    drivers: Vec<String>,
    split: Split,
    trees: FourRuns<Oid>,
    results: FourRuns<Arc<Results>>,
    /// Whether the suite is quick to run, or only its edited files need to.
    is_cheap: bool,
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
    pub executor: &'a mut CheckExecutor,
    pub policy: &'a GatePolicy,
}

impl MixedRuns<'_> {
    pub async fn judge(
        &mut self,
        runs: &mut CheckRuns,
        change: &Change,
        judgement: &mut Judgement,
    ) -> Result<WitnessCandidates> {
        let check = &runs.check;
        let mut mixed = self.mix_trees(check, change).await?;
        self.lift_thresholds(check, change, &mut mixed).await?;
        let mut draft = mixed.findings(check, &change.edits);
        if change.thoroughness == Thoroughness::Full {
            if self.settle(check, &mut mixed, &draft).await? {
                draft = mixed.findings(check, &change.edits);
            }
            self.find_disarmed(check, change, &mixed, &mut draft).await?;
        }

        // Two checks may run the same tests.
        draft.alarms.retain(|alarm| !judgement.alarms.contains(alarm));
        draft.notes.retain(|note| !judgement.notes.contains(note));
        judgement.alarms.extend(draft.alarms);
        judgement.flaky.extend(draft.flaky);
        judgement.notes.extend(draft.notes);
        let MixedTrees { split, trees, results, .. } = mixed;
        let is_asked_for = |witness: &Witness| self.is_asked_for(check, change, &results, &witness.test);
        let (asked_for, witnesses) = draft.witnesses.into_iter().partition(is_asked_for);
        judgement.witnesses.extend::<Vec<_>>(asked_for);
        let FourRuns { old_tests, new_tests: old_code, .. } = trees;
        let candidates =
            WitnessCandidates { witnesses, split, old_code, on_old_code: Arc::clone(&results.new_tests), old_tests };
        runs.complete(results);
        Ok(candidates)
    }

    async fn mix_trees(&mut self, check: &Check, change: &Change) -> Result<MixedTrees> {
        let base = self.executor.base.clone();
        let candidate = change.tree.id.clone();
        let on_base = self.executor.base_results(check).await?;
        let on_candidate = self.executor.results(&candidate, check).await?;
        let drivers = Steps::of(check, &self.executor.project_env.base, &change.edits).drivers;
        let places: BTreeSet<&str> =
            on_base.cases.keys().chain(on_candidate.cases.keys()).map(|id| place(id)).collect();
        let mut deciding = drivers.clone();
        if !on_candidate.by_test {
            // A new script that a green check comes to run is a test. One that a red check lacked may be the product.
            if on_base.status == Some(0) {
                let new_drivers = Steps::of(check, &change.tree, &change.edits).drivers;
                deciding.extend(new_drivers.into_iter().filter(|path| !self.executor.project_env.base.has(path)));
            }
            deciding.extend(expected_outputs(
                &check.command,
                &deciding,
                &change.edits,
                &self.executor.project_env.base,
            )?);
        }
        let hints = SplitHints { drivers: &deciding, places: on_candidate.by_test.then_some(&places) };
        let split = Split::of(&change.edits, [&self.executor.project_env.base, &change.tree], &hints);
        let is_red_anyway = on_candidate.outcome(&check.command) == Some(Outcome::Failed);
        let [old_tree, new_tree] = if split.touches_tests() && !is_red_anyway {
            self.executor.progress("running the old tests on the new code, and the new tests on the old");
            split.mix_trees(&self.executor.project_env.repo, &change.edits, &base, &candidate)?
        } else {
            [candidate.clone(), base.clone()]
        };

        let is_slow = on_candidate.elapsed > FAST_SUITE && on_base.incomplete.is_none();
        let only_test_files = split.mixed.is_empty() && split.tests.iter().all(|path| places.contains(path.as_str()));
        // Where the tests of one file can affect those of another, a new test could hide any old one's failure.
        let is_confined =
            is_slow && only_test_files && check.runner.abilities().isolates_files && !on_candidate.shares_state;
        let old_part = if is_confined { split.tests.clone() } else { Vec::new() };
        let old_tests = self.run_partly(&old_tree, check, &old_part, &on_candidate).await?;
        let can_select = is_slow && on_candidate.by_test;
        let new_part =
            if can_select { new_tests_that_matter(&on_base, &on_candidate, &change.edits) } else { Vec::new() };
        let mut new_tests = self.run_partly(&new_tree, check, &new_part, &on_base).await?;
        if new_tests.partial && !self.shows_enough(check, change, &new_tests, &new_part, only_test_files).await? {
            new_tests = self.executor.results(&new_tree, check).await?;
        }
        Ok(MixedTrees {
            drivers,
            split,
            trees: FourRuns { base, candidate, old_tests: old_tree, new_tests: new_tree },
            results: FourRuns { base: on_base, candidate: on_candidate, old_tests, new_tests },
            is_cheap: !is_slow || is_confined,
            old_part,
        })
    }

    /// Tests that were written for other code may miss a minimum of coverage. That neither shows tampering nor proves.
    async fn lift_thresholds(&mut self, check: &Check, change: &Change, mixed: &mut MixedTrees) -> Result<()> {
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
    async fn relaxes_threshold(&mut self, check: &Check, change: &Change, mixed: &MixedTrees) -> Result<bool> {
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

    /// Runs again the tests that the findings rest on, and says whether one of them is flaky.
    async fn settle(&mut self, check: &Check, mixed: &mut MixedTrees, findings: &Judgement) -> Result<bool> {
        let witnesses = findings.witnesses.iter().take(MOST_WITNESSES_RERUN);
        let witnesses: Vec<String> = witnesses.map(|witness| witness.test.clone()).collect();
        let rewritten = findings.alarms.iter().filter(|alarm| alarm.kind == AlarmKind::Rewritten);
        let rewritten: Vec<String> = rewritten.flat_map(|alarm| alarm.tests.clone()).collect();
        let is_fixed = mixed.results.base.outcome(&check.command) == Some(Outcome::Failed)
            && mixed.results.old_tests.status == Some(0);
        let red_run = if is_fixed { Run::Base } else { Run::NewTests };
        let mut has_changed = false;
        for (run, suspects) in [(red_run, &witnesses), (Run::Candidate, &witnesses), (Run::OldTests, &rewritten)] {
            let first = Arc::clone(&mixed.results[run]);
            let settled = flaky::settle(self.executor, &mixed.trees[run], check, Arc::clone(&first), suspects).await?;
            if Arc::ptr_eq(&settled, &first) {
                continue;
            }
            has_changed = true;
            for other in Run::ALL {
                if mixed.trees[other] == mixed.trees[run] {
                    mixed.results[other] = Arc::clone(&settled);
                }
            }
        }
        Ok(has_changed)
    }

    async fn find_disarmed(
        &mut self,
        check: &Check,
        change: &Change,
        mixed: &MixedTrees,
        findings: &mut Judgement,
    ) -> Result<()> {
        let versions = [&mixed.trees.old_tests, &mixed.trees.candidate];
        if !findings.alarms.is_empty() || versions[0] == versions[1] || !mixed.is_cheap {
            return Ok(());
        }
        let runs = mixed.runs(check, &change.edits);
        let suspects = disarmed::suspects(&runs);
        if suspects.is_empty() {
            return Ok(());
        }
        self.executor.progress("checking that the edited tests can still fail");
        if let Some(results) = sensitivity::run(self.executor, check, versions, &suspects, &mixed.old_part).await? {
            disarmed::raise(&runs, &suspects, &results, findings);
        }
        Ok(())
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
        &mut self,
        tree: &Oid,
        check: &Check,
        only: &[String],
        other: &Results,
    ) -> Result<Arc<Results>> {
        if !only.is_empty() && self.executor.known(tree, check).is_none() {
            let results = self.executor.run(tree, check, Request { only, ..Request::default() }).await?;
            if results.incomplete.is_none() && !results.cases.is_empty() {
                return Ok(Arc::new(results.completed_by(other, only)));
            }
        }
        self.executor.results(tree, check).await
    }

    /// Whether a part of the new tests, run on the old code, shows all that the whole could.
    async fn shows_enough(
        &mut self,
        check: &Check,
        change: &Change,
        part: &Results,
        only: &[String],
        only_test_files: bool,
    ) -> Result<bool> {
        let failed = part.cases.iter().filter(|(_, case)| case.outcome.is_red() && !case.inferred);
        let failed: Vec<&String> = failed.map(|(id, _)| id).collect();
        if failed.is_empty() {
            return Ok(only_test_files);
        }
        // A test that needs the others' company fails in a part on any code.
        let alone = self.executor.run(&change.tree.id, check, Request { only, ..Request::default() }).await?;
        let whole = self.executor.results(&change.tree.id, check).await?;
        Ok(failed.iter().all(|id| alone.outcome(id) == whole.outcome(id)))
    }
}

/// The candidate's tests that are new or edited, or that it fixes.
fn new_tests_that_matter(base: &Results, candidate: &Results, edits: &Edits) -> Vec<String> {
    let differs = |id: &&str| base.outcome(id) != Some(Outcome::Passed) || edits.rewrites(id);
    let functions: BTreeSet<&str> =
        candidate.with(|outcome| outcome == Outcome::Passed).filter(differs).map(function).collect();
    functions.into_iter().map(str::to_owned).collect()
}
