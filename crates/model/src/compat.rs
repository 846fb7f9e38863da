//! Chat Completions, which most servers speak, each with its own quirks.

mod calls;
mod decode;
mod encode;
mod leaked;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use protocol::{Ending, Reply};
use tokio::sync::OnceCell;

use self::decode::{PartialReply, Step};
use self::encode::Dialect;
use crate::billing::Receipt;
use crate::client::Api;
use crate::failure::Failure;
use crate::transport::Transport;
use crate::{Notices, Profile, Provider, Request, local};

/// Once a reply is whole only its usage is due, and that can be estimated.
const USAGE_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Compat {
    dialect: Mutex<Dialect>,
    profile: OnceCell<Profile>,
}

impl Compat {
    pub fn new(provider: Provider) -> Self {
        Self { dialect: Mutex::new(Dialect::of(provider)), profile: OnceCell::new() }
    }

    fn lock_dialect(&self) -> MutexGuard<'_, Dialect> {
        self.dialect.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Api for Compat {
    type Dialect = Dialect;

    async fn profile(&self, transport: &Transport, model: &str) -> Profile {
        *self.profile.get_or_init(async || local::profile(transport, model).await.unwrap_or_default()).await
    }

    fn dialect(&self) -> Dialect {
        self.lock_dialect().clone()
    }

    fn body(dialect: &Dialect, model: &str, request: &Request<'_>) -> String {
        dialect.body(model, request)
    }

    async fn exchange(
        transport: &Transport,
        request: &Request<'_>,
        body: String,
        receipt: &mut Receipt,
        notices: Notices<'_>,
    ) -> Result<Reply, Failure> {
        let mut partial = PartialReply::new(request);
        let received = receive(transport, body, &mut partial, notices).await;
        *receipt = partial.receipt();
        received?;
        let mut reply = partial.finish()?;
        if reply.calls.is_empty() && reply.ending == Ending::Complete {
            leaked::recover(&mut reply, request.tools, request.messages.len());
        }
        Ok(reply)
    }

    fn drop_refused_field(&self, sent: &Dialect, request: &Request<'_>, failure: &Failure) -> bool {
        let Some(field) = sent.optional_fields(request).find(|field| failure.refuses(field)) else { return false };
        self.lock_dialect().avoid(field);
        true
    }
}

async fn receive(
    transport: &Transport,
    body: String,
    partial: &mut PartialReply,
    notices: Notices<'_>,
) -> Result<(), Failure> {
    let mut events = transport.post(body).await?;
    let idle = transport.policy.idle;
    loop {
        let event = if partial.is_whole() {
            events.next(idle.min(USAGE_TIMEOUT)).await.unwrap_or(None)
        } else {
            events.next(idle).await?
        };
        let before = partial.progress();
        match event.map(|event| partial.add(event)).transpose()? {
            Some(Step::More) => partial.text.show(notices),
            Some(Step::Done) => {
                events.release().await;
                return Ok(());
            }
            Some(Step::HangUp) | None => return Ok(()),
        }
        if partial.progress() != before {
            events.note_progress();
        }
    }
}
