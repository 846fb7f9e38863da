//! The messages from other agents, and the results of helpers, that a step's builder has yet to read.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Mailbox {
    unread: Vec<String>,
    /// How many of the unread ones the tool call under way shows.
    shown: usize,
    messages_received: usize,
}

impl Mailbox {
    pub fn unread(&self) -> &[String] {
        &self.unread
    }

    /// How many messages the run has ever had. Helpers' results do not count.
    pub fn messages_received(&self) -> usize {
        self.messages_received
    }

    pub(crate) fn add_message(&mut self, from: &str, text: &str) {
        self.unread.push(format!("From {from}:\n{text}"));
        self.messages_received += 1;
    }

    pub(crate) fn add_result(&mut self, text: String) {
        self.unread.push(text);
    }

    pub(crate) fn show(&mut self, count: usize) {
        self.shown = count.min(self.unread.len());
    }

    /// Mail counts as read only once the tool call that showed it is stored.
    pub(crate) fn remove_shown(&mut self) {
        self.unread.drain(..std::mem::take(&mut self.shown));
    }

    pub(crate) fn clear(&mut self) {
        self.unread.clear();
        self.shown = 0;
    }
}
