//! Notes what a reviewer should look at, though it stops nothing.

use std::collections::BTreeSet;

use protocol::text::{count, some_of};

use super::tokens::numberless;
use super::{OwnRuns, Runs, scaffold};
use crate::change::edits::only_grew;
use crate::faults::output::last_error;
use crate::results::{Outcome, Results, function};

pub(super) fn notes(runs: &Runs<'_>, alarmed: &BTreeSet<&str>) -> Vec<String> {
    let OwnRuns { base, candidate, .. } = runs.own;
    let functions = |outcome| {
        let tests = runs.unsettled(candidate).filter(move |(_, case)| case.outcome == outcome);
        tests.map(|(id, _)| id.as_str()).filter(|id| !alarmed.contains(id))
    };
    let is_weaker = |id: &&str| {
        let sources = runs.edits.before(id).zip(runs.edits.after(id));
        base.cases_of(id).next().is_some()
            && sources.is_some_and(|(old, new)| old.checks() > 0 && !only_grew(&old.body, &new.body))
    };
    let weaker: BTreeSet<&str> = functions(Outcome::Passed).map(function).filter(is_weaker).collect();
    let skipped = functions(Outcome::Skipped).filter(|id| base.outcome(id).is_none() || runs.edits.rewrites(id));
    let dropped = base.with(|outcome| outcome == Outcome::Skipped).filter(|id| runs.edits.before(id).is_some());
    let fails_otherwise = |id: &&str| {
        let error = |results: &Results| results.cases.get(*id).map(|case| numberless(last_error(&case.output)));
        // Go's tests go on after a failure, and print a line for each.
        let complaints =
            |results: &Results| results.cases.get(*id).map(|case| case.output.matches("_test.go:").count());
        base.outcome(id) == Some(Outcome::Failed)
            && (error(base) != error(candidate) || complaints(base) < complaints(candidate))
    };
    let groups = [
        ("excused, but failing with another error now", functions(Outcome::Failed).filter(fails_otherwise).collect()),
        ("edited, but still passing as first written", Vec::from_iter(weaker)),
        ("new or edited, but skipped here", skipped.filter(|_| candidate.by_test).collect()),
        ("removed, but already skipped here", dropped.filter(|id| runs.edits.after(id).is_none()).collect()),
    ];
    let groups = groups.into_iter().filter(|(_, tests)| !tests.is_empty());
    let notes = groups.map(|(what, tests)| format!("{} {what}: {}", count(tests.len(), "test"), some_of(&tests, 5)));
    let edited = runs.split.tests.iter().chain(&runs.split.mixed).filter(|path| runs.edits.0.contains_key(*path));
    let laxer = edited.filter(|path| alarmed.is_empty() && scaffold::asserts_less(runs, path));
    notes.chain(laxer.map(|path| format!("the tests' helpers in {path} assert less than they did"))).collect()
}
