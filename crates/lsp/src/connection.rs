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
use crate::heard::Heard;
use crate::unavailable::Fault;

/// What a server may print from one question to the next.
const MAX_BYTES: usize = 32 << 20;
const KEPT_ERROR_BYTES: usize = 4096;
/// How long a dead server's children may keep its last words from us.
const LAST_WORDS: Duration = Duration::from_secs(1);
/// The errors that mean "ask again": cancelled, content modified, and cancelled by the server.
const OVERTAKEN: std::ops::RangeInclusive<i64> = -32802..=-32800;
const RETRY_PAUSE: Duration = Duration::from_millis(50);

pub(crate) struct Connection {
    pub heard: watch::Sender<Heard>,
    outbox: mpsc::UnboundedSender<Value>,
    _carrier: JoinSet<()>,
}

impl Connection {
    pub fn new(mut piped: Piped) -> Self {
        let heard = watch::Sender::new(Heard::default());
        let (outbox, queue) = mpsc::unbounded_channel();
        let mut carrier = JoinSet::new();
        let shared = heard.clone();
        carrier.spawn(async move {
            let Err(fault) = carry(&mut piped, queue, &shared).await;
            shared.send_modify(|heard| heard.fault = Some(fault));
        });
        Self { heard, outbox, _carrier: carrier }
    }

    pub fn notify(&self, method: &str, params: &Value) {
        // If nobody carries it, the next wait says why.
        let _ = self.outbox.send(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    /// The result, or the message of the server's error.
    pub async fn ask(&self, method: &str, params: &Value, deadline: Instant) -> Result<Result<Value, String>, Fault> {
        loop {
            self.heard.send_modify(|heard| {
                heard.awaited += 1;
                heard.response = None;
            });
            let id = self.heard.borrow().awaited;
            let _ = self.outbox.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
            self.until(|heard| heard.response.is_some(), deadline).await?;
            let mut response = None;
            self.heard.send_modify(|heard| response = heard.response.take());
            let mut response = response.unwrap_or_default();
            let error = &response["error"];
            if error.is_null() {
                return Ok(Ok(response["result"].take()));
            } else if !error["code"].as_i64().is_some_and(|code| OVERTAKEN.contains(&code)) {
                return Ok(Err(error["message"].as_str().unwrap_or("it gave no reason").to_owned()));
            } else if Instant::now() > deadline {
                return Err(Fault::Silent);
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    pub async fn until(&self, holds: impl Fn(&Heard) -> bool, deadline: Instant) -> Result<(), Fault> {
        let mut news = self.heard.subscribe();
        match timeout_at(deadline, news.wait_for(|heard| holds(heard) || heard.fault.is_some())).await {
            Ok(Ok(heard)) => heard.fault.clone().filter(|_| !holds(&heard)).map_or(Ok(()), Err),
            _ => Err(Fault::Silent),
        }
    }
}

async fn carry(
    Piped { input, output, errors }: &mut Piped,
    mut queue: mpsc::UnboundedReceiver<Value>,
    heard: &watch::Sender<Heard>,
) -> Result<Infallible, Fault> {
    let mut unsent = Vec::new();
    let mut unread = Vec::new();
    let mut complaint = Vec::new();
    let mut has_errors = true;
    loop {
        unread.reserve(1 << 14);
        complaint.drain(..complaint.len().saturating_sub(KEPT_ERROR_BYTES));
        complaint.reserve(1 << 14);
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
            read = errors.read_buf(&mut complaint), if has_errors => {
                has_errors = matches!(read, Ok(1..));
                read.unwrap_or_default()
            }
            read = output.read_buf(&mut unread) => match read {
                Ok(bytes @ 1..) => bytes,
                _ => break,
            },
        };
        heard.send_modify(|heard| heard.bytes += bytes);
        if heard.borrow().bytes > MAX_BYTES {
            return Err(Fault::Flood);
        }
        while let Some(message) = frames::take(&mut unread)? {
            heard.send_modify(|heard| unsent.extend(heard.hear(message).iter().flat_map(frame)));
        }
    }
    let _ = timeout(LAST_WORDS, errors.take(1 << 16).read_to_end(&mut complaint)).await;
    Err(Fault::Died(String::from_utf8_lossy(&complaint).trim().to_owned()))
}
