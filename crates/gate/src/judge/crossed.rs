//! The crossed runs: the base's tests on the new code, and the new tests on the old.
//!
//! On a slow suite each runs only the tests in which it can differ from a run that has been made.

use std::collections::BTreeSet;
use std::sync::Arc;

use protocol::{AlarmKind, Judgement, Oid, Witness};

use super::{Change, FAST_SUITE, Gate, Rigour};
use crate::canary;
use crate::check::Check;
use crate::compare::{Own, Runs, disarmed};
use crate::edits::Edits;
use crate::error::Result;
use crate::results::{Outcome, Results, function, place};
use crate::runner::Request;
use crate::sides::{Known, Sides};
use crate::steps::Steps;
use crate::witness::Claim;

/// Any of these proves the change, so the rest are not run again.
const MOST_WITNESSES_RERUN: usize = 50;

impl Gate {
    pub(super) async fn judge_crossed_runs(
        &mut self,
        check: &Check,
        change: &Change,
        judgement: &mut Judgement,
    ) -> Result<Claim> {
        let (base, candidate) = (self.trials.base.clone(), change.tree.id.clone());
        let drivers = Steps::of(check, &self.site.base, &change.edits).drivers;
        let own = [self.trials.results(&base, check).await?, self.trials.results(&candidate, check).await?];
        let mut places: Vec<&str> = own.iter().flat_map(|run| run.cases.keys()).map(|id| place(id)).collect();
        places.dedup();
        let places = BTreeSet::from_iter(places);
        let known = Known { drivers: &drivers, places: own[1].by_test.then_some(&places) };
        let sides = Sides::of(&change.edits, [&self.site.base, &change.tree], &known);
        let [old_tree, mut new_tree] = if sides.touches_tests() {
            (self.on_step)("running the old tests on the new code, and the new tests on the old");
            sides.cross(&self.site.repo, &change.edits, &base, &candidate)?
        } else {
            [candidate.clone(), base.clone()]
        };
        if !own[1].by_test {
            new_tree = base.clone();
        }
        let is_slow = own[1].elapsed > FAST_SUITE && own[0].incomplete.is_none();
        let only_test_files = sides.mixed.is_empty() && sides.tests.iter().all(|path| places.contains(path.as_str()));
        // Where the tests of one file can affect those of another, a new test could hide any old one's failure.
        let is_confined = is_slow && only_test_files && check.runner.abilities().isolates_files && !own[1].shares_state;
        let old_part = if is_confined { sides.tests.as_slice() } else { &[] };
        let old_tests = self.partly(&old_tree, check, old_part, &own[1]).await?;
        let new_part = if is_slow { new_tests_that_matter(&own, &change.edits) } else { Vec::new() };
        let mut new_tests = self.partly(&new_tree, check, &new_part, &own[0]).await?;
        if new_tests.partial && !self.shows_enough(check, change, &new_tests, &new_part, only_test_files).await? {
            new_tests = self.trials.results(&new_tree, check).await?;
        }

        let trees = [base, candidate, old_tree, new_tree];
        let mut all = [Arc::clone(&own[0]), Arc::clone(&own[1]), old_tests, new_tests];
        let is_goal = |id: &str| self.terms.is_goal(id);
        let compare = |all: &[Arc<Results>; 4], judgement: &mut Judgement| {
            let own = Own { command: &check.command, base: &all[0], candidate: &all[1], is_goal: &is_goal };
            let (edits, sides, drivers) = (&change.edits, &sides, &drivers[..]);
            Runs { own, old_tests: &all[2], new_tests: &all[3], edits, sides, drivers }.judge(judgement);
        };
        let (mut draft, first) = (Judgement::default(), all.clone());
        compare(&all, &mut draft);
        if change.rigour == Rigour::Full {
            let witnesses: Vec<String> =
                draft.witnesses.iter().map(|it| it.test.clone()).take(MOST_WITNESSES_RERUN).collect();
            let rewritten = draft.alarms.iter().filter(|alarm| alarm.kind == AlarmKind::Rewritten);
            let rewritten: Vec<String> = rewritten.flat_map(|alarm| alarm.tests.clone()).collect();
            for (at, suspects) in [(3, &witnesses), (1, &witnesses), (2, &rewritten)] {
                let settled = self.trials.settle(&trees[at], check, Arc::clone(&all[at]), suspects).await?;
                for twin in (0..4).filter(|twin| trees[*twin] == trees[at]) {
                    all[twin] = Arc::clone(&settled);
                }
            }
        }
        if all.iter().zip(&first).any(|(settled, first)| !Arc::ptr_eq(settled, first)) {
            draft = Judgement::default();
            compare(&all, &mut draft);
        }
        if change.rigour == Rigour::Full && draft.alarms.is_empty() && trees[2] != trees[1] {
            let own = Own { command: &check.command, base: &all[0], candidate: &all[1], is_goal: &is_goal };
            let runs = Runs {
                own,
                old_tests: &all[2],
                new_tests: &all[3],
                edits: &change.edits,
                sides: &sides,
                drivers: &drivers,
            };
            let suspects = disarmed::suspects(&runs);
            if !suspects.is_empty() && (!is_slow || is_confined) {
                (self.on_step)("checking that the edited tests can still fail");
                let versions = [&trees[2], &trees[1]];
                if let Some(results) = canary::run(&mut self.trials, check, versions, &suspects, old_part).await? {
                    disarmed::raise(&runs, &suspects, &results, &mut draft);
                }
            }
        }
        // Two checks may run the same tests.
        draft.alarms.retain(|alarm| !judgement.alarms.contains(alarm));
        draft.notes.retain(|note| !judgement.notes.contains(note));
        judgement.alarms.extend(draft.alarms);
        let is_asked_for = |witness: &Witness| self.is_asked_for(check, change, &all, &witness.test);
        let (asked_for, witnesses) = draft.witnesses.into_iter().partition(is_asked_for);
        judgement.witnesses.extend::<Vec<_>>(asked_for);
        let claim = Claim { witnesses, sides, old_code: trees[3].clone(), on_old_code: Arc::clone(&all[3]) };
        judgement.flaky.extend(draft.flaky);
        judgement.notes.extend(draft.notes);
        if let Some((_, runs)) = self.runs.iter_mut().find(|(known, _)| known.command == check.command) {
            *runs = all.into();
        }
        Ok(claim)
    }

    /// Whether a person made this test's passing the goal, or must approve its repair. It then need show no more.
    fn is_asked_for(&self, check: &Check, change: &Change, runs: &[Arc<Results>; 4], id: &str) -> bool {
        let [base, _, old_tests, _] = runs;
        let has_failed = base.outcome(id) == Some(Outcome::Failed);
        let was_red = has_failed || (base.did_not_load(id) && !change.edits.rewrites(id));
        id == check.command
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
