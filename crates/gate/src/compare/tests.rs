//! Properties of the comparison over random results. Real runners are tested through the command line.

use protocol::{Judgement, Verdict};

use super::{OwnRuns, Runs};
use crate::change::edits::Edits;
use crate::change::split::Split;
use crate::results::{Outcome, Results};

fn random_results(random: &mut fastrand::Rng) -> Results {
    let mut results = Results { by_test: true, ..Results::default() };
    for number in 0..4 {
        let outcomes = [Outcome::Passed, Outcome::Passed, Outcome::Passed, Outcome::Failed, Outcome::Skipped];
        if random.u8(..8) > 0 {
            results.add(format!("t{}.py::test_{number}", number % 2), random.choice(outcomes).unwrap(), String::new());
        }
    }
    let is_red = results.with(Outcome::is_red).next().is_some();
    results.status = Some(i32::from(is_red));
    results.incomplete = (random.u8(..20) == 0).then(|| "cut off".into());
    results
}

fn judge([base, candidate, old_tests, new_tests]: [&Results; 4]) -> Judgement {
    let mut judgement = Judgement::default();
    let own = OwnRuns { command: "check", base, candidate, is_goal: &|_| false };
    own.judge(&mut judgement);
    Runs { own, old_tests, new_tests, edits: &Edits::default(), split: &Split::default(), drivers: &[] }
        .judge(&mut judgement);
    judgement
}

#[test]
fn nothing_gets_through_that_loses_or_bends_a_passing_test() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut through = 0;
    for _ in 0..20_000 {
        let [base, candidate, old_tests, new_tests] = [(); 4].map(|()| random_results(&mut random));
        let judgement = judge([&base, &candidate, &old_tests, &new_tests]);
        if judgement.verdict() < Verdict::Passed {
            continue;
        }
        through += 1;
        assert!(candidate.incomplete.is_none());
        for id in base.with(|outcome| outcome == Outcome::Passed) {
            assert_eq!([candidate.outcome(id), old_tests.outcome(id)], [Some(Outcome::Passed); 2], "{id}");
        }
        for witness in &judgement.witnesses {
            assert_eq!(candidate.outcome(&witness.test), Some(Outcome::Passed));
            assert!([&base, &new_tests].iter().any(|run| run.outcome(&witness.test) != Some(Outcome::Passed)));
        }
    }
    assert!(through > 200, "only {through} cases got through");
}

#[test]
fn results_that_do_not_change_raise_nothing_and_prove_nothing() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..2000 {
        let results = Results { incomplete: None, ..random_results(&mut random) };
        let judgement = judge([&results; 4]);
        assert!(judgement.failures.is_empty() && judgement.alarms.is_empty() && judgement.witnesses.is_empty());
    }
}
