//! Moves a run's branch: on to a checkpoint, or back to an earlier one.

use protocol::{Event, Oid, Problem};
use schedule::Run;

use crate::journal::Journal;

impl Journal<'_> {
    /// Back to that step's checkpoint, or with `None` to the snapshot. Returns the ref that keeps what is given up.
    pub fn rewind(&self, step: Option<usize>) -> Result<String, Problem> {
        let (run, repo) = (self.run().clone(), &self.engine.repo);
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
        Ok(kept)
    }

    /// Never over a person's commits. After a crash it may be there already, or on a twin with the same files.
    pub(crate) fn move_branch(&self, to: &Oid) -> Result<(), Problem> {
        let (repo, branch) = (&self.engine.repo, self.id.branch());
        let known = branch_tip(&self.run()).clone();
        let name = format!("refs/heads/{branch}");
        if let Some(tip) = repo.resolve(&name)?.filter(|tip| *tip != known)
            && repo.tree_of(&tip)? != repo.tree_of(to)?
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
}

/// Where the run last left its branch.
pub(crate) fn branch_tip(run: &Run) -> &Oid {
    run.checkpoint().unwrap_or(&run.spec.base.snapshot)
}
