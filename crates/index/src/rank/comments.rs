//! BM25 of what files say of themselves, in their paths and comments. A request in plain words is more like those than
//! like code.

use protocol::text::words;

use super::query::Query;
use super::text::{rarity, saturated};
use super::{Found, as_float};
use crate::catalog::Catalog;
use crate::terms::{Splitter, Term};

/// Scores each of the files, from 0 to 1. Words are weighed by how rare they are among these.
pub fn scores(catalog: &Catalog, query: &str, found: &[Found]) -> Vec<f32> {
    let mut splitter = Splitter::new();
    let mut wanted: Vec<Term> = Query::read(query, &mut splitter).terms.into_keys().collect();
    wanted.sort_unstable();
    let mut terms_of = |path: &str| {
        let text = catalog.text(path).unwrap_or_default();
        let mut terms = Vec::new();
        for word in comments(&text).chain([path]).flat_map(words) {
            terms.extend_from_slice(splitter.terms(word));
        }
        terms
    };
    let files: Vec<Vec<Term>> = found.iter().map(|hit| terms_of(&hit.path)).collect();
    let usual = as_float(files.iter().map(Vec::len).sum::<usize>().max(1)) / as_float(files.len().max(1));
    let mut scores = vec![0.0; files.len()];
    for term in wanted {
        let counts: Vec<usize> =
            files.iter().map(|terms| terms.iter().filter(|other| **other == term).count()).collect();
        let weight = rarity(counts.iter().filter(|count| **count > 0).count(), files.len());
        for ((score, count), terms) in scores.iter_mut().zip(counts).zip(&files) {
            *score += weight * saturated(as_float(count), as_float(terms.len()) / usual);
        }
    }
    let best = scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    scores.into_iter().map(|score| score / best).collect()
}

/// The lines that are nothing but a comment or a docstring.
fn comments(text: &str) -> impl Iterator<Item = &str> {
    let mut in_docstring = false;
    text.lines().map(str::trim).filter(move |line| {
        let is_comment = in_docstring || ["//", "/*", "* ", "# ", "\"\"\""].iter().any(|mark| line.starts_with(mark));
        in_docstring ^= line.matches("\"\"\"").count() % 2 == 1;
        is_comment
    })
}
