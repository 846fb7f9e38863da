//! The search by meaning.
//!
//! Reading every vector is too slow: 100,000 of the default model's are 150 MB. So a scan reads only each one's
//! sketch, the signs of its numbers, and the best by that estimate are compared in full.

use rusqlite::{Connection, OptionalExtension};

use super::partitions;
use crate::error::Result;
use crate::meaning::Vector;
use crate::store::{Filter, best};

/// How many vectors are compared in full, for each that is wanted.
const SHORTLIST: usize = 4;

pub fn put(connection: &Connection, model: i64, id: &str, record: &str, vector: &Vector) -> Result<()> {
    let number: Option<i64> = connection
        .prepare_cached("UPDATE entries SET model = ?1, sketch = ?2 WHERE id = ?3 AND record = ?4 RETURNING number")?
        .query_row((model, sketch(vector), id, record), |row| row.get(0))
        .optional()?;
    if let Some(number) = number {
        let bytes: Vec<_> = vector.0.iter().flat_map(|number| number.to_le_bytes()).collect();
        connection.prepare_cached("INSERT OR REPLACE INTO vectors VALUES (?1, ?2)")?.execute((number, bytes))?;
    }
    Ok(())
}

pub fn get(connection: &Connection, number: i64) -> Result<Vector> {
    let mut statement = connection.prepare_cached("SELECT vector FROM vectors WHERE entry = ?1")?;
    let bytes: Vec<u8> = statement.query_row([number], |row| row.get(0))?;
    Ok(Vector(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()))
}

/// The numbers of the nearest entries, with their cosines.
pub fn search(
    connection: &Connection,
    filter: &Filter,
    model: i64,
    to: &Vector,
    limit: usize,
) -> Result<Vec<(i64, f32)>> {
    let mut scan = connection
        .prepare_cached("SELECT number, sketch FROM entries WHERE scope = ?1 AND kind = ?2 AND model = ?3")?;
    let (tables, mut estimates) = (tables(to), Vec::new());
    for (scope, kind) in partitions(filter) {
        let mut rows = scan.query((scope, kind, model))?;
        while let Some(row) = rows.next()? {
            let sketch = row.get_ref(1)?.as_blob().unwrap_or_default();
            let estimate = tables.iter().zip(sketch).map(|(table, &signs)| table[usize::from(signs)]).sum();
            estimates.push((row.get::<_, i64>(0)?, estimate));
        }
    }
    let compare = |(number, _)| Ok((number, get(connection, number)?.cosine(to)));
    Ok(best(best(estimates, limit * SHORTLIST).into_iter().map(compare).collect::<Result<_>>()?, limit))
}

fn sketch(vector: &Vector) -> Vec<u8> {
    let signs = |eight: &[f32]| eight.iter().rev().fold(0, |signs, number| signs << 1 | u8::from(*number > 0.0));
    vector.0.chunks(8).map(signs).collect()
}

/// For each byte of a sketch and each value of it, the sum of the query's numbers whose bit is set. The query keeps
/// its magnitudes, which estimates better than counting equal signs.
fn tables(query: &Vector) -> Vec<[f32; 256]> {
    let table = |eight: &[f32]| {
        let mut sums = [0.0; 256];
        for signs in 1..1_usize << eight.len() {
            sums[signs] = sums[signs & (signs - 1)] + eight[signs.trailing_zeros() as usize];
        }
        sums
    };
    query.0.chunks(8).map(table).collect()
}
