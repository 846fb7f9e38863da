//! Short ways to ask a model something.

use std::path::Path;
use std::sync::Mutex;

use inference::Embedded;
use model::{Chat, Completion, ModelError, Notice, Request, Until};
use protocol::{Environment, Message, Reply};

pub fn local(path: &Path, cache: &Path) -> Embedded {
    Embedded::new(path.to_str().unwrap(), cache.to_owned(), &Environment::default())
}

pub fn user(text: &str) -> Message {
    Message::User { text: text.into() }
}

pub fn prefill(text: &str) -> Message {
    Message::Assistant(Reply { text: text.into(), ..Reply::default() })
}

pub fn request(messages: &[Message]) -> Request<'_> {
    Request { messages, tools: &[], max_output: 24, temperature: Some(0.0), seed: None, until: Until::EndOfTurn }
}

pub async fn ask(model: &Embedded, request: Request<'_>) -> Completion {
    model.reply(&request, &|_| ()).await.unwrap()
}

/// The outcome of a greeting, and the notices on the way.
pub async fn greet(model: &Embedded) -> (Result<Completion, ModelError>, Vec<Notice>) {
    let notices = Mutex::new(Vec::new());
    let outcome = model.reply(&request(&[user("Hello")]), &|notice| notices.lock().unwrap().push(notice)).await;
    (outcome, notices.into_inner().unwrap())
}

pub async fn assert_refused(model: &Embedded, cause_part: &str, remedy_part: &str) {
    let (outcome, _) = greet(model).await;
    let Err(ModelError::Failed { cause, remedy }) = outcome else { panic!("{outcome:?} instead of {cause_part:?}") };
    assert!(cause.contains(cause_part) && !cause.contains('\n'), "{cause:?} should say {cause_part:?}");
    assert!(remedy.contains(remedy_part), "{remedy:?} should say {remedy_part:?}");
}
