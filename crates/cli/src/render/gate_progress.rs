//! How far the gate has come: a line that is redrawn on a terminal, and else a new line every few seconds.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use protocol::GateProgress;
use protocol::text::headline;
use serde_json::json;

use crate::console::{Console, DIM, PLAIN, Page};

/// The gate reports each second, so a log gets every third report.
const LOG_INTERVAL: Duration = Duration::from_millis(2500);

pub struct GateProgressLine {
    console: Console,
    last_logged: Mutex<Option<Instant>>,
}

impl GateProgressLine {
    pub fn new(console: Console) -> Self {
        Self { console, last_logged: Mutex::default() }
    }

    pub fn show(&self, progress: &GateProgress) {
        let text = format!("  {}", headline(&progress.to_string(), 200));
        if !self.console.json && Console::has_status_line() {
            return Console::set_status((!progress.is_over()).then_some(&text));
        }
        if progress.is_over() || !self.is_due(progress) {
            return;
        }
        if self.console.json {
            // Standard output has only events and results, on which scripts rely.
            Console::progress(
                Page::default().line(PLAIN, json!({"type": "progress", "progress": progress}).to_string()),
            );
        } else {
            Console::progress(Page::default().line(DIM, text));
        }
    }

    fn is_due(&self, progress: &GateProgress) -> bool {
        let mut last_logged = self.last_logged.lock().unwrap_or_else(PoisonError::into_inner);
        let is_due = progress.elapsed_seconds > 1 && last_logged.is_none_or(|last| last.elapsed() > LOG_INTERVAL);
        if is_due {
            *last_logged = Some(Instant::now());
        }
        is_due
    }
}
