//! Picks from a long text the passages that bear on a question.

use std::collections::{BTreeSet, HashMap};

use rust_stemmers::{Algorithm, Stemmer};

use crate::text::cut;
use crate::{Passage, passages};

const MAX_TERMS: usize = 64;
const FILLERS: &[&str] = &[
    "a", "an", "and", "are", "be", "can", "do", "does", "for", "how", "i", "in", "is", "it", "of", "on", "or", "the",
    "to", "what", "when", "where", "which", "why", "with",
];

/// At most `max_bytes` of `text`: all if it fits, else the best passages in their own order, else its start.
/// `[…]` stands where something was left out.
pub fn excerpt(text: &str, question: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let passages = passages(text, (max_bytes / 3).clamp(40, 1500));
    let scores = scores(&passages, question);
    let mut ranked: Vec<usize> = (0..passages.len()).filter(|&index| scores[index] > 0.0).collect();
    ranked.sort_by(|&one, &other| scores[other].total_cmp(&scores[one]));
    let end = "\n\n[…]";
    let mut room = max_bytes.saturating_sub(end.len());
    let mut chosen = BTreeSet::new();
    for index in ranked {
        let passage = &passages[index];
        if let Some(left) = room.checked_sub(gap(passage).len() + passage.text.len() + 2) {
            room = left;
            chosen.insert(index);
        }
    }
    if chosen.is_empty() {
        return cut(&format!("{}{end}", cut(text, room)), max_bytes).to_owned();
    }
    let part = |&index: &usize| match index.checked_sub(1) {
        Some(before) if !chosen.contains(&before) => gap(&passages[index]) + &passages[index].text,
        _ => passages[index].text.clone(),
    };
    let parts: Vec<String> = chosen.iter().map(part).collect();
    parts.join("\n\n") + if chosen.contains(&(passages.len() - 1)) { "" } else { end }
}

/// Says where the text goes on, unless the passage does.
fn gap(passage: &Passage) -> String {
    match passage.heading.as_str() {
        heading if heading.is_empty() || passage.text.starts_with('#') => "[…]\n\n".into(),
        heading => format!("[…] ({heading})\n\n"),
    }
}

/// BM25, in which a heading's words count twice.
#[expect(clippy::cast_precision_loss, reason = "counts of words")]
fn scores(passages: &[Passage], question: &str) -> Vec<f64> {
    let stemmer = Stemmer::create(Algorithm::English);
    let wanted = words(question).filter(|word| !FILLERS.contains(&word.as_str())).take(MAX_TERMS);
    let terms = Vec::from_iter(wanted.map(|word| stemmer.stem(&word).into_owned()).collect::<BTreeSet<_>>());
    let mut term_of = HashMap::new();
    let mut count = |passage: &Passage| {
        let mut counts = vec![0.0; terms.len()];
        for word in words(&passage.heading).chain(words(&passage.heading)).chain(words(&passage.text)) {
            let find = |word: &String| terms.binary_search(&stemmer.stem(word).into_owned()).ok();
            if let Some(term) = *term_of.entry(word).or_insert_with_key(find) {
                counts[term] += 1.0;
            }
        }
        counts
    };
    let counts: Vec<Vec<f64>> = passages.iter().map(&mut count).collect();
    let total = passages.len() as f64;
    let usual_length = passages.iter().map(|passage| passage.text.len()).sum::<usize>() as f64 / total;
    let rarity = |term: usize| {
        let having = counts.iter().filter(|counts| counts[term] > 0.0).count() as f64;
        ((total - having + 0.5) / (having + 0.5)).ln_1p()
    };
    let rarities: Vec<f64> = (0..terms.len()).map(rarity).collect();
    let score = |(passage, counts): (&Passage, &Vec<f64>)| {
        let damping = 0.6 + 0.6 * passage.text.len() as f64 / usual_length;
        counts.iter().zip(&rarities).map(|(count, rarity)| rarity * count / (count + damping)).sum()
    };
    passages.iter().zip(&counts).map(score).collect()
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|char: char| !char.is_alphanumeric())
        .filter(|word| (1..=64).contains(&word.len()))
        .map(str::to_lowercase)
}
