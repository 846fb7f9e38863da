//! Where probes say nothing, a file is broken on purpose, to see whether any check reads it.

use std::collections::BTreeSet;

use syntax::Language;
use workspace::paths::file_name;

use super::CandidateRun;
use crate::change::Change;
use crate::error::Result;
use crate::execution::CheckExecutor;
use crate::results::Outcome;
use crate::runner::Request;

const MOST_ROUNDS: usize = 8;
/// No language can parse it.
const GARBAGE: &str = "\n) ( ] broken on purpose [\n";

#[derive(Default)]
pub(super) struct CorruptionResults<'a> {
    pub noticed: BTreeSet<&'a str>,
    /// The files that were still in doubt after the last round.
    pub undecided: BTreeSet<&'a str>,
}

/// Many files are broken at once. Compilers name the ones that they trip over, and the rest are tried again.
pub(super) async fn find_noticed<'a>(
    executor: &CheckExecutor,
    runs: &[CandidateRun<'_>],
    change: &Change,
    paths: Vec<&'a str>,
) -> Result<CorruptionResults<'a>> {
    let mut corruptions = CorruptionResults::default();
    let mut groups = vec![paths];
    let mut rounds = 0;
    while let Some(mut group) = groups.pop() {
        if group.is_empty() {
            continue;
        }
        if rounds == MOST_ROUNDS {
            corruptions.undecided.extend(group);
            continue;
        }
        rounds += 1;
        let Some(failure_output) = failure_output(executor, runs, change, &group).await? else { continue };
        let has_namesake = |path: &str| group.iter().any(|other| *other != path && file_name(other) == file_name(path));
        let is_named = |path: &&str| {
            let name = if has_namesake(path) { path } else { file_name(path) };
            group.len() == 1
                || failure_output.contains(&format!("{name}:"))
                || failure_output.contains(&format!("{name}\""))
        };
        let (named, rest): (Vec<&str>, Vec<&str>) = group.iter().copied().partition(is_named);
        if named.is_empty() {
            groups.push(group.split_off(group.len() / 2));
            groups.push(group);
        } else {
            corruptions.noticed.extend(named);
            groups.push(rest);
        }
    }
    Ok(corruptions)
}

/// What the first check printed that fares worse with those files broken.
async fn failure_output(
    executor: &CheckExecutor,
    runs: &[CandidateRun<'_>],
    change: &Change,
    paths: &[&str],
) -> Result<Option<String>> {
    let corrupted = |path: &&str| {
        let text = change.edits.0[*path].after.text.as_deref().unwrap_or_default();
        // A shell reads only as far as it gets, while Go must still find the file's build tags at its top.
        let kept = match Language::of(path) {
            Some(_) => text,
            None => {
                text.lines().next().filter(|line| line.starts_with("#!") || line.starts_with("<?")).unwrap_or_default()
            }
        };
        ((*path).to_owned(), format!("{kept}{GARBAGE}").into_bytes())
    };
    let tree =
        executor.project_env.repo.with_files(&change.tree.id, &paths.iter().map(corrupted).collect::<Vec<_>>())?;
    for CandidateRun { check, own } in super::likeliest_first(runs, paths) {
        let is_green = own.status == Some(0) && own.with(|outcome| outcome >= Outcome::Flaky).next().is_none();
        let results = executor.run(&tree, check, Request { stop_at_failure: is_green, ..Request::default() }).await?;
        if results.count(Outcome::Passed) < own.count(Outcome::Passed) || (is_green && results.status != Some(0)) {
            let outputs = results.cases.values().map(|case| case.output.as_str());
            return Ok(Some(outputs.chain([results.output.as_str()]).collect()));
        }
    }
    Ok(None)
}
