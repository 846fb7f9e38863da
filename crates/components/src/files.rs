//! The repository as the readers see it, and what they could not make sense of.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Display;

use serde_json::Value;

use crate::paths;

const MAX_BYTES: usize = 4 << 20;

pub(crate) struct Files<'a> {
    /// Sorted.
    pub paths: Vec<&'a str>,
    read: &'a dyn Fn(&str) -> Option<String>,
    /// The warnings, each with the file that it is about.
    warnings: RefCell<BTreeSet<(String, String)>>,
}

impl<'a> Files<'a> {
    pub fn new(paths: &'a [String], read: &'a dyn Fn(&str) -> Option<String>) -> Self {
        let mut paths: Vec<&str> = paths.iter().map(String::as_str).filter(|path| !paths::is_installed(path)).collect();
        paths.sort_unstable();
        Self { paths, read, warnings: RefCell::default() }
    }

    pub fn has(&self, path: &str) -> bool {
        self.paths.binary_search(&path).is_ok()
    }

    pub fn has_in(&self, folder: &str, name: &str) -> bool {
        self.has(&(paths::prefix(folder) + name))
    }

    pub fn named(&self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.paths.iter().copied().filter(move |path| paths::file_name(path) == name)
    }

    pub fn under(&self, folder: &str) -> impl Iterator<Item = &'a str> {
        let prefix = paths::prefix(folder);
        let first = self.paths.partition_point(|path| *path < prefix.as_str());
        self.paths[first..].iter().copied().take_while(move |path| path.starts_with(&prefix))
    }

    /// The file's text, without a byte order mark and with Unix line ends. It is empty if the file is absent or cannot
    /// be read.
    pub fn text(&self, path: &str) -> String {
        if !self.has(path) {
            return String::new();
        }
        match (self.read)(path) {
            Some(text) if text.len() > MAX_BYTES => self.unreadable(path, "it is over 4 MiB"),
            Some(text) if text.contains('\0') => self.unreadable(path, "it is not text"),
            Some(text) => return text.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
            None => self.unreadable(path, "it cannot be opened"),
        }
        String::new()
    }

    /// The parsed file, or null if it cannot be read.
    pub fn toml(&self, path: &str) -> Value {
        self.or_null(path, toml::from_str(&self.text(path)).map_err(|error| error.message().to_owned()))
    }

    pub fn json(&self, path: &str) -> Value {
        self.or_null(path, serde_json::from_str(&self.text(path)))
    }

    pub fn yaml(&self, path: &str) -> Value {
        self.or_null(path, serde_yaml_ng::from_str(&self.text(path)))
    }

    pub fn unreadable(&self, path: &str, why: impl Display) {
        self.warn(path, format!("cannot be read, so dependencies may be missing: {why}"));
    }

    /// Only the first warning about a file is kept, because the others follow from it.
    pub fn warn(&self, path: &str, what: String) {
        let mut warnings = self.warnings.borrow_mut();
        let is_unread = |(file, what): &(String, String)| file == path && what.starts_with("cannot be read");
        if !warnings.iter().any(is_unread) {
            warnings.insert((path.to_owned(), what));
        }
    }

    pub fn into_warnings(self) -> BTreeSet<(String, String)> {
        self.warnings.into_inner()
    }

    fn or_null(&self, path: &str, value: Result<Value, impl Display>) -> Value {
        value.map_err(|error| self.unreadable(path, error)).unwrap_or_default()
    }
}

/// The strings of a list.
pub(crate) fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

pub(crate) fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

/// The items of a list, or else the value itself.
pub(crate) fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
