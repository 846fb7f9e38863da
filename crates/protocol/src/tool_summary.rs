//! What a person is shown of a tool's result.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::BlobId;

const BLOB_ID_LENGTH: usize = 64;

/// A summary is stored, and printed by `--json`, as one string.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum ToolSummary {
    Text(String),
    /// The blob holds the picture, as a `Message`.
    Screenshot(BlobId),
}

impl ToolSummary {
    /// A screenshot is stored as this, followed by its blob's id.
    pub const SCREENSHOT_PREFIX: &str = "screenshot ";
}

impl From<String> for ToolSummary {
    fn from(stored: String) -> Self {
        let is_blob_id = |id: &&str| id.len() == BLOB_ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        match stored.strip_prefix(Self::SCREENSHOT_PREFIX).filter(is_blob_id) {
            Some(id) => Self::Screenshot(BlobId::new(id)),
            None => Self::Text(stored),
        }
    }
}

impl From<ToolSummary> for String {
    fn from(summary: ToolSummary) -> Self {
        summary.to_string()
    }
}

impl fmt::Display for ToolSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Screenshot(blob) => write!(f, "{}{blob}", Self::SCREENSHOT_PREFIX),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_summary_is_stored_as_a_plain_string() {
        let id = "ab".repeat(32);
        for (summary, stored) in [
            (ToolSummary::Screenshot(BlobId::new(&id)), format!("screenshot {id}")),
            (ToolSummary::Text("screenshot failed".into()), "screenshot failed".into()),
        ] {
            assert_eq!(json!(summary), json!(stored));
            assert_eq!(ToolSummary::deserialize(json!(stored)).unwrap(), summary);
        }
    }
}
