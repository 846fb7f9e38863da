//! Limits what commands may use. The user's settings and the repository's can each set a limit, and the lower one
//! holds.

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use serde::Deserialize;

/// The table `[limits]` of the user's settings.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub(crate) timeout_seconds: Option<NonZeroU32>,
    pub(crate) memory_mb: Option<NonZeroU64>,
    pub(crate) processes: Option<NonZeroU32>,
    pub(crate) cpus: Option<Cpus>,
}

/// A number of cores, in hundredths.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "f64")]
pub(crate) struct Cpus(u32);

impl TryFrom<f64> for Cpus {
    type Error = &'static str;

    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is positive, and saturates")]
    fn try_from(cores: f64) -> Result<Self, Self::Error> {
        if cores >= 0.01 { Ok(Self((cores * 100.0).round() as u32)) } else { Err("cpus must be 0.01 or more") }
    }
}

impl Limits {
    pub(crate) fn and(self, other: Self) -> Self {
        fn lower<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
            one.into_iter().chain(other).min()
        }
        Self {
            timeout_seconds: lower(self.timeout_seconds, other.timeout_seconds),
            memory_mb: lower(self.memory_mb, other.memory_mb),
            processes: lower(self.processes, other.processes),
            cpus: lower(self.cpus, other.cpus),
        }
    }

    /// Whether memory, processes or cores are limited. Two sandboxes at once could use twice the limit.
    pub fn caps_resources(self) -> bool {
        self.memory_mb.is_some() || self.processes.is_some() || self.cpus.is_some()
    }

    /// How long a check may take on the base.
    pub fn timeout(self) -> Duration {
        Duration::from_secs(self.timeout_seconds.map_or(600, NonZeroU32::get).into())
    }

    pub(crate) fn of_sandbox(self) -> sandbox::Limits {
        let usual = sandbox::Limits::default();
        sandbox::Limits {
            memory_bytes: self.memory_mb.map_or(usual.memory_bytes, |size| size.get().saturating_mul(1 << 20)),
            processes: self.processes.map_or(usual.processes, NonZeroU32::get),
            cpus: self.cpus.map(|cpus| f64::from(cpus.0) / 100.0),
        }
    }
}
