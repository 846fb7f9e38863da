//! Rows in and out of the tables.

use std::sync::Arc;

use futures_util::TryStreamExt;
use lancedb::Table;
use lancedb::arrow::arrow_array::cast::AsArray;
use lancedb::arrow::arrow_array::types::{Float32Type, Int64Type};
use lancedb::arrow::arrow_array::{ArrayRef, FixedSizeListArray, Int64Array, RecordBatch, StringArray};
use lancedb::query::{ExecutableQuery, QueryBase, Select};
use lancedb::table::{CompactionOptions, Duration, OptimizeAction};

use crate::Entry;
use crate::error::{MemoryError, Result};
use crate::store::{Row, Stored};
use crate::vector::Vector;

/// Each write leaves a fragment and a version, and every read pays for them until they are merged.
const WRITES_PER_TIDYING: u64 = 16;

impl From<lancedb::Error> for MemoryError {
    fn from(error: lancedb::Error) -> Self {
        Self::LanceDb(error.to_string())
    }
}

pub fn entry_batch(rows: &[&Row<'_>]) -> Result<RecordBatch> {
    let rest: [(_, ArrayRef); 3] = [
        ("at", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.at())))),
        ("terms", Arc::new(StringArray::from_iter_values(rows.iter().map(|row| row.terms.stored())))),
        ("record", Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &row.record)))),
    ];
    batch(&rows.iter().map(|row| row.entry).collect::<Vec<_>>(), rest)
}

pub fn vector_batch(rows: &[(&Stored, &Vector)], dimensions: usize) -> Result<RecordBatch> {
    let lists = rows.iter().map(|(_, vector)| Some(vector.0.iter().copied().map(Some)));
    let dimensions = i32::try_from(dimensions).map_err(|error| MemoryError::LanceDb(error.to_string()))?;
    let vectors: ArrayRef = Arc::new(FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(lists, dimensions));
    batch(&rows.iter().map(|(stored, _)| &stored.entry).collect::<Vec<_>>(), [("vector", vectors)])
}

/// Every table starts with the columns that a filter names.
fn batch(entries: &[&Entry], rest: impl IntoIterator<Item = (&'static str, ArrayRef)>) -> Result<RecordBatch> {
    let first: [(_, ArrayRef); 3] = [
        ("id", Arc::new(StringArray::from_iter_values(entries.iter().map(|entry| &entry.id)))),
        ("scope", Arc::new(Int64Array::from_iter_values(entries.iter().map(|entry| entry.scope.key())))),
        ("kind", Arc::new(Int64Array::from_iter_values(entries.iter().map(|entry| entry.kind as i64)))),
    ];
    let columns = first.into_iter().chain(rest).map(|(name, column)| (name, column, true));
    RecordBatch::try_from_iter_with_nullable(columns).map_err(|error| MemoryError::LanceDb(error.to_string()))
}

pub async fn append(table: &Table, batch: RecordBatch) -> Result<()> {
    Box::pin(table.add(batch).execute()).await?;
    if table.version().await?.is_multiple_of(WRITES_PER_TIDYING) { tidy(table).await } else { Ok(()) }
}

/// Merges fragments and deletes earlier versions, with any deleted rows. The caller holds the lock.
pub async fn tidy(table: &Table) -> Result<()> {
    let options = CompactionOptions { materialize_deletions_threshold: 0.0, ..CompactionOptions::default() };
    table.optimize(OptimizeAction::Compact { options, remap_options: None }).await?;
    let prune = OptimizeAction::Prune {
        older_than: Some(Duration::zero()),
        delete_unverified: Some(true),
        error_if_tagged_old_versions: None,
    };
    table.optimize(prune).await?;
    Ok(())
}

/// The result of a query, read column by column.
pub struct Rows(Vec<RecordBatch>);

impl Rows {
    pub async fn scan(table: &Table, condition: &str, columns: &[&str]) -> Result<Self> {
        Self::of(&table.query().only_if(condition).select(Select::columns(columns))).await
    }

    pub async fn of(query: &impl ExecutableQuery) -> Result<Self> {
        Ok(Self(Box::pin(query.execute()).await?.try_collect().await?))
    }

    pub fn texts(&self, name: &str) -> Result<Vec<&str>> {
        self.column(name, |column| column.as_string_opt::<i32>()?.iter().collect())
    }

    pub fn integers(&self, name: &str) -> Result<Vec<i64>> {
        self.column(name, |column| column.as_primitive_opt::<Int64Type>()?.iter().collect())
    }

    pub fn reals(&self, name: &str) -> Result<Vec<f32>> {
        self.column(name, reals)
    }

    pub fn vectors(&self) -> Result<Vec<Vector>> {
        self.column("vector", |column| {
            column.as_fixed_size_list_opt()?.iter().map(|row| reals(&row?).map(Vector)).collect()
        })
    }

    fn column<'a, T>(&'a self, name: &str, read: impl Fn(&'a ArrayRef) -> Option<Vec<T>>) -> Result<Vec<T>> {
        let mut values = Vec::new();
        for batch in &self.0 {
            let column = batch.column_by_name(name).and_then(&read);
            values.extend(column.ok_or_else(|| MemoryError::LanceDb(format!("its column {name} cannot be read")))?);
        }
        Ok(values)
    }
}

fn reals(column: &ArrayRef) -> Option<Vec<f32>> {
    column.as_primitive_opt::<Float32Type>()?.iter().collect()
}
