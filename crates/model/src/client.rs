//! The chat client for every server. It meters and retries each try, and leaves the wire format to an [`Api`].

use async_trait::async_trait;
use protocol::Reply;

use crate::billing::{Billing, Receipt};
use crate::failure::{Failure, TryError};
use crate::meter::Unmetered;
use crate::transport::Transport;
use crate::{Chat, Completion, Meter, ModelError, Notices, Profile, Request};

/// One way to talk to a model server, such as Chat Completions.
#[async_trait]
pub(crate) trait Api: Send + Sync {
    /// The optional fields that this server is believed to take. A try keeps its own copy, because another call can
    /// learn more in the meantime.
    type Dialect: Send + Sync;

    async fn profile(&self, transport: &Transport, model: &str) -> Profile;

    fn dialect(&self) -> Self::Dialect;

    fn body(dialect: &Self::Dialect, model: &str, request: &Request<'_>) -> String;

    /// Sends the body and reads the reply. `receipt` says what arrived, even if the reply then fails.
    async fn exchange(
        transport: &Transport,
        request: &Request<'_>,
        body: String,
        receipt: &mut Receipt,
        notices: Notices<'_>,
    ) -> Result<Reply, Failure>;

    /// Says whether the failure refused an optional field, and if so leaves that field out of later requests.
    fn drop_refused_field(&self, _sent: &Self::Dialect, _request: &Request<'_>, _failure: &Failure) -> bool {
        false
    }
}

pub(crate) struct Client<A> {
    api: A,
    transport: Transport,
    model: String,
    billing: Billing,
}

impl<A: Api> Client<A> {
    pub fn new(api: A, transport: Transport, model: &str) -> Self {
        Self { api, transport, model: model.to_owned(), billing: Billing::default() }
    }

    /// A request whose optional field is refused is sent again at once, and that does not count as a retry.
    async fn attempt(
        &self,
        request: &Request<'_>,
        meter: &dyn Meter,
        notices: Notices<'_>,
    ) -> Result<Completion, TryError> {
        loop {
            let dialect = self.api.dialect();
            let write_body = |request: &Request<'_>| A::body(&dialect, &self.model, request);
            let (metered, body) = self.billing.open(meter, request, write_body).await?;
            let mut receipt = Receipt::default();
            let reply = A::exchange(&self.transport, request, body, &mut receipt, notices).await;
            match metered.close(reply, receipt) {
                Err(TryError::Failed(failure)) if self.api.drop_refused_field(&dialect, request, &failure) => {}
                outcome => return outcome,
            }
        }
    }
}

#[async_trait]
impl<A: Api> Chat for Client<A> {
    async fn profile(&self) -> Profile {
        self.api.profile(&self.transport, &self.model).await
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
        let Transport { endpoint, policy, .. } = &self.transport;
        let attempt = || self.attempt(request, meter, notices);
        policy.retry(endpoint, notices, attempt, |failure| failure.into_error(endpoint)).await
    }
}
