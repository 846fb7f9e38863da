//! Search by meaning: pieces of files are embedded, and the vectors are kept by blob and model.

use std::ops::Range;

use model::{Embed, Notices};
use protocol::Problem;
use protocol::text::{clip, count};

use super::{Candidate, Found, Signal, places, rank, scale, sort};
use crate::build::Progress;
use crate::catalog::Catalog;
use crate::graph::ImportGraph;
use crate::store::Key;

/// A search stops embedding further files after this many pieces, since a large project would take hours on a CPU.
const NEW_PIECES: usize = 600;
/// A piece ends at the next symbol once it has the first number of bytes, and anywhere once it has the second.
const PIECE_BYTES: Range<usize> = 200..1000;
/// Larger files are cut into longer pieces, of which the start is embedded.
const MAX_PIECES: usize = 100;

pub struct SemanticResults {
    pub found: Vec<Found>,
    /// Says so if some files have no vectors yet.
    pub note: Option<String>,
}

/// Each piece's first line and vector.
type Vectors = Vec<(usize, Vec<f32>)>;

pub async fn search(
    imports: ImportGraph<'_>,
    query: &str,
    limit: usize,
    embedder: &dyn Embed,
    notices: Notices<'_>,
    progress: Progress<'_>,
) -> Result<SemanticResults, Problem> {
    let catalog = imports.catalog;
    let mut ranking = rank(imports, query);
    let asked = embedder.embed(&[clip(query, 2 * PIECE_BYTES.end).into_owned()], notices).await?.pop();
    let asked = asked.unwrap_or_default();
    let key = |candidate: &Candidate| Key::new(&["vectors", &catalog.files[candidate.file].blob, embedder.name()]);
    let mut planned = Vec::new();
    let mut total = 0;
    let mut left_out = 0;
    for (at, candidate) in ranking.candidates.iter_mut().enumerate() {
        let stored = catalog.store.get(&[key(candidate)]).pop().flatten();
        let stored = stored.and_then(|bytes| postcard::from_bytes::<Vectors>(&bytes).ok());
        match stored.filter(|vectors| vectors.iter().all(|(_, vector)| vector.len() == asked.len())) {
            Some(vectors) => compare(candidate, &vectors, &asked),
            None if total >= NEW_PIECES => left_out += 1,
            None => {
                let pieces = pieces(catalog, candidate.file);
                total += pieces.len();
                planned.push((at, pieces));
            }
        }
    }
    let mut done = 0;
    for (at, pieces) in planned.into_iter().filter(|(_, pieces)| !pieces.is_empty()) {
        let (lines, texts): (Vec<usize>, Vec<String>) = pieces.into_iter().unzip();
        let vectors: Vectors = lines.into_iter().zip(embedder.embed(&texts, notices).await?).collect();
        let candidate = &mut ranking.candidates[at];
        if is_unchanged(catalog, candidate.file) {
            catalog.store.put(&[(key(candidate), &postcard::to_allocvec(&vectors).map_err(Problem::fault)?)]);
        }
        compare(candidate, &vectors, &asked);
        done += texts.len();
        progress(done, total);
    }
    scale(&mut ranking.candidates, Signal::Meaning);
    // Even unrelated texts are somewhat alike, so only the top of the scale should count.
    ranking.candidates.iter_mut().for_each(|candidate| candidate[Signal::Meaning] = candidate[Signal::Meaning].powi(2));
    sort(&mut ranking.candidates);
    let note = format!("meaning is not known yet for {}; each search embeds some more", count(left_out, "file"));
    Ok(SemanticResults { found: places(catalog, &ranking, limit), note: (left_out > 0).then_some(note) })
}

/// The first line and the text of each.
fn pieces(catalog: &Catalog, file: usize) -> Vec<(usize, String)> {
    let text = catalog.text(&catalog.files[file].path).unwrap_or_default();
    let symbols = &catalog.facts(file).symbols;
    let least = text.len() / MAX_PIECES;
    let mut pieces: Vec<(usize, String)> = Vec::new();
    for (line, number) in text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty()) {
        let starts_symbol = symbols.binary_search_by_key(&number, |symbol| symbol.first_line).is_ok();
        let full = if starts_symbol { PIECE_BYTES.start } else { PIECE_BYTES.end };
        match pieces.last_mut().filter(|(_, piece)| piece.len() < full.max(least)) {
            Some((_, piece)) => piece.extend(["\n", line]),
            None => pieces.push((number, line.to_owned())),
        }
    }
    for (_, piece) in &mut pieces {
        piece.truncate(piece.floor_char_boundary(PIECE_BYTES.end));
    }
    pieces
}

/// Vectors of a file that was edited meanwhile must not be kept under its old blob.
fn is_unchanged(catalog: &Catalog, file: usize) -> bool {
    let about = &catalog.files[file];
    crate::build::content(&catalog.root, &about.path).is_ok_and(|bytes| crate::build::blob_id(&bytes) == about.blob)
}

fn compare(candidate: &mut Candidate, vectors: &Vectors, asked: &[f32]) {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let cosine = |vector: &[f32]| dot(vector, asked) / (dot(vector, vector) * dot(asked, asked)).sqrt();
    let alike = vectors.iter().map(|(line, vector)| (cosine(vector), *line)).filter(|(cosine, _)| *cosine > 0.0);
    if let Some((cosine, line)) = alike.max_by(|a, b| a.0.total_cmp(&b.0)) {
        candidate[Signal::Meaning] = cosine;
        candidate.line = candidate.line.or(Some(line));
    }
}
