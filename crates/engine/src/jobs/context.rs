//! What a job is given besides its own inputs.

use std::sync::Arc;

use gate::Gate;
use memory::Hit;
use protocol::{GateProgress, Oid, Problem};
use schedule::Run;
use workspace::{ProjectEnv, Workbench};

use super::resources::TreeResources;
use super::scope::Scope;
use super::step_cache::{StepCache, WorkspacesGuard};
use crate::engine::Engine;
use crate::services::AgentServices;
use crate::store::{RunStore, memories};
use crate::sync::blocking;
use crate::telemetry::Telemetry;
use crate::worktrees::Lease;

pub struct JobContext<'a> {
    /// This machine's repository and settings. A job that can go to a worker reaches its run only through `store`.
    pub engine: &'a Engine,
    pub store: &'a dyn RunStore,
    pub services: &'a AgentServices<'a>,
    pub resources: &'a TreeResources,
    pub step_cache: &'a StepCache,
    /// The place below the job's span.
    pub telemetry: Telemetry,
}

/// A workbench that no other agent has.
pub(super) struct LeasedBench {
    pub bench: Workbench,
    /// The lease is dropped last, so that nothing runs in its folder once that is free.
    pub lease: Lease,
}

impl JobContext<'_> {
    pub(super) async fn workspaces(&self, scope: Scope<'_>) -> Result<WorkspacesGuard, Problem> {
        let mut workspaces = self.step_cache.workspaces(&self.engine.repo, self.store, self.resources, scope).await?;
        self.show_progress_of(&mut workspaces.gate);
        Ok(workspaces)
    }

    /// The gates of a tree's nodes work side by side, so each says whose it is.
    pub(super) fn show_progress_of(&self, gate: &mut Gate) {
        let observer = Arc::clone(&self.engine.observer);
        let node = self.store.id().node_label().map(str::to_owned);
        gate.on_progress(move |progress| observer.progress(GateProgress { node: node.clone(), ..progress }));
    }

    pub(super) async fn project(&self, run: &Run, base: &Oid) -> Result<Arc<ProjectEnv>, Problem> {
        self.resources.project_for_checks(&self.engine.repo, self.store, run, base).await
    }

    /// Checks out `files` in a folder with that name, which keeps them for its next use.
    pub(super) async fn open_bench(
        &self,
        project: &Arc<ProjectEnv>,
        name: &'static str,
        files: &Oid,
    ) -> Result<LeasedBench, Problem> {
        let lease = self.resources.worktrees().lease();
        let project = Arc::clone(project);
        let files = files.clone();
        blocking(move || {
            let mut bench = Workbench::open(&project, &lease.folder().join(name))?;
            bench.check_out(&files)?;
            Ok(LeasedBench { bench, lease })
        })
        .await
    }

    pub(super) async fn diff(&self, from: &Oid, to: &Oid) -> Result<String, Problem> {
        let repo = self.engine.repo.clone();
        let from = from.clone();
        let to = to.clone();
        Ok(blocking(move || repo.diff(&from, &to)).await?)
    }

    /// The memories that bear on the text. Only the driver has a memory.
    pub(super) async fn search_memories(
        &self,
        text: &str,
        files: &Oid,
        is_wanted: impl FnMut(&Hit) -> bool,
    ) -> Result<Vec<String>, Problem> {
        memories::search(self.engine, self.store, self.services.memory.as_ref(), text, files, is_wanted).await
    }
}
