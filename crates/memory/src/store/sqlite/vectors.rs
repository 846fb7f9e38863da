//! The search by meaning.
//!
//! Reading every vector is too slow: 100,000 of the default model's are 150 MB. So a scan reads only each one's
//! sketch, the signs of its numbers, and the best by that estimate are compared in full. Sketches are stored in
//! blocks, since reading a row costs more than making its estimate.

use rusqlite::{Connection, OptionalExtension};

use super::partitions;
use crate::error::Result;
use crate::store::{Filter, best};
use crate::vector::Vector;

/// How many vectors are compared in full, for each that is wanted.
const SHORTLIST: usize = 4;
/// A block covers this many entry numbers. The default model's then fills most of a page.
const BLOCK: i64 = 64;

/// The scope, kind, model and number of a block.
#[derive(Clone, Copy)]
struct Block(i64, i64, i64, i64);

impl Block {
    fn of(connection: &Connection, number: i64) -> Result<Self> {
        let mut statement = connection.prepare_cached("SELECT scope, kind, model FROM entries WHERE number = ?1")?;
        Ok(statement.query_row([number], |row| Ok(Self(row.get(0)?, row.get(1)?, row.get(2)?, number / BLOCK)))?)
    }

    /// Rewrites the block from the entries. Each gets a byte with its place in the block, and then its sketch.
    fn pack(self, connection: &Connection) -> Result<()> {
        let Self(scope, kind, model @ 1.., block) = self else { return Ok(()) };
        let mut statement = connection.prepare_cached(
            "SELECT number - ?4, sketch FROM entries
             WHERE scope = ?1 AND kind = ?2 AND model = ?3 AND number >= ?4 AND number < ?4 + ?5",
        )?;
        let mut rows = statement.query((scope, kind, model, block * BLOCK, BLOCK))?;
        let mut packed = Vec::<u8>::new();
        while let Some(row) = rows.next()? {
            packed.push(row.get(0)?);
            packed.extend(row.get_ref(1)?.as_blob().unwrap_or_default());
        }
        let sql = "INSERT INTO sketches VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET packed = ?5";
        Ok(connection.prepare_cached(sql)?.execute((scope, kind, model, block, packed)).map(drop)?)
    }
}

pub fn put(connection: &Connection, model: i64, id: &str, record: &str, vector: &Vector) -> Result<()> {
    let mut statement = connection.prepare_cached("SELECT number FROM entries WHERE id = ?1 AND record = ?2")?;
    let Some(number) = statement.query_row((id, record), |row| row.get(0)).optional()? else { return Ok(()) };
    let bytes: Vec<_> = vector.0.iter().flat_map(|number| number.to_le_bytes()).collect();
    connection.prepare_cached("INSERT OR REPLACE INTO vectors VALUES (?1, ?2)")?.execute((number, bytes))?;
    set_sketch(connection, number, model, Some(sketch(vector)))
}

pub fn delete(connection: &Connection, number: i64) -> Result<()> {
    connection.execute("DELETE FROM vectors WHERE entry = ?1", [number])?;
    set_sketch(connection, number, 0, None)
}

fn set_sketch(connection: &Connection, number: i64, model: i64, sketch: Option<Vec<u8>>) -> Result<()> {
    let old @ Block(scope, kind, _, block) = Block::of(connection, number)?;
    let sql = "UPDATE entries SET model = ?1, sketch = ?2 WHERE number = ?3";
    connection.prepare_cached(sql)?.execute((model, sketch, number))?;
    old.pack(connection)?;
    Block(scope, kind, model, block).pack(connection)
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
        .prepare_cached("SELECT block, packed FROM sketches WHERE scope = ?1 AND kind = ?2 AND model = ?3")?;
    let tables = tables(to);
    let mut estimates = Vec::new();
    for (scope, kind) in partitions(filter) {
        let mut rows = scan.query((scope, kind, model))?;
        while let Some(row) = rows.next()? {
            let first = row.get::<_, i64>(0)? * BLOCK;
            for entry in row.get_ref(1)?.as_blob().unwrap_or_default().chunks_exact(1 + tables.len()) {
                let estimate = tables.iter().zip(&entry[1..]).map(|(table, &signs)| table[usize::from(signs)]).sum();
                estimates.push((first + i64::from(entry[0]), estimate));
            }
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
