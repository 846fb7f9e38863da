//! One thing that is remembered.

use std::fmt;
use std::path::PathBuf;
use std::time::SystemTime;

use protocol::{Oid, RunId, Verdict};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{MemoryError, Result, at_most};

pub const MAX_TEXT_BYTES: usize = 8 << 10;
pub const MAX_FILES: usize = 256;
const MAX_ID_BYTES: usize = 128;
const MAX_RECORD_BYTES: usize = 128 << 10;

/// An entry is stored as JSON, so fields are only ever added, and a new one has a default.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The id has only letters, digits and `-_.:/`, and is unique across all scopes.
    pub id: String,
    pub scope: Scope,
    pub kind: Kind,
    pub text: String,
    pub role: Option<String>,
    pub verdict: Option<Verdict>,
    pub commit: Option<Oid>,
    pub run: Option<RunId>,
    /// The path and blob id of each file that the entry is about, as the file was then.
    #[serde(default)]
    pub files: Vec<(String, String)>,
    /// Milliseconds since 1970.
    pub at: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Repository(PathBuf),
    /// Recalled in every repository.
    User,
    /// Recalled in the repositories of the organisation with this name.
    Organisation(String),
}

/// The numbers are stored, and stay below 16.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Synopsis = 0,
    /// A defect, with the fix that worked.
    Fix = 1,
    PostMortem = 2,
    Decision = 3,
    Preference = 4,
    Note = 5,
    /// A passage of a document that was ingested.
    Documentation = 6,
}

impl Entry {
    /// An entry that is dated now, with an id that follows from the three arguments.
    pub fn new(scope: Scope, kind: Kind, text: impl Into<String>) -> Self {
        let text = text.into();
        let id = Self::id_for(&format!("{}\0{kind}\0{text}", scope.key()));
        let at = u64::try_from(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis()).unwrap_or(u64::MAX);
        Self { id, scope, kind, text, role: None, verdict: None, commit: None, run: None, files: Vec::new(), at }
    }

    /// A short id that is always the same for the same key, such as a run's name with a sprint's.
    pub fn id_for(key: &str) -> String {
        hex::encode(&Sha256::digest(key)[..7])
    }

    /// The entry's stored form, if it is within the limits.
    pub(crate) fn record(&self) -> Result<String> {
        if !is_id(&self.id) {
            let problem = format!("a memory's id must be 1 to {MAX_ID_BYTES} letters, digits or any of -_.:/");
            return Err(MemoryError::Invalid(problem));
        }
        if self.text.trim().is_empty() {
            return Err(MemoryError::Invalid("a memory needs some text".into()));
        }
        at_most("bytes of text in a memory", self.text.len(), MAX_TEXT_BYTES)?;
        at_most("files in a memory", self.files.len(), MAX_FILES)?;
        let record = serde_json::to_string(self)
            .map_err(|error| MemoryError::Invalid(format!("the memory cannot be stored: {error}")))?;
        at_most("bytes in a memory with its paths and tags", record.len(), MAX_RECORD_BYTES)?;
        Ok(record)
    }
}

pub(crate) fn is_id(text: &str) -> bool {
    (1..=MAX_ID_BYTES).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:/".contains(&byte))
}

impl Scope {
    /// The key under which stores file the scope. A trailing or doubled slash makes no difference.
    pub(crate) fn key(&self) -> i64 {
        let hash = match self {
            Self::User => return 0,
            Self::Repository(path) => {
                Sha256::digest(path.components().collect::<PathBuf>().as_os_str().as_encoded_bytes())
            }
            // No path has a NUL.
            Self::Organisation(name) => Sha256::digest(format!("\0{name}")),
        };
        i64::from_be_bytes(std::array::from_fn(|at| hash[at])) & i64::MAX | 1
    }
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::Synopsis,
        Self::Fix,
        Self::PostMortem,
        Self::Decision,
        Self::Preference,
        Self::Note,
        Self::Documentation,
    ];
    /// Every kind but documentation, whose many passages would crowd the rest out of a recall.
    pub const EXPERIENCE: [Self; 6] =
        [Self::Synopsis, Self::Fix, Self::PostMortem, Self::Decision, Self::Preference, Self::Note];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Synopsis => "synopsis",
            Self::Fix => "fix",
            Self::PostMortem => "post_mortem",
            Self::Decision => "decision",
            Self::Preference => "preference",
            Self::Note => "note",
            Self::Documentation => "documentation",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
