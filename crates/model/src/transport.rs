//! Carries requests to a model server and events back, over a connection that is kept between turns.

use std::collections::VecDeque;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, LOCATION};
use reqwest::{Client, RequestBuilder, Response, Url};
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep, timeout};

use crate::RetryPolicy;
use crate::endpoint::Endpoint;
use crate::failure::{Failure, Kind};
use crate::sse::{Decoder, Event};

const MAX_EVENT_MIB: usize = 16;
/// The most that is read of an error, or of a server's description of itself.
const MAX_DOCUMENT_BYTES: usize = 1 << 20;
const DOCUMENT_TIMEOUT: Duration = Duration::from_secs(2);
/// The end of a body normally comes with its last event. Waiting longer would cost more than a new connection.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(20);

pub struct Transport {
    pub endpoint: Endpoint,
    pub policy: RetryPolicy,
    /// The client is built on first use, since building may read the system's certificates.
    client: OnceCell<Client>,
}

impl Transport {
    pub fn new(endpoint: Endpoint, policy: RetryPolicy) -> Self {
        Self { endpoint, policy, client: OnceCell::new() }
    }

    /// One quick try at a JSON document that the server may well not have.
    pub async fn probe(&self, url: Url) -> Option<Value> {
        self.get(url).await.ok()?
    }

    /// As `probe`, but waits while the server says that it is loading its model.
    pub async fn probe_once_loaded(&self, url: Url) -> Option<Value> {
        let began = Instant::now();
        loop {
            match self.get(url.clone()).await {
                Err(failure) if failure.is_loading() && began.elapsed() < self.policy.max_wait => {
                    sleep(self.policy.first_backoff).await;
                }
                answer => return answer.ok()?,
            }
        }
    }

    async fn get(&self, url: Url) -> Result<Option<Value>, Failure> {
        let response = self.send(self.client().await?.get(url).timeout(DOCUMENT_TIMEOUT)).await?;
        Ok(serde_json::from_str(&document(response).await).ok())
    }

    /// Has the server do something that may take long, and says whether it did.
    pub async fn post_and_wait(&self, url: Url, json: &Value) -> bool {
        let Ok(client) = self.client().await else { return false };
        let Ok(response) =
            self.send(client.post(url).header(CONTENT_TYPE, "application/json").body(json.to_string())).await
        else {
            return false;
        };
        document(response).await;
        true
    }

    pub async fn post(&self, json: String) -> Result<Events, Failure> {
        let request = self.client().await?.post(self.endpoint.url(self.endpoint.provider.route()));
        let response = self.send(request.header(CONTENT_TYPE, "application/json").body(json)).await?;
        Ok(Events { response, decoder: Some(Decoder::default()), ready: VecDeque::new(), progressed: Instant::now() })
    }

    /// Posts a request whose reply is one document. The whole body must arrive within the idle timeout.
    pub async fn fetch(&self, route: &str, json: &Value) -> Result<Vec<u8>, Failure> {
        let request = self.client().await?.post(self.endpoint.url(route));
        let mut response = self.send(request.header(CONTENT_TYPE, "application/json").body(json.to_string())).await?;
        let mut body = Vec::new();
        within(self.policy.idle, async {
            while body.len() <= MAX_EVENT_MIB << 20
                && let Some(chunk) = response.chunk().await?
            {
                body.extend_from_slice(&chunk);
            }
            Ok(())
        })
        .await?;
        if body.len() > MAX_EVENT_MIB << 20 {
            return Err(Failure::new(Kind::WrongAddress, format!("its reply is over {MAX_EVENT_MIB} MiB")));
        }
        Ok(body)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let response = within(self.policy.idle, request.headers(self.endpoint.headers()).send()).await?;
        let status = response.status();
        tracing::debug!(host = response.url().host_str(), %status, "the model's server answered");
        if status.is_success() {
            return Ok(response);
        }
        let headers = response.headers().clone();
        if status.is_redirection() {
            let target = headers.get(LOCATION).and_then(|target| target.to_str().ok()).unwrap_or("another address");
            return Err(Failure::new(Kind::WrongAddress, format!("it redirects to {target}")));
        }
        Err(Failure::reported(Some(status.as_u16()), &document(response).await).with_headers(&headers))
    }

    async fn client(&self) -> Result<&Client, Failure> {
        let client = self.client.get_or_try_init(async || self.endpoint.http_client(self.policy.connect)).await;
        client.map_err(|error| Failure::new(Kind::Unreachable, error.to_string()))
    }
}

/// A response that is still arriving. Dropping it closes the connection, which tells the server to stop.
pub struct Events {
    response: Response,
    /// `None` once the body has ended.
    decoder: Option<Decoder>,
    ready: VecDeque<Event>,
    progressed: Instant,
}

impl Events {
    /// The reply has grown. Only that puts off the timeout, or a server could stall for ever on keep-alives.
    pub fn note_progress(&mut self) {
        self.progressed = Instant::now();
    }

    /// The next event, unless the body ends first. It fails once `idle` has passed since the last progress.
    pub async fn next(&mut self, idle: Duration) -> Result<Option<Event>, Failure> {
        while self.ready.is_empty()
            && let Some(mut decoder) = self.decoder.take()
        {
            if decoder.held() > MAX_EVENT_MIB << 20 {
                let mut failure = Failure::new(Kind::Broken, format!("one event is over {MAX_EVENT_MIB} MiB"));
                failure.retry = false;
                return Err(failure);
            }
            let left = idle.checked_sub(self.progressed.elapsed()).ok_or_else(|| silence(idle))?;
            let chunk = timeout(left, self.response.chunk()).await.map_err(|_| silence(idle))?;
            if let Some(chunk) = chunk.map_err(broken)? {
                self.ready.extend(decoder.push(&chunk));
                self.decoder = Some(decoder);
            } else {
                self.ready.extend(decoder.finish());
            }
        }
        Ok(self.ready.pop_front())
    }

    /// Reads the body to its end, if that is at hand, so that the connection can serve the next turn.
    pub async fn release(mut self) {
        let _ = timeout(DRAIN_TIMEOUT, async { while let Ok(Some(_)) = self.response.chunk().await {} }).await;
    }
}

/// As much of a small body as arrives in time.
async fn document(mut response: Response) -> String {
    let mut body = Vec::new();
    let read = async {
        while body.len() < MAX_DOCUMENT_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
    };
    let _ = timeout(DOCUMENT_TIMEOUT, read).await;
    String::from_utf8_lossy(&body).into_owned()
}

async fn within<T>(idle: Duration, work: impl Future<Output = reqwest::Result<T>>) -> Result<T, Failure> {
    timeout(idle, work).await.map_err(|_| silence(idle))?.map_err(broken)
}

fn silence(idle: Duration) -> Failure {
    Failure::new(Kind::Broken, format!("it was silent for {idle:?}, keep-alives aside"))
}

fn broken(error: reqwest::Error) -> Failure {
    let kind = if error.is_connect() { Kind::Unreachable } else { Kind::Broken };
    Failure::new(kind, net::root_cause(error))
}
