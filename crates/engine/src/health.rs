//! What `doctor` asks of the machine.

use std::path::Path;

use gate::{Gate, Terms};
use protocol::{Environment, Options, Problem, SandboxKind, Survey};
use sandbox::{Backend, Kind};

use crate::runs::Engine;

const LEAST_FREE_MB: u64 = 500;

pub fn git(env: &Environment) -> Result<String, Problem> {
    Ok(repo::version(env)?)
}

/// Starts one.
pub fn sandbox(kind: SandboxKind, env: &Environment) -> Result<String, Problem> {
    if kind == SandboxKind::None {
        return Ok("none: commands run with all your rights".into());
    }
    Backend::detect(Kind::Bubblewrap, env).and_then(|backend| backend.probe()).map_err(gate::GateError::from)?;
    Ok("bubblewrap works".into())
}

pub fn disk(home: &Path) -> Result<String, Problem> {
    let elsewhere = "Free some space, or set DEVAGENT_HOME to a folder that you can write on another disk.";
    let writable = fs_err::create_dir_all(home).and_then(|()| tempfile::tempfile_in(home));
    let space = writable.and_then(|file| Ok(rustix::fs::fstatvfs(&file)?));
    let space = space.map_err(|error| Problem::fault(error).with_remedy(elsewhere))?;
    let free = space.f_bavail.saturating_mul(space.f_frsize) >> 20;
    let text = format!("{free} MB are free in {}", home.display());
    if free < LEAST_FREE_MB { Err(Problem::fault(format!("only {text}")).with_remedy(elsewhere)) } else { Ok(text) }
}

impl Engine {
    /// Runs the checks on the checkout as it is.
    pub async fn survey(&self, options: Options) -> Result<Survey, Problem> {
        let (workspace, snapshot) = (self.scratch_workspace()?, self.repo.snapshot()?);
        let site = self.site(&snapshot.commit, options.sandbox)?;
        let mut gate = Gate::open(&site, &workspace.0, Terms { options, ..Terms::default() })?;
        let survey = gate.survey().await?;
        gate.rest().await;
        Ok(survey)
    }
}
