//! Text as a server streams it: rid of a repeated prefill, and watched for the point at which to stop.

use protocol::Message;

use crate::{Cut, Cutoff, Notice, Notices, Request, Until};

pub struct StreamedText {
    text: String,
    /// The prefill is kept for as long as the text could still turn out to begin with it.
    prefill: Option<String>,
    cutoff: Cutoff,
    shown: usize,
}

impl StreamedText {
    pub fn answer(request: &Request<'_>) -> Self {
        let prefill = match request.messages.last() {
            Some(Message::Assistant(prefill)) => Some(prefill.text.clone()),
            _ => None,
        };
        Self { text: String::new(), prefill, cutoff: Cutoff::new(request), shown: 0 }
    }

    /// Reasoning never repeats the prefill, and a code block in it ends nothing.
    pub fn reasoning(request: &Request<'_>) -> Self {
        Self::answer(&Request { messages: &[], until: Until::EndOfTurn, ..*request })
    }

    pub fn push(&mut self, more: &str) -> Option<Cut> {
        self.text.push_str(more);
        if let Some(prefill) = &self.prefill {
            if let Some(added) = self.text.strip_prefix(prefill) {
                self.text = added.to_owned();
            } else if prefill.starts_with(&self.text) {
                // Judged now, the prefill's opening fence would pass for the closing one.
                return None;
            }
            self.prefill = None;
        }
        self.check()
    }

    /// Judges text that was held back as the possible start of the prefill.
    pub fn end(&mut self) -> Option<Cut> {
        self.prefill.take().and_then(|_| self.check())
    }

    /// Passes on what has come since the last time.
    pub fn show(&mut self, notices: Notices<'_>) {
        if let Some(more) = self.text.get(self.shown..).filter(|rest| !rest.is_empty() && self.prefill.is_none()) {
            notices(Notice::Text(more.to_owned()));
            self.shown = self.text.len();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn into_text(self) -> String {
        self.text
    }

    fn check(&mut self) -> Option<Cut> {
        let cut = self.cutoff.check(&self.text)?;
        if let Cut::BlockClosed(end) = cut {
            self.text.truncate(end);
        }
        Some(cut)
    }
}
