//! Which finished children are gated together next, and what one is told that cannot be merged.

use protocol::text::{clip, headline, some_of};
use protocol::{Defect, ErrorType, Judgement, Oid, Rework, Severity};

use super::{Child, Phase};
use crate::job::Batch;
use crate::run::Run;
use crate::step::Work;

/// The merge commit has them all as parents.
const LARGEST_BATCH: usize = 32;
const MOST_RIVALS: usize = 4;

impl Child {
    pub(super) fn is_mending(&self) -> bool {
        self.clashes > 0 && self.is_busy() && self.phase != Phase::Deferred
    }
}

impl Run {
    pub fn batch(&self) -> Option<Batch> {
        let is_free = !self.children.iter().any(Child::is_mending);
        let queued = || self.children.iter().filter(|child| child.phase == Phase::Queued);
        let first =
            queued().next().or_else(|| self.children.iter().find(|it| is_free && it.phase == Phase::Deferred))?;
        // Each child's pull request is merged by itself.
        let is_alone = first.phase == Phase::Deferred || self.spec.options.pr_per_step;
        let size = if is_alone { 1 } else { first.batch_limit.unwrap_or(LARGEST_BATCH) };
        let fits = |child: &&Child| child.batch_limit == first.batch_limit && child.is_helper() == first.is_helper();
        let children = [first].into_iter().chain(queued().skip(1).filter(fits)).take(size);
        Some(self.batch_of(&children.collect::<Vec<_>>()))
    }

    /// The child in the queue that a merge commit with those parents has merged.
    pub fn batch_behind(&self, parents: &[Oid]) -> Option<Batch> {
        let waiting = self.children.iter().filter(|it| matches!(it.phase, Phase::Queued | Phase::Deferred));
        waiting
            .map(|child| self.batch_of(&[child]))
            .find(|batch| [&batch.onto].into_iter().chain(batch.children.iter().map(|(_, it)| &it.commit)).eq(parents))
    }

    fn batch_of(&self, children: &[&Child]) -> Batch {
        let lead = children.first().and_then(|it| self.steps[self.step_of(it.name())?].work.as_deref());
        Batch {
            onto: lead.map_or(self.tip(), Work::line).clone(),
            is_for_branch: lead.is_none(),
            children: children.iter().filter_map(|it| Some((it.name().to_owned(), *it.harvest.clone()?))).collect(),
            checks: if lead.is_none() { self.checks_so_far() } else { Vec::new() },
            existing: self.commitments_in_doubt(),
        }
    }

    /// For the batch's one child. `files` is its merge, which has conflicts or else that judgement.
    pub fn mend(&self, batch: &Batch, files: Oid, found: Result<&Judgement, Vec<String>>) -> Option<Rework> {
        let child = self.child(&batch.children.first()?.0)?;
        let (error_type, place, facts, remedy) = match &found {
            Err(paths) => (
                ErrorType::Conflict,
                paths.first()?.clone(),
                format!("it conflicts with work that was merged meanwhile, in {}", some_of(paths, 20)),
                "Your files have both changes. Resolve each conflict so that both goals are met, and leave no marker.",
            ),
            Ok(judgement) => {
                let failures = judgement.failures.iter().map(|it| format!("\n{}", clip(&it.output, 3000)));
                (
                    ErrorType::Clash,
                    judgement.failures.iter().find_map(|it| it.tests.first()).cloned().unwrap_or_default(),
                    format!(
                        "it holds alone, but with work that was merged meanwhile, {}{}",
                        judgement.reason(),
                        failures.collect::<String>()
                    ),
                    "Your files have both changes. Make them work together, so that both goals are met.",
                )
            }
        };
        let repro_script =
            found.as_ref().ok().and_then(|it| Some(it.failures.first()?.command.clone())).unwrap_or_default();
        let conflicts = found.err().unwrap_or_default();
        // The goals come before the output, which a brief may cut.
        let (first_line, output) = facts.split_once('\n').unwrap_or((&facts, ""));
        let defect = Defect {
            defect_id: format!("M{}", child.clashes + 1),
            defect_severity: Severity::Major,
            defect_location: place,
            error_type,
            root_cause_analysis: format!("{first_line}\n{}\n{output}", self.goals(child, &conflicts)).trim().into(),
            remediation_steps: vec![remedy.into()],
            repro_script,
        };
        let obligations = batch.existing.obligations.clone();
        Some(Rework { defect, base: batch.onto.clone(), files, conflicts, checks: batch.checks.clone(), obligations })
    }

    /// Its own, and those of the siblings that it has not seen: first the ones that changed those files, then the latest.
    fn goals(&self, child: &Child, paths: &[String]) -> String {
        let mut rivals: Vec<&Child> = self.merged[child.since..].iter().rev().map(|at| &self.children[*at]).collect();
        let touches = |it: &Child| {
            it.harvest.iter().any(|it| it.baton.state_synopsis.key_files.iter().any(|it| paths.contains(it)))
        };
        rivals.sort_by_key(|it| !touches(it));
        let goal = |it: &Child| headline(&it.assignment.goal.text.replace('\n', " "), 400);
        let theirs = rivals
            .iter()
            .take(MOST_RIVALS)
            .map(|it| format!("\nThe goal of {}, which is merged: {}", it.name(), goal(it)));
        format!("Its own goal: {}{}", goal(child), theirs.collect::<String>())
    }
}
