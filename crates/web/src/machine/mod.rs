//! The machines that are open: each a sandbox on a run's files, with a terminal and previews.

mod preview;
mod terminal;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use engine::{Edits, Engine, Leash, Machine, Piped};
use protocol::{Problem, RunId};
use tokio::runtime::Handle;

use self::preview::Preview;
use self::terminal::Terminal;
use crate::courier::Receipt;
use crate::errand::Errand;
use crate::failure::Result;
use crate::state::{App, lock};

const MOST_OPEN: usize = 8;
/// How often the person's edits are stored.
const KEEPING: Duration = Duration::from_secs(2);

pub struct OpenSandbox {
    engine: Engine,
    /// `None` once it is closed.
    machine: Mutex<Option<Machine>>,
    /// A copy, which pages read without waiting for the machine.
    pub edits: Mutex<Edits>,
    pub terminal: Terminal,
    /// By the port inside.
    pub previews: Mutex<BTreeMap<u16, Preview>>,
}

impl OpenSandbox {
    /// On a thread of its own, since a machine waits for git.
    async fn with<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl AsyncFnOnce(&mut Option<Machine>, &Engine) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let seat = Arc::clone(self);
        let work = move || Handle::current().block_on(work(&mut lock(&seat.machine), &seat.engine));
        tokio::task::spawn_blocking(work).await.map_err(Problem::fault)?
    }

    async fn spawn(self: &Arc<Self>, script: String) -> Result<(Piped, Leash), Problem> {
        self.with(async move |machine, _| machine.as_mut().ok_or_else(closed)?.spawn(&script).await).await
    }

    /// Says whether the edits have changed.
    pub async fn keep(self: &Arc<Self>) -> Result<bool, Problem> {
        let seat = Arc::clone(self);
        self.with(async move |machine, engine| {
            let machine = machine.as_mut().ok_or_else(closed)?;
            let has_changed = machine.keep(engine)?;
            *lock(&seat.edits) = machine.edits.clone();
            Ok(has_changed)
        })
        .await
    }
}

fn closed() -> Problem {
    Problem::refused("the run's machine is not open").with_remedy("Start it first.")
}

impl App {
    pub fn seat(&self, id: &RunId) -> Result<Arc<OpenSandbox>, Problem> {
        lock(&self.seats).get(id).cloned().ok_or_else(closed)
    }

    pub async fn open_machine(self: &Arc<Self>, name: String) -> Result<()> {
        let open = move |app: &App| {
            let (found, id) = app.find(&name)?;
            if app.seat(&id).is_ok() {
                return Ok(None);
            }
            if lock(&app.seats).len() >= MOST_OPEN {
                return Err(Problem::refused(format!("{MOST_OPEN} machines are open")).with_remedy("Stop one.").into());
            }
            let engine = (app.config.open)(found.root())?;
            let machine = engine.machine(&id)?;
            let edits = machine.edits.clone().into();
            let machine = Some(machine).into();
            let seat = Arc::new(OpenSandbox {
                engine,
                machine,
                edits,
                terminal: Terminal::default(),
                previews: Mutex::default(),
            });
            lock(&app.seats).insert(id.clone(), Arc::clone(&seat));
            Ok(Some((id, seat)))
        };
        let Some((id, seat)) = self.read(open).await? else { return Ok(()) };
        tokio::spawn(Arc::clone(self).keep_edits(Arc::downgrade(&seat)));
        let started = seat.type_in(b"").await;
        if started.is_err() {
            self.close_machine(&id).await?;
        }
        self.changes.send_replace(());
        Ok(started?)
    }

    async fn keep_edits(self: Arc<Self>, seat: Weak<OpenSandbox>) {
        loop {
            tokio::time::sleep(KEEPING).await;
            let Some(seat) = seat.upgrade() else { return };
            // A file that is being written can fail one round. Closing reports a failure that lasts.
            if seat.keep().await == Ok(true) {
                self.changes.send_replace(());
            }
        }
    }

    /// Gives the machine's edits to the run, and then closes it. If the run refuses them, the machine goes on as it
    /// was, with its processes and its ignored files.
    pub async fn hand_in(self: &Arc<Self>, id: &RunId, errand: Errand) -> Result<Receipt, Problem> {
        let Ok(seat) = self.seat(id) else { return self.send(errand).await };
        seat.keep().await?;
        let app = Arc::clone(self);
        // The machine is held meanwhile, so that no edits are stored again once the run has taken them.
        let receipt = seat
            .with(async move |slot, engine| {
                let receipt = app.send(errand).await?;
                if let Some(machine) = slot.take() {
                    // `clean` takes what this leaves.
                    let _ = machine.end(engine).await;
                }
                Ok(receipt)
            })
            .await?;
        self.close_machine(id).await?;
        Ok(receipt)
    }

    /// The edits are kept.
    pub async fn close_machine(&self, id: &RunId) -> Result<(), Problem> {
        let Ok(seat) = self.seat(id) else { return Ok(()) };
        seat.with(async |slot, engine| {
            if let Some(machine) = slot {
                machine.close(engine).await?;
            }
            *slot = None;
            Ok(())
        })
        .await?;
        lock(&self.seats).remove(id);
        lock(&seat.previews).clear();
        self.changes.send_replace(());
        Ok(())
    }
}
