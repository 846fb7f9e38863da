//! Where the terms of a request come from: the invocation, then the user's settings, then what the machine has.

mod invocation;
mod models;
mod settings;
pub mod worker_keys;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use engine::{AgentServices, Engine, Hook, Observer, Tracer};
use memory::Memory;
use protocol::{Environment, ModelChoice, Problem};

pub use self::invocation::{Invocation, ModelOptions, WorkerOptions};
pub use self::models::{Models, without_secrets};
pub use self::settings::Settings;
use crate::checkout;

/// What a front end has read from its own process, so that the app need not.
#[derive(Clone)]
pub struct Platform {
    pub env: Environment,
    /// The folder of devagent's own data.
    pub home: PathBuf,
    /// The `devagent` program, which a sandbox runs to relay ports.
    pub program: PathBuf,
    pub tracer: Option<Arc<dyn Tracer>>,
}

impl Platform {
    pub fn new(env: Environment, program: PathBuf, tracer: Option<Arc<dyn Tracer>>) -> Result<Self, Problem> {
        let usual = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
        let data =
            env.get("XDG_DATA_HOME").map(PathBuf::from).or_else(|| Some(Path::new(env.get("HOME")?).join(usual)));
        let home = env.get("DEVAGENT_HOME").map(PathBuf::from).or_else(|| Some(data?.join("devagent")));
        let home =
            home.ok_or_else(|| Problem::usage("HOME is not set").with_remedy("Set it, or set DEVAGENT_HOME."))?;
        let home = std::path::absolute(home).map_err(Problem::fault)?;
        Ok(Self { env, home, program, tracer })
    }
}

pub struct Config {
    pub invocation: Invocation,
    pub settings: Settings,
    pub platform: Platform,
}

impl Config {
    /// Reads the user's settings.
    pub fn load(invocation: Invocation, platform: Platform) -> Result<Self, Problem> {
        Ok(Self { invocation, settings: Settings::load(&platform.env)?, platform })
    }

    pub fn models(&self) -> Models<'_> {
        let Platform { env, home, .. } = &self.platform;
        Models { invocation: &self.invocation, settings: &self.settings, env, home }
    }

    /// Opens the invocation's checkout, with the user's services, limits, forge and hook.
    pub fn open_engine(&self, observer: Arc<dyn Observer>) -> Result<Engine, Problem> {
        let Platform { env, home, program, tracer } = &self.platform;
        let mut engine = checkout::open(&self.invocation.folder, home, env.clone(), observer)?;
        engine.services = self.settings.services(engine.root(), env, program)?;
        engine.limits = self.settings.limits;
        engine.tracer.clone_from(tracer);
        engine.forge = self.settings.forge.clone();
        engine.hook = self.hook().map(|hook| Hook(hook.to_owned()));
        Ok(engine)
    }

    /// Opens the checkout for a request that runs nothing, and that must work on a full disk.
    pub(crate) fn open_engine_briefly(&self, observer: Arc<dyn Observer>) -> Result<Engine, Problem> {
        checkout::open_briefly(&self.invocation.folder, &self.platform.home, self.platform.env.clone(), observer)
    }

    /// The user's command or webhook. An empty `--notify` turns off the one in the settings.
    pub(crate) fn hook(&self) -> Option<&str> {
        let hook = self.invocation.notify.as_ref().or(self.settings.notify.as_ref())?;
        Some(hook.trim()).filter(|hook| !hook.is_empty())
    }

    /// The memory that runs read and write, unless the settings turn that off.
    pub(crate) fn memory_of_runs(&self) -> Result<Option<Memory>, Problem> {
        if self.settings.memory.enabled == Some(false) {
            return Ok(None);
        }
        self.models().memory().map(Some)
    }

    /// The models, tools and memory of a run's agents. `first` is the run's own model, with its address in full.
    pub(crate) fn agent_services(&self, first: &ModelChoice, checkout: &Path) -> Result<AgentServices<'_>, Problem> {
        let memory = self.memory_of_runs()?;
        let kit = self.settings.tools(&self.platform.env, &self.platform.home, checkout)?;
        Ok(AgentServices { chats: self.models().chats(first.clone()), kit, memory })
    }
}
