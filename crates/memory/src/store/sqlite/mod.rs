//! The default store: one SQLite file.

mod schema;
mod vectors;
mod words;

use std::cmp::Reverse;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior};

use super::{Filter, Model, Row, Store, Stored};
use crate::Entry;
use crate::error::Result;
use crate::keywords::{Keywords, TermCounts, Terms};
use crate::vector::Vector;
use words::Posting;

pub struct Sqlite(Mutex<Connection>);

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        let mut connection = Connection::open(path)?;
        connection.busy_timeout(Duration::from_secs(10))?;
        connection.set_prepared_statement_cache_capacity(32);
        // A killed process loses nothing. A power cut can lose the last entries, but never damages the file.
        connection.pragma_update(None, "synchronous", "normal")?;
        // People forget an entry because it holds what it should not.
        connection.pragma_update(None, "secure_delete", true)?;
        schema::migrate(&mut connection, path)?;
        Ok(Self(Mutex::new(connection)))
    }

    fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.transact(TransactionBehavior::Deferred, work)
    }

    fn write<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.transact(TransactionBehavior::Immediate, work)
    }

    fn transact<T>(&self, behavior: TransactionBehavior, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut connection = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let transaction = connection.transaction_with_behavior(behavior)?;
        let outcome = work(&transaction)?;
        transaction.commit()?;
        Ok(outcome)
    }
}

#[async_trait(?Send)]
impl Store for Sqlite {
    async fn add(&self, rows: &[Row<'_>]) -> Result<usize> {
        self.write(|connection| {
            let mut insert = connection.prepare_cached(
                "INSERT OR IGNORE INTO entries (id, scope, kind, at, terms, record) VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
            )?;
            let mut added = 0;
            for row in rows {
                let scope = row.entry.scope.key();
                let kind = row.entry.kind as i64;
                let terms = &row.terms;
                if insert.execute((&row.entry.id, scope, kind, row.at(), terms.stored(), &row.record))? == 1 {
                    Posting { number: connection.last_insert_rowid(), scope, kind, terms }.insert(connection)?;
                    added += 1;
                }
            }
            Ok(added)
        })
    }

    async fn remove(&self, id: &str) -> Result<Option<Entry>> {
        self.write(|connection| {
            let Some(number) = number_of(connection, id)? else { return Ok(None) };
            let Stored { entry, terms, .. } = load(connection, number, None)?;
            Posting { number, scope: entry.scope.key(), kind: entry.kind as i64, terms: &terms }.delete(connection)?;
            vectors::delete(connection, number)?;
            connection.execute("DELETE FROM entries WHERE number = ?1", [number])?;
            Ok(Some(entry))
        })
    }

    async fn list(&self, filter: &Filter, limit: usize) -> Result<Vec<Entry>> {
        self.read(|connection| {
            let mut statement = connection.prepare_cached(
                "SELECT at, number FROM entries WHERE scope = ?1 AND kind = ?2 ORDER BY at DESC, number DESC",
            )?;
            let mut newest: Vec<(i64, i64)> = Vec::new();
            for partition in partitions(filter) {
                for row in statement.query_map(partition, |row| Ok((row.get(0)?, row.get(1)?)))?.take(limit) {
                    newest.push(row?);
                }
            }
            newest.sort_unstable_by_key(|key| Reverse(*key));
            newest.into_iter().take(limit).map(|(_, number)| Ok(load(connection, number, None)?.entry)).collect()
        })
    }

    async fn first_ids(&self, prefix: &str, limit: usize) -> Result<Vec<String>> {
        self.read(|connection| {
            // No character of an id comes after the tilde.
            let sql = "SELECT id FROM entries WHERE id >= ?1 AND id < ?1 || '~' ORDER BY id";
            Ok(connection.prepare(sql)?.query_map([prefix], |row| row.get(0))?.take(limit).collect::<Result<_, _>>()?)
        })
    }

    async fn get(&self, ids: &[String], model: Option<Model<'_>>) -> Result<Vec<Stored>> {
        self.read(|connection| {
            let model = model.map(|model| model_number(connection, model)).transpose()?;
            let numbers = ids.iter().filter_map(|id| number_of(connection, id).transpose());
            numbers.map(|number| load(connection, number?, model)).collect()
        })
    }

    async fn has_any(&self, filter: &Filter) -> Result<bool> {
        self.read(|connection| {
            let mut statement = connection.prepare_cached("SELECT 1 FROM entries WHERE scope = ?1 AND kind = ?2")?;
            partitions(filter).try_fold(false, |found, partition| Ok(found || statement.exists(partition)?))
        })
    }

    async fn term_counts(&self, filter: &Filter, terms: &Terms) -> Result<TermCounts> {
        self.read(|connection| words::term_counts(connection, filter, terms))
    }

    async fn by_keyword(&self, filter: &Filter, keywords: &Keywords<'_>, limit: usize) -> Result<Vec<String>> {
        self.read(|connection| {
            words::search(connection, filter, keywords, limit)?.into_iter().map(|row| id_of(connection, row)).collect()
        })
    }

    async fn baseline(&self, model: Model<'_>) -> Result<Option<f32>> {
        self.read(|connection| {
            let sql = "SELECT baseline FROM models WHERE name = ?1 AND dimensions = ?2";
            Ok(connection.prepare_cached(sql)?.query_row(key(model), |row| row.get(0)).optional()?)
        })
    }

    async fn register_model(&self, model: Model<'_>, baseline: f32) -> Result<()> {
        let (name, dimensions) = key(model);
        let sql = "INSERT OR IGNORE INTO models (name, dimensions, baseline) VALUES (?1, ?2, ?3)";
        self.write(|connection| Ok(connection.execute(sql, (name, dimensions, baseline)).map(drop)?))
    }

    async fn unembedded(&self, filter: &Filter, model: Model<'_>, limit: usize) -> Result<Vec<Stored>> {
        self.read(|connection| {
            let model = model_number(connection, model)?;
            let mut statement = connection.prepare_cached(
                "SELECT number FROM entries WHERE scope = ?1 AND kind = ?2 AND model BETWEEN ?3 AND ?4
                 ORDER BY model DESC, number DESC",
            )?;
            let mut newest: Vec<i64> = Vec::new();
            for (scope, kind) in partitions(filter) {
                // Ranges of the index, so that entries which have their vector cost nothing.
                for (from, to) in [(0, 0), (1, model - 1), (model + 1, i64::MAX)] {
                    for number in statement.query_map((scope, kind, from, to), |row| row.get(0))?.take(limit) {
                        newest.push(number?);
                    }
                }
            }
            newest.sort_unstable_by_key(|number| Reverse(*number));
            newest.into_iter().take(limit).map(|number| load(connection, number, None)).collect()
        })
    }

    async fn put_vectors(&self, model: Model<'_>, entries: &[Stored], vectors: &[Vector]) -> Result<()> {
        self.write(|connection| {
            let model = model_number(connection, model)?;
            let mut pairs = entries.iter().zip(vectors);
            pairs
                .try_for_each(|(entry, vector)| vectors::put(connection, model, &entry.entry.id, &entry.record, vector))
        })
    }

    async fn by_meaning(
        &self,
        filter: &Filter,
        model: Model<'_>,
        to: &Vector,
        limit: usize,
    ) -> Result<Vec<(String, f32)>> {
        self.read(|connection| {
            let nearest = vectors::search(connection, filter, model_number(connection, model)?, to, limit)?;
            nearest.into_iter().map(|(number, cosine)| Ok((id_of(connection, number)?, cosine))).collect()
        })
    }
}

/// Each scope with each kind, which is how the indexes are laid out.
fn partitions(filter: &Filter) -> impl Iterator<Item = (i64, i64)> {
    filter.kinds.iter().flat_map(|&kind| filter.scopes.iter().map(move |&scope| (scope, kind)))
}

fn load(connection: &Connection, number: i64, model: Option<i64>) -> Result<Stored> {
    let mut statement = connection.prepare_cached("SELECT record, terms, model FROM entries WHERE number = ?1")?;
    let (record, terms, own): (String, String, i64) = statement.query_row([number], |row| row.try_into())?;
    let vector = (model == Some(own)).then(|| vectors::get(connection, number)).transpose()?;
    Stored::new(record, &terms, vector)
}

fn number_of(connection: &Connection, id: &str) -> Result<Option<i64>> {
    let mut statement = connection.prepare_cached("SELECT number FROM entries WHERE id = ?1")?;
    Ok(statement.query_row([id], |row| row.get(0)).optional()?)
}

fn id_of(connection: &Connection, number: i64) -> Result<String> {
    Ok(connection.prepare_cached("SELECT id FROM entries WHERE number = ?1")?.query_row([number], |row| row.get(0))?)
}

fn model_number(connection: &Connection, model: Model<'_>) -> Result<i64> {
    let mut statement = connection.prepare_cached("SELECT number FROM models WHERE name = ?1 AND dimensions = ?2")?;
    Ok(statement.query_row(key(model), |row| row.get(0))?)
}

fn key(model: Model<'_>) -> (&str, i64) {
    (model.name, i64::try_from(model.dimensions).unwrap_or(i64::MAX))
}
