//! The folders that a sandbox is made from, and how much it may use.

use std::path::PathBuf;

use crate::{Services, processes};

#[derive(Clone, Debug)]
pub struct Layout {
    /// The user's checkout, canonical. It is only ever read.
    pub checkout: PathBuf,
    /// The tree that commands work on, with a throwaway `.git` folder of its own.
    pub worktree: PathBuf,
    /// A private folder for upper layers and copies. Keeping it from one sandbox to the next keeps builds warm.
    pub state: PathBuf,
    /// The checkout's ignored files and topmost ignored folders, relative to it.
    pub ignored: Vec<PathBuf>,
    /// The repository's object folders, which commands may read.
    pub objects: Vec<PathBuf>,
    /// The paths that commands must not see, besides credentials. `worktree` and `state` may lie inside them.
    pub hidden: Vec<PathBuf>,
    pub limits: Limits,
    pub services: Services,
    /// Whether commands share the machine's network.
    pub network: bool,
    /// Installed packages that commands see in place of the user's own.
    pub substitutes: Vec<Substitute>,
    /// Folders outside the checkout whose writes go straight to their `source`, for an installer to fill.
    pub downloads: Vec<Substitute>,
}

impl Layout {
    /// The substitutes for places in the toolchains' caches.
    pub(crate) fn outer_substitutes(&self) -> impl Iterator<Item = &Substitute> {
        self.substitutes.iter().filter(|substitute| !substitute.place.starts_with(&self.checkout))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Substitute {
    /// A path in the checkout, such as its `.venv`, or in a toolchain's [`crate::cache_path`]. The path need not exist.
    pub place: PathBuf,
    /// A folder that was made for that place.
    pub source: PathBuf,
}

/// Limits on all of a sandbox's processes together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// Memory in use. Address space that is only reserved does not count.
    pub memory_bytes: u64,
    /// Threads do not count.
    pub processes: u32,
    /// How many cores' worth of time. Only a container can keep this limit.
    pub cpus: Option<f64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory_bytes: processes::machine_memory().map_or(4 << 30, |bytes| bytes / 2),
            processes: 512,
            cpus: None,
        }
    }
}
