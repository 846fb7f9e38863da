//! A client for any server that speaks Chat Completions.

mod calls;
mod decode;
mod encode;
mod leaked;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use protocol::Ending;
use tokio::sync::OnceCell;

use self::decode::{Draft, Step};
use self::encode::Dialect;
use crate::endpoint::Endpoint;
use crate::failure::Failure;
use crate::transport::Transport;
use crate::{Chat, Completion, ModelError, Notices, Patience, Profile, Provider, Request, local};

/// Once a reply is whole only its usage is due, and that can be estimated.
const USAGE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Compat {
    transport: Transport,
    model: String,
    dialect: Mutex<Dialect>,
    profile: OnceCell<Profile>,
}

impl Compat {
    /// It does no I/O. The URL may end in a slash, or in `/chat/completions`.
    pub fn new(base_url: &str, model: &str, key: Option<String>) -> Result<Self, ModelError> {
        Ok(Self::at(Endpoint::of(Provider::Compat, base_url, key)?, model))
    }

    pub(crate) fn at(endpoint: Endpoint, model: &str) -> Self {
        let dialect = Mutex::new(Dialect::of(endpoint.provider));
        Self { transport: Transport::new(endpoint), model: model.to_owned(), dialect, profile: OnceCell::new() }
    }

    pub fn with_patience(mut self, patience: Patience) -> Self {
        self.transport.patience = patience;
        self
    }

    /// Asks again at once, and at no cost in retries, each time that the server refuses a field we can do without.
    async fn negotiate(&self, request: &Request<'_>, notices: Notices<'_>) -> Result<Completion, Failure> {
        loop {
            let dialect = self.dialect().clone();
            let failure = match self.exchange(request, dialect.body(&self.model, request), notices).await {
                Ok(mut completion) => {
                    if completion.reply.calls.is_empty() && completion.reply.ending == Ending::Complete {
                        leaked::recover(&mut completion.reply, request.tools, request.messages.len());
                    }
                    return Ok(completion);
                }
                Err(failure) => failure,
            };
            let Some(field) = dialect.dispensable(request).find(|field| failure.refuses(field)) else {
                return Err(failure);
            };
            self.dialect().avoid(field);
        }
    }

    async fn exchange(&self, request: &Request<'_>, body: String, notices: Notices<'_>) -> Result<Completion, Failure> {
        let mut draft = Draft::new(request, body.len());
        let mut events = self.transport.post(body).await?;
        let idle = self.transport.patience.idle;
        loop {
            let event = if draft.is_whole() {
                events.next(idle.min(USAGE_TIMEOUT)).await.unwrap_or(None)
            } else {
                events.next(idle).await?
            };
            match event.map(|event| draft.add(event)).transpose()? {
                Some(Step::More) => draft.text.show(notices),
                Some(Step::Done) => {
                    events.release().await;
                    return draft.finish();
                }
                Some(Step::HangUp) | None => return draft.finish(),
            }
        }
    }

    fn dialect(&self) -> MutexGuard<'_, Dialect> {
        self.dialect.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Chat for Compat {
    async fn profile(&self) -> Profile {
        *self.profile.get_or_init(async || local::profile(&self.transport, &self.model).await.unwrap_or_default()).await
    }

    async fn reply(&self, request: &Request<'_>, notices: Notices<'_>) -> Result<Completion, ModelError> {
        self.transport.patience.retry(&self.transport.endpoint, notices, || self.negotiate(request, notices)).await
    }
}
