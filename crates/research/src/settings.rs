//! The `[research]` table of the user's settings.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The search engine's address. Only `SearXNG` has no default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search_url: Option<String>,
    pub provider: Provider,
    /// The private addresses that the model may fetch: each is a host, `host:port` or a CIDR range.
    pub allow: Vec<String>,
    /// An HTTP proxy for public addresses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<String>,
    /// The time limit for one search, or for one page with its redirects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    #[default]
    Searxng,
    Brave,
    Tavily,
}

impl Provider {
    pub fn name(self) -> &'static str {
        match self {
            Self::Searxng => "SearXNG",
            Self::Brave => "Brave Search",
            Self::Tavily => "Tavily",
        }
    }

    /// The variable from which the caller takes the key for [`Web::new`](crate::Web::new).
    pub fn key_variable(self) -> Option<&'static str> {
        match self {
            Self::Searxng => None,
            Self::Brave => Some("BRAVE_API_KEY"),
            Self::Tavily => Some("TAVILY_API_KEY"),
        }
    }
}
