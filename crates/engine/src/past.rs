//! What an agent has said and done, and what it has yet to hear.

use agent::Past;
use protocol::{Event, Message, Problem, Role};
use schedule::Run;
use serde::{Deserialize, Serialize};

use crate::inbox::Mail;
use crate::journal::Journal;
use crate::pool::Call;

/// How much of the run's guidance and attachments an agent has had.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Heard {
    words: usize,
    attachments: usize,
    /// Those from other agents that it has been told of.
    pub messages: usize,
}

impl Heard {
    pub fn of(run: &Run) -> Self {
        Self { words: run.guidance.len(), attachments: run.attachments.len(), messages: 0 }
    }

    pub fn lacks_words_of(self, run: &Run) -> bool {
        self.words < run.guidance.len()
    }
}

impl Journal<'_> {
    /// What has been said and done in the conversation that is open.
    pub(crate) fn past(&self) -> Result<Vec<Past>, Problem> {
        self.recount(self.conversation(None)?)
    }

    /// The events of that agent, or else of the step's own since it opened its conversation.
    pub(crate) fn conversation(&self, agent: Option<&str>) -> Result<Vec<Event>, Problem> {
        let opens = |event: &Event| {
            matches!(event, Event::SprintStarted { .. } | Event::ReviewStarted { .. } | Event::ReplanStarted)
        };
        match (&self.engine.uplink, agent) {
            (Some(uplink), _) => uplink.ask(Call::Events { agent: agent.map(Into::into) }),
            (None, Some(agent)) => Ok(self.engine.ledger().events_of(&self.id, agent)?),
            (None, None) => Ok(self.engine.ledger().events_since(&self.id, opens)?),
        }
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
        let old = std::mem::replace(heard, Heard { messages: run.messages, ..Heard::of(&run) });
        let has_mail =
            is_of_step && run.speaker == Some(Role::Builder) && old.messages < run.messages && !run.mail.is_empty();
        let nudge = has_mail.then(|| Ok(Message::User { text: "You have a message. get_messages shows it.".into() }));
        let words = Some(run.guidance[old.words..].join("\n\n")).filter(|it| !it.is_empty());
        let words = words.map(|words| Ok(agent::steering(&words, is_of_step && run.has_plan)));
        let attachments = run.attachments[old.attachments..].iter();
        words
            .into_iter()
            .chain(attachments.map(|it| Ok(agent::attached(&it.source, self.engine.json(&it.content)?))))
            .chain(nudge)
            .collect()
    }
}
