//! Finds what only a file's text can tell: whether the query quotes it, and which line to show.

use foldhash::{HashMap, HashSet};
use protocol::text::{headline, words};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::query::Query;
use super::{Candidate, Found, Signal, as_float};
use crate::catalog::Catalog;
use crate::entry;
use crate::terms::{Splitter, Term};

/// This many words in a row are a quotation, as of an error message or a line of code.
const PHRASE: usize = 4;
const MAX_SNIPPET_CHARACTERS: usize = 200;

pub fn score_quotations(catalog: &Catalog, query: &Query, candidates: &mut [Candidate]) {
    let wanted: HashSet<u64> = phrases(&query.text).collect();
    if wanted.is_empty() {
        return;
    }
    let quoted = candidates.par_iter().map(|candidate| {
        let text = catalog.text(&catalog.files[candidate.file].path).unwrap_or_default();
        let mut quoted: Vec<u64> = phrases(&text).filter(|phrase| wanted.contains(phrase)).collect();
        quoted.sort_unstable();
        quoted.dedup();
        quoted
    });
    let quoted: Vec<Vec<u64>> = quoted.collect();
    let mut files_with: HashMap<u64, usize> = HashMap::default();
    quoted.iter().flatten().for_each(|phrase| *files_with.entry(*phrase).or_default() += 1);
    for (candidate, quoted) in candidates.iter_mut().zip(quoted) {
        let own: f32 = quoted.iter().map(|phrase| 1.0 / as_float(files_with[phrase])).sum();
        candidate[Signal::Quoted] = own / (own + 4.0);
    }
}

/// A hash of each run of words.
fn phrases(text: &str) -> impl Iterator<Item = u64> {
    let runs = words(text).scan([0_u64; PHRASE], |run, word| {
        run.rotate_left(1);
        run[PHRASE - 1] = xxh3_64(word.as_bytes());
        Some(run.iter().fold(0, |hash: u64, word| hash.rotate_left(7) ^ word))
    });
    runs.skip(PHRASE - 1)
}

/// Points at the definition or the frame that the query names, or else at the best line of the best chunk.
pub fn place(catalog: &Catalog, candidate: &Candidate, weights: &HashMap<Term, f32>, splitter: &mut Splitter) -> Found {
    let file = &catalog.files[candidate.file];
    let facts = catalog.facts(candidate.file);
    let text = catalog.text(&file.path).unwrap_or_default();
    let defined = candidate.defines.and_then(|symbol| Some(facts.symbols.get(symbol)?.first_line));
    let line = defined.or(candidate.line.filter(|line| (1..=file.lines).contains(line))).unwrap_or_else(|| {
        let mut best = (0.0, 1);
        let lines = text.lines().zip(entry::chunks(file.lines, facts)).zip(1..);
        for ((line, _), number) in lines.filter(|((_, chunk), _)| usize::from(*chunk) == candidate.chunk) {
            let mut terms = Vec::new();
            words(line).for_each(|word| terms.extend_from_slice(splitter.terms(word)));
            terms.sort_unstable();
            terms.dedup();
            let score: f32 = terms.iter().filter_map(|term| weights.get(term)).sum();
            if score > best.0 {
                best = (score, number);
            }
        }
        best.1
    });
    Found {
        path: file.path.clone(),
        line,
        score: candidate.score(),
        symbol: catalog.within(candidate.file, line),
        snippet: headline(text.lines().nth(line - 1).unwrap_or_default(), MAX_SNIPPET_CHARACTERS),
        signals: Signal::ALL
            .iter()
            .map(|signal| (signal.1, candidate[signal.0]))
            .filter(|(_, value)| *value > 0.0)
            .collect(),
    }
}
