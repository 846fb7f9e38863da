//! The right to write to one run. Each event is stored, then folded into the state, then shown.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use agent::{Host, Past};
use gate::Site;
use ledger::{DriverLock, Tray};
use model::Notice;
use protocol::{BlobId, Decision, Event, Grant, Message, Oid, Problem, Record, Request, RunId, Usage, Usd};
use schedule::{Job, Run};

use crate::inbox::Mail;
use crate::notify;
use crate::runs::{Engine, private_refs};
use crate::view::EVENTS_BETWEEN_STATES;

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
    pub(crate) site: Mutex<Option<Arc<Site>>>,
    /// Whether its last driver ended without a word.
    pub(crate) was_killed: bool,
    unkept_events: AtomicU64,
    /// The newest letter that the hook has been offered.
    pub(crate) offered_news: AtomicI64,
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
        let was_killed = site.is_none() && run.stop.is_none();
        Self {
            engine,
            id,
            run: run.into(),
            site: site.into(),
            was_killed,
            unkept_events: 0.into(),
            offered_news: 0.into(),
            _lock: lock,
        }
    }

    pub fn run(&self) -> MutexGuard<'_, Run> {
        self.run.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn record(&self, event: Event) -> Result<(), Problem> {
        self.record_all(vec![event], None)
    }

    /// The events, their news for the user's hook, and the end of the letter that led to them are stored as one.
    pub(crate) fn record_all(&self, events: Vec<Event>, letter: Option<i64>) -> Result<(), Problem> {
        let mut news = Vec::new();
        for event in &events {
            if let Event::Answered { step, grant: Some(Grant::Always), .. } = event {
                let request = self
                    .run()
                    .questions()
                    .find(|it| schedule::number(it.0) == *step)
                    .and_then(|it| it.1.request.clone());
                request.into_iter().try_for_each(|request| self.engine.grant_always(request))?;
            }
            news.push(self.engine.hook.as_ref().and_then(|_| notify::news(&self.id, &self.run(), event)));
        }
        let records = self.engine.ledger().atomically(|ledger| {
            letter.into_iter().try_for_each(|letter| ledger.discard(letter))?;
            let store = |(event, news): (Event, Option<serde_json::Value>)| {
                let record = ledger.append(&self.id, event)?;
                if let Some(mut news) = news {
                    news["seq"] = record.seq.into();
                    ledger.post(&self.id, Tray::Outbox, &news.to_string())?;
                }
                Ok(record)
            };
            events.into_iter().zip(news).map(store).collect::<Result<Vec<_>, _>>()
        })?;
        for record in &records {
            self.run().apply(&record.event);
            if self.unkept_events.fetch_add(1, Ordering::Relaxed) % EVENTS_BETWEEN_STATES == EVENTS_BETWEEN_STATES - 1 {
                self.engine.keep_state(&self.id, &self.run(), record.seq);
            }
            self.engine.observer.event(record);
        }
        Ok(())
    }

    /// Lets a run that is not over go on. The events say on what terms.
    pub fn resume(&self, events: Vec<Event>) -> Result<(), Problem> {
        let is_over = self.run().stop.as_ref().is_some_and(|stop| stop.status().is_final());
        if is_over { Ok(()) } else { self.record_all(events, None) }
    }

    /// Once in a run.
    pub(crate) fn note(&self, text: String) -> Result<(), Problem> {
        let is_known = self.run().notes.contains(&text);
        if is_known { Ok(()) } else { self.record(Event::Noted { text }) }
    }

    /// What has been said and done in the conversation that is open.
    pub(crate) fn past(&self) -> Result<Vec<Past>, Problem> {
        let opens = |event: &Event| {
            matches!(event, Event::SprintStarted { .. } | Event::ReviewStarted { .. } | Event::ReplanStarted)
        };
        let (events, mut past) = (self.engine.ledger().events_since(&self.id, opens)?, Vec::new());
        for event in events {
            match event {
                Event::Prompted { messages } => {
                    past.extend(self.engine.json::<Vec<Message>>(&messages)?.into_iter().map(Past::Said));
                }
                Event::ModelReplied { reply, .. } => {
                    past.push(Past::Said(Message::Assistant(self.engine.json(&reply)?)));
                }
                Event::ToolStarted { call, .. } => past.push(Past::Started(call)),
                Event::ToolFinished { call, output, .. } => {
                    past.push(Past::Said(Message::Tool { call, text: self.engine.text(&output)? }));
                }
                Event::Steered { text } => past.push(Past::Steered(text)),
                _ => {}
            }
        }
        Ok(past)
    }

    /// Commits that tree on top of the work so far, on a ref of the run's own.
    pub(crate) fn keep(&self, tree: &Oid, name: &str) -> Result<Oid, Problem> {
        let (repo, parent) = (&self.engine.repo, self.run().work().map(|work| work.files.clone()));
        let commit = repo.commit(tree, parent.as_ref(), &format!("{} of run {}", name.replace('-', " "), self.id))?;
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
        Some(self.run().speaking_model().price?.of(usage))
    }

    fn decide(&self, request: &Request) -> Decision {
        // The file was read when the sprint began, so a fault in it has been reported.
        self.engine.grants(self.run().grants.clone()).map_or(Decision::Ask, |grants| grants.decide(request))
    }

    fn take_messages(&self) -> Result<Vec<String>, Problem> {
        let known = self.run().guidance.len();
        self.read_inbox(Mail::Steering)?;
        Ok(self.run().guidance[known..].to_vec())
    }

    fn notice(&self, notice: Notice) {
        self.engine.observer.notice(notice);
    }
}
