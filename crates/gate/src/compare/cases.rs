//! Tells the cases of a parametrised test that were taken out from those that only got another number.

use std::collections::BTreeMap;

use protocol::AlarmKind;
use syntax::Language;

use super::{OwnRuns, Runs, WeakenedTest};
use crate::results::{Outcome, function, place};

/// Corrects the findings about functions whose ids vanished. Each such function keeps at least one finding.
pub(super) fn recount(runs: &Runs<'_>, weakened: &mut Vec<WeakenedTest>) {
    let mut functions: BTreeMap<String, Vec<WeakenedTest>> = BTreeMap::new();
    for finding in weakened.drain(..) {
        functions.entry(function(&finding.1).to_owned()).or_default().push(finding);
    }
    for (function, findings) in functions {
        let corrected = corrected(runs, &function, &findings);
        weakened.extend(if corrected.is_empty() { findings } else { corrected });
    }
}

fn corrected(runs: &Runs<'_>, function: &str, findings: &[WeakenedTest]) -> Vec<WeakenedTest> {
    let OwnRuns { base, candidate, .. } = runs.own;
    let holds = |id: &str| matches!(runs.old_tests.outcome(id), Some(Outcome::Passed | Outcome::Flaky));
    let has_vanished =
        |(kind, id): &WeakenedTest| *kind != AlarmKind::Skipped && id != function && candidate.outcome(id).is_none();
    let (mut vanished, mut kept): (Vec<WeakenedTest>, Vec<WeakenedTest>) =
        findings.iter().cloned().partition(has_vanished);
    // `\` follows `[` in ASCII.
    let cases = candidate.cases.range(format!("{function}[")..format!("{function}\\"));
    let appeared = cases.filter(|(id, case)| case.outcome == Outcome::Passed && base.outcome(id).is_none());
    let mut new_shapes: Vec<String> = appeared.map(|(id, _)| shape(id)).collect();
    // A case that fails as it was written is the likeliest to have been taken out, so it is paired last.
    vanished.sort_by_key(|(_, id)| !holds(id));
    for (kind, id) in vanished {
        let own_shape = shape(&id);
        let twin = new_shapes.iter().position(|other| *other == own_shape).map(|at| new_shapes.swap_remove(at));
        if twin.is_some() || kind == AlarmKind::Rewritten {
            if !holds(&id) {
                kept.push((AlarmKind::Rewritten, id));
            }
            continue;
        }
        // The last number vanishes when an earlier case is taken out, and the next case inherits that one's number.
        let is_taken_out =
            |(other_kind, other): &&mut WeakenedTest| *other_kind == AlarmKind::Rewritten && shape(other) == own_shape;
        match kept.iter_mut().find(is_taken_out).filter(|_| holds(&id)) {
            Some(finding) => finding.0 = kind,
            None => kept.push((kind, id)),
        }
    }
    kept.sort_by(|one, other| one.1.cmp(&other.1));
    kept
}

/// A case without the numbers that runners make up: pytest's `value3`, Go's `#01` and JUnit's `[3]`.
fn shape(id: &str) -> String {
    let is_python = Language::of(place(id)) == Some(Language::Python);
    let mut shape = String::new();
    for character in id[function(id).len()..].chars() {
        let follows_name = shape.ends_with(|last: char| last.is_alphabetic() || matches!(last, '_' | '#'));
        let is_counter = character.is_ascii_digit() && (follows_name || (!is_python && shape == "["));
        if !is_counter {
            shape.push(character);
        }
    }
    shape.replace('#', "")
}
