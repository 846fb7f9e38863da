//! A client for the formats whose streams are typed events with a definite last one: Messages and Responses.

use std::marker::PhantomData;

use async_trait::async_trait;
use protocol::{Ending, Reply, Usage};
use serde_json::Value;

use crate::endpoint::Endpoint;
use crate::failure::{Failure, Kind, error_in};
use crate::prose::Prose;
use crate::sse::Event;
use crate::transport::Transport;
use crate::{Chat, Completion, Cut, ModelError, Notices, Patience, Profile, Request, local};

const MAX_STREAM_BYTES: usize = 64 << 20;

/// One format. A value of it is a reply that is still arriving.
pub(crate) trait Format: Default + Send + 'static {
    fn body(model: &str, request: &Request<'_>) -> Value;

    fn add<'a>(&mut self, event: &'a Value) -> Result<Heard<'a>, Failure>;

    /// The calls, what must be sent back, and the usage so far. The text and the ending are filled in afterwards.
    fn finish(self, is_complete: bool) -> (Reply, Usage);
}

pub(crate) enum Heard<'a> {
    Nothing,
    Text(&'a str),
    Reasoning(&'a str),
    End(Ending),
}

pub(crate) struct Typed<F> {
    transport: Transport,
    model: String,
    format: PhantomData<fn() -> F>,
}

impl<F: Format> Typed<F> {
    pub fn new(endpoint: Endpoint, model: &str, patience: Patience) -> Self {
        let mut transport = Transport::new(endpoint);
        transport.patience = patience;
        Self { transport, model: model.to_owned(), format: PhantomData }
    }

    async fn exchange(&self, request: &Request<'_>, notices: Notices<'_>) -> Result<Completion, Failure> {
        let body = F::body(&self.model, request).to_string();
        let (mut draft, mut size, request_bytes) = (F::default(), 0, body.len());
        let mut events = self.transport.post(body).await?;
        let (mut text, mut reasoning) = (Prose::answer(request), Prose::reasoning(request));
        let (ending, is_whole) = loop {
            let event = match events.next(self.transport.patience.idle).await? {
                Some(Event::Data(data)) if data.trim_start().starts_with('{') => data,
                Some(Event::Data(_)) => continue,
                Some(Event::Error(body)) => return Err(Failure::reported(None, &body)),
                Some(Event::Bare(body)) if serde_json::from_str(&body).is_ok_and(|it| error_in(&it).is_some()) => {
                    return Err(Failure::reported(None, &body));
                }
                Some(Event::Bare(_)) | None => {
                    return Err(Failure::new(Kind::Broken, "the stream ended before the reply did"));
                }
            };
            size += event.len();
            let event: Value = serde_json::from_str(&event)
                .map_err(|error| Failure::new(Kind::Broken, format!("an event is not valid JSON ({error})")))?;
            if error_in(&event).is_some() {
                return Err(Failure::reported(None, &event.to_string()));
            }
            let cut = match draft.add(&event)? {
                Heard::End(ending) => break (ending, true),
                Heard::Text(more) => text.push(more),
                Heard::Reasoning(more) => reasoning.push(more),
                Heard::Nothing => None,
            };
            text.show(notices);
            match cut {
                Some(Cut::Repeating) => break (Ending::Repeating, false),
                Some(Cut::BlockClosed(_)) => break (Ending::Complete, false),
                None if size > MAX_STREAM_BYTES => break (Ending::Truncated, false),
                None => {}
            }
        };
        if is_whole {
            events.release().await;
        }
        let (reply, mut usage) = draft.finish(is_whole && ending == Ending::Complete);
        let text = text.into_text();
        if !is_whole || usage.total() == 0 {
            usage.input_tokens = usage.input_tokens.max(request_bytes as u64 / 4);
            usage.output_tokens = usage.output_tokens.max((text.len() + reasoning.into_text().len()) as u64 / 4);
        }
        Ok(Completion { reply: Reply { text, ending, ..reply }, usage, cost: None })
    }
}

#[async_trait]
impl<F: Format> Chat for Typed<F> {
    async fn profile(&self) -> Profile {
        // llama.cpp speaks these formats too.
        let is_local = self.transport.endpoint.is_loopback();
        let profile = if is_local { local::llama_cpp(&self.transport).await } else { None };
        Profile { prefill: false, ..profile.unwrap_or_default() }
    }

    async fn reply(&self, request: &Request<'_>, notices: Notices<'_>) -> Result<Completion, ModelError> {
        self.transport.patience.retry(&self.transport.endpoint, notices, || self.exchange(request, notices)).await
    }
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
