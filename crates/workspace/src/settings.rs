//! The repository's `devagent.toml`. It can name commands, which only ever run in the sandbox, and their limits.

use std::num::{NonZeroU32, NonZeroU64};

use protocol::SetUp;
use serde::{Deserialize, Deserializer};

use crate::error::{Result, WorkspaceError};
use crate::limits::{Cpus, Limits};
use crate::tree::Tree;

pub const FILE: &str = "devagent.toml";
const MAX_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// These commands replace the discovered checks.
    #[serde(deserialize_with = "commands")]
    pub checks: Vec<String>,
    /// The build that must come before the checks.
    #[serde(deserialize_with = "commands")]
    pub prepare: Vec<String>,
    /// The graph reads them. Here they are only held to their form.
    pub components: Vec<components::Declared>,
    /// The least share of the changed lines that tests must run, in per cent.
    pub min_coverage: Option<u8>,
    /// Setting this to false leaves the project's linters out.
    pub lint: Option<bool>,
    timeout_seconds: Option<NonZeroU32>,
    memory_mb: Option<NonZeroU64>,
    processes: Option<NonZeroU32>,
    cpus: Option<Cpus>,
}

impl Settings {
    pub fn of(tree: &Tree) -> Result<Self> {
        tree.text(FILE)?.map_or_else(|| Ok(Self::default()), |text| Self::parse(&text))
    }

    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(WorkspaceError::Settings(format!("it is over {} KiB", MAX_BYTES >> 10)));
        }
        let settings: Self = toml::from_str(text).map_err(|error| {
            let line = protocol::text::line_at(text, error.span().map_or(0, |span| span.start));
            WorkspaceError::Settings(format!("line {line}: {}", error.message()))
        })?;
        if settings.min_coverage > Some(100) {
            return Err(WorkspaceError::Settings("min_coverage is in per cent, so it cannot be over 100".into()));
        }
        Ok(settings)
    }

    /// Adds what a person has confirmed for the repository, unless the file names its own checks.
    pub fn or_confirmed(mut self, set_up: Option<&SetUp>) -> Self {
        let Some(set_up) = set_up.filter(|_| self.checks.is_empty()) else { return self };
        self.checks.clone_from(&set_up.checks);
        let more: Vec<String> = set_up.prepare.iter().filter(|build| !self.prepare.contains(build)).cloned().collect();
        self.prepare.extend(more);
        self
    }

    pub fn limits(&self) -> Limits {
        let Self { timeout_seconds, memory_mb, processes, cpus, .. } = *self;
        Limits { timeout_seconds, memory_mb, processes, cpus }
    }
}

fn commands<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a command in quotes, or a list of them")]
    enum Commands {
        One(String),
        Many(Vec<String>),
    }
    let commands = match Commands::deserialize(deserializer)? {
        Commands::One(command) => vec![command],
        Commands::Many(commands) => commands,
    };
    if commands.iter().any(|command| command.trim().is_empty()) {
        return Err(serde::de::Error::custom("a command is empty"));
    }
    Ok(commands)
}

#[cfg(test)]
mod tests {
    use super::Settings;
    use crate::limits::Limits;

    #[test]
    fn a_repository_can_lower_the_users_limits_but_not_raise_them() {
        let users: Limits = toml::from_str("cpus = 2\nmemory_mb = 100\nprocesses = 7").unwrap();
        let own = Settings::parse("cpus = 0.5\nmemory_mb = 9000\ntimeout_seconds = 900").unwrap();
        let both = users.and(own.limits());
        assert_eq!(both.of_sandbox(), sandbox::Limits { memory_bytes: 100 << 20, processes: 7, cpus: Some(0.5) });
        assert_eq!(both.timeout().as_secs(), 900);
    }

    #[test]
    fn a_limit_that_nothing_could_keep_is_refused() {
        for text in ["cpus = 0", "cpus = -1", "cpus = nan", "cpus = '2'", "memory_mb = 0", "memory = 1"] {
            assert!(toml::from_str::<Limits>(text).is_err() && Settings::parse(text).is_err(), "{text}");
        }
    }
}
