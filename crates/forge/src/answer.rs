//! Reads the parts of a forge's answer: its body, its complaint, and where the next page is.

use reqwest::Response;
use reqwest::header::{HeaderMap, LINK};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, Result};

const MAX_BYTES: usize = 64 << 20;
const MAX_MESSAGE_CHARS: usize = 500;

/// The body, or as much of its start as is allowed.
pub async fn capped(mut response: Response) -> reqwest::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() < MAX_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend(chunk);
    }
    Ok(bytes)
}

pub fn typed<T: DeserializeOwned>(value: Value, action: &str) -> Result<T> {
    serde_json::from_value(value).map_err(|error| unreadable(action, &format!("is not as expected ({error})")))
}

pub fn unreadable(action: &str, problem: &str) -> Error {
    Error::Unreadable { action: action.to_owned(), problem: problem.to_owned() }
}

/// The innermost cause, without the URL, which may be signed.
pub fn cause(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "no answer came in time".to_owned();
    }
    net::root_cause(error)
}

/// `message` and `errors` on one line. An entry of `errors` is a string or an object. Gitea may quote the token.
pub fn error_message(body: &[u8], token: Option<&str>) -> Option<String> {
    let body: Value = serde_json::from_slice(body).ok()?;
    let detail = |error: &Value| match error.as_str().or_else(|| error["message"].as_str()) {
        Some(text) => Some(text.to_owned()),
        None => Some(format!("{} is {}", error["field"].as_str()?, error["code"].as_str()?)),
    };
    let details = body["errors"].as_array().into_iter().flatten().filter_map(detail);
    let parts: Vec<String> = body["message"].as_str().map(str::to_owned).into_iter().chain(details).collect();
    let mut said = parts.join(": ").replace(char::is_control, " ");
    if let Some(token) = token {
        said = said.replace(token, "[token]");
    }
    Some(said.trim().chars().take(MAX_MESSAGE_CHARS).collect::<String>()).filter(|said| !said.is_empty())
}

pub fn next_query(headers: &HeaderMap) -> Option<String> {
    let links = headers.get_all(LINK).into_iter().filter_map(|value| value.to_str().ok());
    let mut links = links.flat_map(|links| links.split('<')).filter_map(|link| link.split_once('>'));
    let (target, _) = links.find(|(_, relation)| relation.contains("rel=\"next\""))?;
    Some(target.split_once('?')?.1.to_owned())
}

pub fn total(headers: &HeaderMap) -> usize {
    headers.get("x-total-count").and_then(|value| value.to_str().ok()?.parse().ok()).unwrap_or(0)
}
