//! The host through which every agent of a run reaches outside its workbench.

use std::path::Path;
use std::sync::Mutex;
use std::time::SystemTime;

use agent::{Activity, HistoryEntry, Host};
use model::Notice;
use protocol::{BlobId, Decision, Demand, Event, Message, ModelChoice, Oid, Price, Problem, Request, Role, RunId, Usd};
use schedule::Run;

use super::context::JobContext;
use super::history;
use crate::engine::Engine;
use crate::grants;
use crate::store::{RunStore, Seen};
use crate::sync::locked;
use crate::telemetry::{self, Telemetry};

pub struct AgentHost<'a> {
    engine: &'a Engine,
    store: &'a dyn RunStore,
    telemetry: Telemetry,
    model: ModelChoice,
    /// The step's own builder, reviewer or planner has no name. Any other agent's events carry one, so that several of
    /// their conversations can be open at once.
    name: Option<String>,
    seen: Mutex<Seen>,
    /// This gets the reply a line at a time, as that is written.
    on_line: Option<&'a (dyn Fn(&str) + Sync)>,
    unfinished_line: Mutex<String>,
}

/// Who an agent beside the steps is.
pub(super) struct AgentIdentity<'a> {
    /// The same name takes up the same conversation.
    pub name: String,
    pub role: Role,
    pub component: Option<&'a str>,
    pub request: Option<&'a str>,
}

/// An agent beside the steps, with its conversation so far.
pub(super) struct NamedAgent<'a> {
    pub name: String,
    pub host: AgentHost<'a>,
    pub past: Vec<HistoryEntry>,
    /// What the agent ended with, if it is over and another agent asked for it.
    pub result: Option<Event>,
}

impl AgentIdentity<'_> {
    /// The one agent of that role in the run's present round.
    pub fn of_round(run: &Run, role: Role) -> Self {
        Self { name: format!("{}-{}", role.name(), run.agent_round), role, component: None, request: None }
    }
}

impl<'a> NamedAgent<'a> {
    pub fn open(context: &JobContext<'a>, identity: AgentIdentity<'_>) -> Result<Self, Problem> {
        let AgentIdentity { name, role, component, request } = identity;
        let store = context.store;
        let events = store.conversation(Some(&name))?;
        if events.is_empty() {
            let component = component.map(Into::into);
            store.record(Some(&name), Event::AgentStarted { role, component, request: request.map(Into::into) })?;
        }
        let result = events.last().filter(|last| matches!(last, Event::PartPlanned(_) | Event::Researched(_))).cloned();
        let mut past = history::rebuild(store, events)?;
        let guidance = if past.is_empty() { Vec::new() } else { store.run().guidance.to_vec() };
        for words in guidance {
            let has_words = |said: &HistoryEntry| matches!(said, HistoryEntry::Message(Message::User { text }) if text.contains(&words));
            if !past.iter().any(has_words) {
                past.push(HistoryEntry::Unread(agent::steering(&words, false)));
            }
        }
        let host = AgentHost::of_step(context.engine, store, context.telemetry.clone(), role);
        Ok(Self { host: AgentHost { name: Some(name.clone()), ..host }, name, past, result })
    }
}

impl<'a> AgentHost<'a> {
    /// The host of the step's own agent in that role.
    pub fn of_step(engine: &'a Engine, store: &'a dyn RunStore, telemetry: Telemetry, role: Role) -> Self {
        let run = store.run();
        Self {
            engine,
            store,
            telemetry,
            model: run.model(role).clone(),
            name: None,
            seen: Seen::in_prompt(&run).into(),
            on_line: None,
            unfinished_line: Mutex::default(),
        }
    }

    pub(super) fn model(&self) -> &ModelChoice {
        &self.model
    }

    pub(super) fn stream_lines_to(&mut self, on_line: &'a (dyn Fn(&str) + Sync)) {
        self.on_line = Some(on_line);
    }

    pub(super) fn seen(&self) -> Seen {
        *locked(&self.seen)
    }

    /// Notes that the agent's prompt has all that a person has said and attached by now.
    pub(super) fn mark_prompt_seen(&self) {
        let seen = Seen::in_prompt(&self.store.run());
        *locked(&self.seen) = seen;
    }

    pub(super) fn mark_messages_seen(&self) {
        let messages = self.store.run().mailbox.messages_received();
        locked(&self.seen).messages = messages;
    }

    fn is_steps_own(&self) -> bool {
        self.name.is_none()
    }
}

impl Host for AgentHost<'_> {
    fn record(&self, event: Event) -> Result<(), Problem> {
        if let (Event::ModelReplied { .. }, Some(on_line)) = (&event, self.on_line) {
            let last_line = std::mem::take(&mut *locked(&self.unfinished_line));
            if !last_line.is_empty() {
                on_line(&last_line);
            }
        }
        match event {
            Event::Noted { text } => self.store.note(text),
            event => self.store.record(self.name.as_deref(), event),
        }
    }

    fn store(&self, payload: &[u8]) -> Result<BlobId, Problem> {
        self.store.put(payload)
    }

    fn secrets(&self) -> &secrets::Secrets {
        self.engine.secrets()
    }

    /// An agent beside the steps changes no files.
    fn save(&self, tree: &Oid) -> Result<Oid, Problem> {
        if self.is_steps_own() { self.store.commit_work(tree, "work") } else { Ok(tree.clone()) }
    }

    fn reserve(&self, demand: Demand) -> Result<Option<u64>, Problem> {
        self.store.reserve(self.name.as_deref(), self.price(), demand)
    }

    fn is_crowded(&self, demand: Demand) -> bool {
        self.store.is_crowded(self.price(), demand)
    }

    fn release(&self) {
        self.store.release(self.name.as_deref());
    }

    fn price(&self) -> Option<Price> {
        self.store.price_of(&self.model)
    }

    fn mark_paid(&self) -> Result<(), Problem> {
        self.store.record(None, Event::FoundPaid { model: self.model.name.clone() })
    }

    fn prepay_embeddings(&self, cost: Usd) -> bool {
        self.store.prepay_embeddings(cost)
    }

    fn decide(&self, request: &Request) -> Decision {
        // The grants were read when the sprint began, so a fault in their file has been reported.
        let decision = self.store.lasting_grants().map_or(Decision::Ask, |lasting| {
            grants::with_lasting(self.store.run().grants.clone(), lasting).decide(request)
        });
        // An agent beside the steps has no step that could wait for an answer.
        if decision == Decision::Yes || self.is_steps_own() { decision } else { Decision::No }
    }

    fn take_messages(&self) -> Result<Vec<Message>, Problem> {
        history::take_news(self.store, &mut locked(&self.seen), self.is_steps_own())
    }

    fn notice(&self, notice: Notice) {
        let mut line = locked(&self.unfinished_line);
        match (notice, self.on_line) {
            (Notice::Text(more), Some(on_line)) => {
                line.push_str(&more);
                let finished = line.rfind('\n').map_or(0, |end| end + 1);
                line.drain(..finished).as_str().lines().for_each(on_line);
            }
            (notice, _) => {
                line.clear();
                self.store.notice(notice);
            }
        }
    }

    fn trace(&self, began: SystemTime, activity: Activity<'_>) {
        telemetry::calls::export(&self.telemetry, &self.model, began, activity);
    }

    fn address(&self) -> Option<(&Path, &RunId)> {
        self.is_steps_own().then(|| (self.engine.home.as_path(), self.store.id()))
    }
}
