//! A client for the formats whose streams are typed events with a definite last one: Messages and Responses.

use std::marker::PhantomData;

use async_trait::async_trait;
use protocol::{Ending, Reply, Usage};
use serde_json::Value;

use crate::billing::{Billing, Receipt};
use crate::endpoint::Endpoint;
use crate::failure::{Failure, Kind, error_in};
use crate::meter::Unmetered;
use crate::prose::Prose;
use crate::sse::Event;
use crate::transport::Transport;
use crate::{Chat, Completion, Cut, Meter, ModelError, Notices, Patience, Profile, Request, local};

const MAX_STREAM_BYTES: usize = 64 << 20;

/// One format. A value of it is a reply that is still arriving.
pub(crate) trait Format: Default + Send + 'static {
    fn body(model: &str, request: &Request<'_>) -> Value;

    fn add<'a>(&mut self, event: &'a Value) -> Result<Heard<'a>, Failure>;

    /// As the server has reported it so far.
    fn usage(&self) -> Usage;

    /// The calls, and what must be sent back. The text and the ending are filled in afterwards.
    fn finish(self, is_complete: bool) -> Reply;
}

pub(crate) enum Heard<'a> {
    /// A keep-alive, or anything else that adds nothing to the reply.
    Nothing,
    /// A part of the reply has begun or ended.
    Part,
    Arguments(&'a str),
    Text(&'a str),
    Reasoning(&'a str),
    End(Ending),
}

pub(crate) struct Typed<F> {
    transport: Transport,
    model: String,
    billing: Billing,
    format: PhantomData<fn() -> F>,
}

impl<F: Format> Typed<F> {
    pub fn new(endpoint: Endpoint, model: &str, patience: Patience) -> Self {
        let mut transport = Transport::new(endpoint);
        transport.patience = patience;
        Self { transport, model: model.to_owned(), billing: Billing::default(), format: PhantomData }
    }

    async fn try_once(
        &self,
        request: &Request<'_>,
        meter: &dyn Meter,
        notices: Notices<'_>,
    ) -> Result<Result<Completion, Failure>, ModelError> {
        let (metered, body) =
            self.billing.open(meter, request, |request| F::body(&self.model, request).to_string()).await?;
        let mut receipt = Receipt::default();
        let outcome = self.exchange(request, body, &mut receipt, notices).await;
        metered.close(outcome, receipt)
    }

    async fn exchange(
        &self,
        request: &Request<'_>,
        body: String,
        receipt: &mut Receipt,
        notices: Notices<'_>,
    ) -> Result<Reply, Failure> {
        let mut draft = F::default();
        let mut size = 0;
        let mut events = self.transport.post(body).await?;
        let mut text = Prose::answer(request);
        let mut reasoning = Prose::reasoning(request);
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
            receipt.has_begun = true;
            let heard = draft.add(&event)?;
            receipt.usage = draft.usage();
            let new_bytes = match heard {
                Heard::Text(more) | Heard::Reasoning(more) | Heard::Arguments(more) => more.len(),
                Heard::Nothing | Heard::Part | Heard::End(_) => 0,
            };
            receipt.output_bytes += new_bytes as u64;
            if new_bytes > 0 || matches!(heard, Heard::Part) {
                events.note_progress();
            }
            let cut = match heard {
                Heard::End(ending) => break (ending, true),
                Heard::Text(more) => text.push(more),
                Heard::Reasoning(more) => reasoning.push(more),
                Heard::Nothing | Heard::Part | Heard::Arguments(_) => None,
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
        receipt.is_final = is_whole;
        let reply = draft.finish(is_whole && ending == Ending::Complete);
        Ok(Reply { text: text.into_text(), ending, ..reply })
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

    fn input_tokens(&self, request: &Request<'_>) -> u64 {
        self.billing.input_tokens(request)
    }

    async fn reply(&self, request: &Request<'_>, notices: Notices<'_>) -> Result<Completion, ModelError> {
        self.metered_reply(request, &Unmetered, notices).await
    }

    async fn metered_reply(
        &self,
        request: &Request<'_>,
        meter: &dyn Meter,
        notices: Notices<'_>,
    ) -> Result<Completion, ModelError> {
        let Transport { endpoint, patience, .. } = &self.transport;
        let outcome = patience.retry(endpoint, notices, || self.try_once(request, meter, notices)).await?;
        outcome.map_err(|failure| failure.into_error(endpoint))
    }
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
