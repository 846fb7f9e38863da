//! Moves a run's branch: on to a checkpoint, or back to an earlier one.

use memory::Memory;
use protocol::{Event, Oid, Problem};

use crate::journal::Journal;
use crate::remember::synopsis_id;
use crate::runs::private_refs;

impl Journal<'_> {
    /// Back to that step's checkpoint, or with `None` to the snapshot. Returns the ref that keeps what is given up.
    pub async fn rewind(&self, step: Option<usize>, memory: Option<&Memory>) -> Result<String, Problem> {
        let run = self.run().clone();
        let repo = &self.engine.repo;
        if run.steps.is_empty() {
            return Err(Problem::refused("the run has no steps to go back to")
                .with_remedy("Start another with `devagent run`."));
        }
        let target = match step.map(|step| &run.steps[step]) {
            None => &run.spec.base.snapshot,
            Some(step) => step.checkpoint.as_ref().map(|checkpoint| &checkpoint.commit).ok_or_else(|| {
                Problem::refused(format!("step {} has no checkpoint", step.name))
                    .with_remedy("Name a step that `devagent status` shows as done, or 0 for the start.")
            })?,
        };
        let unfinished = run.work().filter(|work| work.base == *run.tip()).map(|work| &work.files);
        // `clean` leaves these.
        let kept = format!("refs/devagent/abandoned/{}/{}", self.id, self.engine.ledger().last_seq(&self.id)?);
        repo.set_ref(&kept, unfinished.unwrap_or(run.tip()))?;
        self.move_branch(target)?;
        self.record(Event::Rewound { step: step.map_or(0, schedule::number), kept: kept.clone() })?;
        let after = self.run().clone();
        for step in run.chain.iter().filter(|step| after.steps[**step].checkpoint.is_none()) {
            // It may never have been stored, and a memory that fails stops nothing.
            if let Some(memory) = memory {
                let _ = memory.forget(&synopsis_id(&self.id, &run.steps[*step].name)).await;
            }
        }
        Ok(kept)
    }

    /// Never over a person's commits. After a crash it may be on a checkpoint that was never recorded.
    pub(crate) fn move_branch(&self, to: &Oid) -> Result<(), Problem> {
        let repo = &self.engine.repo;
        let branch = self.id.branch();
        let known = self.run().branch_tip().clone();
        let name = self.tip_ref();
        if let Some(tip) = repo.resolve(&name)?.filter(|tip| *tip != known)
            && !self.has_files_of_own(&tip, to)?
            && repo.resolve(&self.merge_ref(&tip))?.is_none()
        {
            return Err(Problem::refused(format!(
                "{branch} has commits that are not the run's, and they would be lost"
            ))
            .with_remedy(format!(
                "Give them a branch of their own, and put this one back: git branch -f {branch} {}",
                known.short()
            )));
        }
        Ok(repo.set_ref(&name, to)?)
    }

    /// A worker in place has no branch.
    pub fn tip_ref(&self) -> String {
        let has_branch = self.run().spec.lineage.as_ref().is_none_or(|it| it.assignment.has_branch);
        if has_branch { format!("refs/heads/{}", self.id.branch()) } else { private_refs(&self.id) + "tip" }
    }

    fn has_files_of_own(&self, tip: &Oid, to: &Oid) -> Result<bool, Problem> {
        let repo = &self.engine.repo;
        let run = self.run();
        let works = run.steps.iter().filter_map(|step| step.work.as_ref());
        let candidates = works.filter_map(|work| Some(&work.approvable()?.outcome.as_ref()?.candidate));
        let tree = repo.tree_of(tip)?;
        Ok([to].into_iter().chain(candidates).any(|own| repo.tree_of(own).is_ok_and(|own| own == tree)))
    }
}
