//! Does without a whole run of the base, where the candidate is green and brings tests of its own.
//!
//! The base is then needed only to show that no test has gone, or is newly skipped. So its tests are listed, and those
//! that pass on the candidate are assumed to have passed there. The assumption stands only if the change ends proven
//! with no alarm. Otherwise it is judged again, with the real base.

use std::collections::{HashMap, HashSet};

use futures_util::future::try_join;
use protocol::Judgement;
use syntax::Language;

use crate::change::edits::{Edit, Version};
use crate::change::related::holds_tests;
use crate::change::split::configures_runner;
use crate::change::{Change, Thoroughness};
use crate::check::Check;
use crate::error::Result;
use crate::execution::CheckExecutor;
use crate::results::{Outcome, Results, function, place};
use crate::runner::{self, Listing, Request};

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
        && !runner::likely_isolates_files(&check.command, &executor.project_env.base)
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
        Listing::ByRunnerIfShared if own.shares_state => listed_by_runner(executor, check, &own).await?,
        Listing::FromSource => listed_from_source(executor, check, change, &own).await?,
        Listing::ByRunnerIfShared | Listing::Impossible => None,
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

/// Go's tests are really run unless the source shows that each is one test, which the candidate ran as it was.
async fn listed_from_source(
    executor: &CheckExecutor,
    check: &Check,
    change: &Change,
    own: &Results,
) -> Result<Option<Results>> {
    let base = &executor.project_env.base;
    let mut paths: Vec<String> = base.grep(&["*.go"], "\"testing\"").into_iter().map(|(path, _)| path).collect();
    paths.extend(base.files.iter().filter(|path| path.ends_with("_test.go")).cloned());
    paths.sort();
    paths.dedup();
    if paths.len() > MOST_FILES || own.cases.keys().any(|id| !change.tree.has(place(id))) {
        return Ok(None);
    }
    let files: Vec<Version> =
        paths.iter().zip(base.texts(&paths)?).map(|(path, text)| Version::new(path, text)).collect();
    let with_subtests = may_start_subtests(&files);
    let mut wanted = Vec::new();
    for file in files.iter().filter(|file| file.path.ends_with("_test.go")) {
        for test in file.tests().into_iter().filter(|test| !test.name.starts_with("Benchmark")) {
            let id = format!("{}::{}", file.path, test.name);
            let is_alone = own.cases_of(&id).eq([(Outcome::Passed, 1)]) && !with_subtests.contains(test.name.as_str());
            if !is_alone || test.name.starts_with("Fuzz") || change.edits.rewrites(&id) {
                wanted.push(id);
            }
        }
    }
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

/// The names of the functions that call `Run`, directly or through others. A list of cases that has become empty leaves
/// no sign of them in the candidate's results.
fn may_start_subtests(files: &[Version]) -> HashSet<&str> {
    let mut callers: HashMap<&str, Vec<&str>> = HashMap::new();
    for function in files.iter().flat_map(|file| file.functions().values().flatten()) {
        for token in &function.body {
            callers.entry(token).or_default().push(&function.name);
        }
    }
    let mut found = HashSet::new();
    let mut pending = vec!["Run"];
    while let Some(name) = pending.pop() {
        pending.extend(callers.get(name).into_iter().flatten().filter(|caller| found.insert(**caller)));
    }
    found
}
