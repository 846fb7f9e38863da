//! The user's git settings, and the overrides that keep git from running a project's programs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use protocol::Environment;

use crate::git::Git;
use crate::{Result, raw_path};

const OVERRIDES: [(&str, &str); 11] = [
    ("core.hooksPath", "/dev/null"),
    // The value is empty, because git before 2.36 takes `false` for the name of a program.
    ("core.fsmonitor", ""),
    // A split index would put its shared half into the user's `.git`.
    ("core.splitIndex", "false"),
    ("core.untrackedCache", "false"),
    ("core.ignoreStat", "false"),
    ("core.safecrlf", "false"),
    ("core.quotePath", "false"),
    ("submodule.recurse", "false"),
    ("diff.suppressBlankEmpty", "false"),
    ("i18n.commitEncoding", "UTF-8"),
    ("gc.auto", "0"),
];

/// Filters that take no code from the files. Any other may be, or load, a script that a model has rewritten.
const TRUSTED_FILTERS: [&str; 2] = ["git-lfs", "git-crypt"];
const FILTER_COMMANDS: [&str; 3] = ["clean", "smudge", "process"];

pub struct Settings {
    values: BTreeMap<String, String>,
    /// Each configured filter, and whether it is run.
    filters: BTreeMap<String, bool>,
}

impl Settings {
    pub fn load(git: &Git, root: &Path, env: &Environment) -> Result<Self> {
        let values: BTreeMap<_, _> = raw_path::split(&git.run(&["config", "--list", "-z"])?)
            .map(|record| {
                let record = String::from_utf8_lossy(record);
                let (key, value) = record.split_once('\n').unwrap_or((&record, "true"));
                (key.to_owned(), value.to_owned())
            })
            .collect();
        let names: BTreeSet<_> =
            values.keys().filter_map(|key| Some(key.strip_prefix("filter.")?.rsplit_once('.')?.0)).collect();
        let is_run = |name: &str| {
            let mut commands = FILTER_COMMANDS.iter().filter_map(|kind| values.get(&format!("filter.{name}.{kind}")));
            commands.all(|command| is_trusted(command, root, env))
        };
        let filters = names.into_iter().map(|name| (name.to_owned(), is_run(name))).collect();
        Ok(Self { values, filters })
    }

    /// Git ignores the case of a key's first and last parts only.
    pub fn get(&self, key: &str) -> Option<&str> {
        let first = key.find('.')?;
        let last = key.rfind('.')?;
        let key = format!("{}{}{}", key[..first].to_lowercase(), &key[first..last], key[last..].to_lowercase());
        self.values.get(&key).map(String::as_str)
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| ["true", "yes", "on", "1"].contains(&value.to_lowercase().as_str()))
    }

    /// Whether git would ask a remote for the objects that it lacks.
    pub fn is_partial_clone(&self) -> bool {
        let is_promise = |key: &String| key.starts_with("remote.") && key.ends_with(".promisor") && self.is_on(key);
        self.get("extensions.partialClone").is_some() || self.values.keys().any(is_promise)
    }

    /// Whether the filter is run, or `None` if the user has not configured it.
    pub fn runs_filter(&self, name: &str) -> Option<bool> {
        self.filters.get(name).copied()
    }

    pub fn filter_names(&self) -> impl Iterator<Item = &str> {
        self.filters.keys().map(String::as_str)
    }

    pub fn with_safe_overrides(&self, git: Git) -> Git {
        let mut disabled = Vec::new();
        for (name, _) in self.filters.iter().filter(|(_, is_run)| !**is_run) {
            disabled.extend(FILTER_COMMANDS.map(|kind| (format!("filter.{name}.{kind}"), "")));
            disabled.push((format!("filter.{name}.required"), "false"));
        }
        git.with_settings(OVERRIDES).with_settings(disabled.iter().map(|(key, value)| (key.as_str(), *value)))
    }
}

fn is_trusted(command: &str, root: &Path, env: &Environment) -> bool {
    let program = Path::new(command.split_whitespace().next().unwrap_or_default().trim_matches('"'));
    let Some(name) = TRUSTED_FILTERS.into_iter().find(|name| program.ends_with(name)) else { return false };
    let found = if program == Path::new(name) { env.find_program(name) } else { Some(program.to_owned()) };
    !command.contains([';', '|', '&', '$', '`', '\n', '<', '>'])
        && found.is_some_and(|path| path.is_absolute() && path.is_file() && !path.starts_with(root))
}
