//! One run's log, as its driver writes it. Each event is stored, then folded into the state, then shown.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use ledger::Queue;
use protocol::{Event, Grant, Problem, Record, Role, RunId, RunSpec, Status, Target};
use schedule::Run;
use tokio::sync::Notify;
use tokio::sync::futures::Notified;

use super::news;
use crate::engine::{EVENTS_BETWEEN_STATES, Engine};
use crate::grants;
use crate::masking::masked;
use crate::sync::locked;

pub struct Journal<'a> {
    engine: &'a Engine,
    id: RunId,
    run: Mutex<Run>,
    parent: Option<Arc<Journal<'a>>>,
    /// All the journals of a tree share this.
    changed: Arc<Notify>,
    recorded_events: AtomicU64,
    has_new_plan: AtomicBool,
}

impl<'a> Journal<'a> {
    /// Takes up the log of a run that exists. The caller must hold the lock of the tree's root.
    pub(crate) fn open(engine: &'a Engine, id: RunId, run: Run, parent: Option<Arc<Self>>) -> Self {
        Self {
            engine,
            id,
            run: run.into(),
            changed: parent.as_ref().map(|parent| Arc::clone(&parent.changed)).unwrap_or_default(),
            parent,
            recorded_events: 0.into(),
            has_new_plan: false.into(),
        }
    }

    /// Starts the log of a new run.
    pub(crate) fn create(
        engine: &'a Engine,
        id: RunId,
        spec: RunSpec,
        parent: Option<Arc<Self>>,
    ) -> Result<Self, Problem> {
        let record = engine.ledger().start(&id, spec.clone())?;
        let mut run = Run::new(spec);
        run.apply_stored(&record);
        engine.observer.event(&record);
        Ok(Self::open(engine, id, run, parent))
    }

    pub fn engine(&self) -> &'a Engine {
        self.engine
    }

    pub fn id(&self) -> &RunId {
        &self.id
    }

    /// The lock is not re-entrant, so the guard must be gone before anything is recorded.
    pub fn run(&self) -> MutexGuard<'_, Run> {
        locked(&self.run)
    }

    pub(crate) fn parent(&self) -> Option<&Self> {
        self.parent.as_deref()
    }

    pub fn root(&self) -> &Self {
        self.parent().map_or(self, Self::root)
    }

    /// Whether a plan has been proposed since the journal was opened.
    pub(crate) fn has_new_plan(&self) -> bool {
        self.has_new_plan.load(Ordering::Relaxed)
    }

    /// Ends at the next event, anywhere in the tree, that can change which jobs are wanted.
    pub(crate) fn changed(&self) -> Notified<'_> {
        self.changed.notified()
    }

    pub fn record(&self, event: Event) -> Result<(), Problem> {
        self.record_all(vec![event])
    }

    pub fn record_all(&self, events: Vec<Event>) -> Result<(), Problem> {
        if events.is_empty() {
            return Ok(());
        }
        self.append(events, None, None)
    }

    /// Records an event in the conversation of the agent with that name.
    pub(super) fn record_by(&self, agent: &str, event: Event) -> Result<(), Problem> {
        self.append(vec![event], Some(agent), None)
    }

    /// Records the events, and takes the item that led to them off its queue.
    pub(super) fn record_in_place_of(&self, item: i64, events: Vec<Event>) -> Result<(), Problem> {
        self.append(events, None, Some(item))
    }

    /// Records a note for the person. It goes to the root, and only once for the whole tree.
    pub fn note(&self, text: String) -> Result<(), Problem> {
        let text = masked(self.engine.secrets(), text)?;
        let is_known = self.root().run().notes.contains(&text);
        if is_known { Ok(()) } else { self.root().record(Event::Noted { text }) }
    }

    /// The events of the agent with that name, or else of the step's own agent since its conversation was opened.
    pub(super) fn conversation(&self, agent: Option<&str>) -> Result<Vec<Event>, Problem> {
        let opens_conversation = |event: &Event| {
            matches!(event, Event::SprintStarted { .. } | Event::ReviewStarted { .. } | Event::ReplanStarted)
        };
        Ok(match agent {
            Some(agent) => self.engine.ledger().events_of(&self.id, agent)?,
            None => self.engine.ledger().events_since(&self.id, opens_conversation)?,
        })
    }

    /// One transaction holds the events, their news for the user's hook, their commands for children, their charges
    /// to the nodes above, and the removal of the queue's item.
    fn append(&self, events: Vec<Event>, agent: Option<&str>, item: Option<i64>) -> Result<(), Problem> {
        let events = masked(self.engine.secrets(), events)?;
        self.run().check(agent, &events)?;
        let mut all_news = Vec::new();
        let mut commands = Vec::new();
        let mut charges = Vec::new();
        for event in &events {
            self.keep_lasting_grant(event)?;
            if let Event::Told { child, command } = event {
                commands.push((self.id.child(child), serde_json::to_string(command).map_err(Problem::fault)?));
            }
            charges.extend(self.charges(event, agent));
            all_news.push(self.news(event));
        }
        let records = self.engine.ledger().atomically(|ledger| {
            if let Some(item) = item {
                Queue::remove(ledger, item)?;
            }
            for (child, command) in &commands {
                Queue::Inbox.push(ledger, child, command)?;
            }
            let mut records = Vec::new();
            for (event, news) in events.into_iter().zip(all_news) {
                let record = ledger.append_by(&self.id, agent, event)?;
                if let Some(mut news) = news {
                    news["seq"] = record.seq.into();
                    Queue::Outbox.push(ledger, &self.id, &news.to_string())?;
                }
                records.push((self, record));
            }
            for (ancestor, charge) in charges {
                records.push((ancestor, ledger.append(&ancestor.id, charge)?));
            }
            Ok(records)
        })?;
        for (journal, record) in &records {
            journal.fold_and_show(record);
        }
        Ok(())
    }

    fn keep_lasting_grant(&self, event: &Event) -> Result<(), Problem> {
        let Event::Answered { step, grant: Some(Grant::Always), .. } = event else { return Ok(()) };
        let request = {
            let run = self.run();
            let answered = run.questions().find(|(index, _)| Target::Step(*index) == *step);
            answered.and_then(|(_, question)| question.request.clone())
        };
        request.map_or(Ok(()), |request| grants::grant_always(&self.engine.home, self.engine.root(), request))
    }

    fn news(&self, event: &Event) -> Option<serde_json::Value> {
        if self.engine.hook.is_none() || self.parent.is_some() {
            return None;
        }
        news::of(self.engine, &self.id, &self.run(), event)
    }

    /// What each ancestor records of an event that takes from the budget.
    fn charges(&self, event: &Event, agent: Option<&str>) -> Vec<(&Self, Event)> {
        let is_of_builder = agent.is_none() && self.run().speaker == Some(Role::Builder);
        let guidance_read = is_of_builder.then(|| self.run().guidance.in_prompt());
        let charge_for = |node: &Self| {
            let child = node.run().spec.lineage.as_ref()?.assignment.name.clone();
            match event {
                Event::ModelReplied { usage, cost, .. } => {
                    Some(Event::Charged { child, usage: *usage, cost: *cost, is_of_builder, guidance_read })
                }
                Event::Billed { usage, cost, .. } => Some(Event::Charged {
                    child,
                    usage: *usage,
                    cost: Some(*cost),
                    is_of_builder: false,
                    guidance_read: None,
                }),
                Event::FoundPaid { .. } => Some(event.clone()),
                Event::Spawned(assignment) if assignment.call.is_some() => Some(Event::HelperSpawned { child }),
                _ => None,
            }
        };
        let up_to_root = std::iter::successors(Some(self), |node| node.parent());
        up_to_root.filter_map(|node| node.parent().zip(charge_for(node))).collect()
    }

    fn fold_and_show(&self, record: &Record) {
        self.run().apply_stored(record);
        let count = self.recorded_events.fetch_add(1, Ordering::Relaxed) + 1;
        if count.is_multiple_of(EVENTS_BETWEEN_STATES) {
            self.engine.cache_state(&self.id, &self.run(), record.seq);
        }
        self.engine.observer.event(record);
        match record.event {
            // The turns of a conversation change nothing that a job waits for.
            Event::Prompted { .. }
            | Event::ModelReplied { .. }
            | Event::Billed { .. }
            | Event::Charged { .. }
            | Event::Placed(_)
            | Event::ToolStarted { .. }
            | Event::ToolFinished { .. } => return,
            Event::PlanProposed { .. } => self.has_new_plan.store(true, Ordering::Relaxed),
            Event::StepStarted { .. } | Event::Merged { .. } if self.parent.is_none() => {
                self.engine.observer.plan(&|| {
                    let run = self.run().clone();
                    self.engine.view_with_estimate(&self.id, run, Status::Running)
                });
            }
            _ => {}
        }
        self.changed.notify_waiters();
    }
}
