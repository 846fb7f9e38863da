//! Scratch workspaces, which belong to no run, and the gate in one of them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gate::proof::Evidence;
use gate::{Gate, GatePolicy, Thoroughness};
use ledger::DriverLock;
use protocol::{Judgement, Oid, Problem, RunId};
use serde_json::json;
use workspace::ProjectEnv;

use crate::engine::Engine;
use crate::masking::masked;
use crate::telemetry::Telemetry;

/// A folder whose name starts so is removed by `clean` once nothing holds its lock.
pub(crate) const SCRATCH_PREFIX: &str = "verify.";
/// A scratch folder that has a file of this name holds work that is stored nowhere else.
pub(crate) const KEEP_MARKER: &str = "unsaved";

/// From this many files on, a checkout takes about a second.
const LARGE_REPOSITORY_FILES: usize = 10_000;

/// A folder that is removed when this is dropped.
pub struct ScratchWorkspace {
    path: PathBuf,
    lock: DriverLock,
    /// Whether the checkout in it stays for the next judgement.
    keeps_checkout: bool,
}

impl ScratchWorkspace {
    pub fn new(engine: &Engine) -> Result<Self, Problem> {
        let id = RunId::new(format!("{SCRATCH_PREFIX}{:08x}", fastrand::u32(..)));
        Ok(Self { path: engine.workspace(&id), lock: engine.ledger().lock(&id)?, keeps_checkout: false })
    }

    /// A large repository keeps its checkout from one judgement to the next, which then writes only what differs.
    fn for_gate(engine: &Engine, project: &ProjectEnv) -> Result<Self, Problem> {
        let has_secret_files = !project.private.is_empty() || !project.machine.services.files.is_empty();
        if project.files().len() < LARGE_REPOSITORY_FILES || has_secret_files {
            return Self::new(engine);
        }
        let mut hasher = DefaultHasher::new();
        engine.repo.root().hash(&mut hasher);
        let id = RunId::new(format!("{SCRATCH_PREFIX}{:016x}", hasher.finish()));
        // Another process may be using it.
        let Ok(lock) = engine.ledger().lock(&id) else { return Self::new(engine) };
        let workspace = Self { path: engine.workspace(&id), lock, keeps_checkout: true };
        workspace.remove_all_but_checkout();
        Ok(workspace)
    }

    /// What commands wrote to their packages and caches must not serve a later judgement.
    fn remove_all_but_checkout(&self) {
        let entries = fs_err::read_dir(&self.path).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| !repo::Worktree::is_own_entry(&entry.file_name())) {
            let _ = sandbox::remove_tree(&entry.path());
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for ScratchWorkspace {
    fn drop(&mut self) {
        // `devagent clean` takes whatever this leaves.
        if self.keeps_checkout {
            self.remove_all_but_checkout();
        } else {
            let _ = sandbox::remove_tree(&self.path);
        }
        self.lock.discard();
    }
}

/// Removes the scratch workspaces that nothing uses, and says how many.
pub fn sweep_scratch_workspaces(engine: &Engine) -> Result<usize, Problem> {
    let mut count = 0;
    for entry in fs_err::read_dir(engine.home.join("work")).into_iter().flatten().flatten() {
        let id = RunId::new(entry.file_name().to_string_lossy());
        if id.as_str().starts_with(SCRATCH_PREFIX) && !engine.is_driven(&id) && !entry.path().join(KEEP_MARKER).exists()
        {
            sandbox::remove_tree(&entry.path()).map_err(Problem::fault)?;
            count += 1;
        }
    }
    Ok(count)
}

/// Judges the tree in a workspace that is gone afterwards, also if the future is dropped.
pub async fn judge_in_scratch(
    engine: &Engine,
    project: &Arc<ProjectEnv>,
    tree: &Oid,
    policy: GatePolicy,
) -> Result<(Judgement, Vec<Evidence>), Problem> {
    let workspace = ScratchWorkspace::for_gate(engine, project)?;
    let mut gate = Gate::open(project, workspace.path(), policy)?;
    let observer = Arc::clone(&engine.observer);
    gate.on_progress(move |progress| observer.progress(progress));
    let trace = RunId::new(format!("{SCRATCH_PREFIX}{:016x}", fastrand::u64(..)));
    let mut span = Telemetry::new(engine.tracer.clone(), &engine.repo, trace).span("verify", "verify");
    let judgement = gate.judge(tree, Thoroughness::Full).await?;
    let evidence = gate.evidence().await?;
    gate.rest().await;
    span.below().checks(gate.take_timings());
    span.set(json!({"devagent.verdict": judgement.verdict()}));
    span.end(None);
    Ok((masked(engine.secrets(), judgement)?, evidence))
}
