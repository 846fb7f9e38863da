//! Frees the disk space and the refs that runs no longer need. The ledger keeps every run's report and diff.

use protocol::{Oid, Problem, RunId};
use schedule::Run;

use crate::runs::{Engine, private_refs};
use crate::verify::WORKSPACE_PREFIX;

#[derive(Debug, Default)]
pub struct Cleaned {
    pub workspaces: usize,
    pub refs: usize,
    pub branches: usize,
    /// Why refs are left on a remote. The next `clean` tries again.
    pub left: Option<Problem>,
}

impl Engine {
    /// Runs that are being driven are left alone, and those that can go on keep their commits. A branch goes if it
    /// holds nothing of its run's, or with `all`, if the run is over. It stays if a person has committed to it.
    pub fn clean(&self, all: bool) -> Result<Cleaned, Problem> {
        let mut cleaned = Cleaned::default();
        for id in self.runs()? {
            let Ok(journal) = self.take(&id) else { continue };
            let workspace = self.workspace(&id);
            if workspace.exists() {
                sandbox::remove_tree(&workspace).map_err(Problem::fault)?;
                cleaned.workspaces += 1;
            }
            let run = journal.run().clone();
            if !run.stop.as_ref().is_some_and(|stop| stop.status().is_final()) || run.awaits().is_some() {
                continue;
            }
            match self.withdraw(&id, &run) {
                Ok(refs) => cleaned.refs += refs,
                Err(problem) => cleaned.left = Some(problem),
            }
            let kept = self.repo.resolve(&id.branch())?.filter(|tip| tip == run.branch_tip());
            self.clean_below(&id, &run, (all, kept.as_ref()), &mut cleaned)?;
            cleaned.refs += self.repo.delete_refs(&private_refs(&id))?;
            if all || run.checkpoint().is_none() {
                cleaned.branches += usize::from(self.repo.delete_branch(&id.branch(), run.branch_tip())?);
            }
        }
        cleaned.workspaces += self.sweep()?;
        if all {
            sandbox::remove_tree(&gate::cache_folder(&self.home)).map_err(Problem::fault)?;
            // A run or a `verify` under way, in any repository, may have a layer mounted.
            if fs_err::read_dir(self.home.join("work")).map_or(true, |mut entries| entries.next().is_none()) {
                sandbox::remove_tree(&gate::layer_folder(&self.home)).map_err(Problem::fault)?;
            }
        }
        Ok(cleaned)
    }

    /// Removes the workspaces that belong to no run and that nothing uses, and says how many.
    pub(crate) fn sweep(&self) -> Result<usize, Problem> {
        let mut count = 0;
        for entry in fs_err::read_dir(self.home.join("work")).into_iter().flatten().flatten() {
            let id = RunId::new(entry.file_name().to_string_lossy());
            if id.as_str().starts_with(WORKSPACE_PREFIX) && !self.ledger().is_driven(&id) {
                sandbox::remove_tree(&entry.path()).map_err(Problem::fault)?;
                count += 1;
            }
        }
        Ok(count)
    }

    /// A child's branch also goes once all of it is on the root's, whose tip is `kept`.
    fn clean_below(
        &self,
        id: &RunId,
        run: &Run,
        (all, kept): (bool, Option<&Oid>),
        cleaned: &mut Cleaned,
    ) -> Result<(), Problem> {
        for id in run.children.iter().map(|child| id.child(child.name())) {
            cleaned.refs += self.repo.delete_refs(&private_refs(&id))?;
            // One that was spawned may never have started.
            let Ok(run) = self.replay(&id) else { continue };
            self.clean_below(&id, &run, (all, kept), cleaned)?;
            let is_folded = || kept.is_some_and(|tip| self.repo.is_ancestor(run.branch_tip(), tip).unwrap_or(false));
            if all || run.checkpoint().is_none() || is_folded() {
                cleaned.branches += usize::from(self.repo.delete_branch(&id.branch(), run.branch_tip())?);
            }
        }
        Ok(())
    }
}
