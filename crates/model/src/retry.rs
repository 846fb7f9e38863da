//! When to try a request again, and how long to wait for things.

use std::time::Duration;

use crate::endpoint::Endpoint;
use crate::failure::{Failure, TryError};
use crate::{ModelError, Notice, Notices};

/// Up to this share is taken off a backoff, so that clients which failed together do not return together.
const JITTER: f64 = 0.25;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RetryPolicy {
    /// Attempts after the first.
    pub retries: u32,
    /// The backoff doubles with each retry, up to `max_backoff`.
    pub first_backoff: Duration,
    pub max_backoff: Duration,
    /// A server that asks for a longer wait is given up on.
    pub max_wait: Duration,
    pub connect: Duration,
    /// The longest time in which a reply does not grow. Keep-alives do not count. A local model can take minutes to read a prompt.
    pub idle: Duration,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            retries: 3,
            first_backoff: Duration::from_millis(500),
            max_backoff: Duration::from_secs(8),
            max_wait: Duration::from_mins(2),
            connect: net::CONNECT_TIMEOUT,
            idle: Duration::from_mins(10),
        }
    }
}

impl RetryPolicy {
    /// Repeats `attempt` until it succeeds, or trying again would not help.
    /// `explain` words the last failure.
    pub(crate) async fn retry<T, F: Future<Output = Result<T, TryError>>>(
        &self,
        endpoint: &Endpoint,
        notices: Notices<'_>,
        attempt: impl Fn() -> F,
        explain: impl FnOnce(Failure) -> ModelError,
    ) -> Result<T, ModelError> {
        let mut retried = 0;
        loop {
            let failure = match attempt().await {
                Ok(value) => return Ok(value),
                Err(TryError::Stopped(error)) => return Err(error),
                Err(TryError::Failed(failure)) => failure,
            };
            let too_long = failure.wait.is_some_and(|wait| wait > self.max_wait);
            if !failure.retry || too_long || retried == self.retries {
                return Err(explain(failure));
            }
            let wait = failure.wait.unwrap_or_else(|| self.backoff(retried));
            notices(Notice::Retrying { cause: failure.cause(endpoint), wait });
            tokio::time::sleep(wait).await;
            retried += 1;
        }
    }

    fn backoff(&self, retried: u32) -> Duration {
        let full = self.first_backoff.saturating_mul(2_u32.saturating_pow(retried)).min(self.max_backoff);
        full.mul_f64(1.0 - JITTER * fastrand::f64())
    }
}
