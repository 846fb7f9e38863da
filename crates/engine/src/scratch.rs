//! Scratch workspaces, which belong to no run, and the gate in one of them.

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

/// A folder that is removed when this is dropped.
pub struct ScratchWorkspace {
    path: PathBuf,
    lock: DriverLock,
}

impl ScratchWorkspace {
    pub fn new(engine: &Engine) -> Result<Self, Problem> {
        let id = RunId::new(format!("{SCRATCH_PREFIX}{:08x}", fastrand::u32(..)));
        Ok(Self { path: engine.workspace(&id), lock: engine.ledger().lock(&id)? })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for ScratchWorkspace {
    fn drop(&mut self) {
        // `devagent clean` takes whatever this leaves.
        let _ = sandbox::remove_tree(&self.path);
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
    let workspace = ScratchWorkspace::new(engine)?;
    let mut gate = Gate::open(project, workspace.path(), policy)?;
    let observer = Arc::clone(&engine.observer);
    gate.on_step(move |step| observer.step(step));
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
