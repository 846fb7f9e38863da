//! One turn, as it is asked of a model.

use protocol::Message;

#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
    pub max_output: u64,
    /// `None` leaves it to the provider; 0 always takes the likeliest token.
    pub temperature: Option<f64>,
    pub seed: Option<u64>,
    pub until: Until,
}

#[derive(Debug, Clone)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema without `$ref`, which some servers drop.
    pub parameters: serde_json::Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Until {
    EndOfTurn,
    /// Stop as soon as the first fenced code block closes. A prefill may have opened it.
    EndOfCodeBlock,
}
