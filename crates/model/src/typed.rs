//! The formats whose streams are typed events with a definite last one: Messages and Responses.

use std::marker::PhantomData;

use async_trait::async_trait;
use protocol::{Ending, Reply, Usage};
use serde_json::Value;

use crate::billing::Receipt;
use crate::client::Api;
use crate::failure::{Failure, Kind, error_in};
use crate::sse::Event;
use crate::streamed_text::StreamedText;
use crate::transport::Transport;
use crate::{Cut, Notices, Profile, Request, local};

const MAX_STREAM_BYTES: usize = 64 << 20;

/// One format. A value of it is a reply that is still arriving.
pub(crate) trait Format: Default + Send + 'static {
    fn body(model: &str, request: &Request<'_>) -> Value;

    fn add<'a>(&mut self, event: &'a Value) -> Result<Delta<'a>, Failure>;

    /// The usage that the server has reported so far.
    fn usage(&self) -> Usage;

    /// The calls, and what must be sent back. The text and the ending are filled in afterwards.
    fn finish(self, is_complete: bool) -> Reply;
}

pub(crate) enum Delta<'a> {
    /// A keep-alive, or anything else that adds nothing to the reply.
    Nothing,
    /// A part of the reply has begun or ended.
    Part,
    Arguments(&'a str),
    Text(&'a str),
    Reasoning(&'a str),
    End(Ending),
}

#[derive(Default)]
pub(crate) struct Typed<F>(PhantomData<fn() -> F>);

#[async_trait]
impl<F: Format> Api for Typed<F> {
    type Dialect = ();

    async fn profile(&self, transport: &Transport, _model: &str) -> Profile {
        // llama.cpp speaks these formats too.
        let profile = if transport.endpoint.is_loopback() { local::llama_cpp(transport).await } else { None };
        Profile { prefill: false, ..profile.unwrap_or_default() }
    }

    fn dialect(&self) {}

    fn body((): &(), model: &str, request: &Request<'_>) -> String {
        F::body(model, request).to_string()
    }

    async fn exchange(
        transport: &Transport,
        request: &Request<'_>,
        body: String,
        receipt: &mut Receipt,
        notices: Notices<'_>,
    ) -> Result<Reply, Failure> {
        let mut partial = F::default();
        let mut size = 0;
        let mut events = transport.post(body).await?;
        let mut text = StreamedText::answer(request);
        let mut reasoning = StreamedText::reasoning(request);
        let (ending, is_whole) = loop {
            let event = match events.next(transport.policy.idle).await? {
                Some(Event::Data(data)) if data.trim_start().starts_with('{') => data,
                Some(Event::Data(_)) => continue,
                Some(Event::Error(body)) => return Err(Failure::reported(None, &body)),
                Some(Event::Bare(body))
                    if serde_json::from_str(&body).is_ok_and(|value| error_in(&value).is_some()) =>
                {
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
            let delta = partial.add(&event)?;
            receipt.usage = partial.usage();
            let new_bytes = match delta {
                Delta::Text(more) | Delta::Reasoning(more) | Delta::Arguments(more) => more.len(),
                Delta::Nothing | Delta::Part | Delta::End(_) => 0,
            };
            receipt.output_bytes += new_bytes as u64;
            if new_bytes > 0 || matches!(delta, Delta::Part) {
                events.note_progress();
            }
            let cut = match delta {
                Delta::End(ending) => break (ending, true),
                Delta::Text(more) => text.push(more),
                Delta::Reasoning(more) => reasoning.push(more),
                Delta::Nothing | Delta::Part | Delta::Arguments(_) => None,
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
        let reply = partial.finish(is_whole && ending == Ending::Complete);
        Ok(Reply { text: text.into_text(), ending, ..reply })
    }
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
