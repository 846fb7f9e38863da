//! A role is data: what the model is told, what it may use, and how it reports.

use model::ToolSpec;

use crate::tools::Tool;

pub(crate) struct Role<T> {
    pub name: protocol::Role,
    pub prompt: &'static str,
    pub tools: &'static [Tool],
    /// The `finish` tool, whose parameters are the role's result.
    pub finish: fn() -> ToolSpec,
    /// Reads those parameters. An error is for the model.
    pub result: fn(&str) -> Result<T, String>,
    /// How it is to finish when it has reached a limit.
    pub at_limit: &'static str,
    pub turns: usize,
    /// Whether a reply with no call is its result.
    pub answers_in_words: bool,
}

/// How a role's conversation ended.
pub(crate) enum End<T> {
    Finished(T),
    /// It used tools, and then would only talk.
    Words(String),
    Stuck(String),
    /// What ran out, and the result that it gave when told so.
    Limit(&'static str, Option<T>),
    NoTools(String),
}

impl<T> End<T> {
    /// The result, or why there is none.
    pub fn result(self) -> Result<T, String> {
        match self {
            Self::Finished(result) | Self::Limit(_, Some(result)) => Ok(result),
            Self::Limit(limit, None) => Err(format!("it ran out of {limit}")),
            Self::Words(text) => Err(format!("it only said: {}", protocol::text::headline(&text, 300))),
            Self::Stuck(why) | Self::NoTools(why) => Err(why),
        }
    }
}
