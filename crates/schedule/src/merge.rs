//! Which finished children are gated together next, and what a child is told whose change cannot be merged.

use protocol::text::{clip, headline, some_of};
use protocol::{Defect, ErrorType, Judgement, Oid, Rework, Severity};

use crate::commitments;
use crate::job::Batch;
use crate::state::{Child, Phase, Run, StepWork};

/// A child is told the goals of at most this many siblings.
const MAX_SIBLING_GOALS: usize = 4;

/// Why a merge cannot land.
#[derive(Debug, Clone, Copy)]
pub enum MergeFailure<'a> {
    /// These files have conflicts.
    Conflicts(&'a [String]),
    /// The files merged, and the gate refused them.
    Refused(&'a Judgement),
}

pub(crate) fn next_batch(run: &Run) -> Option<Batch> {
    // Each child's pull request is merged by itself.
    let children = run.children.next_to_merge(run.spec.options.pr_per_step);
    (!children.is_empty()).then(|| batch_of(run, &children))
}

/// The child in the queue that a merge commit with those parents has merged.
pub fn batch_behind(run: &Run, parents: &[Oid]) -> Option<Batch> {
    let waiting = run.children.iter().filter(|child| matches!(child.phase, Phase::Queued | Phase::Deferred));
    waiting.map(|child| batch_of(run, &[child])).find(|batch| {
        let commits = batch.children.iter().map(|(_, result)| &result.commit);
        [&batch.onto].into_iter().chain(commits).eq(parents)
    })
}

fn batch_of(run: &Run, children: &[&Child]) -> Batch {
    let lead = children.first().and_then(|child| run.steps[run.step_of(child.name())?].work.as_deref());
    let named_result = |child: &&Child| Some((child.name().to_owned(), *child.result.clone()?));
    Batch {
        onto: lead.map_or(run.tip(), StepWork::helper_base).clone(),
        is_for_branch: lead.is_none(),
        children: children.iter().filter_map(named_result).collect(),
        checks: if lead.is_none() { run.steps.checks_so_far() } else { Vec::new() },
        existing: commitments::in_doubt(run),
    }
}

/// What goes back to the batch's one child. `files` is the merge that failed.
pub fn rework(run: &Run, batch: &Batch, files: Oid, failure: MergeFailure<'_>) -> Option<Rework> {
    let child = run.child(&batch.children.first()?.0)?;
    let conflicts = match failure {
        MergeFailure::Conflicts(paths) => paths.to_vec(),
        MergeFailure::Refused(_) => Vec::new(),
    };
    let mut defect = defect_of(failure, format!("M{}", child.failed_merges + 1))?;
    // The goals come before the output, which a brief may cut.
    let facts = &defect.root_cause_analysis;
    let (first_line, output) = facts.split_once('\n').unwrap_or((facts, ""));
    defect.root_cause_analysis = format!("{first_line}\n{}\n{output}", goals(run, child, &conflicts)).trim().into();
    Some(Rework {
        defect,
        base: batch.onto.clone(),
        files,
        conflicts,
        checks: batch.checks.clone(),
        obligations: batch.existing.obligations.clone(),
    })
}

fn defect_of(failure: MergeFailure<'_>, defect_id: String) -> Option<Defect> {
    Some(match failure {
        MergeFailure::Conflicts(paths) => Defect {
            defect_id,
            defect_severity: Severity::Major,
            defect_location: paths.first()?.clone(),
            error_type: ErrorType::Conflict,
            root_cause_analysis: format!("it conflicts with work that was merged meanwhile, in {}", some_of(paths, 20)),
            remediation_steps: vec![
                "Your files have both changes. Resolve each conflict so that both goals are met, and leave no marker."
                    .into(),
            ],
            repro_script: String::new(),
        },
        MergeFailure::Refused(judgement) => {
            let failures = &judgement.failures;
            let mut facts = format!("it holds alone, but with work that was merged meanwhile, {}", judgement.reason());
            for failure in failures {
                facts += &format!("\n{}", clip(&failure.output, 3000));
            }
            Defect {
                defect_id,
                defect_severity: Severity::Major,
                defect_location: failures.iter().find_map(|failure| failure.tests.first()).cloned().unwrap_or_default(),
                error_type: ErrorType::Clash,
                root_cause_analysis: facts,
                remediation_steps: vec![
                    "Your files have both changes. Make them work together, so that both goals are met.".into(),
                ],
                repro_script: failures.first().map(|failure| failure.command.clone()).unwrap_or_default(),
            }
        }
    })
}

/// The child's own goal, and those of the siblings that it has not seen: first the ones that changed `paths`, then the latest.
fn goals(run: &Run, child: &Child, paths: &[String]) -> String {
    let has_changed_paths = |sibling: &Child| {
        let mut files = sibling.result.iter().flat_map(|result| &result.baton.state_synopsis.key_files);
        files.any(|file| paths.contains(file))
    };
    let mut siblings: Vec<&Child> = run.children.merged_since_base_of(child).collect();
    siblings.sort_by_key(|sibling| !has_changed_paths(sibling));
    let goal = |child: &Child| headline(&child.assignment.goal.text.replace('\n', " "), 400);
    let mut text = format!("Its own goal: {}", goal(child));
    for sibling in siblings.into_iter().take(MAX_SIBLING_GOALS) {
        text += &format!("\nThe goal of {}, which is merged: {}", sibling.name(), goal(sibling));
    }
    text
}
