//! The protocol's transport: JSON messages, each ended by a zero byte. No port is opened.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use research::text::line;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::activity::PageActivity;
use super::text;
use crate::{Error, lock};

const CALL_TIMEOUT: Duration = Duration::from_secs(45);
const MAX_MESSAGE_BYTES: u64 = 64 << 20;

pub(super) struct Pipe {
    shared: Arc<Shared>,
    _tasks: JoinSet<()>,
}

struct Shared {
    outbox: mpsc::UnboundedSender<Value>,
    last_id: AtomicU64,
    /// `None` once Chromium has ended.
    waiting: Mutex<Option<HashMap<u64, oneshot::Sender<Value>>>>,
    activity: Mutex<PageActivity>,
    last_error: Mutex<String>,
}

impl Pipe {
    pub fn open(mut input: Sender, output: Receiver, mut errors: Receiver) -> Self {
        let (outbox, mut outgoing) = mpsc::unbounded_channel::<Value>();
        let shared = Arc::new(Shared {
            outbox,
            last_id: AtomicU64::new(0),
            waiting: Mutex::new(Some(HashMap::new())),
            activity: Mutex::default(),
            last_error: Mutex::default(),
        });
        let mut tasks = JoinSet::new();
        let for_errors = Arc::clone(&shared);
        tasks.spawn(async move {
            while let Some(message) = outgoing.recv().await {
                // If Chromium has ended, the reader finds that out.
                let _ = input.write_all(format!("{message}\0").as_bytes()).await;
            }
        });
        tasks.spawn(Arc::clone(&shared).listen(output));
        tasks.spawn(async move {
            let mut chunk = vec![0; 4096];
            while let Ok(length @ 1..) = errors.read(&mut chunk).await {
                let words = String::from_utf8_lossy(&chunk[..length]);
                *lock(&for_errors.last_error) = line(words.trim().lines().last().unwrap_or_default(), 300);
            }
        });
        Self { shared, _tasks: tasks }
    }

    pub fn is_open(&self) -> bool {
        lock(&self.shared.waiting).is_some()
    }

    pub fn activity(&self) -> MutexGuard<'_, PageActivity> {
        lock(&self.shared.activity)
    }

    /// With no session, the call is for the browser as a whole.
    pub async fn call(&self, session: Option<&str>, method: &str, parameters: Value) -> Result<Value, Error> {
        let (sender, receiver) = oneshot::channel();
        if let Some(waiting) = &mut *lock(&self.shared.waiting) {
            waiting.retain(|_, caller| !caller.is_closed());
            waiting.insert(self.shared.send(session, method, parameters), sender);
        } else {
            drop(sender);
        }
        match tokio::time::timeout(CALL_TIMEOUT, receiver).await {
            Ok(Ok(mut answer)) if answer["error"].is_null() => Ok(answer["result"].take()),
            Ok(Ok(answer)) => Err(Error::Browser(line(text(&answer["error"]["message"]), 300))),
            Ok(Err(_)) => {
                // Chromium's last error message arrives by another pipe.
                tokio::time::sleep(Duration::from_millis(50)).await;
                Err(Error::Browser(format!("Chromium has ended: {}", lock(&self.shared.last_error))))
            }
            Err(_) => {
                *lock(&self.shared.waiting) = None;
                let seconds = CALL_TIMEOUT.as_secs();
                Err(Error::Browser(format!("the page did not answer within {seconds} s, so the browser was closed")))
            }
        }
    }
}

impl Shared {
    fn send(&self, session: Option<&str>, method: &str, parameters: Value) -> u64 {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let mut message = json!({"id": id, "method": method});
        message["params"] = parameters;
        if let Some(session) = session {
            message["sessionId"] = session.into();
        }
        let _ = self.outbox.send(message);
        id
    }

    async fn listen(self: Arc<Self>, output: Receiver) {
        let mut output = BufReader::new(output);
        loop {
            let mut bytes = Vec::new();
            let _ = (&mut output).take(MAX_MESSAGE_BYTES).read_until(0, &mut bytes).await;
            let Some(bytes) = bytes.strip_suffix(&[0]) else { break };
            let Some(message) = parse(bytes) else { continue };
            if let Some(id) = message["id"].as_u64() {
                let caller = lock(&self.waiting).as_mut().and_then(|waiting| waiting.remove(&id));
                let _ = caller.map(|caller| caller.send(message));
                continue;
            }
            // Until it is answered, a dialog holds up the page.
            if message["method"] == "Page.javascriptDialogOpening" {
                self.send(message["sessionId"].as_str(), "Page.handleJavaScriptDialog", json!({"accept": true}));
            }
            lock(&self.activity).on_event(text(&message["method"]), &message["params"]);
        }
        *lock(&self.waiting) = None;
    }
}

/// A page's text can hold half a surrogate pair, which JSON's parser refuses. Such a message loses its emoji.
fn parse(bytes: &[u8]) -> Option<Value> {
    serde_json::from_slice(bytes).ok().or_else(|| {
        let mut bytes = bytes.to_vec();
        for at in 0..bytes.len().saturating_sub(5) {
            if matches!(bytes[at..], [b'\\', b'u', b'd', b'8' | b'9' | b'a'..=b'f', ..]) {
                bytes[at + 2..at + 6].copy_from_slice(b"fffd");
            }
        }
        serde_json::from_slice(&bytes).ok()
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn half_a_surrogate_pair_costs_only_itself() {
        assert_eq!(super::parse(br#"{"a": "x\ud83dy"}"#).unwrap()["a"], "x\u{fffd}y");
    }
}
