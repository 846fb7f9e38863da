//! A model that gives prepared replies, and keeps what it was asked.

use std::collections::VecDeque;
use std::sync::Mutex;

use async_trait::async_trait;
use model::{Chat, Completion, ModelError, Notices, Profile, Request, ToolSpec};
use protocol::{Ending, Message, Reply, ToolCall, Usage};
use serde_json::{Value, json};

pub type Turn = Result<Reply, ModelError>;

pub struct ScriptedChat {
    pub profile: Profile,
    turns: Mutex<VecDeque<Turn>>,
    requests: Mutex<Vec<Asked>>,
}

#[derive(Clone)]
pub struct Asked {
    pub messages: Vec<Message>,
    pub tools: Vec<ToolSpec>,
    pub max_output: u64,
}

impl ScriptedChat {
    /// Each call gets an id of its own.
    pub fn new(turns: impl IntoIterator<Item = Turn>) -> Self {
        let mut turns: VecDeque<Turn> = turns.into_iter().collect();
        for (number, call) in (1..).zip(turns.iter_mut().flatten().flat_map(|reply| &mut reply.calls)) {
            call.id = format!("call-{number}");
        }
        Self { profile: Profile::default(), turns: turns.into(), requests: Mutex::default() }
    }

    pub fn with_context(self, tokens: u64) -> Self {
        Self { profile: Profile { context: Some(tokens), ..self.profile }, ..self }
    }

    /// Fails unless the model was asked exactly so many times.
    #[track_caller]
    pub fn requests<const COUNT: usize>(&self) -> [Asked; COUNT] {
        let requests = self.all_requests();
        let count = requests.len();
        requests.try_into().unwrap_or_else(|_| panic!("the model was asked {count} times, and not {COUNT}"))
    }

    pub fn all_requests(&self) -> Vec<Asked> {
        self.requests.lock().unwrap().clone()
    }
}

#[async_trait]
impl Chat for ScriptedChat {
    async fn profile(&self) -> Profile {
        self.profile
    }

    async fn reply(&self, request: &Request<'_>, _: Notices<'_>) -> Result<Completion, ModelError> {
        let Request { messages, tools, max_output, .. } = *request;
        self.requests.lock().unwrap().push(Asked { messages: messages.to_vec(), tools: tools.to_vec(), max_output });
        let turn = self.turns.lock().unwrap().pop_front();
        let reply = turn.unwrap_or_else(|| panic!("the script has no reply to {:?}", messages.last()))?;
        Ok(Completion { reply, usage: Usage::default(), cost: None })
    }
}

impl Asked {
    pub fn opening(&self) -> &str {
        text_of(&self.messages[1])
    }

    pub fn last_text(&self) -> &str {
        text_of(self.messages.last().unwrap())
    }

    pub fn tool_names(&self) -> Vec<&str> {
        self.tools.iter().map(|tool| tool.name.as_str()).collect()
    }

    /// The conversation after its opening, one message a line.
    pub fn transcript(&self) -> String {
        let line = |message: &Message| match message {
            Message::Assistant(reply) if !reply.calls.is_empty() => {
                let names: Vec<&str> = reply.calls.iter().map(|call| call.name.as_str()).collect();
                format!("model calls {}", names.join(", "))
            }
            Message::Assistant(reply) => format!("model: {}", reply.text),
            Message::Tool { text, .. } => format!("tool: {}", text.trim().replace('\n', " / ")),
            Message::System { text } | Message::User { text } => format!("harness: {}", text.replace('\n', " / ")),
            Message::Image { .. } => "picture".to_owned(),
        };
        self.messages[2..].iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

fn text_of(message: &Message) -> &str {
    match message {
        Message::System { text } | Message::User { text } | Message::Tool { text, .. } => text,
        other => panic!("{other:?} is not the harness's text"),
    }
}

pub fn call(name: &str, arguments: &Value) -> Reply {
    raw_call(name, &arguments.to_string())
}

pub fn raw_call(name: &str, arguments: &str) -> Reply {
    let call = ToolCall { name: name.into(), arguments: arguments.into(), ..ToolCall::default() };
    Reply { calls: vec![call], ..Reply::default() }
}

pub fn read(path: &str) -> Reply {
    call("read", &json!({"path": path}))
}

pub fn finish(status: &str) -> Reply {
    call("finish", &json!({"status": status, "summary": "Did it"}))
}

pub fn words(text: &str) -> Reply {
    Reply { text: text.into(), ..Reply::default() }
}

pub fn ending(ending: Ending, reply: Reply) -> Reply {
    Reply { ending, ..reply }
}

pub fn script(replies: impl IntoIterator<Item = Reply>) -> ScriptedChat {
    ScriptedChat::new(replies.into_iter().map(Ok))
}
