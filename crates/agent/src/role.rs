//! A role is data: what the model is told, what it may use, and how it reports.

use model::ToolSpec;
use protocol::text::headline;

use crate::markers::Limit;
use crate::tools::ToolPolicy;

pub(crate) struct Role<T> {
    pub prompt: &'static str,
    pub tools: ToolPolicy,
    /// The `finish` tool, whose parameters are the role's result.
    pub finish: fn() -> ToolSpec,
    /// Reads the arguments of `finish`. An error is for the model.
    pub parse_result: fn(&str) -> Result<T, String>,
    pub turns: Turns,
    /// Whether a person's later words and attachments are passed on to the model.
    pub hears_person: bool,
    /// Whether a reply with no call is the role's result.
    pub answers_in_words: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Turns {
    /// The first reply ends the conversation. Any call in it that can be read is the result, whatever its name.
    One { max_output: u64 },
    /// `at_limit` tells the model how to finish once it has run out of turns, time or context.
    UpTo { most: usize, at_limit: &'static str },
}

/// How a role's conversation ended.
pub(crate) enum End<T> {
    Finished(T),
    /// The model answered in words, and not with `finish`.
    Words(String),
    Stuck(String),
    /// The limit that was reached, and the result that the model gave when it was told so.
    Limit(Limit, Option<T>),
    NoTools(String),
}

/// A role's result, for the roles whose callers can do without one.
#[derive(Debug, PartialEq, Eq)]
pub enum RoleOutcome<T> {
    Done(T),
    /// The text says why there is no result.
    Failed(String),
}

/// Code's check of a result, which it may also tidy. An error lists the flaws that the model is to repair.
pub type Validator<'a, T> = &'a dyn Fn(T) -> Result<T, String>;

impl<T> End<T> {
    pub fn outcome(self) -> RoleOutcome<T> {
        match self {
            Self::Finished(result) | Self::Limit(_, Some(result)) => RoleOutcome::Done(result),
            Self::Limit(limit, None) => RoleOutcome::Failed(format!("it ran out of {limit}")),
            Self::Words(text) => RoleOutcome::Failed(format!("it only said: {}", headline(&text, 300))),
            Self::Stuck(why) | Self::NoTools(why) => RoleOutcome::Failed(why),
        }
    }
}
