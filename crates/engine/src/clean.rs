//! Frees the disk space and the refs that runs no longer need. The ledger keeps every run's report and diff.

use protocol::{Problem, RunId};

use crate::runs::{Engine, private_refs};
use crate::verify::WORKSPACE_PREFIX;

#[derive(Debug, Default)]
pub struct Cleaned {
    pub workspaces: usize,
    pub refs: usize,
    pub branches: usize,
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
            cleaned.refs += self.repo.delete_refs(&private_refs(&id))?;
            if all || run.checkpoint().is_none() {
                cleaned.branches += usize::from(self.repo.delete_branch(&id.branch(), run.branch_tip())?);
            }
        }
        for entry in fs_err::read_dir(self.home.join("work")).into_iter().flatten().flatten() {
            let id = RunId::new(entry.file_name().to_string_lossy());
            if id.as_str().starts_with(WORKSPACE_PREFIX) && !self.ledger().is_driven(&id) {
                sandbox::remove_tree(&entry.path()).map_err(Problem::fault)?;
                cleaned.workspaces += 1;
            }
        }
        if all {
            sandbox::remove_tree(&gate::cache_folder(&self.home)).map_err(Problem::fault)?;
            // A run or a `verify` under way, in any repository, may have a layer mounted.
            if fs_err::read_dir(self.home.join("work")).map_or(true, |mut entries| entries.next().is_none()) {
                sandbox::remove_tree(&gate::layer_folder(&self.home)).map_err(Problem::fault)?;
            }
        }
        Ok(cleaned)
    }
}
