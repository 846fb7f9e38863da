//! A green run is also green if it never saw the change, so a verdict needs evidence that it did.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use protocol::{Judgement, Verdict, Witness};
use workspace::Tree;

use super::mixed_runs::MOST_WITNESSES_RERUN;
use super::runs::CheckRuns;
use crate::change::Change;
use crate::change::differences::{Difference, Differences};
use crate::change::file_kind::FileKind;
use crate::change::split::{Split, SplitHints};
use crate::check::Check;
use crate::error::Result;
use crate::evidence::measure;
use crate::evidence::reach::{CandidateRun, ReachAnalysis, ReachGap, Tracer, uncommitted_import};
use crate::evidence::witness::{WitnessCandidates, WitnessFilter};
use crate::execution::CheckExecutor;
use crate::execution::related;
use crate::faults::excuses::{self, Unstarted};
use crate::faults::skips;
use crate::policy::GatePolicy;
use crate::results::{FAST_SUITE, Outcome, place};
use crate::runner::Repeat;

/// What the judgement of a change has still to weigh once its runs are made.
pub(super) struct Pending {
    pub tracer: Tracer,
    /// The candidate witnesses of each check, in the order of the checks.
    pub all_candidates: Vec<WitnessCandidates>,
    pub gaps: Vec<ReachGap>,
}

/// Settles the witnesses, what ran of each file, and which failures are excused.
pub(super) async fn weigh(
    executor: &CheckExecutor,
    policy: &GatePolicy,
    runs: &[CheckRuns],
    change: &Change,
    changes: &Differences<'_>,
    Pending { tracer, all_candidates, mut gaps }: Pending,
    judgement: &mut Judgement,
) -> Result<()> {
    let project_env = Arc::clone(&executor.project_env);
    let runs: Vec<CandidateRun<'_>> =
        runs.iter().map(|runs| CandidateRun { check: &runs.check, own: &runs.candidate }).collect();

    let mut analysis = ReachAnalysis::new(change, changes, &runs, &tracer);
    let mut filters = Vec::new();
    for (ran, candidates) in runs.iter().zip(&all_candidates) {
        let mut filter = WitnessFilter::new(ran.check, change, changes, candidates);
        if !candidates.witnesses.is_empty() {
            filter.try_wrong_code(executor).await?;
        }
        let tests = filter.tests();
        if let Some(tracer) = &candidates.old_tests_tracer {
            analysis.trace_old_tests(executor, ran, tracer).await?;
        }
        if !candidates.traced.is_empty() {
            analysis.trace(executor, ran, &candidates.traced, Repeat::Once).await?;
        }
        // The reruns of the witnesses have made this run, unless some of them were discounted since.
        let is_rerun = tests.len() == candidates.witnesses.len() && tests.len() <= MOST_WITNESSES_RERUN;
        let repeat = if is_rerun { Repeat::Once } else { Repeat::Never };
        let trace = if tests.is_empty() { None } else { analysis.trace(executor, ran, &tests, repeat).await? };
        filters.push((filter, trace));
    }
    analysis.complete(executor).await?;
    for (mut filter, trace) in filters {
        if let Some(trace) = trace {
            filter.require_execution(&trace, &analysis);
        }
        let (witnesses, discounted) = filter.finish();
        judgement.witnesses.extend(witnesses);
        judgement.discounted.extend(discounted);
    }
    order(&mut judgement.witnesses);

    let unstarted =
        runs.iter().flat_map(|ran| excuses::unstarted(&change.tree, ran.check, ran.own, &judgement.excused));
    let skipped = runs.iter().flat_map(|ran| skips::only_in_sandbox(&project_env, &change.tree, ran.own));
    let mut unstarted: Vec<Unstarted> = unstarted.chain(skipped).collect();
    // The first line of the report names one cause, which should be the commonest.
    unstarted.sort_by_key(|group| std::cmp::Reverse(group.tests.len()));
    gaps.extend(judge_unstarted(executor, change, changes, &unstarted, judgement).await?);
    if let Some(ran) = runs.iter().find(|ran| ran.own.outcome(&ran.check.command) == Some(Outcome::Failed)) {
        let why = format!("`{}` fails with and without the change", ran.check.command);
        gaps.push(ReachGap { paths: code_paths(changes), why });
    }
    analysis.report(executor, &gaps, judgement).await?;
    let is_sound = judgement.failures.is_empty() && judgement.unverified.is_none();
    if is_sound && policy.goal.is_none() && policy.options.coverage.is_none() && minimum(executor, policy).is_none() {
        let is_cheap = runs.iter().map(|ran| ran.own.elapsed).sum::<Duration>() <= FAST_SUITE;
        judgement.coverage = analysis.coverage(executor, is_cheap).await?;
    }
    // A script that a check runs is a test, whatever its name.
    for (_, candidates) in runs.iter().zip(&all_candidates).filter(|(ran, _)| !ran.own.by_test) {
        for file in &mut judgement.files {
            file.is_test |= candidates.split.tests.contains(&file.path);
        }
    }
    if let Some(path) = uncommitted_import(&project_env.base, &change.edits, &project_env.ignored) {
        let why = format!("the change imports {path}, which git ignores. Commit it with `git add --force`.");
        judgement.unverified.get_or_insert(why);
    }
    // An untracked file with a secret is there on the base too, so a test that it breaks would be excused.
    let held_back = project_env.private.iter().find(|path| FileKind::of(path) == FileKind::Code);
    if let Some(path) = held_back.filter(|_| policy.goal.is_none() && !judgement.excused.is_empty()) {
        judgement.unverified.get_or_insert(format!(
            "tests fail with and without the change, and {path} is there in both, as it is untracked and holds a \
             secret. Take the secret out, or `git add` the file."
        ));
    }
    if !project_env.backend.mounts() && judgement.verdict() == Verdict::Passed && judgement.reaches_no_code() {
        judgement.unverified = Some(
            "the checks read none of the changed files, so without a sandbox they may be running another copy of \
             the code"
                .into(),
        );
    }
    Ok(())
}

/// Each test once, as two checks may run it, and the strongest first.
fn order(witnesses: &mut Vec<Witness>) {
    witnesses.sort_by_key(|witness| witness.kind);
    let mut seen = BTreeSet::new();
    witnesses.retain(|witness| seen.insert(witness.test.clone()));
}

/// Tests that could not start leave the change unverified, unless it is beyond their reach.
async fn judge_unstarted(
    executor: &CheckExecutor,
    change: &Change,
    changes: &Differences<'_>,
    unstarted: &[Unstarted],
    judgement: &mut Judgement,
) -> Result<Option<ReachGap>> {
    let tests: BTreeSet<&String> = unstarted.iter().flat_map(|group| &group.tests).collect();
    judgement.excused.retain(|id| !tests.contains(id));
    judgement.unstarted = tests.into_iter().cloned().collect();
    if unstarted.is_empty() {
        return Ok(None);
    }
    let related = match changes.is_inert() {
        true => Some(Vec::new()),
        false => related::test_files(executor, change).await?,
    };
    let mut gap = None;
    for group in unstarted {
        let may_reach = |id: &&String| !changes.is_inert() && is_among(&change.tree, id, related.as_deref());
        let reaching: Vec<&String> = group.tests.iter().filter(may_reach).collect();
        if reaching.is_empty() || gap.is_some() {
            judgement.notes.push(group.explain(&Vec::from_iter(&group.tests)));
            continue;
        }
        let why = group.explain(&reaching);
        judgement.unverified.get_or_insert_with(|| format!("the change could break tests that do not run here: {why}"));
        gap = Some(ReachGap { paths: code_paths(changes), why });
    }
    Ok(gap)
}

fn code_paths(changes: &Differences<'_>) -> Vec<String> {
    let code =
        changes.iter().filter(|(_, difference)| matches!(difference, Difference::Source(_) | Difference::Opaque));
    code.map(|(path, _)| path.to_owned()).collect()
}

/// Whether the test is in one of those files. `None` stands for all, and so does a test whose file is not known.
fn is_among(tree: &Tree, id: &str, files: Option<&[String]>) -> bool {
    let Some(files) = files else { return true };
    let place = place(id);
    let package = if place == "." { String::new() } else { format!("{place}/") };
    if tree.has(place) {
        files.iter().any(|file| file == place) || syntax::Language::of(place) == Some(syntax::Language::Rust)
    } else {
        tree.under(&package).next().is_none() || files.iter().any(|file| file.starts_with(&package))
    }
}

fn minimum(executor: &CheckExecutor, policy: &GatePolicy) -> Option<u8> {
    policy.options.min_coverage.or(executor.project_env.settings.min_coverage)
}

/// Measures coverage with the project's tool, and undoes hunks, where that is asked for.
pub(super) async fn measure(
    executor: &CheckExecutor,
    policy: &GatePolicy,
    checks: &[Check],
    change: &Change,
    judgement: &mut Judgement,
) -> Result<()> {
    let project_env = Arc::clone(&executor.project_env);
    let options = &policy.options;
    let minimum = minimum(executor, policy);
    let wants_coverage = minimum.is_some() || options.coverage == Some(true);
    if (wants_coverage || options.mutate) && judgement.failures.is_empty() && judgement.unverified.is_none() {
        let split = Split::of(&change.edits, [&project_env.base, &change.tree], &SplitHints::default());
        let code = measure::changed_code(&change.edits, &split);
        if wants_coverage && !code.is_empty() {
            measure::cover(executor, checks, change, &code, minimum, judgement).await?;
        }
        if options.mutate {
            let related = related::test_files(executor, change).await?.unwrap_or_default();
            measure::mutate(executor, checks, change, &code, &related, judgement).await?;
        }
    }
    Ok(())
}
