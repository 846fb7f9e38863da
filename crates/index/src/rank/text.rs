//! The signals that come from the postings: BM25 of files, chunks and paths, and the names that files define.

use foldhash::HashMap;
use protocol::text::words;
use rayon::prelude::*;

use super::query::{Query, TermUse};
use super::{Candidate, Signal, as_float};
use crate::catalog::Catalog;
use crate::entry::Entry;
use crate::paths;
use crate::terms::{Splitter, Term};

/// BM25's usual constants.
const K1: f32 = 1.2;
const B: f32 = 0.75;
/// How much more a word counts in the title than in the body.
const TITLE: f32 = 3.0;
/// How much a name counts that may be an ordinary word.
const PLAIN_NAME: f32 = 0.3;

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Text,
    InName,
    Defined,
}

struct QueryTerm {
    term: Term,
    field: Field,
    usage: TermUse,
}

/// A posting of the term at that position among the wanted.
struct Hit {
    wanted: usize,
    chunk: usize,
    count: f32,
}

/// A candidate for each file, and the weight of each of the query's terms.
pub fn score(catalog: &Catalog, query: &Query, splitter: &mut Splitter) -> (Vec<Candidate>, HashMap<Term, f32>) {
    let mut wanted = Vec::new();
    for (&term, &usage) in &query.terms {
        wanted.push(QueryTerm { term, field: Field::Text, usage });
        wanted.push(QueryTerm { term: term.in_name(), field: Field::InName, usage });
    }
    wanted.extend(query.names.iter().map(|(&term, &usage)| QueryTerm { term, field: Field::Defined, usage }));
    wanted.sort_by_key(|wanted| wanted.term);
    let hits = scan(&catalog.entries, &wanted);
    let mut files_with = vec![0; wanted.len()];
    hits.iter().flat_map(|hits| by_term(hits)).for_each(|run| files_with[run[0].wanted] += 1);
    let weigh = |(wanted, files): (&QueryTerm, usize)| match wanted.field {
        Field::Defined => {
            emphasis(wanted.usage) * if wanted.usage.as_code { 1.0 } else { PLAIN_NAME } / as_float(files).sqrt()
        }
        _ => emphasis(wanted.usage) * rarity(files, catalog.files.len()),
    };
    let weights: Vec<f32> = wanted.iter().zip(files_with).map(weigh).collect();
    let lengths = || catalog.entries.iter().map(|entry| &entry.head.lengths);
    let scoring = Scoring {
        wanted: &wanted,
        weights: &weights,
        file_length: mean(lengths().map(|lengths| lengths.iter().sum())),
        chunk_length: mean(lengths().flat_map(|lengths| &lengths[1..]).copied().filter(|length| *length > 0)),
        exact: query.only.iter().flat_map(|only| [(last(only, 2), 1.0), (last(only, 1), 0.4)]).collect(),
    };
    let mut candidates: Vec<Candidate> =
        hits.par_iter().enumerate().map(|(file, hits)| scoring.file(file, &catalog.entries[file], hits)).collect();
    score_paths(catalog, query, splitter, &mut candidates);
    let of_text = wanted.iter().zip(&weights).filter(|(wanted, _)| wanted.field == Field::Text);
    (candidates, of_text.map(|(wanted, weight)| (wanted.term, *weight)).collect())
}

fn scan(entries: &[Entry], wanted: &[QueryTerm]) -> Vec<Vec<Hit>> {
    // Most postings are turned away by one look at this table.
    let slot = |term: Term| (term.0 >> 16) as usize;
    let mut may_be_wanted = vec![false; 1 << 16];
    for wanted_term in wanted {
        may_be_wanted[slot(wanted_term.term)] = true;
    }
    let hits = entries.par_iter().map(|entry| {
        let hits = entry.postings().filter(|posting| may_be_wanted[slot(posting.term)]).filter_map(|posting| {
            let wanted = wanted.binary_search_by_key(&posting.term, |wanted| wanted.term).ok()?;
            Some(Hit { wanted, chunk: posting.chunk.into(), count: posting.count.into() })
        });
        hits.collect()
    });
    hits.collect()
}

struct Scoring<'a> {
    wanted: &'a [QueryTerm],
    weights: &'a [f32],
    file_length: f32,
    chunk_length: f32,
    /// The definitions that a query of one name asks for. What stands before the name may be a module, not its owner.
    exact: Vec<(Term, f32)>,
}

impl Scoring<'_> {
    fn file(&self, file: usize, entry: &Entry, hits: &[Hit]) -> Candidate {
        let lengths = &entry.head.lengths;
        let length = as_float(lengths.iter().sum::<u32>() as usize) / self.file_length;
        let mut candidate = Candidate { file, ..Candidate::default() };
        let mut chunks = vec![0.0; lengths.len()];
        let mut names = vec![0.0_f32; lengths.len()];
        for run in by_term(hits) {
            let wanted = &self.wanted[run[0].wanted];
            let weight = self.weights[run[0].wanted];
            let count: f32 = run.iter().map(|hit| hit.count).sum();
            match wanted.field {
                Field::Text => {
                    candidate[Signal::Text] += weight * saturated(count, length);
                    if wanted.usage.in_title {
                        candidate[Signal::Title] += weight * saturated(count, length);
                    }
                    for hit in run {
                        let length = as_float(lengths[hit.chunk] as usize) / self.chunk_length;
                        chunks[hit.chunk] += weight * saturated(hit.count, length);
                    }
                }
                Field::InName => {
                    for hit in run {
                        names[hit.chunk] += weight;
                    }
                }
                Field::Defined => {
                    candidate[Signal::Defined] = candidate[Signal::Defined].max(weight);
                    if let Some(&(_, exactness)) = self.exact.iter().find(|(term, _)| *term == wanted.term)
                        && exactness > candidate[Signal::Exact]
                    {
                        candidate[Signal::Exact] = exactness;
                        candidate.defines = run[0].chunk.checked_sub(1);
                    }
                }
            }
        }
        let best = chunks.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1));
        (candidate.chunk, candidate[Signal::Chunk]) = best.map(|(at, score)| (at, *score)).unwrap_or_default();
        candidate[Signal::Name] = names.iter().copied().fold(0.0, f32::max);
        candidate
    }
}

/// The words of a file's name count in full, and those of its folders by half.
fn score_paths(catalog: &Catalog, query: &Query, splitter: &mut Splitter, candidates: &mut [Candidate]) {
    let mut files_with: HashMap<Term, Vec<(usize, f32)>> = HashMap::default();
    for (number, file) in catalog.files.iter().enumerate() {
        for (part, share) in [(paths::stem(&file.path), 1.0), (paths::folder(&file.path), 0.5)] {
            for word in words(part) {
                for term in splitter.terms(word).iter().filter(|term| query.terms.contains_key(term)) {
                    let files = files_with.entry(*term).or_default();
                    if files.last().is_none_or(|(last, _)| *last != number) {
                        files.push((number, share));
                    }
                }
            }
        }
    }
    let mut files_with: Vec<_> = files_with.into_iter().collect();
    // Sums of floats depend on their order, and the ranking must not.
    files_with.sort_by_key(|(term, _)| *term);
    for (term, files) in files_with {
        let weight = emphasis(query.terms[&term]) * rarity(files.len(), catalog.files.len());
        for (file, share) in files {
            candidates[file][Signal::Path] += weight * share;
        }
    }
}

fn by_term(hits: &[Hit]) -> impl Iterator<Item = &[Hit]> {
    hits.chunk_by(|a, b| a.wanted == b.wanted)
}

fn emphasis(usage: TermUse) -> f32 {
    1.0 + f32::from(usage.times).ln() + if usage.in_title { TITLE - 1.0 } else { 0.0 }
}

pub fn rarity(files_with: usize, files: usize) -> f32 {
    ((as_float(files) + 1.0) / (as_float(files_with) + 0.5)).ln()
}

/// `length` is relative to the mean.
pub fn saturated(count: f32, length: f32) -> f32 {
    count * (K1 + 1.0) / (count + K1 * (1.0 - B + B * length))
}

fn mean(lengths: impl Iterator<Item = u32>) -> f32 {
    let (sum, count) = lengths.fold((0, 0), |(sum, count), length| (sum + length as usize, count + 1));
    as_float(sum.max(1)) / as_float(count.max(1))
}

fn last(name: &str, parts: usize) -> Term {
    Term::defining(name.rmatch_indices('.').nth(parts - 1).map_or(name, |(dot, _)| &name[dot + 1..]))
}
