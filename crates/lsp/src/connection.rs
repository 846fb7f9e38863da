//! JSON-RPC with a server that may do anything. A task of its own reads and writes, so every wait here can be cancelled.

use std::convert::Infallible;
use std::time::Duration;

use sandbox::Piped;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::frames::{self, frame};
use crate::state::ServerState;
use crate::unavailable::Fault;

/// A server may print this much from one question to the next.
const MAX_BYTES: usize = 32 << 20;
const KEPT_ERROR_BYTES: usize = 4096;
/// A dead server's children may hold its standard error open, so the wait for its end has a limit.
const STDERR_TIMEOUT: Duration = Duration::from_secs(1);
/// The errors that mean "ask again": cancelled, content modified, and cancelled by the server.
const RETRY_CODES: std::ops::RangeInclusive<i64> = -32802..=-32800;
const RETRY_PAUSE: Duration = Duration::from_millis(50);

pub(crate) enum Response {
    Result(Value),
    /// The message of the server's error.
    Error(String),
}

pub(crate) struct Connection {
    pub state: watch::Sender<ServerState>,
    outbox: mpsc::UnboundedSender<Value>,
    _task: JoinSet<()>,
}

impl Connection {
    pub fn new(mut piped: Piped) -> Self {
        let state = watch::Sender::new(ServerState::default());
        let (outbox, queue) = mpsc::unbounded_channel();
        let mut task = JoinSet::new();
        let shared = state.clone();
        task.spawn(async move {
            let Err(fault) = pump(&mut piped, queue, &shared).await;
            shared.send_modify(|state| state.fault = Some(fault));
        });
        Self { state, outbox, _task: task }
    }

    pub fn notify(&self, method: &str, params: &Value) {
        // If the task has ended, the next wait says why.
        let _ = self.outbox.send(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    pub async fn ask(&self, method: &str, params: &Value, deadline: Instant) -> Result<Response, Fault> {
        loop {
            self.state.send_modify(|state| {
                state.awaited_id += 1;
                state.response = None;
            });
            let id = self.state.borrow().awaited_id;
            let _ = self.outbox.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
            self.wait_until(|state| state.response.is_some(), deadline).await?;
            let mut response = None;
            self.state.send_modify(|state| response = state.response.take());
            let mut response = response.unwrap_or_default();
            let error = &response["error"];
            if error.is_null() {
                return Ok(Response::Result(response["result"].take()));
            } else if !error["code"].as_i64().is_some_and(|code| RETRY_CODES.contains(&code)) {
                return Ok(Response::Error(error["message"].as_str().unwrap_or("it gave no reason").to_owned()));
            } else if Instant::now() > deadline {
                return Err(Fault::Timeout);
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    pub async fn wait_until(&self, holds: impl Fn(&ServerState) -> bool, deadline: Instant) -> Result<(), Fault> {
        let mut changes = self.state.subscribe();
        match timeout_at(deadline, changes.wait_for(|state| holds(state) || state.fault.is_some())).await {
            Ok(Ok(state)) => state.fault.clone().filter(|_| !holds(&state)).map_or(Ok(()), Err),
            _ => Err(Fault::Timeout),
        }
    }
}

async fn pump(
    Piped { input, output, errors }: &mut Piped,
    mut queue: mpsc::UnboundedReceiver<Value>,
    state: &watch::Sender<ServerState>,
) -> Result<Infallible, Fault> {
    let mut unsent = Vec::new();
    let mut unread = Vec::new();
    let mut stderr = Vec::new();
    let mut has_errors = true;
    loop {
        unread.reserve(1 << 14);
        stderr.drain(..stderr.len().saturating_sub(KEPT_ERROR_BYTES));
        stderr.reserve(1 << 14);
        let bytes = tokio::select! {
            Some(message) = queue.recv() => {
                unsent.extend(frame(&message));
                continue;
            }
            written = input.write(&unsent), if !unsent.is_empty() => {
                // A server that no longer reads is about to show as dead or as silent.
                unsent.drain(..written.unwrap_or(unsent.len()));
                continue;
            }
            read = errors.read_buf(&mut stderr), if has_errors => {
                has_errors = matches!(read, Ok(1..));
                read.unwrap_or_default()
            }
            read = output.read_buf(&mut unread) => match read {
                Ok(bytes @ 1..) => bytes,
                _ => break,
            },
        };
        state.send_modify(|state| state.bytes += bytes);
        if state.borrow().bytes > MAX_BYTES {
            return Err(Fault::TooMuchOutput);
        }
        while let Some(message) = frames::take(&mut unread)? {
            state.send_modify(|state| unsent.extend(state.receive(message).iter().flat_map(frame)));
        }
    }
    let _ = timeout(STDERR_TIMEOUT, errors.take(1 << 16).read_to_end(&mut stderr)).await;
    Err(Fault::Died(String::from_utf8_lossy(&stderr).trim().to_owned()))
}
