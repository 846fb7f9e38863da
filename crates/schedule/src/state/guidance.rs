//! What a person has steered a run with, and who has read it.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

/// Reads as a slice of the texts that every later builder is given, oldest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Guidance {
    texts: Vec<String>,
    /// The places of the texts that quote a change of plan which a person declined.
    declined: Vec<usize>,
    in_prompt: usize,
    read_by_builder: usize,
    read_by_planner: usize,
    kept_preferences: Vec<String>,
}

impl Deref for Guidance {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.texts
    }
}

impl Guidance {
    /// The texts that are in a person's own words.
    pub fn by_person(&self) -> impl Iterator<Item = &String> {
        self.texts.iter().enumerate().filter(|(place, _)| !self.declined.contains(place)).map(|(_, text)| text)
    }

    /// How many of the texts there were when the step's agent was last prompted. A text that comes during a call is not
    /// read by that call.
    pub fn in_prompt(&self) -> usize {
        self.in_prompt
    }

    pub fn unread_by_planner(&self) -> &[String] {
        &self.texts[self.read_by_planner..]
    }

    pub(crate) fn unread_by_builder(&self) -> &[String] {
        &self.texts[self.read_by_builder..]
    }

    /// Whether this run has put that preference into memory. It does so only once, so a forgotten one stays forgotten.
    pub fn has_kept_preference(&self, text: &str) -> bool {
        self.kept_preferences.iter().any(|kept| kept == text)
    }

    pub(crate) fn add(&mut self, text: &str) {
        self.texts.push(text.to_owned());
    }

    /// The text only tells later builders what to leave out, so nobody has to act on it.
    pub(crate) fn add_declined_revision(&mut self, reason: &str) {
        self.declined.push(self.texts.len());
        self.texts.push(format!("I declined this change of plan, so leave it out: {reason}"));
        self.mark_read_by_planner();
        self.mark_all_read_by_builder();
    }

    pub(crate) fn keep_preference(&mut self, text: &str) {
        self.kept_preferences.push(text.to_owned());
    }

    pub(crate) fn mark_in_prompt(&mut self) {
        self.in_prompt = self.texts.len();
    }

    /// A builder has replied to a prompt that had the first `count` texts.
    pub(crate) fn mark_read_by_builder(&mut self, count: usize) {
        self.read_by_builder = self.read_by_builder.max(count.min(self.texts.len()));
    }

    pub(crate) fn mark_all_read_by_builder(&mut self) {
        self.read_by_builder = self.texts.len();
    }

    pub(crate) fn mark_read_by_planner(&mut self) {
        self.read_by_planner = self.texts.len();
    }
}
