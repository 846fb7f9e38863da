//! The `[[components]]` of `devagent.toml`.

use serde::{Deserialize, Deserializer};

use crate::files::{Files, one_or_many};

pub(crate) const FILE: &str = "devagent.toml";

/// A new component, or more about one that was found at that path or under that name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Declared {
    pub name: Option<String>,
    pub path: Option<String>,
    /// Names or paths.
    #[serde(deserialize_with = "list")]
    pub depends_on: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub checks: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub prepare: Vec<String>,
}

pub(crate) fn read(files: &Files<'_>) -> Vec<Declared> {
    let settings = files.toml(FILE);
    let parsed = |entry| {
        let warn = |error| files.warn(FILE, format!("has a component that is left out: {error}"));
        Declared::deserialize(entry).map_err(warn).ok()
    };
    settings.get("components").into_iter().flat_map(one_or_many).filter_map(parsed).collect()
}

fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected text in quotes, or a list of such")]
    enum List {
        One(String),
        Many(Vec<String>),
    }
    let list = match List::deserialize(deserializer)? {
        List::One(item) => vec![item],
        List::Many(items) => items,
    };
    if list.iter().any(|item| item.trim().is_empty()) {
        return Err(serde::de::Error::custom("a command or a name is empty"));
    }
    Ok(list)
}
