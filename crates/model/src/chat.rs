//! The interface of every chat model.

use std::time::Duration;

use async_trait::async_trait;
use protocol::{Demand, Reply, Usage, Usd};

use crate::size::Size;
use crate::{Meter, ModelError, Request};

#[async_trait]
pub trait Chat: Send + Sync {
    /// The facts that are known about the model without prompting it, so they cost no tokens.
    async fn profile(&self) -> Profile;

    /// A guess at the request's input tokens, which errs on the high side.
    fn input_tokens(&self, request: &Request<'_>) -> u64 {
        Size::of(request).tokens()
    }

    /// One turn, outside any budget. Dropping the future stops the work.
    async fn reply(&self, request: &Request<'_>, notices: Notices<'_>) -> Result<Completion, ModelError>;

    /// One turn within a budget. A client that retries must override this, so that each of its tries is metered.
    async fn metered_reply(
        &self,
        request: &Request<'_>,
        meter: &dyn Meter,
        notices: Notices<'_>,
    ) -> Result<Completion, ModelError> {
        let max_output = meter.reserve(Demand::exact(self.input_tokens(request), request.max_output)).await?;
        let result = self.reply(&Request { max_output, ..*request }, notices).await;
        if result.is_err() {
            meter.settle_failure(None)?;
        }
        result
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Profile {
    /// Whether the model can call tools, if that is known.
    pub tools: Option<bool>,
    /// Whether the model carries on from a last assistant message. The reply then holds only the new text.
    pub prefill: bool,
    /// The loaded context, in tokens.
    pub context: Option<u64>,
    /// Advice on how to get a larger context.
    pub how_to_enlarge: Option<&'static str>,
}

impl Profile {
    /// How to get more context, if there is too little for a builder with tools to get far.
    pub fn advice(&self) -> Option<&'static str> {
        self.how_to_enlarge.filter(|_| self.context < Some(16_000))
    }
}

#[derive(Debug, Clone)]
pub struct Completion {
    pub reply: Reply,
    /// Estimated from the size of the text where the provider gave none, or one that cannot be true.
    pub usage: Usage,
    /// The cost that the budget counts. `None` leaves that to the price of the usage.
    pub cost: Option<Usd>,
}

/// Progress for a person to watch. None of it is stored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    Retrying {
        cause: String,
        wait: Duration,
    },
    /// The first notice for a file announces its size.
    Downloading {
        file: String,
        done: u64,
        total: u64,
    },
    /// Slow work before the first token, such as quantising or loading weights.
    Preparing {
        what: String,
    },
    /// More of the reply's text. After `Retrying` it starts over.
    Text(String),
}

pub type Notices<'a> = &'a (dyn Fn(Notice) + Send + Sync);
