//! Decides which candidates are good enough to show, and in what order.

use std::collections::HashMap;

use crate::keywords::Keywords;
use crate::meaning::QueryVector;
use crate::store::Stored;
use crate::{Hit, Query};

/// The least score that is shown, before the penalty for changed files.
const MIN_SCORE: f32 = 0.40;
/// The score that keywords of strength 1 add to a similarity in meaning.
const KEYWORD_SHARE: f32 = 0.2;
/// An entry whose files have all changed loses this share of its score, and half of it for any change at all.
const STALE_PENALTY: f32 = 0.3;
const SAME_TERMS: f32 = 0.8;
const SAME_MEANING: f32 = 0.95;

/// Keywords cannot lift an entry that is less like the query than this, short of covering all of it.
pub const MIN_SIMILARITY: f32 = 0.2;

pub fn rank(candidates: &[Stored], keywords: &Keywords, meaning: Option<&QueryVector>, query: &Query) -> Vec<Hit> {
    let mut known = HashMap::new();
    let mut ranked = Vec::new();
    for candidate in candidates {
        let Some(relevance) = relevance(candidate, keywords, meaning) else { continue };
        let files = &candidate.entry.files;
        let changed =
            files.iter().filter(|&file| !*known.entry(file).or_insert_with(|| (query.is_current)(&file.0, &file.1)));
        let changed = changed.count();
        ranked.push((candidate, squash(relevance) * freshness(changed, files.len()), changed > 0));
    }
    ranked.sort_by(|(a, a_score, _), (b, b_score, _)| {
        b_score.total_cmp(a_score).then(b.entry.at.cmp(&a.entry.at)).then(a.entry.id.cmp(&b.entry.id))
    });
    let mut shown: Vec<(&Stored, f32, bool)> = Vec::new();
    for next in ranked {
        if shown.len() < query.limit && !shown.iter().any(|(earlier, ..)| repeats(earlier, next.0, meaning)) {
            shown.push(next);
        }
    }
    shown.into_iter().map(|(stored, score, stale)| Hit { entry: stored.entry.clone(), score, stale }).collect()
}

/// `None` for a weak match.
fn relevance(candidate: &Stored, keywords: &Keywords, meaning: Option<&QueryVector>) -> Option<f32> {
    let strength = keywords.strength(&candidate.terms);
    let Some((meaning, vector)) = meaning.zip(candidate.vector.as_ref()) else {
        return (strength >= 1.0).then(|| MIN_SCORE * strength.sqrt());
    };
    let similarity = meaning.similarity(&meaning.vector, vector);
    // Below 1, chance explains the shared words, and one word in another sense would lift an unrelated entry.
    let both = similarity + KEYWORD_SHARE * strength * strength.min(1.0);
    // An identifier or an error code means little to a model, but whoever asks for just that wants where it occurs.
    let is_good = (both >= MIN_SCORE && similarity >= MIN_SIMILARITY) || keywords.is_covered_by(&candidate.terms);
    is_good.then(|| both.max(MIN_SCORE))
}

/// Keeps the order and the bar, and stays below 1.
fn squash(relevance: f32) -> f32 {
    1.0 - MIN_SCORE * (1.0 - MIN_SCORE) / relevance
}

#[expect(clippy::cast_precision_loss, reason = "an entry has few files")]
fn freshness(changed: usize, files: usize) -> f32 {
    if changed == 0 { 1.0 } else { 1.0 - STALE_PENALTY * f32::midpoint(1.0, changed as f32 / files as f32) }
}

fn repeats(a: &Stored, b: &Stored, meaning: Option<&QueryVector>) -> bool {
    let vectors = meaning.zip(a.vector.as_ref().zip(b.vector.as_ref()));
    a.terms.similarity(&b.terms) >= SAME_TERMS
        || vectors.is_some_and(|(meaning, (a, b))| meaning.similarity(a, b) >= SAME_MEANING)
}
