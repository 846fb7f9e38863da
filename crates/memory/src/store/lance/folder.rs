//! The files beside the tables: a lock, and a catalogue with the format's version and the models.

use std::fs::TryLockError;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::error::{MemoryError, Result};
use crate::store::Model;

const FORMAT: u32 = 1;
const CATALOGUE: &str = "catalogue.json";
const LOCK_POLL: Duration = Duration::from_millis(5);
const LOCK_TIMEOUT: Duration = Duration::from_mins(1);

#[derive(Serialize, Deserialize)]
pub struct Catalogue {
    format: u32,
    pub models: Vec<Enrolled>,
}

#[derive(Serialize, Deserialize)]
pub struct Enrolled {
    pub name: String,
    pub dimensions: usize,
    pub baseline: f32,
    /// A column of vectors has one length, so each model has a table.
    pub table: String,
}

impl Default for Catalogue {
    fn default() -> Self {
        Self { format: FORMAT, models: Vec::new() }
    }
}

impl Catalogue {
    pub fn find(&self, model: Model<'_>) -> Option<&Enrolled> {
        self.models.iter().find(|known| known.name == model.name && known.dimensions == model.dimensions)
    }
}

pub struct Folder(pub PathBuf);

impl Folder {
    pub fn new(path: &Path) -> Result<Self> {
        Ok(Self(std::path::absolute(path)?))
    }

    /// Calls take turns. The tables alone would let two writers insert one id, and prune what a reader is reading.
    pub async fn lock(&self) -> Result<std::fs::File> {
        fs_err::create_dir_all(&self.0)?;
        let started = Instant::now();
        let (lock, _) = fs_err::File::create(self.0.join("lock"))?.into_parts();
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(error)) => return Err(error.into()),
                Err(TryLockError::WouldBlock) if started.elapsed() > LOCK_TIMEOUT => {
                    let cause = format!("another process keeps {} locked", self.0.display());
                    return Err(io::Error::new(io::ErrorKind::TimedOut, cause).into());
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
            }
        }
    }

    /// `None` until the tables exist. A newer format is refused.
    pub fn catalogue(&self) -> Result<Option<Catalogue>> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let json = match fs_err::read(self.0.join(CATALOGUE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            json => json?,
        };
        match serde_json::from_slice::<Version>(&json)?.format {
            found if found > FORMAT => Err(MemoryError::TooNew { path: self.0.clone(), found, known: FORMAT }),
            _ => Ok(Some(serde_json::from_slice(&json)?)),
        }
    }

    /// The caller holds the lock.
    pub fn save(&self, catalogue: &Catalogue) -> Result<()> {
        let partial = self.0.join(CATALOGUE).with_extension("partial");
        fs_err::write(&partial, serde_json::to_vec(catalogue)?)?;
        fs_err::File::open(&partial)?.sync_all()?;
        Ok(fs_err::rename(partial, self.0.join(CATALOGUE))?)
    }
}
