//! The `lancedb` store: a table of entries, and a table of vectors for each model. Searches scan them.

mod folder;
mod table;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use lancedb::database::CreateTableMode;
use lancedb::query::{QueryBase, Select};
use lancedb::{Connection, DistanceType, Table};

use super::{Filter, Model, Row, Store, Stored, best};
use crate::Entry;
use crate::error::{MemoryError, Result};
use crate::keywords::{Keywords, TermCounts, Terms};
use crate::vector::Vector;
use folder::{Catalogue, Enrolled, Folder};
use table::{Rows, append, entry_batch, tidy, vector_batch};

const ENTRIES: &str = "entries";

pub struct Lance {
    folder: Folder,
    connection: Connection,
    entries: Table,
}

impl Lance {
    pub async fn open(path: &Path) -> Result<Self> {
        let folder = Folder::new(path)?;
        // A newer format is refused before even the lock is written.
        folder.catalogue()?;
        let _lock = folder.lock().await?;
        let uri = folder.0.to_str().ok_or_else(|| MemoryError::Invalid("LanceDB needs a path in UTF-8".into()))?;
        // Each read looks for what other processes have written.
        let connection = lancedb::connect(uri).read_consistency_interval(Duration::ZERO).execute().await?;
        if folder.catalogue()?.is_none() {
            let creation = connection.create_empty_table(ENTRIES, entry_batch(&[])?.schema());
            creation.mode(CreateTableMode::exist_ok(|request| request)).execute().await?;
            folder.save(&Catalogue::default())?;
        }
        Ok(Self { entries: connection.open_table(ENTRIES).execute().await?, folder, connection })
    }

    fn catalogue(&self) -> Result<Catalogue> {
        Ok(self.folder.catalogue()?.unwrap_or_default())
    }

    async fn vectors(&self, model: Model<'_>) -> Result<Table> {
        let catalogue = self.catalogue()?;
        let enrolled =
            catalogue.find(model).ok_or_else(|| MemoryError::LanceDb(format!("{} is unknown", model.name)))?;
        Ok(self.connection.open_table(&enrolled.table).execute().await?)
    }

    /// Loads entries in the order of `ids`, without vectors.
    async fn load(&self, ids: &[impl AsRef<str>]) -> Result<Vec<Stored>> {
        let rows = Rows::scan(&self.entries, &among(ids), &["id", "record", "terms"]).await?;
        let rest = rows.texts("record")?.into_iter().zip(rows.texts("terms")?);
        let found: HashMap<_, _> = rows.texts("id")?.into_iter().zip(rest).collect();
        let found = ids.iter().filter_map(|id| found.get(id.as_ref()));
        found.map(|&(record, terms)| Stored::new(record.to_owned(), terms, None)).collect()
    }

    async fn newest_entries(&self, filter: &Filter, except: &HashSet<&str>, limit: usize) -> Result<Vec<Stored>> {
        let rows = Rows::scan(&self.entries, &within(filter), &["id", "at"]).await?;
        let mut dated: Vec<_> = rows.integers("at")?.into_iter().zip(rows.texts("id")?).collect();
        // Rows are in the order in which they were added, and the sort is stable.
        dated.sort_by_key(|(at, _)| *at);
        let ids = dated.into_iter().rev().map(|(_, id)| id).filter(|id| !except.contains(id));
        self.load(&ids.take(limit).collect::<Vec<_>>()).await
    }
}

#[async_trait(?Send)]
impl Store for Lance {
    async fn add(&self, rows: &[Row<'_>]) -> Result<usize> {
        let _lock = self.folder.lock().await?;
        let ids: Vec<_> = rows.iter().map(|row| &row.entry.id).collect();
        let known = Rows::scan(&self.entries, &among(&ids), &["id"]).await?;
        let mut known: HashSet<_> = known.texts("id")?.into_iter().collect();
        let new: Vec<_> = rows.iter().filter(|row| known.insert(&row.entry.id)).collect();
        if !new.is_empty() {
            append(&self.entries, entry_batch(&new)?).await?;
        }
        Ok(new.len())
    }

    async fn remove(&self, id: &str) -> Result<Option<Entry>> {
        let _lock = self.folder.lock().await?;
        let Some(stored) = self.load(&[id]).await?.pop() else { return Ok(None) };
        // The entry goes last: a crash must not leave its vector to the next entry with that id.
        for name in self.catalogue()?.models.iter().map(|model| model.table.as_str()).chain([ENTRIES]) {
            let table = self.connection.open_table(name).execute().await?;
            table.delete(among(&[id]).as_str()).await?;
            tidy(&table).await?;
        }
        Ok(Some(stored.entry))
    }

    async fn list(&self, filter: &Filter, limit: usize) -> Result<Vec<Entry>> {
        let _lock = self.folder.lock().await?;
        Ok(self.newest_entries(filter, &HashSet::new(), limit).await?.into_iter().map(|stored| stored.entry).collect())
    }

    async fn first_ids(&self, prefix: &str, limit: usize) -> Result<Vec<String>> {
        let _lock = self.folder.lock().await?;
        // No character of an id comes after the tilde.
        let condition = format!("id >= {} AND id < {}", quote(prefix), quote(&format!("{prefix}~")));
        let rows = Rows::scan(&self.entries, &condition, &["id"]).await?;
        let mut ids = rows.texts("id")?;
        ids.sort_unstable();
        Ok(ids.into_iter().take(limit).map(str::to_owned).collect())
    }

    async fn get(&self, ids: &[String], model: Option<Model<'_>>) -> Result<Vec<Stored>> {
        let _lock = self.folder.lock().await?;
        let mut entries = self.load(ids).await?;
        if let Some(model) = model {
            let rows = Rows::scan(&self.vectors(model).await?, &among(ids), &["id", "vector"]).await?;
            let mut vectors: HashMap<_, _> = rows.texts("id")?.into_iter().zip(rows.vectors()?).collect();
            for stored in &mut entries {
                stored.vector = vectors.remove(stored.entry.id.as_str());
            }
        }
        Ok(entries)
    }

    async fn has_any(&self, filter: &Filter) -> Result<bool> {
        let _lock = self.folder.lock().await?;
        Ok(self.entries.count_rows(Some(within(filter))).await? > 0)
    }

    async fn term_counts(&self, filter: &Filter, terms: &Terms) -> Result<TermCounts> {
        let _lock = self.folder.lock().await?;
        let rows = Rows::scan(&self.entries, &one_of("scope", &filter.scopes), &["terms"]).await?;
        let mut term_counts = TermCounts { entries: 0, with_term: vec![0; terms.all().len()] };
        for stored in rows.texts("terms")? {
            term_counts.entries += 1;
            for at in stored.split(' ').filter_map(|term| terms.position(term)) {
                term_counts.with_term[at] += 1;
            }
        }
        Ok(term_counts)
    }

    async fn by_keyword(&self, filter: &Filter, keywords: &Keywords<'_>, limit: usize) -> Result<Vec<String>> {
        let _lock = self.folder.lock().await?;
        let rows = Rows::scan(&self.entries, &within(filter), &["id", "terms"]).await?;
        let coverages = rows.texts("terms")?.into_iter().map(|terms| keywords.coverage(&Terms::from_stored(terms)));
        let scored = rows.texts("id")?.into_iter().enumerate().zip(coverages).filter(|(_, coverage)| *coverage > 0.0);
        Ok(best(scored.collect(), limit).into_iter().map(|((_, id), _)| id.to_owned()).collect())
    }

    async fn baseline(&self, model: Model<'_>) -> Result<Option<f32>> {
        Ok(self.catalogue()?.find(model).map(|enrolled| enrolled.baseline))
    }

    async fn register_model(&self, model: Model<'_>, baseline: f32) -> Result<()> {
        let _lock = self.folder.lock().await?;
        let mut catalogue = self.catalogue()?;
        if catalogue.find(model).is_some() {
            return Ok(());
        }
        let table = format!("vectors_{}", catalogue.models.len() + 1);
        let creation = self.connection.create_empty_table(&table, vector_batch(&[], model.dimensions)?.schema());
        // A crash may have left the table without its place in the catalogue.
        creation.mode(CreateTableMode::Overwrite).execute().await?;
        catalogue.models.push(Enrolled { name: model.name.to_owned(), dimensions: model.dimensions, baseline, table });
        self.folder.save(&catalogue)
    }

    async fn unembedded(&self, filter: &Filter, model: Model<'_>, limit: usize) -> Result<Vec<Stored>> {
        let _lock = self.folder.lock().await?;
        let embedded = Rows::scan(&self.vectors(model).await?, &within(filter), &["id"]).await?;
        self.newest_entries(filter, &embedded.texts("id")?.into_iter().collect(), limit).await
    }

    async fn put_vectors(&self, model: Model<'_>, entries: &[Stored], vectors: &[Vector]) -> Result<()> {
        let _lock = self.folder.lock().await?;
        let table = self.vectors(model).await?;
        let ids = among(&entries.iter().map(|stored| &stored.entry.id).collect::<Vec<_>>());
        let current = Rows::scan(&self.entries, &ids, &["record"]).await?;
        let done = Rows::scan(&table, &ids, &["id"]).await?;
        let current = current.texts("record")?;
        let done = done.texts("id")?;
        let is_due =
            |stored: &Stored| current.contains(&stored.record.as_str()) && !done.contains(&stored.entry.id.as_str());
        let due: Vec<_> = entries.iter().zip(vectors).filter(|(stored, _)| is_due(stored)).collect();
        if due.is_empty() { Ok(()) } else { append(&table, vector_batch(&due, model.dimensions)?).await }
    }

    async fn by_meaning(
        &self,
        filter: &Filter,
        model: Model<'_>,
        to: &Vector,
        limit: usize,
    ) -> Result<Vec<(String, f32)>> {
        let _lock = self.folder.lock().await?;
        let search = self.vectors(model).await?.vector_search(to.0.as_slice())?.distance_type(DistanceType::Cosine);
        let search = search.only_if(within(filter)).select(Select::columns(&["id", "_distance"])).limit(limit);
        let rows = Rows::of(&search).await?;
        let nearest = rows.texts("id")?.into_iter().zip(rows.reals("_distance")?);
        Ok(nearest.map(|(id, distance)| (id.to_owned(), 1.0 - distance)).collect())
    }
}

fn within(filter: &Filter) -> String {
    format!("{} AND {}", one_of("scope", &filter.scopes), one_of("kind", &filter.kinds))
}

/// No id is empty, which keeps the list valid when there are none.
fn among(ids: &[impl AsRef<str>]) -> String {
    one_of("id", &ids.iter().map(AsRef::as_ref).chain([""]).map(quote).collect::<Vec<_>>())
}

fn one_of(column: &str, values: &[impl ToString]) -> String {
    format!("{column} IN ({})", values.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
