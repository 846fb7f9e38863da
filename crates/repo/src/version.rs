//! The version of the `git` program, and what it is too old for.

use std::fmt;
use std::path::Path;

use protocol::Environment;

use crate::raw_path::lossy;
use crate::{Git, RepoError, Result};

const OLDEST: (u32, u32) = (2, 34);
/// This version brought `merge-tree --write-tree`.
const OLDEST_FOR_MERGES: (u32, u32) = (2, 38);

/// The output of `git --version`.
pub struct GitVersion(String);

impl GitVersion {
    pub fn find(env: &Environment) -> Result<Self> {
        let output = Git::new(Path::new("/"), env)?.run(&["--version"])?;
        Ok(Self(lossy(&output).trim().to_owned()))
    }

    pub fn require_supported(&self) -> Result<()> {
        self.require(OLDEST, "devagent")
    }

    pub fn require_merges(&self) -> Result<()> {
        self.require(OLDEST_FOR_MERGES, "building steps side by side (--jobs, --max-depth, --pr-per-step)")
    }

    /// A version that cannot be read is taken for a new one.
    fn require(&self, least: (u32, u32), purpose: &'static str) -> Result<()> {
        let mut numbers = self.0.split([' ', '.']).filter_map(|part| part.parse::<u32>().ok());
        if numbers.next().zip(numbers.next()).is_some_and(|found| found < least) {
            return Err(RepoError::OldGit {
                purpose,
                least: format!("{}.{}", least.0, least.1),
                found: self.0.clone(),
            });
        }
        Ok(())
    }
}

impl fmt::Display for GitVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
