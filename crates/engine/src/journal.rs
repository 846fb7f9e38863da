//! The right to write to one run. Each event is stored, then folded into the state, then shown.

use std::collections::HashMap;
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
use crate::view::{EVENTS_BETWEEN_STATES, RunView};

pub trait Observer: Send + Sync {
    fn event(&self, record: &Record);

    /// A job is about to start. Like a notice, this is not stored.
    fn job(&self, job: &Job);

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
    pub(crate) site: Mutex<Option<Arc<Site>>>,
    /// Whether its last driver ended without a word.
    pub(crate) was_killed: bool,
    unkept_events: AtomicU64,
    /// The newest letter that the hook has been offered.
    pub(crate) offered_news: AtomicI64,
    /// The most that each agent's call under way can cost.
    pub(crate) held: Mutex<HashMap<String, (Usage, Usd)>>,
    /// What the step's own agent has had of a person's words.
    pub(crate) heard: Mutex<Heard>,
    _lock: DriverLock,
}

/// How much of the run's guidance and attachments an agent has had.
#[derive(Clone, Copy, Default)]
pub(crate) struct Heard {
    words: usize,
    attachments: usize,
}

impl Heard {
    pub fn of(run: &Run) -> Self {
        Self { words: run.guidance.len(), attachments: run.attachments.len() }
    }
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
            held: Mutex::default(),
            heard: Mutex::default(),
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
        self.store_events(events, letter, None)
    }

    pub(crate) fn record_by(&self, agent: &str, event: Event) -> Result<(), Problem> {
        self.store_events(vec![event], None, Some(agent))
    }

    fn store_events(&self, events: Vec<Event>, letter: Option<i64>, agent: Option<&str>) -> Result<(), Problem> {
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
                let record = ledger.append_by(&self.id, agent, event)?;
                if let Some(mut news) = news {
                    news["seq"] = record.seq.into();
                    ledger.post(&self.id, Tray::Outbox, &news.to_string())?;
                }
                Ok(record)
            };
            events.into_iter().zip(news).map(store).collect::<Result<Vec<_>, _>>()
        })?;
        for record in &records {
            self.run().absorb(record);
            if self.unkept_events.fetch_add(1, Ordering::Relaxed) % EVENTS_BETWEEN_STATES == EVENTS_BETWEEN_STATES - 1 {
                self.engine.keep_state(&self.id, &self.run(), record.seq);
            }
            self.engine.observer.event(record);
            if matches!(record.event, Event::StepStarted { .. }) {
                self.engine.observer.plan(&|| self.view(protocol::Status::Running));
            }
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
        let events = self.engine.ledger().events_since(&self.id, opens)?;
        self.recount(events)
    }

    pub(crate) fn recount(&self, events: Vec<Event>) -> Result<Vec<Past>, Problem> {
        let mut past = Vec::new();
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
                Event::Steered { text } => past.push(Past::Unheard(agent::steering(&text, self.run().has_plan))),
                Event::Attached(it) => {
                    past.push(Past::Unheard(agent::attached(&it.source, self.engine.json(&it.content)?)));
                }
                _ => {}
            }
        }
        Ok(past)
    }

    /// What a person has said or attached since, the inbox included.
    pub(crate) fn news_since(&self, heard: &mut Heard, is_of_step: bool) -> Result<Vec<Message>, Problem> {
        self.read_inbox(Mail::Steering)?;
        let run = self.run();
        let old = std::mem::replace(heard, Heard::of(&run));
        let words = Some(run.guidance[old.words..].join("\n\n")).filter(|it| !it.is_empty());
        let words = words.map(|words| Ok(agent::steering(&words, is_of_step && run.has_plan)));
        let attachments = run.attachments[old.attachments..].iter();
        words
            .into_iter()
            .chain(attachments.map(|it| Ok(agent::attached(&it.source, self.engine.json(&it.content)?))))
            .collect()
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
        if let Event::Noted { text } = event { self.note(text) } else { Journal::record(self, event) }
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

    fn take_messages(&self) -> Result<Vec<Message>, Problem> {
        self.news_since(&mut self.heard.lock().unwrap_or_else(PoisonError::into_inner), true)
    }

    fn notice(&self, notice: Notice) {
        self.engine.observer.notice(notice);
    }
}
