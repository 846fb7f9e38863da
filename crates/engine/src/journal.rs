//! The right to write to one run. Each event is stored, then folded into the state, then shown.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use agent::{Host, Past};
use gate::Site;
use ledger::DriverLock;
use model::Notice;
use protocol::{BlobId, Event, Message, ModelChoice, Oid, Problem, ProblemKind, Record, RunId, Usage, Usd};
use schedule::{Job, Run};

use crate::runs::{Engine, private_refs};

pub trait Observer: Send + Sync {
    fn event(&self, record: &Record);

    /// A job is about to start. Like a notice, this is not stored.
    fn job(&self, job: &Job);

    fn notice(&self, notice: Notice);

    /// A step of `verify` begins.
    fn step(&self, what: &str);
}

pub struct Journal<'a> {
    pub(crate) engine: &'a Engine,
    pub id: RunId,
    run: Mutex<Run>,
    /// Kept from the start of the run, so that it is not made twice.
    pub(crate) site: Option<Arc<Site>>,
    _lock: DriverLock,
}

impl Engine {
    /// Makes this process the run's driver.
    pub fn take(&self, id: &RunId) -> Result<Journal<'_>, Problem> {
        let lock = self.ledger().lock(id)?;
        Ok(Journal::new(self, id.clone(), self.replay(id)?, lock, None))
    }
}

impl<'a> Journal<'a> {
    pub(crate) fn new(engine: &'a Engine, id: RunId, run: Run, lock: DriverLock, site: Option<Arc<Site>>) -> Self {
        Self { engine, id, run: Mutex::new(run), site, _lock: lock }
    }

    pub fn run(&self) -> MutexGuard<'_, Run> {
        self.run.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn record(&self, event: Event) -> Result<(), Problem> {
        let record = self.engine.ledger().append(&self.id, event)?;
        self.run().apply(&record.event);
        self.engine.observer.event(&record);
        Ok(())
    }

    /// Lets a run that is not over go on.
    pub fn resume(
        &self,
        model: Option<ModelChoice>,
        max_tokens: Option<u64>,
        max_cost: Option<Usd>,
    ) -> Result<(), Problem> {
        if self.run().stop.as_ref().is_some_and(|stop| stop.status().is_final()) {
            return Ok(());
        }
        self.record(Event::Resumed { model, max_tokens, max_cost })
    }

    /// Takes the latest candidate that the gate did not reject, on the person's word.
    pub fn approve(&self) -> Result<(), Problem> {
        if self.run().checkpoint.is_some() {
            return Ok(());
        }
        let sprint = self.run().approvable().map(|sprint| sprint.number).ok_or_else(|| {
            Problem::new(ProblemKind::Refused, format!("run {} has no change that could be approved", self.id))
                .with_remedy(
                    "A change that is unfinished or that fails its checks cannot be. `devagent show` says why.",
                )
        })?;
        self.record(Event::Approved { sprint, by: self.engine.person() })
    }

    /// What the sprint under way has said and done so far.
    pub(crate) fn past(&self) -> Result<Vec<Past>, Problem> {
        let ledger = self.engine.ledger();
        let records = ledger.events(&self.id)?;
        let start = records.iter().rposition(|record| matches!(record.event, Event::SprintStarted { .. }));
        let mut past = Vec::new();
        for record in records.into_iter().skip(start.unwrap_or(usize::MAX)) {
            match record.event {
                Event::Prompted { messages } => {
                    let messages: Vec<Message> =
                        serde_json::from_slice(&ledger.blob(&messages)?).map_err(Problem::fault)?;
                    past.extend(messages.into_iter().map(Past::Said));
                }
                Event::ModelReplied { reply, .. } => {
                    let reply = serde_json::from_slice(&ledger.blob(&reply)?).map_err(Problem::fault)?;
                    past.push(Past::Said(Message::Assistant(reply)));
                }
                Event::ToolStarted { call, .. } => past.push(Past::Started(call)),
                Event::ToolFinished { call, output, .. } => {
                    let text = String::from_utf8_lossy(&ledger.blob(&output)?).into_owned();
                    past.push(Past::Said(Message::Tool { call, text }));
                }
                _ => {}
            }
        }
        Ok(past)
    }

    /// Commits that tree on top of the work so far, on a ref of the run's own.
    pub(crate) fn keep(&self, tree: &Oid, name: &str) -> Result<Oid, Problem> {
        let (repo, parent) = (&self.engine.repo, self.run().work().clone());
        let commit = repo.commit(tree, Some(&parent), &format!("{} of run {}", name.replace('-', " "), self.id))?;
        repo.set_ref(&(private_refs(&self.id) + name), &commit)?;
        Ok(commit)
    }
}

impl Host for Journal<'_> {
    fn record(&self, event: Event) -> Result<(), Problem> {
        Journal::record(self, event)
    }

    fn store(&self, payload: &[u8]) -> Result<BlobId, Problem> {
        Ok(self.engine.ledger().put(payload)?)
    }

    fn save(&self, tree: &Oid) -> Result<Oid, Problem> {
        self.keep(tree, "work")
    }

    fn reserve(&self, input: u64, wanted: u64) -> Option<u64> {
        schedule::allowance(&self.run(), input, wanted)
    }

    fn cost(&self, usage: Usage) -> Option<Usd> {
        Some(self.run().model().price?.of(usage))
    }

    fn notice(&self, notice: Notice) {
        self.engine.observer.notice(notice);
    }
}
