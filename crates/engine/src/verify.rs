//! Scratch workspaces, which belong to no run, and the gate in one of them.

use gate::proof::Evidence;
use gate::{Gate, GatePolicy, Thoroughness};
use protocol::{Judgement, Oid, Problem, RunId};

use crate::runs::Engine;

pub(crate) const WORKSPACE_PREFIX: &str = "verify.";

impl Engine {
    /// Judges the tree in a workspace that is gone afterwards, also if the future is dropped.
    pub async fn judge_at(
        &self,
        site: &std::sync::Arc<workspace::ProjectEnv>,
        tree: &Oid,
        terms: GatePolicy,
    ) -> Result<(Judgement, Vec<Evidence>), Problem> {
        let workspace = self.scratch_workspace()?;
        let mut gate = Gate::open(site, &workspace.0, terms)?;
        let observer = std::sync::Arc::clone(&self.observer);
        gate.on_step(move |step| observer.step(step));
        let trace = RunId::new(format!("{WORKSPACE_PREFIX}{:016x}", fastrand::u64(..)));
        let mut span = self.span(&trace, None, "verify", "verify".into());
        let judgement = gate.judge(tree, Thoroughness::Full).await?;
        let evidence = gate.evidence().await?;
        gate.rest().await;
        self.trace_checks(&trace, span.id(), gate.take_timings());
        span.set(serde_json::json!({"devagent.verdict": judgement.verdict()}));
        span.end(None);
        Ok((crate::masking::masked(self.repo.secrets(), judgement)?, evidence))
    }

    /// Removes the workspaces that belong to no run and that nothing uses, and says how many.
    pub fn sweep(&self) -> Result<usize, Problem> {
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

    pub fn scratch_workspace(&self) -> Result<Workspace, Problem> {
        let id = RunId::new(format!("{WORKSPACE_PREFIX}{:08x}", fastrand::u32(..)));
        Ok(Workspace(self.workspace(&id), self.ledger().lock(&id)?))
    }
}

pub struct Workspace(pub std::path::PathBuf, ledger::DriverLock);

impl Drop for Workspace {
    fn drop(&mut self) {
        // `clean` takes what this leaves.
        let _ = sandbox::remove_tree(&self.0);
        self.1.discard();
    }
}
