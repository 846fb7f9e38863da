//! The errors of research. Each message says what happened, to what, and what to do next.

use std::net::IpAddr;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{key}` in the [research] settings {problem}")]
    Setting { key: &'static str, problem: String },
    #[error("no search engine is set; give a SearXNG address as `search_url` in the [research] settings")]
    NoSearchEngine,
    #[error("{provider} needs an API key; put it in {variable}")]
    NoKey { provider: &'static str, variable: &'static str },
    #[error("the query is empty; give a few words to search for")]
    EmptyQuery,
    #[error("the search at {url} failed: {problem}")]
    Search { url: String, problem: String },
    #[error("{url} cannot be fetched: {problem}")]
    BadLink { url: String, problem: &'static str },
    #[error(
        "{url} was not fetched: it leads to {address}, which is not a public address; \
         to permit it, add \"{entry}\" to `allow` in the [research] settings"
    )]
    Private { url: String, address: IpAddr, entry: String },
    #[error("{url} cannot be reached: {cause}; check the link and the network, or use another source")]
    Unreachable { url: String, cause: String },
    #[error("{url} answered {status}; {}", remedy(*.status))]
    Status { url: String, status: u16 },
    #[error(
        "{url} did not arrive within {seconds} s; try again later, or raise `timeout_seconds` in the [research] settings"
    )]
    Timeout { url: String, seconds: u64 },
    #[error("{url} redirects more than {limit} times; it may need a browser, so save the page and give the file")]
    Redirects { url: String, limit: usize },
    #[error("{name} is too large: the limit for {kind} is {limit}; give a smaller one, or a part of it")]
    TooLarge { name: String, kind: &'static str, limit: String },
    #[error("{name} cannot be read: {problem}")]
    Unreadable { name: String, problem: String },
    #[error("{name:?} is not a package's name; give one such as requests, @types/node or cargo:serde")]
    BadName { name: String },
    #[error("no package named {name} is installed for this project; {}", instead(near))]
    NotInstalled { name: String, near: Vec<String> },
    #[error("the project uses {name} {version}, but its source is not on this machine; run `{command}`")]
    NotDownloaded { name: String, version: String, command: &'static str },
    #[error("{library} has no file {path:?}; {}", if near.is_empty() { "give a path from its list of files".into() } else { instead(near) })]
    NoSuchFile { library: String, path: String, near: Vec<String> },
}

impl Error {
    pub(crate) fn unreadable(name: impl std::fmt::Display, problem: impl Into<String>) -> Self {
        Self::Unreadable { name: name.to_string(), problem: problem.into() }
    }
}

fn remedy(status: u16) -> &'static str {
    match status {
        404 | 410 => "the link is dead, so check it or use another source",
        401 | 403 | 407 => "it wants a login or refuses programs, so save the page from a browser and give the file",
        408 | 429 | 500.. => "try again later, or use another source",
        _ => "check the link, or use another source",
    }
}

fn instead(near: &[String]) -> String {
    match near {
        [] => "install it, or look for its documentation on the web".into(),
        _ => format!("did you mean {}?", near.join(" or ")),
    }
}
