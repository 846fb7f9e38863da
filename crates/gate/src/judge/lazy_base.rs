//! Does without a whole run of the base, where the candidate is green and brings tests of its own.
//!
//! The base is then needed only to show that no test has gone, or is newly skipped. So its tests are listed, and those
//! that pass on the candidate are assumed to have passed there. The assumption stands only if the change ends proven
//! with no alarm. Otherwise it is judged again, with the real base.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join;
use protocol::Judgement;
use syntax::Language;
use workspace::Tree;

use crate::change::edits::{Edit, Version, is_test};
use crate::change::related::holds_tests;
use crate::change::split::configures_runner;
use crate::change::{Change, Thoroughness};
use crate::check::Check;
use crate::error::Result;
use crate::execution::CheckExecutor;
use crate::results::{Outcome, Results, function, place};
use crate::runner::{Listing, Request};

/// Above this share of the suite's time, a part of the base costs about as much as the whole, which can be cached.
const LARGEST_SHARE: f32 = 0.7;
/// With more test files than this, parsing them is no cheaper than running the base beside the candidate.
const MOST_FILES: usize = 2000;

/// Whether it is worth waiting for the candidate's results before the base is run.
pub(super) fn is_likely(executor: &CheckExecutor, check: &Check, change: &Change) -> bool {
    let abilities = check.runner.abilities();
    let gains_a_test = |(path, edit): (&String, &Edit)| {
        holds_tests(path)
            && Language::of(path).is_some_and(|language| abilities.supports(language))
            && edit.gains_a_test()
    };
    executor.benches.is_wide()
        && change.thoroughness == Thoroughness::Full
        && abilities.listing != Listing::Impossible
        && !executor.is_limited(check)
        && !change.edits.0.iter().any(|(path, edit)| configures_runner(path, edit))
        && change.edits.0.iter().any(gains_a_test)
}

/// Whether a judgement that rests on an assumed base must be made again.
pub(super) fn is_in_doubt(judgement: &Judgement, has_witness: bool) -> bool {
    judgement.failures.is_empty() && (!has_witness || !judgement.alarms.is_empty())
}

/// Gives the executor assumed results for the base, if that is sound and saves time.
pub(super) async fn assume(executor: &CheckExecutor, check: &Check, change: &Change) -> Result<()> {
    executor.load_cached(check).await?;
    if executor.known_on_base(check).is_some() || !is_likely(executor, check, change) {
        return Ok(());
    }
    let mut own_run = Box::pin(executor.results(&change.tree.id, check));
    let own = tokio::select! {
        biased;
        own = &mut own_run => own?,
        // Only the base's time can say whether the candidate hangs.
        () = executor.launcher.stalls.notified() => {
            executor.benches.add_spare();
            return try_join(own_run, executor.base_results(check)).await.map(drop);
        }
    };
    if !own.by_test || !own.is_green() || !own.is_worth_selecting() {
        return Ok(());
    }
    let base = match check.runner.abilities().listing {
        Listing::ByRunner => listed_by_runner(executor, check, &own).await?,
        Listing::FunctionsInSource | Listing::FilesInSource => listed_by_source(executor, check, change, &own).await?,
        Listing::Impossible => None,
    };
    if let Some(base) = base.filter(|base| base.is_green() && base.count(Outcome::Passed) > 0) {
        executor.set_assumed_base_results(check, Results { elapsed: own.elapsed, ..base });
    }
    Ok(())
}

/// The tests that the candidate skips are really run, since it matters whether the base skips them too.
async fn listed_by_runner(executor: &CheckExecutor, check: &Check, own: &Results) -> Result<Option<Results>> {
    let skipped: Vec<String> = own.with(|outcome| outcome == Outcome::Skipped).map(str::to_owned).collect();
    let base = executor.run(&executor.base, check, Request { lists_rest: true, ..Request::only(&skipped) }).await?;
    // A minimum of coverage fails on a part of the suite.
    Ok(base.status.is_some().then_some(Results { status: own.status, ..base }))
}

/// Only those tests are really run of which the source does not show that they are what the candidate ran.
async fn listed_by_source(
    executor: &CheckExecutor,
    check: &Check,
    change: &Change,
    own: &Results,
) -> Result<Option<Results>> {
    let base = &executor.project_env.base;
    let abilities = check.runner.abilities();
    let mut by_file: BTreeMap<&str, Vec<&String>> = BTreeMap::new();
    for id in own.cases.keys() {
        by_file.entry(place(id)).or_default().push(id);
    }
    let is_its = |path: &&String| Language::of(path).is_some_and(|language| abilities.supports(language));
    let test_files =
        base.files.iter().filter(is_its).filter(|path| holds_tests(path) || by_file.contains_key(path.as_str()));
    let test_files: Vec<String> = test_files.cloned().collect();
    if test_files.len() > MOST_FILES || by_file.keys().any(|path| !change.tree.has(path)) {
        return Ok(None);
    }

    let mut wanted: BTreeSet<String> = BTreeSet::new();
    for (path, declared) in test_files.iter().zip(declared_tests(base, &test_files)?) {
        let ran = by_file.get(path.as_str()).map_or(&[][..], Vec::as_slice);
        let is_plain = |id: &String| {
            let passed_once = own.cases.get(id).is_some_and(|case| case.outcome == Outcome::Passed && case.times == 1);
            passed_once && own.cases_of(id).count() == 1 && !change.edits.rewrites(id)
        };
        if abilities.listing == Listing::FunctionsInSource {
            wanted.extend(declared.iter().filter(|id| !is_plain(id)).cloned());
        } else if change.edits.0.contains_key(path) || declared.len() != ran.len() || !declared.iter().all(is_plain) {
            wanted.insert(path.clone());
        }
    }
    let wanted = Vec::from_iter(wanted);
    if own.share(&wanted) > LARGEST_SHARE {
        return Ok(None);
    }
    let part = match wanted.is_empty() {
        true => Results { by_test: true, ..Results::default() },
        false => executor.run(&executor.base, check, Request::only(&wanted)).await?,
    };
    let is_new = |id: &&String| change.edits.0.contains_key(place(id)) && change.edits.before(id).is_none();
    let new_tests = own.cases.keys().filter(is_new).map(|id| function(id).to_owned());
    let not_assumed: Vec<String> = wanted.into_iter().chain(new_tests).collect();
    Ok(part.by_test.then(|| part.completed_by(own, &not_assumed)))
}

/// The ids of the tests that each file declares.
fn declared_tests(tree: &Tree, paths: &[String]) -> Result<Vec<Vec<String>>> {
    let declared = |(path, text): (&String, Option<String>)| {
        let version = Version::new(path, text);
        let Some(source) = version.source() else { return Vec::new() };
        let tests = source.functions().into_iter().filter(|function| is_test(source, function));
        let tests = tests.filter(|test| source.language() != Language::Go || !test.name.starts_with("Benchmark"));
        tests.map(|test| [vec![path.clone()], test.scope, vec![test.name]].concat().join("::")).collect()
    };
    Ok(paths.iter().zip(tree.texts(paths)?).map(declared).collect())
}
