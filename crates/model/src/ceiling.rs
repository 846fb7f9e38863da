//! The most tokens that a prompt can have: the server's count of its beginning, and a token for each byte of the rest.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::Request;

/// Agents that work side by side share a client, and each has a conversation of its own.
const MAX_REMEMBERED: usize = 256;

pub(crate) struct Prompt {
    /// For each message, a hash of the tools and of all messages up to that one.
    beginnings: Vec<u64>,
    /// The prompt's tokens, at one for each byte.
    most_tokens: u64,
}

impl Prompt {
    pub fn of(request: &Request<'_>, most_tokens: u64) -> Self {
        let mut hasher = DefaultHasher::new();
        for tool in request.tools {
            (&tool.name, &tool.description, tool.parameters.to_string()).hash(&mut hasher);
        }
        let mut beginnings = Vec::new();
        for message in request.messages {
            serde_json::json!(message).to_string().hash(&mut hasher);
            beginnings.push(hasher.finish());
        }
        Self { beginnings, most_tokens }
    }
}

struct Count {
    hash: u64,
    /// How many tokens fewer than one for each byte the server counted.
    saved: u64,
}

/// The prompts that a server has counted, oldest first.
#[derive(Default)]
pub(crate) struct Counts(VecDeque<Count>);

impl Counts {
    pub fn remember(&mut self, prompt: &Prompt, counted: u64) {
        let Some(&hash) = prompt.beginnings.last() else { return };
        if self.0.len() == MAX_REMEMBERED {
            self.0.pop_front();
        }
        self.0.push_back(Count { hash, saved: prompt.most_tokens.saturating_sub(counted) });
    }

    pub fn ceiling(&self, prompt: &Prompt) -> u64 {
        let count_of = |hash: &u64| self.0.iter().rfind(|count| count.hash == *hash);
        let longest_counted = prompt.beginnings.iter().rev().find_map(count_of);
        prompt.most_tokens.saturating_sub(longest_counted.map_or(0, |count| count.saved))
    }
}
