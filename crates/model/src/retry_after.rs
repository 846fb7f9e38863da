//! Reads how long a server asks a client to wait.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

pub fn in_headers(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let until =
        |date| Some(httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    header("retry-after-ms")
        .and_then(|value| Some(seconds(value)? / 1000))
        .or_else(|| header("retry-after").and_then(|value| seconds(value).or_else(|| until(value))))
}

/// The wait in a message such as "try again in 1.5s".
pub fn in_message(message: &str) -> Option<Duration> {
    let (_, rest) = message.split_once("try again in ")?;
    let (number, unit) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    match unit.trim_start() {
        unit if unit.starts_with("ms") => Some(seconds(number)? / 1000),
        unit if unit.starts_with('s') => seconds(number),
        _ => None,
    }
}

fn seconds(number: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(number.parse().ok()?).ok()
}
