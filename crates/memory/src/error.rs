//! The errors of the memory, each with its remedy.

use std::io;
use std::path::PathBuf;

use protocol::{Problem, ProblemKind};
use rusqlite::ErrorCode;

pub(crate) type Result<T, E = MemoryError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum MemoryError {
    #[error("{} was written by a newer devagent (format {found}; this one reads up to {known})", path.display())]
    TooNew { path: PathBuf, found: u32, known: u32 },
    #[error("this devagent was built without LanceDB")]
    NoLanceDb,
    #[error("there can be at most {limit} {what}, not {size}")]
    TooLarge { what: &'static str, size: usize, limit: usize },
    #[error("{0}")]
    Invalid(String),
    #[error("no memory has an id that starts with {0:?}")]
    NotFound(String),
    #[error("several memories have an id that starts with {0:?}")]
    Ambiguous(String),
    #[error("the memory cannot be used: {0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("the memory in LanceDB cannot be used: {0}")]
    LanceDb(String),
    #[error("the memory holds something that cannot be read: {0}")]
    Record(#[from] serde_json::Error),
    #[error("{0}")]
    Io(#[from] io::Error),
}

impl MemoryError {
    pub fn remedy(&self) -> &'static str {
        const FULL: &str = "Free some disk space, or set DEVAGENT_HOME to a folder that you can write to.";
        const DAMAGED: &str =
            "Restore the folder memory in DEVAGENT_HOME from a backup, or move it away to start afresh.";
        match self {
            Self::TooNew { .. } => "Upgrade devagent. The memory was left as it is.",
            Self::NoLanceDb => "Use the sqlite store, or install protoc and build with `--features lancedb`.",
            Self::TooLarge { .. } => "Give less.",
            Self::Invalid(_) => "Correct it, and try again.",
            Self::NotFound(_) => "`devagent memory list` shows the ids.",
            Self::Ambiguous(_) => "Give more of the id.",
            Self::LanceDb(_) | Self::Record(_) => DAMAGED,
            Self::Sqlite(error) => match error.sqlite_error_code() {
                Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) | None => DAMAGED,
                Some(ErrorCode::DatabaseBusy) => "Another process is writing to it. Try again.",
                _ => FULL,
            },
            Self::Io(error) if error.kind() == io::ErrorKind::TimedOut => "Try again.",
            Self::Io(_) => FULL,
        }
    }
}

impl From<MemoryError> for Problem {
    fn from(error: MemoryError) -> Self {
        use MemoryError::{Ambiguous, Invalid, NoLanceDb, NotFound, TooLarge};
        let is_usage = matches!(error, NoLanceDb | TooLarge { .. } | Invalid(_) | NotFound(_) | Ambiguous(_));
        Self::new(if is_usage { ProblemKind::Usage } else { ProblemKind::Fault }, &error).with_remedy(error.remedy())
    }
}

pub(crate) fn at_most(what: &'static str, size: usize, limit: usize) -> Result<()> {
    if size > limit { Err(MemoryError::TooLarge { what, size, limit }) } else { Ok(()) }
}
