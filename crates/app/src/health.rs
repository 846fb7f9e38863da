//! What `doctor` asks of the machine.

use std::path::Path;

use engine::Engine;
use gate::{Gate, GatePolicy};
use protocol::{Environment, Options, Problem, SandboxKind, Survey};
use repo::{GitVersion, Repo};

const LEAST_FREE_MB: u64 = 500;

pub enum Finding {
    Works(String),
    /// There is nothing to try, or nothing shows that it works, which is neither a pass nor a failure.
    Absent(String),
    Fails(Problem),
}

impl From<Result<String, Problem>> for Finding {
    fn from(result: Result<String, Problem>) -> Self {
        result.map_or_else(Self::Fails, Self::Works)
    }
}

pub fn git(env: &Environment) -> Result<String, Problem> {
    let version = GitVersion::find(env)?;
    version.require_supported()?;
    Ok(match version.require_merges() {
        Ok(()) => version.to_string(),
        Err(error) => format!("it will do, but {error}"),
    })
}

/// Starts a sandbox. `folder` may lie in a repository, whose dev container then counts.
pub fn sandbox(options: &Options, env: &Environment, folder: &Path) -> Result<String, Problem> {
    if options.sandbox == SandboxKind::None {
        return Ok("none: commands run with all your rights".into());
    }
    let checkout = Repo::discover(folder, env).map_or_else(|_| folder.to_owned(), |repo| repo.root().to_owned());
    Ok(format!("{} works", workspace::isolation::probe(options, env, &checkout)?))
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

/// Runs the checks on the checkout as it is. A suite that did not run is an error.
pub async fn survey(engine: &Engine, options: Options) -> Result<Survey, Problem> {
    let workspace = engine::ScratchWorkspace::new(engine)?;
    let snapshot = engine.repo.snapshot()?;
    let options = engine.with_set_up(&snapshot.commit, options)?;
    let site = engine.project(&snapshot.commit, &options, None)?;
    let mut gate = Gate::open(&site, workspace.path(), GatePolicy { options, ..GatePolicy::default() })?;
    let survey = Box::pin(gate.survey_strictly()).await;
    gate.rest().await;
    Ok(survey?)
}
