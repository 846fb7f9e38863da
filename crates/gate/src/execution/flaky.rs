//! Runs again the tests that a verdict would rest on. One that both passes and fails neither proves nor rejects.

use std::borrow::Cow;
use std::sync::Arc;

use protocol::Oid;

use super::CheckExecutor;
use crate::check::Check;
use crate::error::Result;
use crate::results::{Outcome, Results};
use crate::runner::Request;

pub(crate) const RERUNS: usize = 2;
/// When more tests than this agree, chance is not the cause.
const MOST_SUSPECTS: usize = 50;

/// The tree's `first` results, with those of the suspects that come out otherwise in a rerun marked as flaky.
pub(crate) async fn settle(
    executor: &CheckExecutor,
    tree: &Oid,
    check: &Check,
    first: Arc<Results>,
    suspects: &[String],
) -> Result<Arc<Results>> {
    settle_with(executor, tree, check, first, suspects, None).await
}

/// Lists the suspects whose reruns could change a verdict.
pub(crate) fn worth_rerunning(first: &Results, suspects: &[String]) -> Vec<String> {
    let decided: Vec<String> = suspects.iter().filter(|id| is_decided(first.outcome(id))).cloned().collect();
    if decided.len() > MOST_SUSPECTS || first.incomplete.is_some() { Vec::new() } else { decided }
}

/// Settles as [`settle`] does. `rerun` is a run of the suspects that has been made, and counts with its repeats.
pub(crate) async fn settle_with(
    executor: &CheckExecutor,
    tree: &Oid,
    check: &Check,
    first: Arc<Results>,
    suspects: &[String],
    rerun: Option<&Results>,
) -> Result<Arc<Results>> {
    let mut steady = worth_rerunning(&first, suspects);
    let mut flaky: Vec<String> = Vec::new();
    for run in [&*first].into_iter().chain(rerun) {
        flaky.extend(steady.extract_if(.., |id| run.repeats.iter().any(|repeat| differ(run, repeat, id))));
    }
    let mut made = first.repeats.iter().chain(rerun).chain(rerun.into_iter().flat_map(|rerun| &rerun.repeats));
    for _ in 0..RERUNS {
        if steady.is_empty() {
            break;
        }
        let mut again = match made.next() {
            Some(again) => Cow::Borrowed(again),
            None => Cow::Owned(executor.run(tree, check, Request::only(&steady)).await?),
        };
        // A test that depends on the others is not flaky, so a flip counts only in the same company.
        let ran = |results: &Results| results.cases.values().filter(|case| case.times > 0 && !case.inferred).count();
        if ran(&again) < ran(&first) && steady.iter().any(|id| differ(&first, &again, id)) {
            again = Cow::Owned(executor.run(tree, check, Request::default()).await?);
        }
        flaky.extend(steady.extract_if(.., |id| differ(&first, &again, id)));
    }
    if flaky.is_empty() {
        return Ok(first);
    }
    let mut settled = Results::clone(&first);
    for id in &flaky {
        settled.cases.entry(id.clone()).and_modify(|case| {
            case.outcome = Outcome::Flaky;
            case.failures = 0;
        });
    }
    Ok(executor.remember(tree, check, settled))
}

fn is_decided(outcome: Option<Outcome>) -> bool {
    matches!(outcome, Some(Outcome::Passed | Outcome::Failed))
}

fn differ(one: &Results, other: &Results, id: &str) -> bool {
    is_decided(one.outcome(id)) && is_decided(other.outcome(id)) && one.outcome(id) != other.outcome(id)
}

/// Reruns find what the first run left behind, and the user's own run would not. So a test that passes on the base
/// and seems flaky here is run once more on fresh files, and if it fails there again, its failure stands.
pub(crate) async fn confirm_flaky(
    executor: &CheckExecutor,
    tree: &Oid,
    check: &Check,
    [base, first]: [&Results; 2],
    settled: Arc<Results>,
) -> Result<Arc<Results>> {
    let is_new = |id: &&str| base.outcome(id) == Some(Outcome::Passed) && first.outcome(id) == Some(Outcome::Failed);
    let suspects: Vec<&str> = settled.with(|outcome| outcome == Outcome::Flaky).filter(is_new).collect();
    if suspects.is_empty() {
        return Ok(settled);
    }
    let mut bench = executor.benches.fresh(tree).await?;
    let (fresh, _) = executor.run_on(&mut bench, tree, check, Request::default()).await?;
    let mut confirmed = Results::clone(&settled);
    for id in suspects.into_iter().filter(|id| fresh.outcome(id) == Some(Outcome::Failed)) {
        confirmed.cases.insert(id.to_owned(), first.cases[id].clone());
    }
    Ok(executor.remember(tree, check, confirmed))
}
