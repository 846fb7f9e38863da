//! A person's approval of an alarm.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiver {
    pub by: String,
    /// The pattern that named the tests beforehand. Without one, the person saw the alarm and approved.
    pub pattern: Option<String>,
}
