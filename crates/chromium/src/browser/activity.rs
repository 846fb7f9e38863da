//! Follows Chromium's events, to know whether the page is still busy and what has gone wrong.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use research::text::line;
use serde_json::Value;
use tokio::sync::mpsc;

use super::{items, text};

const MAX_ERRORS: usize = 20;
/// A request that takes longer is taken for one that is meant to stay open.
const REQUEST: Duration = Duration::from_secs(4);
const LOAD: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(super) struct PageActivity {
    /// The frames that load and the requests that wait, each with how long it is waited for.
    pending: HashMap<String, Instant>,
    errors: Vec<String>,
    left_out: usize,
    /// This channel gets the requests that Chromium has paused.
    pub interceptor: Option<mpsc::Sender<Value>>,
}

impl PageActivity {
    pub fn is_busy(&mut self) -> bool {
        self.pending.retain(|_, until| *until > Instant::now());
        !self.pending.is_empty()
    }

    pub fn take_errors(&mut self) -> Vec<String> {
        let mut errors = std::mem::take(&mut self.errors);
        let left_out = std::mem::take(&mut self.left_out);
        if left_out > 0 {
            errors.push(format!("and {left_out} more"));
        }
        errors
    }

    pub fn on_event(&mut self, method: &str, event: &Value) {
        match method {
            "Page.frameStartedLoading" => self.wait(&event["frameId"], LOAD),
            "Page.frameStoppedLoading" | "Page.frameDetached" => _ = self.pending.remove(text(&event["frameId"])),
            "Network.requestWillBeSent" if event["type"] != "EventSource" => self.wait(&event["requestId"], REQUEST),
            "Network.loadingFinished" | "Network.loadingFailed" => _ = self.pending.remove(text(&event["requestId"])),
            "Fetch.requestPaused" => {
                _ = self.interceptor.as_ref().map(|interceptor| interceptor.try_send(event.clone()));
            }
            "Page.javascriptDialogOpening" => {
                self.report(&format!("A dialog was accepted: {}", text(&event["message"])));
            }
            "Runtime.exceptionThrown" => {
                let details = &event["exceptionDetails"];
                let thrown = described(&details["exception"]);
                self.report(&format!(
                    "{} {}{}",
                    text(&details["text"]),
                    thrown.lines().next().unwrap_or_default(),
                    place(details)
                ));
            }
            "Runtime.consoleAPICalled" if matches!(text(&event["type"]), "error" | "warning" | "assert") => {
                let words: Vec<String> = items(&event["args"]).iter().map(described).collect();
                let caller = place(&event["stackTrace"]["callFrames"][0]);
                self.report(&format!("console.{}: {}{caller}", text(&event["type"]), line(&words.join(" "), 400)));
            }
            // The browser asks for an icon by itself.
            "Log.entryAdded"
                if event["entry"]["level"] == "error" && !text(&event["entry"]["url"]).ends_with("/favicon.ico") =>
            {
                self.report(&format!("{}{}", text(&event["entry"]["text"]), place(&event["entry"])));
            }
            _ => {}
        }
    }

    fn wait(&mut self, id: &Value, time: Duration) {
        self.is_busy();
        self.pending.insert(text(id).into(), Instant::now() + time);
    }

    fn report(&mut self, error: &str) {
        let error = line(error, 600);
        if self.errors.len() == MAX_ERRORS {
            self.left_out += 1;
        } else if !self.errors.contains(&error) {
            self.errors.push(error);
        }
    }
}

fn described(object: &Value) -> String {
    let words = object["description"].as_str().or(object["value"].as_str());
    words.map_or_else(|| object["value"].to_string(), Into::into)
}

fn place(source: &Value) -> String {
    let address = source["url"].as_str().or(source["stackTrace"]["callFrames"][0]["url"].as_str()).unwrap_or_default();
    match source["lineNumber"].as_u64() {
        _ if address.is_empty() => String::new(),
        Some(number) => format!(" ({address}:{})", number.saturating_add(1)),
        None => format!(" ({address})"),
    }
}
