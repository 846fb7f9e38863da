//! An agent's conversation. Messages are only ever added, and each is stored first.

use protocol::{Event, Message, Oid, Problem, Reply, ToolCall};

use crate::host::Host;
use crate::markers::{Limit, ResultKind};
use crate::tool_result::ToolOutput;

/// The system prompt and the opening.
const OPENING_MESSAGES: usize = 2;

/// One piece of what an agent had stored when it was interrupted.
#[derive(Debug, Clone)]
pub enum HistoryEntry {
    Message(Message),
    /// The tool call with this id began.
    CallStarted(String),
    /// A person's words, which the model may not have had yet.
    Unread(Message),
}

pub(crate) struct Conversation<'a> {
    host: &'a dyn Host,
    messages: Vec<Message>,
    /// The limit that the model has been told of.
    limit: Option<Limit>,
    /// The id of the call that was under way at the interruption.
    interrupted_call: Option<String>,
    unread: Vec<Message>,
}

impl<'a> Conversation<'a> {
    /// With no history, the conversation is a new one.
    pub fn resume(host: &'a dyn Host, history: &[HistoryEntry]) -> Self {
        let mut this = Self { host, messages: Vec::new(), limit: None, interrupted_call: None, unread: Vec::new() };
        for entry in history {
            match entry {
                HistoryEntry::Message(message) => this.restore(message),
                HistoryEntry::CallStarted(call) => this.interrupted_call = Some(call.clone()),
                HistoryEntry::Unread(message) => this.unread.push(message.clone()),
            }
        }
        this
    }

    fn restore(&mut self, message: &Message) {
        if let Message::User { text } = message {
            self.unread.clear();
            // The opening starts with the person's goal, which may be in any words.
            if self.messages.len() >= OPENING_MESSAGES {
                self.limit = Limit::from_announcement(text);
            }
        }
        self.interrupted_call = None;
        self.messages.push(message.clone());
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub fn limit(&self) -> Option<Limit> {
        self.limit
    }

    pub fn open(&mut self, prompt: &str, opening: String, images: &[Message]) -> Result<(), Problem> {
        let words: [Message; OPENING_MESSAGES] =
            [Message::System { text: prompt.trim().into() }, Message::User { text: opening }];
        self.say([&words, images].concat())
    }

    pub fn say(&mut self, messages: Vec<Message>) -> Result<(), Problem> {
        if !messages.is_empty() {
            record_prompt(self.host, &messages)?;
            self.messages.extend(messages);
        }
        Ok(())
    }

    pub fn announce(&mut self, limit: Limit, instruction: &str) -> Result<(), Problem> {
        self.limit = Some(limit);
        self.say(vec![Message::User { text: limit.announcement(instruction) }])
    }

    /// Passes on what a person has said meanwhile.
    pub fn deliver_unread(&mut self) -> Result<(), Problem> {
        let mut unread = std::mem::take(&mut self.unread);
        unread.extend(self.host.take_messages()?);
        self.say(unread)
    }

    /// The reply was stored when it was paid for.
    pub fn add_reply(&mut self, reply: Reply) {
        self.messages.push(Message::Assistant(reply));
    }

    /// `work` is the commit of the agent's files, if the call changed them.
    pub fn answer(&mut self, call: &ToolCall, output: ToolOutput, work: Option<Oid>) -> Result<(), Problem> {
        let ToolOutput { ok, summary, text } = output;
        let output = self.host.store(text.as_bytes())?;
        self.host.record(Event::ToolFinished { call: call.id.clone(), ok, summary, output, work })?;
        self.messages.push(Message::Tool { call: call.id.clone(), text });
        Ok(())
    }

    pub fn has_images(&self) -> bool {
        self.messages.iter().any(|message| matches!(message, Message::Image { .. }))
    }

    /// Puts a line in the place of each picture. The stored conversation keeps them, for a later model that can see.
    pub fn drop_images(&mut self) -> Result<(), Problem> {
        for message in &mut self.messages {
            if matches!(message, Message::Image { .. }) {
                *message = Message::User { text: "[A picture was attached, which you cannot see.]".into() };
            }
        }
        self.host.record(Event::Noted { text: "the model cannot see images, so it goes on without them".into() })
    }

    /// The last reply and how many of its calls are answered, unless the harness has spoken since.
    pub fn open_reply(&self) -> Option<(Reply, usize)> {
        let answered = self.messages.iter().rev().take_while(|message| matches!(message, Message::Tool { .. })).count();
        match self.messages.iter().rev().nth(answered)? {
            Message::Assistant(reply) => Some((reply.clone(), answered)),
            _ => None,
        }
    }

    /// Whether that call had begun when the agent was interrupted. Only the first call after a resume can have.
    pub fn take_interrupted(&mut self, call: &ToolCall) -> bool {
        self.interrupted_call.take().is_some_and(|id| id == call.id)
    }
}

/// The kind of each tool's result, oldest first.
pub(crate) fn result_kinds(messages: &[Message]) -> impl DoubleEndedIterator<Item = ResultKind<'_>> {
    messages.iter().filter_map(|message| match message {
        Message::Tool { text, .. } => Some(ResultKind::of(text)),
        _ => None,
    })
}

pub(crate) fn record_prompt(host: &dyn Host, messages: &[Message]) -> Result<(), Problem> {
    let messages = host.store(&serde_json::to_vec(messages).map_err(Problem::fault)?)?;
    host.record(Event::Prompted { messages })
}
