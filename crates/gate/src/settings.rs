//! The repository's `devagent.toml`. It can name commands, which only ever run in the sandbox, and their limits.

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use sandbox::Limits;
use serde::{Deserialize, Deserializer};

use crate::error::{GateError, Result};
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
    /// In per cent of the changed lines.
    pub min_coverage: Option<u8>,
    /// False leaves the project's linters out.
    pub lint: Option<bool>,
    timeout_seconds: Option<NonZeroU32>,
    memory_mb: Option<NonZeroU64>,
    processes: Option<NonZeroU32>,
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
            let line = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default().matches('\n').count();
            GateError::Settings(format!("line {}: {}", line + 1, error.message()))
        })?;
        if settings.min_coverage > Some(100) {
            return Err(GateError::Settings("min_coverage is in per cent, so it cannot be over 100".into()));
        }
        Ok(settings)
    }

    /// How long a check may take on the base.
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.map_or(600, NonZeroU32::get).into())
    }

    pub fn limits(&self) -> Limits {
        let usual = Limits::default();
        Limits {
            memory_bytes: self.memory_mb.map_or(usual.memory_bytes, |size| size.get().saturating_mul(1 << 20)),
            processes: self.processes.map_or(usual.processes, NonZeroU32::get),
        }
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
