//! Decides when to stop listening to a reply that is still being written.

use protocol::Message;

use crate::{Request, Until};

/// A loop must fill this many bytes, with at least `MIN_REPEATS` copies, before it counts as one.
const LOOP_BYTES: usize = 4096;
const MIN_REPEATS: usize = 8;
const MAX_PERIOD: usize = 2048;
const CHECK_EVERY: usize = 512;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    /// The code block closed; keep this many bytes of the text.
    BlockClosed(usize),
    Repeating,
}

/// Watches one growing text.
#[derive(Debug)]
pub struct Cutoff {
    until: Until,
    in_block: bool,
    /// Where the first line that is not yet whole starts.
    line_start: usize,
    checked: usize,
}

impl Cutoff {
    pub fn new(request: &Request<'_>) -> Self {
        let in_block = match request.messages.last() {
            Some(Message::Assistant(prefill)) => prefill.text.lines().filter(|line| is_fence(line)).count() % 2 == 1,
            _ => false,
        };
        Self { until: request.until, in_block, line_start: 0, checked: 0 }
    }

    /// Must be called with the whole text so far, each time that the text has grown.
    pub fn check(&mut self, text: &str) -> Option<Cut> {
        if self.until == Until::EndOfCodeBlock
            && let Some(end) = self.block_end(text)
        {
            return Some(Cut::BlockClosed(end));
        }
        if text.len() < self.checked + CHECK_EVERY {
            return None;
        }
        self.checked = text.len();
        ends_in_a_loop(text.as_bytes()).then_some(Cut::Repeating)
    }

    fn block_end(&mut self, text: &str) -> Option<usize> {
        for line in text[self.line_start..].split_inclusive('\n') {
            if self.in_block && is_fence(line) {
                return Some(self.line_start + FENCE.len());
            }
            if line.ends_with('\n') {
                self.in_block |= is_fence(line);
                self.line_start += line.len();
            }
        }
        None
    }
}

const FENCE: &str = "```";

/// An indented fence belongs to the code, as in a docstring.
fn is_fence(line: &str) -> bool {
    line.starts_with(FENCE)
}

fn ends_in_a_loop(text: &[u8]) -> bool {
    (1..=MAX_PERIOD).any(|period| {
        let span = LOOP_BYTES.max(period * MIN_REPEATS);
        text.len().checked_sub(span).is_some_and(|start| text[start..text.len() - period] == text[start + period..])
    })
}
