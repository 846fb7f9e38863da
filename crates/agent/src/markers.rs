//! The words that mark some of the harness's own messages.
//!
//! The ledger stores a conversation as the model saw it, so these words are a stored format: a resumed agent knows only
//! by them which limit it has reached and which calls went wrong. They are written and read here alone, and must not change.

use std::fmt;

const LIMIT: &str = "You are out of ";
const REPAIR: &str = "That cannot be used yet. Mend this, and call finish again with all of it:\n";
const UNKNOWN_TOOL: &str = "There is no tool of that name.";
const BAD_ARGUMENTS: &str = "The arguments cannot be used:";
const SOURCE: &str = "Source: ";

/// A resource that a conversation can run out of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Limit {
    Context,
    Time,
    Turns,
}

impl Limit {
    /// The message that tells the model of the limit, and how to finish.
    pub fn announcement(self, instruction: &str) -> String {
        format!("{LIMIT}{self}. {instruction}")
    }

    pub fn from_announcement(text: &str) -> Option<Self> {
        let rest = text.strip_prefix(LIMIT)?;
        [Self::Context, Self::Time, Self::Turns].into_iter().find(|limit| rest.starts_with(limit.name()))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Context => "context",
            Self::Time => "time",
            Self::Turns => "turns",
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The kind of a tool's result, as its stored text shows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ResultKind<'a> {
    /// The call named no tool, or its arguments could not be read.
    Malformed,
    /// A `finish` was sent back to be repaired.
    Repair,
    /// The result quotes this source, which the researcher may then cite.
    Citable(&'a str),
    Other,
}

impl<'a> ResultKind<'a> {
    pub fn of(text: &'a str) -> Self {
        if text.starts_with(UNKNOWN_TOOL) || text.starts_with(BAD_ARGUMENTS) {
            Self::Malformed
        } else if text.starts_with(REPAIR) {
            Self::Repair
        } else {
            text.lines().next().and_then(|line| line.strip_prefix(SOURCE)).map_or(Self::Other, Self::Citable)
        }
    }
}

pub(crate) fn unknown_tool(offered: &[&str]) -> String {
    format!("{UNKNOWN_TOOL} The tools are: {}.", offered.join(", "))
}

pub(crate) fn bad_arguments(why: &str) -> String {
    format!("{BAD_ARGUMENTS} {why}")
}

pub(crate) fn repair_request(flaws: &str) -> String {
    format!("{REPAIR}{flaws}")
}

/// The text's first line must name the source.
pub(crate) fn citable(text: &str) -> String {
    format!("{SOURCE}{text}")
}
