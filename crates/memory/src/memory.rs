//! Adds, lists, forgets and recalls entries.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use model::{Embed, Notices};
use tokio::sync::OnceCell;

use crate::entry::is_id;
use crate::error::{MemoryError, Result, at_most};
use crate::keywords::{Keywords, Terms};
use crate::meaning::{Backlog, QueryVector, VectorError, Vectoriser};
use crate::moves::Moves;
use crate::query::gist;
use crate::rank::{MIN_SIMILARITY, rank};
use crate::store::{Filter, Row, Store};
use crate::{Entry, Kind, MAX_HITS, MAX_QUERY_BYTES, Organisations, Prepay, Query, Recalled, Scope, StoreKind};

/// How many of the best by keyword, and of the best by meaning, are ranked.
const CANDIDATES: usize = 64;

pub struct Memory {
    folder: PathBuf,
    kind: StoreKind,
    store: OnceCell<Box<dyn Store>>,
    embedder: Option<Arc<dyn Embed>>,
    /// Why the embedder is not asked again.
    failure: OnceLock<String>,
}

/// Counts what happened to a source's passages.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Ingested {
    pub added: usize,
    pub unchanged: usize,
    pub removed: usize,
}

impl Memory {
    /// Does no I/O. The first `add` creates the folder `memory` in `home`.
    pub fn open(home: &Path, kind: StoreKind, embedder: Option<Arc<dyn Embed>>) -> Result<Self> {
        if !kind.is_built() {
            return Err(MemoryError::NoLanceDb);
        }
        Ok(Self { folder: home.join("memory"), kind, store: OnceCell::new(), embedder, failure: OnceLock::new() })
    }

    /// Returns whether the entry is new. An entry that already has its id stays as it is. The embedder is not used.
    pub async fn add(&self, entry: &Entry) -> Result<bool> {
        Ok(self.add_all(std::slice::from_ref(entry)).await? == 1)
    }

    /// Adds all or none, and says how many were new.
    pub async fn add_all(&self, entries: &[Entry]) -> Result<usize> {
        let rows: Vec<_> = entries.iter().map(Row::new).collect::<Result<_>>()?;
        if rows.is_empty() { Ok(0) } else { self.store().await?.add(&rows).await }
    }

    /// Makes these passages the documentation that the scope has from `source`. With none, the source is forgotten.
    ///
    /// New passages are added all or none, before outdated ones are removed. So an interruption loses nothing, and the
    /// next call clears up after it. An unchanged passage keeps its date and its vector.
    pub async fn ingest(&self, scope: &Scope, source: &str, passages: &[impl AsRef<str>]) -> Result<Ingested> {
        // The source is kept only as the start of its entries' ids.
        let prefix = Entry::id_for(&format!("{}\0{source}", scope.key())) + ".";
        let entry = |text: &str| Entry {
            id: format!("{prefix}{}", Entry::id_for(text)),
            ..Entry::new(scope.clone(), Kind::Documentation, text)
        };
        let entries: Vec<_> = passages.iter().map(AsRef::as_ref).map(entry).collect();
        let added = self.add_all(&entries).await?;
        let Some(store) = self.existing_store().await? else { return Ok(Ingested::default()) };
        let current: HashSet<_> = entries.iter().map(|entry| &entry.id).collect();
        let mut removed = 0;
        for id in store.first_ids(&prefix, usize::MAX).await?.iter().filter(|id| !current.contains(id)) {
            removed += usize::from(store.remove(id).await?.is_some());
        }
        Ok(Ingested { added, unchanged: current.len() - added, removed })
    }

    /// The scope that the repository shares with others, if it is in an organisation.
    pub fn organisation_of(&self, repository: &Path) -> Result<Option<Scope>> {
        let all = Organisations::read(self.home())?;
        Ok(all.assigned_to(repository).map(|name| Scope::Organisation(name.to_owned())))
    }

    /// The repository's entries, its organisation's and the user's, newest first.
    pub async fn list(&self, repository: &Path, limit: usize) -> Result<Vec<Entry>> {
        self.list_of(repository, &[], limit).await
    }

    /// As [`Self::list`], for some kinds. An empty list means every kind.
    pub async fn list_of(&self, repository: &Path, kinds: &[Kind], limit: usize) -> Result<Vec<Entry>> {
        let Some(store) = self.existing_store().await? else { return Ok(Vec::new()) };
        store.list(&self.filter(repository, kinds)?, limit).await
    }

    /// Removes the entry with this id, or the only one whose id starts so, in any scope.
    pub async fn forget(&self, id: &str) -> Result<Entry> {
        let not_found = || MemoryError::NotFound(protocol::text::headline(id, 200));
        let store = self.existing_store().await?.filter(|_| is_id(id)).ok_or_else(not_found)?;
        match &store.first_ids(id, 2).await?[..] {
            [first, _, ..] if first != id => Err(MemoryError::Ambiguous(id.to_owned())),
            [first, ..] => store.remove(first).await?.ok_or_else(not_found),
            [] => Err(not_found()),
        }
    }

    /// The entries that bear on the query, which may be none. A failure of the embedder is a note, not an error.
    pub async fn recall(&self, query: Query<'_>, notices: Notices<'_>) -> Result<Recalled> {
        at_most("bytes in a query", query.text.len(), MAX_QUERY_BYTES)?;
        at_most("memories in one recall", query.limit, MAX_HITS)?;
        let filter = self.filter(query.repository, query.kinds)?;
        let Some(store) = self.existing_store().await? else { return Ok(Recalled::default()) };
        let text = gist(query.text);
        if query.limit == 0 || !text.contains(char::is_alphanumeric) || !store.has_any(&filter).await? {
            return Ok(Recalled::default());
        }
        let (meaning, note) = self.vectorise(store, &text, &filter, notices, query.prepay).await?;
        let terms = Terms::of(&text);
        let keywords = Keywords::weigh(&terms, &store.term_counts(&filter, &terms).await?);
        let mut ids = store.by_keyword(&filter, &keywords, CANDIDATES).await?;
        if let Some(meaning) = &meaning {
            let near = store.by_meaning(&filter, meaning.model, &meaning.vector, CANDIDATES).await?;
            let least = meaning.cosine_for(MIN_SIMILARITY);
            ids.extend(near.into_iter().filter(|(_, cosine)| *cosine >= least).map(|(id, _)| id));
        }
        ids.sort_unstable();
        ids.dedup();
        let candidates = store.get(&ids, meaning.as_ref().map(|meaning| meaning.model)).await?;
        Ok(Recalled { hits: rank(&candidates, &keywords, meaning.as_ref(), &query), note })
    }

    /// The query's meaning, and a note unless every entry can be compared with it.
    async fn vectorise<'a>(
        &'a self,
        store: &'a dyn Store,
        text: &str,
        filter: &Filter,
        notices: Notices<'a>,
        prepay: Prepay<'a>,
    ) -> Result<(Option<QueryVector<'a>>, Option<String>)> {
        let without = |why: &str| (None, Some(format!("recall is by keyword only: {why}")));
        let embedder = match (&self.embedder, self.failure.get()) {
            (None, _) => return Ok(without("no embedding model is set")),
            (_, Some(why)) => return Ok(without(why)),
            (Some(embedder), None) => embedder.as_ref(),
        };
        let vectoriser = Vectoriser { embedder, store, notices, prepay };
        let meaning = match vectoriser.vectorise(text).await {
            Ok(meaning) => meaning,
            Err(VectorError::Embedder(why)) => return Ok(without(self.failure.get_or_init(|| why))),
            Err(VectorError::Store(error)) => return Err(error),
        };
        let why = match vectoriser.catch_up(meaning.model, filter).await {
            Ok(Backlog::Cleared) => return Ok((Some(meaning), None)),
            Ok(Backlog::Remains) => "they are not embedded yet, and each recall embeds more",
            Err(VectorError::Embedder(why)) => self.failure.get_or_init(|| why).as_str(),
            Err(VectorError::Store(error)) => return Err(error),
        };
        Ok((Some(meaning), Some(format!("some memories are recalled by keyword only: {why}"))))
    }

    fn filter(&self, repository: &Path, kinds: &[Kind]) -> Result<Filter> {
        let moves = Moves::read(self.home())?;
        Ok(Filter::new(moves.filed_under(repository), self.organisation_of(repository)?.as_ref(), kinds))
    }

    fn home(&self) -> &Path {
        self.folder.parent().unwrap_or(&self.folder)
    }

    async fn store(&self) -> Result<&dyn Store> {
        Ok(self.store.get_or_try_init(|| self.kind.open(&self.folder)).await?.as_ref())
    }

    async fn existing_store(&self) -> Result<Option<&dyn Store>> {
        let exists = self.store.initialized() || fs_err::exists(self.kind.path(&self.folder))?;
        if exists { self.store().await.map(Some) } else { Ok(None) }
    }
}
