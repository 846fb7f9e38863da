//! Short ways to write a stream and to ask for a reply.

use std::sync::Mutex;
use std::time::Duration;

use model::{Chat, Completion, Endpoint, ModelError, Notice, Provider, Request, RetryPolicy, Until};
use net::Proxies;
use protocol::{Message, Reply};
use serde_json::{Value, json};
use testkit::{ScriptedModel, Turn};

pub const DONE: &str = "data: [DONE]\n\n";

pub fn brisk() -> RetryPolicy {
    RetryPolicy { first_backoff: Duration::from_millis(1), ..RetryPolicy::default() }
}

pub fn connect(
    provider: Provider,
    url: &str,
    key: Option<&str>,
    policy: RetryPolicy,
) -> Result<Box<dyn Chat>, ModelError> {
    let endpoint = Endpoint::new(provider, url, key.map(str::to_owned), &Proxies::default())?;
    Ok(model::connect(endpoint, "tiny", policy))
}

pub fn client(server: &ScriptedModel) -> Box<dyn Chat> {
    connect(Provider::Compat, &server.url(), None, brisk()).unwrap()
}

pub fn user(text: &str) -> Message {
    Message::User { text: text.to_owned() }
}

pub fn prefill(text: &str) -> Message {
    Message::Assistant(Reply { text: text.to_owned(), ..Reply::default() })
}

pub fn request(messages: &[Message]) -> Request<'_> {
    Request { messages, tools: &[], max_output: 100, temperature: None, seed: None, until: Until::EndOfTurn }
}

/// The outcome of one turn, and the cause and wait of each retry on the way.
pub async fn ask(client: &dyn Chat) -> (Result<Completion, ModelError>, Vec<(String, Duration)>) {
    let retries = Mutex::new(Vec::new());
    let note = |notice| match notice {
        Notice::Retrying { cause, wait } => retries.lock().unwrap().push((cause, wait)),
        Notice::Text(_) => {}
        other => panic!("unexpected {other:?}"),
    };
    let outcome = client.reply(&request(&[user("hi")]), &note).await;
    (outcome, retries.into_inner().unwrap())
}

/// A turn that must succeed with no retry.
pub async fn send(client: &dyn Chat, request: &Request<'_>) -> Completion {
    client.reply(request, &|notice| assert!(matches!(notice, Notice::Text(_)), "unexpected {notice:?}")).await.unwrap()
}

pub async fn play(turn: Turn) -> Completion {
    send(&*client(&ScriptedModel::start([turn])), &request(&[user("hi")])).await
}

/// An error as a person would read it, with its remedy.
pub fn told(error: ModelError) -> String {
    match error {
        ModelError::Failed { cause, remedy } => format!("{cause}; {remedy}"),
        other => other.to_string(),
    }
}

pub fn event(chunk: &Value) -> String {
    format!("data: {chunk}\n\n")
}

pub fn delta(delta: &Value) -> String {
    event(&json!({"choices": [{"delta": delta}]}))
}

pub fn content(text: &str) -> String {
    delta(&json!({"content": text}))
}

pub fn finish(reason: &str) -> String {
    event(&json!({"choices": [{"delta": {}, "finish_reason": reason}]}))
}

/// A whole stream of these deltas.
pub fn stream(deltas: impl IntoIterator<Item = Value>) -> Turn {
    Turn::raw(deltas.into_iter().map(|each| delta(&each)).chain([finish("stop"), DONE.to_owned()]))
}
