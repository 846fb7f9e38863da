//! The host of an agent that has a conversation of its own within a run. Several can be open at once, since their events
//! carry the agent's name.

use std::sync::Mutex;
use std::time::SystemTime;

use agent::{Deed, Host, Past};
use model::Notice;
use protocol::{BlobId, Decision, Demand, Event, Message, ModelChoice, Oid, Price, Problem, Request, Role, Usd};

use crate::journal::{Journal, locked};
use crate::past::Heard;

pub(crate) struct NamedAgentHost<'a> {
    journal: &'a Journal<'a>,
    pub name: String,
    pub model: ModelChoice,
    pub past: Vec<Past>,
    /// What it ended with, if it is over and another agent asked for it.
    pub result: Option<Event>,
    heard: Mutex<Heard>,
    /// It gets the reply a line at a time, as that is written.
    pub on_line: Option<&'a (dyn Fn(&str) + Sync)>,
    line: Mutex<String>,
}

/// Who an agent is.
pub(crate) struct AgentIdentity<'a> {
    /// The same name takes up the same conversation.
    pub name: String,
    pub role: Role,
    pub component: Option<&'a str>,
    pub request: Option<&'a str>,
}

impl Journal<'_> {
    /// For the one agent of that role in this round.
    pub(crate) fn casting(&self, role: Role) -> AgentIdentity<'static> {
        AgentIdentity { name: format!("{}-{}", role.name(), self.run().round), role, component: None, request: None }
    }

    pub(crate) fn aside(
        &self,
        AgentIdentity { name, role, component, request }: AgentIdentity<'_>,
    ) -> Result<NamedAgentHost<'_>, Problem> {
        let events = self.conversation(Some(&name))?;
        if events.is_empty() {
            let component = component.map(Into::into);
            let request = request.map(Into::into);
            self.record_by(&name, Event::AgentStarted { role, component, request })?;
        }
        let result = events.last().filter(|it| matches!(it, Event::PartPlanned(_) | Event::Researched(_))).cloned();
        let mut past = self.recount(events)?;
        let run = self.run();
        let has_heard = |words: &String| {
            past.iter().any(|it| matches!(it, Past::Said(Message::User { text }) if text.contains(words)))
        };
        let unheard: Vec<_> = run.guidance.iter().filter(|it| !past.is_empty() && !has_heard(it)).collect();
        past.extend(unheard.into_iter().map(|words| Past::Unheard(agent::steering(words, false))));
        let model = run.model(role).clone();
        let heard = Heard::of(&run).into();
        Ok(NamedAgentHost { journal: self, name, model, past, result, heard, on_line: None, line: Mutex::default() })
    }
}

impl Host for NamedAgentHost<'_> {
    fn record(&self, event: Event) -> Result<(), Problem> {
        match event {
            Event::Noted { text } => return self.journal.note(text),
            Event::ModelReplied { .. } => {
                let rest = std::mem::take(&mut *locked(&self.line));
                self.on_line.iter().filter(|_| !rest.is_empty()).for_each(|show| show(&rest));
            }
            _ => {}
        }
        self.journal.record_by(&self.name, event)
    }

    fn store(&self, payload: &[u8]) -> Result<BlobId, Problem> {
        self.journal.store(payload)
    }

    fn secrets(&self) -> &secrets::Secrets {
        self.journal.secrets()
    }

    /// It changes no files.
    fn save(&self, tree: &Oid) -> Result<Oid, Problem> {
        Ok(tree.clone())
    }

    fn reserve(&self, demand: Demand) -> Result<Option<u64>, Problem> {
        self.journal.hold(&self.name, self.price(), demand)
    }

    fn is_crowded(&self, demand: Demand) -> bool {
        self.journal.must_wait(self.price(), demand)
    }

    fn release(&self) {
        self.journal.let_go(&self.name);
    }

    fn price(&self) -> Option<Price> {
        self.journal.price_of(&self.model)
    }

    fn mark_paid(&self) -> Result<(), Problem> {
        self.journal.record(Event::FoundPaid { model: self.model.name.clone() })
    }

    fn prepay_embeddings(&self, cost: Usd) -> bool {
        self.journal.prepay_embeddings(cost)
    }

    /// It has no step that could wait for an answer.
    fn decide(&self, request: &Request) -> Decision {
        if self.journal.decide(request) == Decision::Yes { Decision::Yes } else { Decision::No }
    }

    fn take_messages(&self) -> Result<Vec<Message>, Problem> {
        self.journal.news_since(&mut locked(&self.heard), false)
    }

    fn trace(&self, began: SystemTime, deed: Deed<'_>) {
        self.journal.trace_deed(&self.model, began, deed);
    }

    fn notice(&self, notice: Notice) {
        let mut line = locked(&self.line);
        match (notice, self.on_line) {
            (Notice::Text(more), Some(show)) => {
                line.push_str(&more);
                let whole = line.rfind('\n').map_or(0, |end| end + 1);
                line.drain(..whole).as_str().lines().for_each(show);
            }
            (notice, _) => {
                line.clear();
                self.journal.notice(notice);
            }
        }
    }
}
