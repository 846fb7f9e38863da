//! The machines that are open: each a sandbox on a run's files, with a terminal and previews.

pub mod preview;
mod terminal;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use app::Frontend;
use app::config::{Config, Invocation, Platform};
use engine::{Edits, Engine, Machine, Piped, ProcessGuard};
use protocol::{Problem, RunId};
use tokio::runtime::Handle;

use self::preview::Preview;
use self::terminal::Terminal;
use crate::child::{Call, Children, Reply};
use crate::live::Live;
use crate::threads::{blocking, lock};

const MOST_OPEN: usize = 8;
/// How often the person's edits are stored.
const SAVE_INTERVAL: Duration = Duration::from_secs(2);

pub struct OpenSandbox {
    engine: Engine,
    /// The machine is `None` once it is closed.
    machine: Mutex<Option<Machine>>,
    /// A copy of the machine's edits, which pages read without waiting for the machine.
    pub edits: Mutex<Edits>,
    pub terminal: Terminal,
    /// The previews, by their port inside the sandbox.
    pub previews: Mutex<BTreeMap<u16, Preview>>,
}

impl OpenSandbox {
    /// Does the work on a thread of its own, since a machine waits for git.
    async fn with<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl AsyncFnOnce(&mut Option<Machine>, &Engine) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let sandbox = Arc::clone(self);
        blocking(move || Handle::current().block_on(work(&mut lock(&sandbox.machine), &sandbox.engine))).await
    }

    async fn spawn(self: &Arc<Self>, script: String) -> Result<(Piped, ProcessGuard), Problem> {
        self.with(async move |machine, _| machine.as_mut().ok_or_else(closed)?.spawn(&script).await).await
    }

    /// Stores the person's edits, and says whether they have changed.
    async fn save_edits(self: &Arc<Self>) -> Result<bool, Problem> {
        let sandbox = Arc::clone(self);
        self.with(async move |machine, engine| {
            let machine = machine.as_mut().ok_or_else(closed)?;
            let has_changed = machine.keep(engine)?;
            *lock(&sandbox.edits) = machine.edits.clone();
            Ok(has_changed)
        })
        .await
    }
}

fn closed() -> Problem {
    Problem::refused("the run's machine is not open").with_remedy("Start it first.")
}

pub struct Machines {
    platform: Platform,
    frontend: Arc<dyn Frontend>,
    live: Arc<Live>,
    open: Mutex<HashMap<RunId, Arc<OpenSandbox>>>,
}

impl Machines {
    pub fn new(platform: Platform, frontend: Arc<dyn Frontend>, live: Arc<Live>) -> Self {
        Self { platform, frontend, live, open: Mutex::default() }
    }

    pub fn get(&self, id: &RunId) -> Result<Arc<OpenSandbox>, Problem> {
        lock(&self.open).get(id).cloned().ok_or_else(closed)
    }

    /// Opens the run's machine with a shell in its terminal, unless it is open.
    pub async fn open(self: &Arc<Self>, repository: PathBuf, id: &RunId) -> Result<(), Problem> {
        if self.get(id).is_ok() {
            return Ok(());
        }
        let machines = Arc::clone(self);
        let run = id.clone();
        let sandbox = blocking(move || machines.create(repository, run)).await?;
        tokio::spawn(save_edits_regularly(Arc::downgrade(&sandbox), Arc::clone(&self.live)));
        let started = sandbox.type_in(b"").await;
        if started.is_err() {
            self.close(id).await?;
        }
        self.live.refresh_pages();
        started
    }

    fn create(&self, repository: PathBuf, id: RunId) -> Result<Arc<OpenSandbox>, Problem> {
        if lock(&self.open).len() >= MOST_OPEN {
            return Err(Problem::refused(format!("{MOST_OPEN} machines are open")).with_remedy("Stop one."));
        }
        // A sandbox needs an engine with the user's limits and services.
        let config = Config::load(Invocation { folder: repository, ..Invocation::default() }, self.platform.clone())?;
        let engine = config.open_engine(app::observer(Arc::clone(&self.frontend)))?;
        let machine = engine::Machine::open(&engine, &id)?;
        let sandbox = Arc::new(OpenSandbox {
            engine,
            edits: machine.edits.clone().into(),
            machine: Some(machine).into(),
            terminal: Terminal::default(),
            previews: Mutex::default(),
        });
        lock(&self.open).insert(id, Arc::clone(&sandbox));
        Ok(sandbox)
    }

    /// Gives the machine's edits to the run, and then closes it. If the run refuses them, the machine goes on as it
    /// was, with its processes and its ignored files.
    pub async fn hand_in(&self, id: &RunId, children: &Children, call: Call) -> Result<Reply, Problem> {
        let Ok(sandbox) = self.get(id) else { return children.send(call).await };
        sandbox.save_edits().await?;
        let children = children.clone();
        // The machine is held meanwhile, so that no edits are stored again once the run has taken them.
        let reply = sandbox
            .with(async move |slot, engine| {
                let reply = children.send(call).await?;
                if let Some(machine) = slot.take() {
                    // If this fails, `devagent clean` removes what is left.
                    let _ = machine.end(engine).await;
                }
                Ok(reply)
            })
            .await?;
        self.close(id).await?;
        Ok(reply)
    }

    /// Closes the run's machine, and keeps its edits.
    pub async fn close(&self, id: &RunId) -> Result<(), Problem> {
        let Ok(sandbox) = self.get(id) else { return Ok(()) };
        sandbox
            .with(async |slot, engine| {
                if let Some(machine) = slot {
                    machine.close(engine).await?;
                }
                *slot = None;
                Ok(())
            })
            .await?;
        lock(&self.open).remove(id);
        lock(&sandbox.previews).clear();
        self.live.refresh_pages();
        Ok(())
    }

    /// Closes every machine, also after one has failed to close.
    pub async fn close_all(&self) -> Result<(), Problem> {
        let open: Vec<RunId> = lock(&self.open).keys().cloned().collect();
        let mut result = Ok(());
        for id in open {
            result = result.and(self.close(&id).await);
        }
        result
    }
}

async fn save_edits_regularly(sandbox: Weak<OpenSandbox>, live: Arc<Live>) {
    loop {
        tokio::time::sleep(SAVE_INTERVAL).await;
        let Some(sandbox) = sandbox.upgrade() else { return };
        // A file that is being written can fail one round. Closing reports a failure that lasts.
        if sandbox.save_edits().await == Ok(true) {
            live.refresh_pages();
        }
    }
}
