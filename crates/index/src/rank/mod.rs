//! Ranks files for a query by a weighted sum of signals, each from 0 to about 1. No signal knows a project.

pub mod comments;
#[cfg(feature = "semantic")]
pub mod meaning;
mod mentions;
mod query;
mod reading;
mod text;

use foldhash::HashMap;
use rayon::prelude::*;

#[cfg(feature = "semantic")]
pub use self::meaning::SemanticResults;
pub use self::query::MAX_QUERY_BYTES;
use self::query::Query;
use crate::catalog::Catalog;
use crate::graph::ImportGraph;
use crate::paths;
use crate::terms::{Splitter, Term};

/// This many of the best files are read for quotations.
const READ: usize = 40;

/// The best place in one file.
#[derive(Debug, Clone, PartialEq)]
pub struct Found {
    pub path: String,
    pub line: usize,
    /// A score compares only with others of the same search.
    pub score: f32,
    /// The qualified name of the symbol around the line.
    pub symbol: Option<String>,
    /// The line's text.
    pub snippet: String,
    /// The signals that spoke for the file, before weighting.
    pub signals: Vec<(&'static str, f32)>,
}

#[derive(Clone, Copy)]
enum Signal {
    /// BM25 of the whole file.
    Text,
    /// BM25 of the whole file, for the query's first line alone.
    Title,
    /// BM25 of its best function or class.
    Chunk,
    /// The words in the name of one of its symbols.
    Name,
    /// The query has a name that the file defines.
    Defined,
    /// The words in its path.
    Path,
    /// The query has its path or module.
    Mention,
    Frame,
    Quoted,
    Graph,
    /// The file is code, and no test, example or copy of another project's.
    Product,
    /// The file's length, of which BM25 takes too much away.
    Size,
    /// The query is nothing but its path or a name that it defines.
    Exact,
    Meaning,
}

impl Signal {
    /// The signals, with their names and weights. The last two weights are chosen; the others are fitted to bug
    /// reports.
    const ALL: [(Self, &str, f32); 14] = [
        (Self::Text, "text", 1.0),
        (Self::Title, "title", 1.1),
        (Self::Chunk, "chunk", 0.8),
        (Self::Name, "name", 1.1),
        (Self::Defined, "defined", 1.2),
        (Self::Path, "path", 0.7),
        (Self::Mention, "mention", 0.7),
        (Self::Frame, "frame", 0.8),
        (Self::Quoted, "quoted", 0.6),
        (Self::Graph, "graph", 0.4),
        (Self::Product, "product", 1.5),
        (Self::Size, "size", 0.5),
        (Self::Exact, "exact", 10.0),
        (Self::Meaning, "meaning", 4.0),
    ];
}

#[derive(Default)]
struct Candidate {
    file: usize,
    values: [f32; Signal::ALL.len()],
    /// The chunk that matches best.
    chunk: usize,
    /// The symbol whose name is the whole query.
    defines: Option<usize>,
    /// A line that the query points to.
    line: Option<usize>,
}

impl std::ops::Index<Signal> for Candidate {
    type Output = f32;

    fn index(&self, signal: Signal) -> &f32 {
        &self.values[signal as usize]
    }
}

impl std::ops::IndexMut<Signal> for Candidate {
    fn index_mut(&mut self, signal: Signal) -> &mut f32 {
        &mut self.values[signal as usize]
    }
}

impl Candidate {
    fn score(&self) -> f32 {
        Signal::ALL.iter().map(|&(signal, _, weight)| weight * self[signal]).sum()
    }

    /// The graph and a file's nature only order those that match in some other way.
    fn matches(&self) -> bool {
        use Signal::{Exact, Frame, Meaning, Mention, Path, Text};
        [Text, Path, Mention, Frame, Exact, Meaning].iter().any(|signal| self[*signal] > 0.0)
    }
}

/// Every file, with those that match first and in order.
pub struct Ranking {
    candidates: Vec<Candidate>,
    weights: HashMap<Term, f32>,
}

pub fn rank(imports: ImportGraph<'_>, query: &str) -> Ranking {
    let catalog = imports.catalog;
    let mut splitter = Splitter::new();
    let query = Query::read(query, &mut splitter);
    let (mut candidates, weights) = text::score(catalog, &query, &mut splitter);
    for signal in [Signal::Text, Signal::Title, Signal::Chunk, Signal::Name, Signal::Defined, Signal::Path] {
        scale(&mut candidates, signal);
    }
    mentions::score(imports, &query, &mut candidates);
    mentions::spread(imports, &mut candidates);
    for (candidate, file) in candidates.iter_mut().zip(&catalog.files) {
        let is_product =
            paths::is_program(&file.path) && !file.is_test && !file.is_generated && !paths::is_auxiliary(&file.path);
        candidate[Signal::Product] = is_product.into();
        candidate[Signal::Size] = (as_float(file.lines).ln_1p() / 10.0).min(1.0);
    }
    sort(&mut candidates);
    let read = candidates.iter().take(READ).take_while(|candidate| candidate.matches()).count();
    reading::score_quotations(catalog, &query, &mut candidates[..read]);
    sort(&mut candidates[..read]);
    Ranking { candidates, weights }
}

pub fn places(catalog: &Catalog, Ranking { candidates, weights }: &Ranking, limit: usize) -> Vec<Found> {
    let best = &candidates[..candidates.iter().take(limit).take_while(|candidate| candidate.matches()).count()];
    best.par_iter()
        .map_init(Splitter::new, |splitter, candidate| reading::place(catalog, candidate, weights, splitter))
        .collect()
}

/// Makes the best value 1.
fn scale(candidates: &mut [Candidate], signal: Signal) {
    let most = candidates.iter().map(|candidate| candidate[signal]).fold(f32::MIN_POSITIVE, f32::max);
    for candidate in candidates {
        candidate[signal] /= most;
    }
}

fn sort(candidates: &mut [Candidate]) {
    // No score is negative, so their bits are in their order.
    candidates.sort_by_cached_key(|candidate| {
        (std::cmp::Reverse((candidate.matches(), candidate.score().to_bits())), candidate.file)
    });
}

#[expect(clippy::cast_precision_loss, reason = "a score needs only the first digits of a count")]
fn as_float(count: usize) -> f32 {
    count as f32
}
