//! Where entries are kept, and how candidates are found among them.

#[cfg(feature = "lancedb")]
mod lance;
mod sqlite;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::keywords::{Keywords, TermCounts, Terms};
use crate::vector::Vector;
use crate::{Entry, Kind, Scope};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StoreKind {
    #[default]
    Sqlite,
    LanceDb,
}

impl StoreKind {
    pub const ALL: [Self; 2] = [Self::Sqlite, Self::LanceDb];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Sqlite => "sqlite",
            Self::LanceDb => "lancedb",
        }
    }

    /// Whether this build has the store.
    pub fn is_built(self) -> bool {
        self == Self::Sqlite || cfg!(feature = "lancedb")
    }

    pub(crate) fn path(self, folder: &Path) -> PathBuf {
        folder.join(if self == Self::Sqlite { "memory.sqlite" } else { "lancedb" })
    }

    /// Opens the store, and creates or migrates it if need be.
    #[cfg_attr(not(feature = "lancedb"), expect(clippy::unused_async, reason = "only LanceDB awaits"))]
    pub(crate) async fn open(self, folder: &Path) -> Result<Box<dyn Store>> {
        let path = self.path(folder);
        if !path.exists() {
            // Entries are as private as the code that they quote.
            fs_err::create_dir_all(folder)?;
            fs_err::set_permissions(folder, std::fs::Permissions::from_mode(0o700))?;
        }
        match self {
            Self::Sqlite => Ok(Box::new(sqlite::Sqlite::open(&path)?)),
            #[cfg(feature = "lancedb")]
            Self::LanceDb => Ok(Box::new(Box::pin(lance::Lance::open(&path)).await?)),
            #[cfg(not(feature = "lancedb"))]
            Self::LanceDb => Err(crate::MemoryError::NoLanceDb),
        }
    }
}

/// Other processes may write between any two calls. Every id that is passed in has passed `is_id`.
#[async_trait(?Send)]
pub trait Store: Send + Sync {
    /// Skips the ids that the store has, and returns how many rows were new.
    async fn add(&self, rows: &[Row<'_>]) -> Result<usize>;
    /// Removes an entry with its terms and vectors.
    async fn remove(&self, id: &str) -> Result<Option<Entry>>;
    /// Newest first.
    async fn list(&self, filter: &Filter, limit: usize) -> Result<Vec<Entry>>;
    /// The ids that start with `prefix`, in order.
    async fn first_ids(&self, prefix: &str, limit: usize) -> Result<Vec<String>>;
    /// The entries that still exist, each with its vector if it has one from `model`.
    async fn get(&self, ids: &[String], model: Option<Model<'_>>) -> Result<Vec<Stored>>;
    async fn has_any(&self, filter: &Filter) -> Result<bool>;

    /// Counts entries and terms over the filter's scopes, whatever the kind.
    async fn term_counts(&self, filter: &Filter, terms: &Terms) -> Result<TermCounts>;
    /// The ids of the entries that cover the most weight.
    async fn by_keyword(&self, filter: &Filter, keywords: &Keywords<'_>, limit: usize) -> Result<Vec<String>>;

    /// The cosine that the model gives unrelated texts, once the model is registered.
    async fn baseline(&self, model: Model<'_>) -> Result<Option<f32>>;
    async fn register_model(&self, model: Model<'_>, baseline: f32) -> Result<()>;
    /// The newest entries that have no vector from the model.
    async fn unembedded(&self, filter: &Filter, model: Model<'_>, limit: usize) -> Result<Vec<Stored>>;
    /// Skips an entry that was forgotten or replaced meanwhile.
    async fn put_vectors(&self, model: Model<'_>, entries: &[Stored], vectors: &[Vector]) -> Result<()>;
    /// The ids of the nearest entries, with their cosines.
    async fn by_meaning(
        &self,
        filter: &Filter,
        model: Model<'_>,
        to: &Vector,
        limit: usize,
    ) -> Result<Vec<(String, f32)>>;
}

#[derive(Debug, Clone, Copy)]
pub struct Model<'a> {
    pub name: &'a str,
    pub dimensions: usize,
}

pub struct Filter {
    scopes: Vec<i64>,
    kinds: Vec<i64>,
}

impl Filter {
    pub fn new(repository: &Path, organisation: Option<&Scope>, kinds: &[Kind]) -> Self {
        let wanted = Kind::ALL.into_iter().filter(|kind| kinds.is_empty() || kinds.contains(kind));
        let scopes = [Scope::User.key(), Scope::Repository(repository.to_owned()).key()];
        let scopes = scopes.into_iter().chain(organisation.map(Scope::key)).collect();
        Self { scopes, kinds: wanted.map(|kind| kind as i64).collect() }
    }
}

/// An entry that is about to be stored.
pub struct Row<'a> {
    entry: &'a Entry,
    record: String,
    terms: Terms,
}

impl<'a> Row<'a> {
    pub fn new(entry: &'a Entry) -> Result<Self> {
        Ok(Self { record: entry.record()?, terms: Terms::of(&entry.text), entry })
    }

    fn at(&self) -> i64 {
        i64::try_from(self.entry.at).unwrap_or(i64::MAX)
    }
}

/// An entry as a store returns it.
pub struct Stored {
    pub entry: Entry,
    pub terms: Terms,
    pub vector: Option<Vector>,
    record: String,
}

impl Stored {
    fn new(record: String, terms: &str, vector: Option<Vector>) -> Result<Self> {
        Ok(Self { entry: serde_json::from_str(&record)?, terms: Terms::from_stored(terms), vector, record })
    }
}

/// The items of the highest score, best first. Of equal ones, the greater wins.
fn best<T: Ord>(mut scored: Vec<(T, f32)>, limit: usize) -> Vec<(T, f32)> {
    let order = |a: &(T, f32), b: &(T, f32)| b.1.total_cmp(&a.1).then_with(|| b.0.cmp(&a.0));
    if scored.len() > limit {
        scored.select_nth_unstable_by(limit, order);
        scored.truncate(limit);
    }
    scored.sort_unstable_by(order);
    scored
}
