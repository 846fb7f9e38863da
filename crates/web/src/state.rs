//! What the server holds between requests. All of it can be lost, since the truth is in the ledger.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use app::Frontend;
use app::config::{Invocation, Platform, without_secrets};
use protocol::{Problem, RunId};
use tokio::sync::{OnceCell, OwnedMutexGuard};

use crate::child::Children;
use crate::failure::Result;
use crate::live::Live;
use crate::machine::Machines;
use crate::repositories::Repositories;
use crate::runs::Runs;
use crate::store::Store;
use crate::threads::{blocking, lock};

pub struct Config {
    /// With 0, any free port is taken.
    pub port: u16,
    /// The terms of every request. If its folder is in a repository, that repository is listed.
    pub invocation: Invocation,
    pub platform: Platform,
    /// The argument with which the program reads an [`app::Envelope`], and prints each [`app::Update`] as JSON.
    pub child_argument: &'static str,
    /// Takes the progress of opening a machine, such as the pull of an image.
    pub frontend: Arc<dyn Frontend>,
}

pub struct ServerState {
    pub store: Arc<Store>,
    pub live: Arc<Live>,
    pub children: Children,
    pub repositories: Arc<Repositories>,
    pub runs: Runs,
    pub machines: Arc<Machines>,
    config: Config,
    default_model: OnceCell<String>,
    command_locks: Mutex<HashMap<RunId, Arc<tokio::sync::Mutex<()>>>>,
}

impl ServerState {
    pub fn open(config: Config) -> Result<Self, Problem> {
        let Config { invocation, platform, child_argument, frontend, .. } = &config;
        let store = Arc::new(Store::open(platform.clone())?);
        let live = Arc::new(Live::new());
        let children = Children::new(invocation, platform.clone(), child_argument, Arc::clone(&live));
        let repositories = Arc::new(Repositories::new(Arc::clone(&store), Arc::clone(&live), &invocation.folder));
        let runs = Runs::new(Arc::clone(&store), Arc::clone(&live), Arc::clone(&repositories));
        let machines = Arc::new(Machines::new(platform.clone(), Arc::clone(frontend), Arc::clone(&live)));
        let default_model = OnceCell::new();
        Ok(Self {
            store,
            live,
            children,
            repositories,
            runs,
            machines,
            config,
            default_model,
            command_locks: Mutex::default(),
        })
    }

    /// Does work that waits for SQLite or git on a thread of its own.
    pub async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let state = Arc::clone(self);
        blocking(move || work(&state)).await
    }

    /// The name of the model that a new run would get. Choosing it loads no model.
    pub async fn default_model(&self) -> Result<String, Problem> {
        let choose = || async {
            let config = app::config::Config::load(self.config.invocation.clone(), self.config.platform.clone())?;
            Ok(without_secrets(&config.models().choose(None).await?).name)
        };
        self.default_model.get_or_try_init(choose).await.cloned()
    }

    /// The guard is held from a look at the run until the command that rests on that look is stored.
    pub async fn lock_commands(&self, run: &RunId) -> OwnedMutexGuard<()> {
        let mutex = Arc::clone(lock(&self.command_locks).entry(run.clone()).or_default());
        mutex.lock_owned().await
    }
}
