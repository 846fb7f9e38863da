//! The right to write to one run. Each event is stored, then folded into the state, then shown.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ledger::{DriverLock, Tray};
use model::Notice;
use protocol::{Event, Grant, Oid, Problem, Record, RunId};
use schedule::{OwnJob, Run};
use workspace::ProjectEnv;

use crate::masking::masked;
use crate::notify;
use crate::past::Heard;
use crate::pool::Call;
use crate::runs::{Engine, private_refs};
use crate::tracing::Parents;
use crate::tree::{Slot, TreeShared};
use crate::view::{EVENTS_BETWEEN_STATES, RunView};

pub trait Observer: Send + Sync {
    fn event(&self, record: &Record);

    /// A job is about to start. Like a notice, this is not stored.
    fn job(&self, job: &OwnJob);

    fn notice(&self, notice: Notice);

    /// A step of `verify` begins.
    fn step(&self, what: &str);

    /// A line of the answer to a question, as it is written.
    fn prose(&self, line: &str);

    /// The run has come to another step. `view` is called only by an observer that draws the plan.
    fn plan(&self, view: &dyn Fn() -> RunView);
}

pub struct Journal<'a> {
    pub(crate) engine: &'a Engine,
    pub id: RunId,
    run: Mutex<Run>,
    /// Kept from the start of the run, so that it is not made twice.
    pub(crate) site: Mutex<Option<Arc<ProjectEnv>>>,
    /// Whether its last driver ended without a word.
    pub(crate) was_killed: bool,
    unkept_events: AtomicU64,
    has_new_plan: AtomicBool,
    /// The newest letter that the hook has been offered.
    pub(crate) offered_news: AtomicI64,
    /// What the step's own agent has had of a person's words.
    pub(crate) heard: Mutex<Heard>,
    pub(crate) parent: Option<&'a Journal<'a>>,
    pub(crate) commons: Arc<TreeShared>,
    pub(crate) slot: Mutex<Option<Slot>>,
    pub(crate) parents: Mutex<Parents>,
    /// The root's lock is for its whole tree.
    _lock: Option<DriverLock>,
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Engine {
    /// Makes this process the run's driver.
    pub fn take(&self, id: &RunId) -> Result<Journal<'_>, Problem> {
        let lock = self.ledger().lock(id)?;
        Ok(Journal::new(self, id.clone(), self.replay_root(id)?, lock, None))
    }

    pub(crate) fn replay_root(&self, id: &RunId) -> Result<Run, Problem> {
        let run = self.replay(id)?;
        let Some(lineage) = &run.spec.lineage else { return Ok(run) };
        Err(Problem::usage(format!("{id} is a node of run {}, which is driven as a whole", lineage.root))
            .with_remedy(format!("Give the command with --run {}.", lineage.root)))
    }
}

impl<'a> Journal<'a> {
    pub(crate) fn new(
        engine: &'a Engine,
        id: RunId,
        run: Run,
        lock: DriverLock,
        site: Option<Arc<ProjectEnv>>,
    ) -> Self {
        let was_killed = site.is_none() && run.stop.is_none();
        Self { site: site.into(), was_killed, _lock: Some(lock), ..Self::bare(engine, id, run) }
    }

    pub(crate) fn below(&'a self, id: RunId, run: Run) -> Self {
        Self { parent: Some(self), commons: Arc::clone(&self.commons), ..Self::bare(self.engine, id, run) }
    }

    /// A worker's copy. What it records goes to the driver, and comes back with all else that has happened.
    pub(crate) fn on_worker(engine: &'a Engine, id: RunId, run: Run, commons: Arc<TreeShared>) -> Self {
        Self { commons, ..Self::bare(engine, id, run) }
    }

    fn bare(engine: &'a Engine, id: RunId, run: Run) -> Self {
        Self {
            engine,
            id,
            run: run.into(),
            site: Mutex::default(),
            was_killed: false,
            unkept_events: 0.into(),
            has_new_plan: false.into(),
            offered_news: 0.into(),
            heard: Mutex::default(),
            parent: None,
            commons: Arc::default(),
            slot: Mutex::default(),
            parents: Mutex::default(),
            _lock: None,
        }
    }

    pub fn run(&self) -> MutexGuard<'_, Run> {
        locked(&self.run)
    }

    pub fn record(&self, event: Event) -> Result<(), Problem> {
        self.record_all(vec![event], None)
    }

    /// The events, their news for the user's hook, their commands for children, their charges to the nodes above, and the
    /// end of the letter that led to them are stored as one.
    pub(crate) fn record_all(&self, events: Vec<Event>, letter: Option<i64>) -> Result<(), Problem> {
        self.store_events(events, letter, None)
    }

    pub(crate) fn record_by(&self, agent: &str, event: Event) -> Result<(), Problem> {
        self.store_events(vec![event], None, Some(agent))
    }

    fn store_events(&self, events: Vec<Event>, letter: Option<i64>, agent: Option<&str>) -> Result<(), Problem> {
        if events.is_empty() && letter.is_none() {
            return Ok(());
        }
        let events = masked(self.engine.repo.secrets(), events)?;
        if let Some(uplink) = &self.engine.uplink {
            return uplink.call(self, Call::Record { events, agent: agent.map(Into::into) });
        }
        let mut news = Vec::new();
        let mut orders = Vec::new();
        let mut charges = Vec::new();
        let hook = self.engine.hook.as_ref().filter(|_| self.parent.is_none());
        for event in &events {
            if let Event::Answered { step, grant: Some(Grant::Always), .. } = event {
                let request = self
                    .run()
                    .questions()
                    .find(|it| schedule::number(it.0) == *step)
                    .and_then(|it| it.1.request.clone());
                request.into_iter().try_for_each(|request| self.engine.grant_always(request))?;
            }
            if let Event::Told { child, command } = event {
                orders.push((self.id.child(child), serde_json::to_string(command).map_err(Problem::fault)?));
            }
            charges.extend(self.charges(event, agent));
            news.push(hook.and_then(|_| notify::news(self.engine, &self.id, &self.run(), event)));
        }
        let records = self.engine.ledger().atomically(|ledger| {
            letter.into_iter().try_for_each(|letter| ledger.discard(letter))?;
            orders.iter().try_for_each(|(child, command)| ledger.post(child, Tray::Inbox, command).map(drop))?;
            let mut records = Vec::new();
            for (event, news) in events.into_iter().zip(news) {
                let record = ledger.append_by(&self.id, agent, event)?;
                if let Some(mut news) = news {
                    news["seq"] = record.seq.into();
                    ledger.post(&self.id, Tray::Outbox, &news.to_string())?;
                }
                records.push((self, record));
            }
            for (node, event) in charges {
                records.push((node, ledger.append(&node.id, event)?));
            }
            Ok(records)
        })?;
        for (node, record) in &records {
            node.take_in(record);
        }
        Ok(())
    }

    fn take_in(&self, record: &Record) {
        self.run().absorb(record);
        if self.unkept_events.fetch_add(1, Ordering::Relaxed) % EVENTS_BETWEEN_STATES == EVENTS_BETWEEN_STATES - 1 {
            self.engine.keep_state(&self.id, &self.run(), record.seq);
        }
        self.engine.observer.event(record);
        match record.event {
            // A conversation's turns change nothing that another lane waits for.
            Event::Prompted { .. }
            | Event::ModelReplied { .. }
            | Event::Billed { .. }
            | Event::Charged { .. }
            | Event::Placed(_)
            | Event::ToolStarted { .. }
            | Event::ToolFinished { .. } => return,
            Event::PlanProposed { .. } => self.has_new_plan.store(true, Ordering::Relaxed),
            Event::StepStarted { .. } | Event::Merged { .. } if self.parent.is_none() => {
                self.engine.observer.plan(&|| self.view(protocol::Status::Running));
            }
            _ => {}
        }
        self.commons.bell.notify_waiters();
    }

    /// Lets a run that is not over go on. The events say on what terms.
    pub fn resume(&self, events: Vec<Event>) -> Result<(), Problem> {
        let is_over = self.run().stop.as_ref().is_some_and(|stop| stop.status().is_final());
        if is_over { Ok(()) } else { self.record_all(events, None) }
    }

    /// Whether one has been proposed since this process became the driver.
    pub fn has_new_plan(&self) -> bool {
        self.has_new_plan.load(Ordering::Relaxed)
    }

    /// Once in a tree.
    pub(crate) fn note(&self, text: String) -> Result<(), Problem> {
        let text = masked(self.engine.repo.secrets(), text)?;
        let is_known = self.root().run().notes.contains(&text);
        if is_known { Ok(()) } else { self.root().record(Event::Noted { text }) }
    }

    /// Commits that tree on top of the work so far, on a ref of the run's own.
    pub(crate) fn keep(&self, tree: &Oid, name: &str) -> Result<Oid, Problem> {
        let parent = self.run().work().map(|work| work.files.clone());
        self.keep_on(tree, parent.as_ref().as_slice(), name)
    }

    pub(crate) fn keep_on(&self, tree: &Oid, parents: &[&Oid], name: &str) -> Result<Oid, Problem> {
        let repo = &self.engine.repo;
        let tree = &if self.engine.uplink.is_some() { self.without_leaks(tree, parents)? } else { tree.clone() };
        let commit = repo.commit_on(tree, parents, &format!("{} of run {}", name.replace('-', " "), self.id))?;
        match &self.engine.uplink {
            Some(uplink) => uplink.keep(repo, &commit, name)?,
            None => repo.set_ref(&(private_refs(&self.id) + name), &commit)?,
        }
        Ok(commit)
    }
}
