//! The repository's `devagent.toml`. It can name commands, which only ever run in the sandbox, and their limits.

use std::num::{NonZeroU32, NonZeroU64};

use protocol::SetUp;
use serde::{Deserialize, Deserializer};

use crate::error::{GateError, Result};
use crate::limits::{Cpus, Limits};
use crate::tree::Tree;

pub(crate) const FILE: &str = "devagent.toml";
const MAX_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// They replace the discovered checks.
    #[serde(deserialize_with = "commands")]
    pub checks: Vec<String>,
    /// The build that must come before the checks.
    #[serde(deserialize_with = "commands")]
    pub prepare: Vec<String>,
    /// The graph reads them. Here they are only held to their form.
    pub components: Vec<components::Declared>,
    /// In per cent of the changed lines.
    pub min_coverage: Option<u8>,
    /// False leaves the project's linters out.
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
            return Err(GateError::Settings(format!("it is over {} KiB", MAX_BYTES >> 10)));
        }
        let settings: Self = toml::from_str(text).map_err(|error| {
            let line = protocol::text::line_at(text, error.span().map_or(0, |span| span.start));
            GateError::Settings(format!("line {line}: {}", error.message()))
        })?;
        if settings.min_coverage > Some(100) {
            return Err(GateError::Settings("min_coverage is in per cent, so it cannot be over 100".into()));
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
