//! Tells a test that was moved or renamed from one that was removed.

use std::collections::{BTreeSet, HashMap};

use super::Runs;
use super::tokens::numberless;
use crate::change::edits::{TestSource, only_grew};
use crate::results::{Outcome, Results, function, name, place};

/// Selects the vanished functions that pair one to one with a new one of the same name or body, which only grew. The
/// `unrun` ones must not have changed at all.
pub(super) fn pair<'a>(runs: &Runs<'_>, vanished: &BTreeSet<&'a str>, unrun: &BTreeSet<&'a str>) -> BTreeSet<&'a str> {
    if vanished.is_empty() && unrun.is_empty() {
        return BTreeSet::new();
    }
    let base = runs.own.base;
    let candidate = runs.own.candidate;
    let functions: BTreeSet<&str> = candidate.cases.keys().map(|id| function(id)).collect();
    let mut by_name: HashMap<&str, Vec<(&str, &TestSource)>> = HashMap::new();
    let mut by_body: HashMap<Vec<String>, Vec<(&str, &TestSource)>> = HashMap::new();
    for new in functions.into_iter().filter(|new| base.cases_of(new).next().is_none()) {
        if let Some(source) = runs.edits.after(new) {
            by_name.entry(name(new)).or_default().push((new, source));
            by_body.entry(anonymous(source)).or_default().push((new, source));
        }
    }
    let mut taken = BTreeSet::new();
    let mut has_twin = |old: &&str| {
        let Some(source) = runs.edits.before(old) else { return false };
        let mut twins = by_body.get(&anonymous(source)).into_iter().chain(by_name.get(name(old))).flatten();
        twins.any(|(new, twin)| {
            let is_alike = if unrun.contains(old) {
                source.tokens == twin.tokens
            } else {
                only_grew(&source.body, &twin.body) || anonymous(source) == anonymous(twin)
            };
            is_alike && passing(candidate, new) >= ran(base, old) && taken.insert(*new)
        })
    };
    vanished.union(unrun).copied().filter(|old| has_twin(old)).collect()
}

/// Keeps the vanished tests that did not just get another time or random number in their names. Those that did have
/// it in the base's own test files too, and as many of them pass as ever ran.
pub(super) fn drop_unsteady_names(runs: &Runs<'_>, vanished: &mut Vec<&str>) {
    let is_unsteady = |id: &&str| runs.old_tests.outcome(id).is_none() && function(id) == *id;
    if !vanished.iter().any(is_unsteady) {
        return;
    }
    let shape = |id: &str| format!("{}::{}", place(id), numberless(&id[place(id).len()..]));
    let count = |results: &Results, wanted: fn(Outcome) -> bool| {
        let mut counts: HashMap<String, usize> = HashMap::new();
        for id in results.with(wanted) {
            *counts.entry(shape(id)).or_default() += results.cases[id].times;
        }
        counts
    };
    let due = count(runs.own.base, |outcome| outcome != Outcome::Skipped);
    let passed = [runs.old_tests, runs.own.candidate].map(|run| count(run, |outcome| outcome == Outcome::Passed));
    vanished.retain(|id| {
        let shape = shape(id);
        !is_unsteady(id) || passed.iter().any(|counts| counts.get(&shape) < due.get(&shape).max(Some(&1)))
    });
}

/// The body, with numbers for the names of its variables.
fn anonymous(test: &TestSource) -> Vec<String> {
    let assigned = test.body.windows(2).filter(|pair| matches!(pair[1].as_str(), "=" | ":="));
    let variables: Vec<&String> = assigned.map(|pair| &pair[0]).collect();
    let name = |token: &String| {
        variables.iter().position(|variable| *variable == token).map_or_else(|| token.clone(), |at| format!("#{at}"))
    };
    test.body.iter().map(name).collect()
}

/// Whether a test with a new id has the body of one that the base had.
pub(super) fn is_moved(runs: &Runs<'_>, id: &str) -> bool {
    let Some(test) = runs.edits.after(id).filter(|_| runs.edits.before(id).is_none()) else { return false };
    runs.edits.0.values().flat_map(|edit| edit.before.functions().values().flatten()).any(|old| old.body == test.body)
}

pub(super) fn passing(results: &Results, function: &str) -> usize {
    let green = results.cases_of(function).filter(|(outcome, _)| matches!(outcome, Outcome::Passed | Outcome::Flaky));
    green.map(|(_, times)| times).sum()
}

pub(super) fn ran(results: &Results, function: &str) -> usize {
    results.cases_of(function).filter(|(outcome, _)| *outcome != Outcome::Skipped).map(|(_, times)| times).sum()
}
