//! A piece of work that is over, for tracing. It is never stored.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::RunId;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Span {
    /// The root of the span's tree. All the spans of one root are one trace, whichever process made them.
    pub trace: RunId,
    pub id: u64,
    pub parent: Option<u64>,
    pub name: String,
    pub start: SystemTime,
    pub end: SystemTime,
    /// An attribute that is null is left out.
    pub attributes: Map<String, Value>,
    /// The kind of the work's failure, in a word.
    pub error: Option<String>,
}
