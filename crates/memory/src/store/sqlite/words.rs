//! The index of terms, in FTS5.
//!
//! Each term is filed under its scope, so that other repositories cost a search nothing. FTS5's own ranking would
//! visit every entry that has a common word, so it only lists the entries of one term at a time.

use std::cmp::Reverse;

use rusqlite::{Connection, OptionalExtension};

use crate::error::Result;
use crate::keywords::{Keywords, TermCounts, Terms};
use crate::store::{Filter, best};

/// A search reads the lists of the weightiest terms, newest entry first, until it has read this many entries.
const MAX_POSTINGS: usize = 40_000;
/// A row of the index is numbered by its entry's number times this, plus its kind.
const KINDS: i64 = 16;
/// The table of term counts keeps the number of all entries under this term.
const EVERY: &str = "";

/// An entry as the index knows it.
pub struct Posting<'a> {
    pub number: i64,
    pub scope: i64,
    pub kind: i64,
    pub terms: &'a Terms,
}

impl Posting<'_> {
    pub fn insert(&self, connection: &Connection) -> Result<()> {
        connection.prepare_cached("INSERT INTO words (rowid, terms) VALUES (?1, ?2)")?.execute(self.row())?;
        self.count(connection, "INSERT INTO census VALUES (?1, ?2, 1) ON CONFLICT DO UPDATE SET entries = entries + 1")
    }

    pub fn delete(&self, connection: &Connection) -> Result<()> {
        connection.execute("INSERT INTO words (words, rowid, terms) VALUES ('delete', ?1, ?2)", self.row())?;
        self.count(connection, "DELETE FROM census WHERE scope = ?1 AND term = ?2 AND entries = 1")?;
        self.count(connection, "UPDATE census SET entries = entries - 1 WHERE scope = ?1 AND term = ?2")
    }

    fn row(&self) -> (i64, String) {
        let tokens: Vec<_> = self.terms.all().iter().map(|term| token(self.scope, term)).collect();
        (self.number * KINDS + self.kind, tokens.join(" "))
    }

    fn count(&self, connection: &Connection, sql: &str) -> Result<()> {
        let mut statement = connection.prepare_cached(sql)?;
        for term in self.terms.all().iter().map(String::as_str).chain([EVERY]) {
            statement.execute((self.scope, term))?;
        }
        Ok(())
    }
}

pub fn term_counts(connection: &Connection, filter: &Filter, terms: &Terms) -> Result<TermCounts> {
    let mut statement = connection.prepare_cached("SELECT entries FROM census WHERE scope = ?1 AND term = ?2")?;
    let mut count = |term: &str| -> Result<u64> {
        let mut sum = 0;
        for scope in &filter.scopes {
            sum += statement.query_row((scope, term), |row| row.get(0)).optional()?.map_or(0, i64::unsigned_abs);
        }
        Ok(sum)
    };
    Ok(TermCounts {
        entries: count(EVERY)?,
        with_term: terms.all().iter().map(|term| count(term)).collect::<Result<_>>()?,
    })
}

/// The numbers of the entries that cover the most weight.
pub fn search(connection: &Connection, filter: &Filter, keywords: &Keywords, limit: usize) -> Result<Vec<i64>> {
    let mut statement =
        connection.prepare_cached("SELECT rowid FROM words WHERE words MATCH ?1 ORDER BY rowid DESC")?;
    let mut postings = Vec::new();
    let mut left = MAX_POSTINGS;
    for (keyword, scope) in
        keywords.all.iter().flat_map(|keyword| filter.scopes.iter().map(move |&scope| (keyword, scope)))
    {
        let phrase = format!("\"{}\"", token(scope, keyword.term));
        for row in statement.query_map([phrase], |row| row.get::<_, i64>(0))?.take(left) {
            let row = row?;
            left -= 1;
            if filter.kinds.contains(&(row % KINDS)) {
                postings.push((row / KINDS, keyword.weight));
            }
        }
    }
    // Each term's list is in this order already, so the sort only merges them.
    postings.sort_by_key(|(number, _)| Reverse(*number));
    let weights = postings.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|hit| hit.1).sum()));
    Ok(best(weights.collect(), limit).into_iter().map(|(number, _)| number).collect())
}

fn token(scope: i64, term: &str) -> String {
    format!("{scope:x}x{term}")
}
