//! The server's connections to the ledger and to the checkouts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use app::config::Platform;
use app::{Frontend, Update};
use engine::Engine;
use ledger::Ledger;
use protocol::{Environment, Problem};
use repo::Repo;

use crate::threads::lock;

pub struct Store {
    platform: Platform,
    ledger: Mutex<Ledger>,
    /// A connection of its own, so that watching for changes never waits for a long query.
    polled_ledger: Mutex<Ledger>,
    engines: Mutex<HashMap<PathBuf, Arc<Engine>>>,
}

impl Store {
    pub fn open(platform: Platform) -> Result<Self, Problem> {
        let ledger = Ledger::open(&platform.home)?.into();
        let polled_ledger = Ledger::open(&platform.home)?.into();
        Ok(Self { platform, ledger, polled_ledger, engines: Mutex::default() })
    }

    /// The folder of devagent's own data.
    pub fn home(&self) -> &Path {
        &self.platform.home
    }

    pub fn env(&self) -> &Environment {
        &self.platform.env
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    pub fn polled_ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.polled_ledger)
    }

    /// An engine for reading the repository's runs.
    pub fn engine(&self, repository: &Path) -> Result<Arc<Engine>, Problem> {
        if let Some(engine) = lock(&self.engines).get(repository) {
            return Ok(Arc::clone(engine));
        }
        let observer = app::observer(Arc::new(Silent));
        let engine = Arc::new(app::checkout::open(repository, self.home(), self.env().clone(), observer)?);
        lock(&self.engines).insert(repository.to_owned(), Arc::clone(&engine));
        Ok(engine)
    }

    pub fn repo(&self, repository: &Path) -> Result<Repo, Problem> {
        Ok(Repo::discover(repository, self.env())?)
    }
}

/// The server drives no run, so its engines have nothing to show.
struct Silent;

impl Frontend for Silent {
    fn show(&self, _: Update) {}
}
