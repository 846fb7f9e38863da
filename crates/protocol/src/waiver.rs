//! A person's approval of an alarm.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Waiver {
    pub by: String,
    /// The pattern that named the tests beforehand. Without one, the person saw the alarm and approved.
    pub pattern: Option<String>,
}
