//! What the server holds between requests. All of it can be lost: the truth is in the ledger.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use engine::{Engine, Observer, RunView};
use ledger::Ledger;
use protocol::{Problem, Record, RunId};
use tokio::sync::{OnceCell, watch};

use crate::courier::Live;
use crate::failure::Result;
use crate::machine::OpenSandbox;
use crate::repositories::Exploration;
use crate::runs::Caches;
use crate::server::Config;

pub struct App {
    pub config: Config,
    ledger: Mutex<Ledger>,
    /// A connection of its own, so that watching for changes never waits for a long query.
    pulse: Mutex<Ledger>,
    engines: Mutex<HashMap<PathBuf, Arc<Engine>>>,
    /// The repository that the server was started in.
    pub here: Option<PathBuf>,
    pub caches: Caches,
    pub live: Mutex<HashMap<RunId, Live>>,
    pub explorations: Mutex<HashMap<PathBuf, Exploration>>,
    /// Held from a look at a run until the command that rests on it is stored.
    pub turns: Mutex<HashMap<RunId, Arc<tokio::sync::Mutex<()>>>>,
    /// Held while the list of repositories is rewritten.
    pub shelf: Mutex<()>,
    pub seats: Mutex<HashMap<RunId, Arc<OpenSandbox>>>,
    pub model: OnceCell<String>,
    /// Touched when something changes that is not in the ledger.
    pub changes: watch::Sender<()>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl App {
    pub fn open(config: Config) -> Result<Self, Problem> {
        let ledger = Ledger::open(&config.home)?.into();
        let pulse = Ledger::open(&config.home)?.into();
        let app = Self {
            here: repo::Repo::discover(&config.folder, &config.env).ok().map(|it| it.root().to_owned()),
            config,
            ledger,
            pulse,
            engines: Mutex::default(),
            caches: Caches::default(),
            live: Mutex::default(),
            explorations: Mutex::default(),
            turns: Mutex::default(),
            shelf: Mutex::default(),
            seats: Mutex::default(),
            model: OnceCell::new(),
            changes: watch::Sender::new(()),
        };
        if let Some(here) = &app.here {
            // Opening a checkout that has moved brings its runs along. A failure shows when a page needs it.
            let _ = app.engine(here);
        }
        Ok(app)
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    pub fn pulse(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.pulse)
    }

    pub fn engine(&self, repository: &Path) -> Result<Arc<Engine>, Problem> {
        if let Some(engine) = lock(&self.engines).get(repository) {
            return Ok(Arc::clone(engine));
        }
        let engine =
            Arc::new(app::checkout::open(repository, &self.config.home, self.config.env.clone(), Arc::new(Unheard))?);
        lock(&self.engines).insert(repository.to_owned(), Arc::clone(&engine));
        Ok(engine)
    }

    pub fn repo(&self, repository: &Path) -> Result<repo::Repo, Problem> {
        Ok(repo::Repo::discover(repository, &self.config.env)?)
    }

    /// For work that waits for SQLite or git.
    pub async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let app = Arc::clone(self);
        tokio::task::spawn_blocking(move || work(&app)).await.map_err(Problem::fault)?
    }
}

/// The server drives no run, so its engines have nothing to tell.
struct Unheard;

impl Observer for Unheard {
    fn event(&self, _: &Record) {}
    fn job(&self, _: &schedule::OwnJob) {}
    fn notice(&self, _: model::Notice) {}
    fn step(&self, _: &str) {}
    fn prose(&self, _: &str) {}
    fn plan(&self, _: &dyn Fn() -> RunView) {}
}
