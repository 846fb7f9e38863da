//! Reads the servers' answers.

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::Value;
use url::Url;

use crate::unavailable::Fault;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// A path inside the project is relative to it. Any other is absolute, as commands see it.
    pub path: String,
    /// Lines count from 1.
    pub line: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    /// Lines count from 1.
    pub line: usize,
    pub severity: Severity,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
    Note,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        })
    }
}

pub(crate) fn path_of(uri: &str) -> Option<PathBuf> {
    Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

pub(crate) fn uri_of(path: &Path) -> String {
    Url::from_file_path(path).map(String::from).unwrap_or_default()
}

/// The project's own places come first. Places that are not in a file are left out.
pub(crate) fn locations(result: &Value, root: &Path) -> Result<Vec<Location>, Fault> {
    let mut found = Vec::new();
    for item in items(result) {
        let (uri, line) = item["uri"].as_str().zip(first_line(item)).ok_or(Fault::BadMessage)?;
        let shown = |path: PathBuf| path.strip_prefix(root).unwrap_or(&path).to_string_lossy().into_owned();
        found.extend(path_of(uri).map(|path| Location { path: shown(path), line }));
    }
    found.sort();
    found.dedup();
    found.sort_by_key(|place| place.path.starts_with('/'));
    Ok(found)
}

/// Hints, such as that a name is not used, are for an editor to grey out.
pub(crate) fn diagnostics(list: &Value) -> Result<Vec<Diagnostic>, Fault> {
    let read = |item: &Value| {
        let severity = match item["severity"].as_u64() {
            Some(2) => Severity::Warning,
            Some(3) => Severity::Note,
            _ => Severity::Error,
        };
        Some(Diagnostic { line: first_line(item)?, severity, message: item["message"].as_str()?.to_owned() })
    };
    items(list).iter().filter(|item| item["severity"] != 4).map(|item| read(item).ok_or(Fault::BadMessage)).collect()
}

/// Reads diagnostics in tsserver's own protocol, which counts lines from 1.
pub(crate) fn tsserver_diagnostics(list: &Value) -> Result<Vec<Diagnostic>, Fault> {
    let read = |item: &Value| {
        let severity = match item["category"].as_str()? {
            "error" => Severity::Error,
            "warning" => Severity::Warning,
            _ => Severity::Note,
        };
        let line = item["start"]["line"].as_u64()?.try_into().ok()?;
        Some(Diagnostic { line, severity, message: item["text"].as_str()?.to_owned() })
    };
    items(list).iter().map(|item| read(item).ok_or(Fault::BadMessage)).collect()
}

/// Servers give none, one or a list.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

fn first_line(item: &Value) -> Option<usize> {
    usize::try_from(item["range"]["start"]["line"].as_u64()?).ok()?.checked_add(1)
}
