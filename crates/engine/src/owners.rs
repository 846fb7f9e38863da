//! The checkouts that have had a run, earliest first. A path cannot tell a checkout from its copy or its successor.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use protocol::RunId;
use repo::KnownRuns;

use crate::engine::Engine;

pub struct Owners {
    file: PathBuf,
    identities: Vec<String>,
}

impl Owners {
    /// A run that an earlier version started has no owners.
    pub fn of(home: &Path, run: &RunId) -> Self {
        let file = home.join("owners").join(run.as_str());
        let identities = fs_err::read_to_string(&file).unwrap_or_default().lines().map(str::to_owned).collect();
        Self { file, identities }
    }

    pub fn is_empty(&self) -> bool {
        self.identities.is_empty()
    }

    pub fn contains(&self, identity: &str) -> bool {
        self.identities.iter().any(|known| known == identity)
    }

    /// Whether `one` had the run, and before `other` did.
    pub fn is_earlier(&self, one: &str, other: &str) -> bool {
        self.identities.iter().take_while(|known| *known != other).any(|known| known == one)
    }

    fn add(self, identity: &str) -> io::Result<()> {
        if self.contains(identity) {
            return Ok(());
        }
        self.file.parent().map_or(Ok(()), fs_err::create_dir_all)?;
        let mut file = fs_err::OpenOptions::new().create(true).append(true).open(&self.file)?;
        file.write_all(format!("{identity}\n").as_bytes())
    }
}

/// Notes in the checkout and in the data folder that the run is this checkout's. Without that, its refs still tell.
pub fn mark_as_ours(engine: &Engine, run: &RunId) {
    let _ = KnownRuns::mark(&engine.repo, run);
    if let Ok(identity) = KnownRuns::identity(&engine.repo) {
        let _ = Owners::of(&engine.home, run).add(&identity);
    }
}
