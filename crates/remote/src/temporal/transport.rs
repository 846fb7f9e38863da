//! One attempt's calls to the driver's endpoint.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::{Answer, Envelope, Rendezvous, Transport};
use protocol::text::headline;
use protocol::{Attempt, Problem};
use reqwest::{RequestBuilder, StatusCode, Url};
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::errors::root_cause;
use super::ticket::Ticket;
use super::tls;

const PAUSE: Duration = Duration::from_millis(250);
const REACH_IT: &str = "Give the run a --listen, and maybe an --advertise, at which workers reach it. \
                        A proxy must pass TCP through, and not end TLS itself.";
const ONE_REMOTE: &str = "Give --remote a URL that is one and the same repository on every machine.";

#[derive(Clone, Copy)]
struct Timeouts {
    /// How long a job waits for a driver that has gone.
    outage: Duration,
    call: Duration,
}

/// Nothing is lost by giving up on a job that has not begun.
const BEFORE_THE_JOB: Timeouts = Timeouts { outage: Duration::from_secs(2), call: Duration::from_secs(15) };
/// A call may wait for a fetch of the driver's, or for its memory to load.
const DURING_THE_JOB: Timeouts = Timeouts { outage: Duration::from_mins(2), call: Duration::from_mins(5) };

#[derive(Clone)]
pub(crate) enum Interruption {
    /// The driver wants no more of this attempt.
    Superseded,
    Cancelled,
    Failed(Problem),
}

pub(crate) struct HttpTransport {
    driver: DriverClient,
    attempt: Attempt,
    cancelled: watch::Receiver<bool>,
    /// The runtime of the worker's main thread, which no job ever blocks.
    runtime: Handle,
    broken: OnceLock<Interruption>,
}

impl HttpTransport {
    pub fn new(ticket: Ticket, attempt: Attempt, cancelled: watch::Receiver<bool>) -> Result<Self, Problem> {
        let endpoint = Url::parse(&ticket.endpoint).map_err(|_| Problem::fault("the job's ticket has no address"))?;
        let driver = DriverClient { client: tls::client(&endpoint, &ticket.driver_key)?, endpoint, ticket };
        Ok(Self { driver, attempt, cancelled, runtime: Handle::current(), broken: OnceLock::new() })
    }

    pub fn is_superseded(&self) -> bool {
        matches!(self.broken.get(), Some(Interruption::Superseded))
    }

    /// Blocks the job's thread until the call has its answer, or the job is cancelled.
    fn wait_for<T: Send + 'static>(
        &self,
        call: impl Future<Output = Result<T, Interruption>> + Send + 'static,
    ) -> Result<T, Problem> {
        let broken = match self.broken.get() {
            Some(broken) => broken,
            None => {
                let (reply, answer) = std::sync::mpsc::channel();
                let mut cancelled = self.cancelled.clone();
                self.runtime.spawn(async move {
                    let answer = tokio::select! {
                        biased;
                        _ = cancelled.wait_for(|is_cancelled| *is_cancelled) => Err(Interruption::Cancelled),
                        answer = call => answer,
                    };
                    let _ = reply.send(answer);
                });
                match answer.recv().unwrap_or(Err(Interruption::Cancelled)) {
                    Ok(answer) => return Ok(answer),
                    Err(broken) => self.broken.get_or_init(|| broken),
                }
            }
        };
        Err(match broken {
            Interruption::Superseded => Problem::fault("the driver no longer waits for this attempt"),
            Interruption::Cancelled => Problem::fault("the job was cancelled"),
            Interruption::Failed(problem) => problem.clone(),
        })
    }
}

impl Transport for HttpTransport {
    fn attempt(&self) -> Attempt {
        self.attempt
    }

    fn driver_key(&self) -> &str {
        &self.driver.ticket.driver_key
    }

    fn rendezvous(&self) -> Result<Rendezvous, Problem> {
        let driver = self.driver.clone();
        self.wait_for(async move { driver.retry(BEFORE_THE_JOB, || Ok(driver.post("/rendezvous"))).await })
    }

    fn send(&self, token: &str, envelope: Envelope) -> Result<Answer, Problem> {
        self.wait_for(self.driver.clone().call(token.to_owned(), envelope))
    }
}

#[derive(Clone)]
struct DriverClient {
    client: reqwest::Client,
    endpoint: Url,
    ticket: Ticket,
}

impl DriverClient {
    fn post(&self, path: &str) -> RequestBuilder {
        let mut url = self.endpoint.clone();
        url.set_path(path);
        url.query_pairs_mut().append_pair("job", &self.ticket.job);
        self.client.post(url)
    }

    async fn call(self, token: String, mut envelope: Envelope) -> Result<Answer, Interruption> {
        let timeouts = if envelope.is_first() { BEFORE_THE_JOB } else { DURING_THE_JOB };
        let request = || {
            let body = serde_json::to_vec(&envelope).map_err(|error| Interruption::Failed(Problem::fault(error)))?;
            envelope.is_repeat = true;
            Ok(self.post("/call").bearer_auth(&token).body(body))
        };
        self.retry(timeouts, request).await
    }

    /// Makes a request for each try, until one is answered.
    async fn retry<T: DeserializeOwned>(
        &self,
        timeouts: Timeouts,
        mut request: impl FnMut() -> Result<RequestBuilder, Interruption>,
    ) -> Result<T, Interruption> {
        let began = Instant::now();
        loop {
            let request = request()?.timeout(timeouts.call);
            let answered = async {
                let response = request.send().await?;
                Ok::<_, reqwest::Error>((response.status(), response.bytes().await?))
            };
            let failure = match answered.await {
                Ok((StatusCode::OK, body)) => {
                    return serde_json::from_slice(&body).map_err(|_| self.unusable("that is no driver", REACH_IT));
                }
                Ok((StatusCode::GONE, _)) => return Err(Interruption::Superseded),
                Ok((StatusCode::UNAUTHORIZED, _)) => {
                    return Err(self.unusable("it does not find this worker's ref on the remote", ONE_REMOTE));
                }
                Ok((StatusCode::SERVICE_UNAVAILABLE, _)) => {
                    self.unusable("it cannot read the remote", "Check that the driver can fetch from --remote.")
                }
                Ok((status, _)) => return Err(self.unusable(&format!("it answers {status}"), REACH_IT)),
                Err(error) => self.unusable(&root_cause(&error), REACH_IT),
            };
            if began.elapsed() > timeouts.outage {
                return Err(failure);
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    fn unusable(&self, why: &str, remedy: &str) -> Interruption {
        let endpoint = headline(&self.ticket.endpoint, 300);
        let problem = Problem::fault(format!("the driver's endpoint at {endpoint} cannot be used: {why}"));
        Interruption::Failed(problem.with_remedy(remedy))
    }
}
