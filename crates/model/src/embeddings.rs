//! A client for any server that has `/v1/embeddings`.

use std::time::Duration;

use async_trait::async_trait;
use net::Proxies;
use protocol::{Price, Usd};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::endpoint::Endpoint;
use crate::failure::{Failure, Kind, error_in};
use crate::transport::Transport;
use crate::{Embed, ModelError, Notices, Provider, RetryPolicy, prices};

const ROUTE: &str = "/embeddings";
/// The most that some servers take in one request.
const BATCH: usize = 32;

pub struct Embeddings {
    transport: Transport,
    name: String,
    price: Price,
}

#[derive(Deserialize)]
struct Datum {
    index: Option<usize>,
    embedding: Vec<f32>,
}

impl Embeddings {
    /// No I/O is done. The URL may end in `/v1`, in `/embeddings`, or at the host.
    pub fn new(url: &str, name: &str, key: Option<String>, proxies: &Proxies) -> Result<Self, ModelError> {
        let endpoint = Endpoint::new(Provider::Compat, url, key, proxies).map_err(|error| ModelError::Failed {
            cause: error.to_string(),
            remedy: "give the embedding server a URL such as http://localhost:1234/v1, and its key alone".to_owned(),
        })?;
        // Whoever wants vectors can do without them, so a server that is down must not hold them up.
        let policy = RetryPolicy {
            retries: 1,
            first_backoff: Duration::from_millis(200),
            max_wait: Duration::from_secs(5),
            connect: Duration::from_secs(2),
            idle: Duration::from_secs(20),
            ..RetryPolicy::default()
        };
        let is_free = endpoint.is_on_own_network() && !endpoint.has_credentials();
        let price = if is_free { Price::default() } else { prices::highest_for_embeddings() };
        let transport = Transport::new(endpoint.above(ROUTE), policy);
        Ok(Self { transport, name: name.to_owned(), price })
    }

    /// A price that is known takes the place of the one that was assumed.
    pub fn with_price(mut self, price: Option<Price>) -> Self {
        self.price = price.unwrap_or(self.price);
        self
    }

    pub fn is_free(&self) -> bool {
        self.price.is_free()
    }

    pub fn with_policy(mut self, policy: RetryPolicy) -> Self {
        self.transport.policy = policy;
        self
    }

    async fn exchange(&self, texts: &[String], dimensions: Option<usize>) -> Result<Vec<Vec<f32>>, Failure> {
        let request = json!({"model": self.name, "input": texts, "encoding_format": "float"});
        let reply = self.transport.fetch(ROUTE, &request).await?;
        let reply: Value = serde_json::from_slice(&reply).map_err(|_| unusable("its reply is not valid JSON"))?;
        if error_in(&reply).is_some() {
            return Err(Failure::reported(None, &reply.to_string()));
        }
        decode(&reply, texts.len(), dimensions)
    }

    /// The usual remedies name the chat model's flags.
    fn explain(&self, failure: &Failure) -> ModelError {
        let remedy = match failure.kind {
            Kind::Unreachable => "start the embedding server, or correct its URL",
            Kind::Unauthorized | Kind::NoCredit => "give a key that may use this embedding model",
            Kind::Busy => "try again later, or choose another embedding model",
            _ => "check that the name is an embedding model's, and the server's URL, which usually ends in /v1",
        };
        ModelError::Failed { cause: failure.cause(&self.transport.endpoint), remedy: remedy.to_owned() }
    }
}

#[async_trait]
impl Embed for Embeddings {
    fn name(&self) -> &str {
        &self.name
    }

    fn most_cost(&self, texts: &[String]) -> Usd {
        // No token is shorter than a byte, and a model may put one of its own at each end.
        let tokens: u64 = texts.iter().map(|text| text.len() as u64 + 2).sum();
        let tries = u64::from(self.transport.policy.retries) + 1;
        self.price.most(tokens * tries, 0)
    }

    async fn embed(&self, texts: &[String], notices: Notices<'_>) -> Result<Vec<Vec<f32>>, ModelError> {
        let Transport { endpoint, policy, .. } = &self.transport;
        let mut vectors: Vec<Vec<f32>> = Vec::with_capacity(texts.len());
        for batch in texts.chunks(BATCH) {
            let dimensions = vectors.first().map(Vec::len);
            let attempt = || async { Ok(self.exchange(batch, dimensions).await?) };
            vectors.extend(policy.retry(endpoint, notices, attempt, |failure| self.explain(&failure)).await?);
        }
        Ok(vectors)
    }
}

fn decode(reply: &Value, count: usize, dimensions: Option<usize>) -> Result<Vec<Vec<f32>>, Failure> {
    let data = Vec::<Datum>::deserialize(&reply["data"]).map_err(|_| unusable("it holds no vectors of numbers"))?;
    if data.len() != count {
        return Err(unusable(format!("it sent {} vectors for {count} texts", data.len())));
    }
    let mut placed: Vec<_> =
        data.into_iter().enumerate().map(|(position, item)| (item.index.unwrap_or(position), item.embedding)).collect();
    placed.sort_by_key(|(index, _)| *index);
    if !placed.iter().map(|(index, _)| *index).eq(0..count) {
        return Err(unusable("the indices of its vectors do not match the texts"));
    }
    let vectors: Vec<_> = placed.into_iter().map(|(_, vector)| vector).collect();
    let dimensions = dimensions.or(vectors.first().map(Vec::len));
    if vectors.iter().any(|vector| vector.is_empty() || Some(vector.len()) != dimensions) {
        return Err(unusable("its vectors are empty or differ in length"));
    }
    if !vectors.iter().flatten().all(|number| number.is_finite()) {
        return Err(unusable("a vector holds a number that is not finite"));
    }
    Ok(vectors)
}

/// A whole reply that makes no sense would come again.
fn unusable(why: impl Into<String>) -> Failure {
    Failure::new(Kind::WrongAddress, why)
}
