//! One attempt's calls to the driver's endpoint.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use engine::{Answer, Envelope, Line};
use protocol::{Attempt, Problem};
use reqwest::StatusCode;
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::job::Ticket;
use crate::server::root_cause;

/// How long a job waits for a driver that has gone: not long before it has begun, since nothing is lost then.
const PATIENCE: (Duration, Duration) = (Duration::from_secs(2), Duration::from_mins(2));
const PAUSE: Duration = Duration::from_millis(250);
/// A call may wait for a fetch of the driver's, or for its memory to load. The first waits for neither.
const LONGEST_CALL: (Duration, Duration) = (Duration::from_secs(15), Duration::from_mins(5));

#[derive(Clone)]
pub(crate) enum Break {
    /// The driver wants no more of this attempt.
    Superseded,
    Cancelled,
    Failed(Problem),
}

#[derive(Clone)]
pub(crate) struct Wire {
    pub client: reqwest::Client,
    pub ticket: Ticket,
    pub cancelled: watch::Receiver<bool>,
}

pub(crate) struct HttpLine {
    pub wire: Wire,
    pub attempt: Attempt,
    /// That of the worker's main thread, which no job ever blocks.
    pub runtime: Handle,
    pub broken: OnceLock<Break>,
}

impl Line for HttpLine {
    fn attempt(&self) -> Attempt {
        self.attempt
    }

    fn send(&self, envelope: Envelope) -> Result<Answer, Problem> {
        let broken = match self.broken.get() {
            Some(broken) => broken,
            None => {
                let ((reply, answer), wire) = (std::sync::mpsc::channel(), self.wire.clone());
                self.runtime.spawn(async move { reply.send(wire.call(envelope).await) });
                match answer.recv().unwrap_or(Err(Break::Cancelled)) {
                    Ok(answer) => return Ok(answer),
                    Err(broken) => self.broken.get_or_init(|| broken),
                }
            }
        };
        Err(match broken {
            Break::Superseded => Problem::fault("the driver no longer waits for this attempt"),
            Break::Cancelled => Problem::fault("the job was cancelled"),
            Break::Failed(problem) => problem.clone(),
        })
    }
}

impl Wire {
    async fn call(&self, envelope: Envelope) -> Result<Answer, Break> {
        let mut cancelled = self.cancelled.clone();
        tokio::select! {
            biased;
            _ = cancelled.wait_for(|it| *it) => Err(Break::Cancelled),
            answer = self.insist(envelope) => answer,
        }
    }

    async fn insist(&self, mut envelope: Envelope) -> Result<Answer, Break> {
        let (patience, longest) =
            if envelope.is_first() { (PATIENCE.0, LONGEST_CALL.0) } else { (PATIENCE.1, LONGEST_CALL.1) };
        let (Ticket { endpoint, job, token, .. }, began) = (&self.ticket, Instant::now());
        let failed = |why: &str| {
            let problem = Problem::fault(format!("the driver's endpoint at {endpoint} cannot be used: {why}"));
            Break::Failed(
                problem.with_remedy("Give the run a --listen, and maybe an --advertise, at which workers reach it."),
            )
        };
        let mut url = reqwest::Url::parse(&format!("{}/call", endpoint.trim_end_matches('/')))
            .map_err(|it| failed(&it.to_string()))?;
        url.query_pairs_mut().append_pair("job", job);
        loop {
            let body = serde_json::to_vec(&envelope).map_err(|error| failed(&error.to_string()))?;
            let request = self.client.post(url.clone()).bearer_auth(token).timeout(longest).body(body);
            let answered = async {
                let response = request.send().await?;
                Ok::<_, reqwest::Error>((response.status(), response.bytes().await?))
            };
            let why = match answered.await {
                Ok((StatusCode::OK, body)) => {
                    return serde_json::from_slice(&body).map_err(|_| failed("that is no driver"));
                }
                Ok((StatusCode::GONE, _)) => return Err(Break::Superseded),
                // A proxy says so while the driver is away.
                Ok((status, _)) if status.is_server_error() => format!("it answers {status}"),
                Ok((status, _)) => return Err(failed(&format!("it answers {status}"))),
                Err(error) => root_cause(&error),
            };
            if began.elapsed() > patience {
                return Err(failed(&why));
            }
            envelope.is_repeat = true;
            tokio::time::sleep(PAUSE).await;
        }
    }
}
