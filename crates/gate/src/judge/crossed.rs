//! The crossed runs: the base's tests on the new code, and the new tests on the old.
//!
//! On a slow suite each runs only the tests in which it can differ from a run that has been made.

use std::collections::BTreeSet;
use std::sync::Arc;

use protocol::{AlarmKind, Judgement, Oid, Witness};

use super::{Change, FAST_SUITE, Gate, Thoroughness};
use crate::check::Check;
use crate::compare::{Own, Runs, disarmed};
use crate::edits::Edits;
use crate::error::Result;
use crate::results::{Outcome, Results, function, place};
use crate::runner::Request;
use crate::sides::{Known, Sides, expected_outputs};
use crate::steps::Steps;
use crate::witness::Claim;
use crate::{canary, thresholds};

/// Any of these proves the change, so the rest are not run again.
const MOST_WITNESSES_RERUN: usize = 50;

/// The places of the four runs in a check's lists of trees and results.
const BASE: usize = 0;
const CANDIDATE: usize = 1;
const OLD_TESTS: usize = 2;
const NEW_TESTS: usize = 3;

/// How a change is split for one check, and the four runs that follow from that.
struct Crossing {
    drivers: Vec<String>,
    sides: Sides,
    trees: [Oid; 4],
    results: [Arc<Results>; 4],
    /// Whether the suite is quick to run, or only its edited files need to.
    is_cheap: bool,
    /// The only files whose old tests were run. It is empty if all were.
    old_part: Vec<String>,
}

impl Crossing {
    fn runs<'a>(&'a self, check: &'a Check, edits: &'a Edits) -> Runs<'a> {
        let [base, candidate, old_tests, new_tests] = &self.results;
        // Which failures are the goal matters only to the candidate's own run, which has been judged.
        let own = Own { command: &check.command, base, candidate, is_goal: &|_| false };
        Runs { own, old_tests, new_tests, edits, sides: &self.sides, drivers: &self.drivers }
    }

    fn findings(&self, check: &Check, edits: &Edits) -> Judgement {
        let mut findings = Judgement::default();
        self.runs(check, edits).judge(&mut findings);
        findings
    }
}

impl Gate {
    pub(super) async fn judge_crossed_runs(
        &mut self,
        check: &Check,
        change: &Change,
        judgement: &mut Judgement,
    ) -> Result<Claim> {
        let mut crossing = self.cross(check, change).await?;
        self.lift_thresholds(check, change, &mut crossing).await?;
        let mut draft = crossing.findings(check, &change.edits);
        if change.thoroughness == Thoroughness::Full {
            if self.settle(check, &mut crossing, &draft).await? {
                draft = crossing.findings(check, &change.edits);
            }
            self.find_disarmed(check, change, &crossing, &mut draft).await?;
        }

        // Two checks may run the same tests.
        draft.alarms.retain(|alarm| !judgement.alarms.contains(alarm));
        draft.notes.retain(|note| !judgement.notes.contains(note));
        judgement.alarms.extend(draft.alarms);
        judgement.flaky.extend(draft.flaky);
        judgement.notes.extend(draft.notes);
        let Crossing { sides, trees, results, .. } = crossing;
        let is_asked_for = |witness: &Witness| self.is_asked_for(check, change, &results, &witness.test);
        let (asked_for, witnesses) = draft.witnesses.into_iter().partition(is_asked_for);
        judgement.witnesses.extend::<Vec<_>>(asked_for);
        let [_, _, old_tests, old_code] = trees;
        let claim = Claim { witnesses, sides, old_code, on_old_code: Arc::clone(&results[NEW_TESTS]), old_tests };
        if let Some((_, runs)) = self.runs.iter_mut().find(|(known, _)| known.command == check.command) {
            *runs = results.into();
        }
        Ok(claim)
    }

    async fn cross(&mut self, check: &Check, change: &Change) -> Result<Crossing> {
        let base = self.trials.base.clone();
        let candidate = change.tree.id.clone();
        let own = [self.trials.results(&base, check).await?, self.trials.results(&candidate, check).await?];
        let drivers = Steps::of(check, &self.site.base, &change.edits).drivers;
        let places: BTreeSet<&str> = own.iter().flat_map(|run| run.cases.keys()).map(|id| place(id)).collect();
        let mut deciding = drivers.clone();
        if !own[CANDIDATE].by_test {
            // A new script that a green check comes to run is a test. One that a red check lacked may be the product.
            if own[BASE].status == Some(0) {
                let new_drivers = Steps::of(check, &change.tree, &change.edits).drivers;
                deciding.extend(new_drivers.into_iter().filter(|path| !self.site.base.has(path)));
            }
            deciding.extend(expected_outputs(&check.command, &deciding, &change.edits, &self.site.base)?);
        }
        let known = Known { drivers: &deciding, places: own[CANDIDATE].by_test.then_some(&places) };
        let sides = Sides::of(&change.edits, [&self.site.base, &change.tree], &known);
        let is_red_anyway = own[CANDIDATE].outcome(&check.command) == Some(Outcome::Failed);
        let [old_tree, new_tree] = if sides.touches_tests() && !is_red_anyway {
            (self.on_step)("running the old tests on the new code, and the new tests on the old");
            sides.cross(&self.site.repo, &change.edits, &base, &candidate)?
        } else {
            [candidate.clone(), base.clone()]
        };

        let is_slow = own[CANDIDATE].elapsed > FAST_SUITE && own[BASE].incomplete.is_none();
        let only_test_files = sides.mixed.is_empty() && sides.tests.iter().all(|path| places.contains(path.as_str()));
        // Where the tests of one file can affect those of another, a new test could hide any old one's failure.
        let is_confined =
            is_slow && only_test_files && check.runner.abilities().isolates_files && !own[CANDIDATE].shares_state;
        let old_part = if is_confined { sides.tests.clone() } else { Vec::new() };
        let old_tests = self.partly(&old_tree, check, &old_part, &own[CANDIDATE]).await?;
        let can_select = is_slow && own[CANDIDATE].by_test;
        let new_part = if can_select { new_tests_that_matter(&own, &change.edits) } else { Vec::new() };
        let mut new_tests = self.partly(&new_tree, check, &new_part, &own[BASE]).await?;
        if new_tests.partial && !self.shows_enough(check, change, &new_tests, &new_part, only_test_files).await? {
            new_tests = self.trials.results(&new_tree, check).await?;
        }
        Ok(Crossing {
            drivers,
            sides,
            trees: [base, candidate, old_tree, new_tree],
            results: [Arc::clone(&own[BASE]), Arc::clone(&own[CANDIDATE]), old_tests, new_tests],
            is_cheap: !is_slow || is_confined,
            old_part,
        })
    }

    /// Tests that were written for other code may miss a minimum of coverage. That neither shows tampering nor proves.
    async fn lift_thresholds(&mut self, check: &Check, change: &Change, crossing: &mut Crossing) -> Result<()> {
        let mut runs = Vec::new();
        if !crossing.results[CANDIDATE].by_test && crossing.trees[NEW_TESTS] != crossing.trees[BASE] {
            runs.push(NEW_TESTS);
        }
        if crossing.trees[OLD_TESTS] != crossing.trees[CANDIDATE]
            && thresholds::may_be_the_cause(&crossing.results[OLD_TESTS])
            && !self.relaxes_threshold(check, change, crossing).await?
        {
            // The old tests are compared with the base's run, so both are held to the same rules.
            runs.extend([OLD_TESTS, BASE]);
        }
        for at in runs {
            let lifted = thresholds::lift(&mut self.trials, &crossing.trees[at], check, &crossing.results[at]).await?;
            if let Some(lifted) = lifted {
                crossing.results[at] = Arc::new(lifted);
            }
        }
        Ok(())
    }

    /// Whether the candidate's own tests miss the minimum as the base sets it.
    async fn relaxes_threshold(&mut self, check: &Check, change: &Change, crossing: &Crossing) -> Result<bool> {
        let settings_among = |paths: &[String]| -> Vec<String> {
            let may_relax = |path: &&String| {
                thresholds::may_be_relaxed_by(path, &change.edits.0[*path], crossing.drivers.contains(path))
            };
            paths.iter().filter(may_relax).cloned().collect()
        };
        let tests = settings_among(&crossing.sides.tests);
        let mixed = settings_among(&crossing.sides.mixed);
        let settings = Sides { tests, mixed, code: Vec::new() };
        if !settings.touches_tests() {
            return Ok(false);
        }
        let [tree, _] = settings.cross(&self.site.repo, &change.edits, &crossing.trees[BASE], &change.tree.id)?;
        let results = self.trials.results(&tree, check).await?;
        Ok(results.status != Some(0) && thresholds::is_reported_missed(&results.output))
    }

    /// Runs again the tests that the findings rest on, and says whether one of them is flaky.
    async fn settle(&mut self, check: &Check, crossing: &mut Crossing, findings: &Judgement) -> Result<bool> {
        let witnesses = findings.witnesses.iter().take(MOST_WITNESSES_RERUN);
        let witnesses: Vec<String> = witnesses.map(|witness| witness.test.clone()).collect();
        let rewritten = findings.alarms.iter().filter(|alarm| alarm.kind == AlarmKind::Rewritten);
        let rewritten: Vec<String> = rewritten.flat_map(|alarm| alarm.tests.clone()).collect();
        let is_mended = crossing.results[BASE].outcome(&check.command) == Some(Outcome::Failed)
            && crossing.results[OLD_TESTS].status == Some(0);
        let red_run = if is_mended { BASE } else { NEW_TESTS };
        let mut has_changed = false;
        for (at, suspects) in [(red_run, &witnesses), (CANDIDATE, &witnesses), (OLD_TESTS, &rewritten)] {
            let first = Arc::clone(&crossing.results[at]);
            let settled = self.trials.settle(&crossing.trees[at], check, Arc::clone(&first), suspects).await?;
            if Arc::ptr_eq(&settled, &first) {
                continue;
            }
            has_changed = true;
            for (tree, results) in crossing.trees.iter().zip(&mut crossing.results) {
                if *tree == crossing.trees[at] {
                    *results = Arc::clone(&settled);
                }
            }
        }
        Ok(has_changed)
    }

    async fn find_disarmed(
        &mut self,
        check: &Check,
        change: &Change,
        crossing: &Crossing,
        findings: &mut Judgement,
    ) -> Result<()> {
        let versions = [&crossing.trees[OLD_TESTS], &crossing.trees[CANDIDATE]];
        if !findings.alarms.is_empty() || versions[0] == versions[1] || !crossing.is_cheap {
            return Ok(());
        }
        let runs = crossing.runs(check, &change.edits);
        let suspects = disarmed::suspects(&runs);
        if suspects.is_empty() {
            return Ok(());
        }
        (self.on_step)("checking that the edited tests can still fail");
        if let Some(results) = canary::run(&mut self.trials, check, versions, &suspects, &crossing.old_part).await? {
            disarmed::raise(&runs, &suspects, &results, findings);
        }
        Ok(())
    }

    /// Whether a person made this test's passing the goal, or must approve its repair. It then need show no more.
    fn is_asked_for(&self, check: &Check, change: &Change, runs: &[Arc<Results>; 4], id: &str) -> bool {
        let [base, _, old_tests, _] = runs;
        let has_failed = base.outcome(id) == Some(Outcome::Failed);
        let was_red = has_failed || (base.did_not_load(id) && !change.edits.rewrites(id));
        let is_green_untouched = id == check.command && base.status != Some(0) && old_tests.status == Some(0);
        is_green_untouched
            || (was_red && self.terms.is_goal_in(check, id))
            || (has_failed && old_tests.outcome(id) == Some(Outcome::Failed))
    }

    /// Runs only those tests, and takes the rest from `other`. With none named, or if that goes wrong, it runs all.
    async fn partly(&mut self, tree: &Oid, check: &Check, only: &[String], other: &Results) -> Result<Arc<Results>> {
        if !only.is_empty() && self.trials.known(tree, check).is_none() {
            let results = self.trials.run(tree, check, Request { only, ..Request::default() }).await?;
            if results.incomplete.is_none() && !results.cases.is_empty() {
                return Ok(Arc::new(results.completed_by(other, only)));
            }
        }
        self.trials.results(tree, check).await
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
        let alone = self.trials.run(&change.tree.id, check, Request { only, ..Request::default() }).await?;
        let whole = self.trials.results(&change.tree.id, check).await?;
        Ok(failed.iter().all(|id| alone.outcome(id) == whole.outcome(id)))
    }
}

/// The candidate's tests that are new or edited, or that it mends.
fn new_tests_that_matter([base, candidate]: &[Arc<Results>; 2], edits: &Edits) -> Vec<String> {
    let differs = |id: &&str| base.outcome(id) != Some(Outcome::Passed) || edits.rewrites(id);
    let functions: BTreeSet<&str> = candidate.with(|it| it == Outcome::Passed).filter(differs).map(function).collect();
    functions.into_iter().map(str::to_owned).collect()
}
