//! Turns text into search terms. An identifier counts whole and in its parts: `parseDate` is `parsedate`, `pars`,
//! `date`.

use std::ops::Range;

use foldhash::HashMap;
use rust_stemmers::{Algorithm, Stemmer};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Longer words are data, such as hashes.
const MAX_WORD_BYTES: usize = 80;
/// The memory of split words starts afresh at this size.
const MAX_KNOWN: usize = 1 << 17;

/// A hash. The few that collide only blur a score.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(pub u32);

impl Term {
    fn hashed(text: &str, seed: u64) -> Self {
        Self((xxh3_64_with_seed(text.as_bytes(), seed) >> 32) as u32)
    }

    /// Makes the term which says that a symbol of exactly this name, or `Owner.name`, is defined.
    pub fn defining(name: &str) -> Self {
        Self::hashed(name, 1)
    }

    /// Makes the term which says that this term is part of a symbol's name.
    pub fn in_name(self) -> Self {
        Self(!self.0)
    }
}

/// Remembers the words that it has split, since stemming is slow and code repeats itself.
pub struct Splitter {
    stemmer: Stemmer,
    known: HashMap<u64, Range<usize>>,
    terms: Vec<Term>,
}

impl Splitter {
    pub fn new() -> Self {
        Self { stemmer: Stemmer::create(Algorithm::English), known: HashMap::default(), terms: Vec::new() }
    }

    pub fn terms(&mut self, word: &str) -> &[Term] {
        if word.len() < 2 || word.len() > MAX_WORD_BYTES {
            return &[];
        }
        if self.known.len() >= MAX_KNOWN {
            self.known.clear();
            self.terms.clear();
        }
        let range = self.known.entry(xxh3_64_with_seed(word.as_bytes(), 0)).or_insert_with(|| {
            let start = self.terms.len();
            let parts = parts(word);
            let stem = |part: &str| match part.to_lowercase() {
                english if english.is_ascii() => Term::hashed(&self.stemmer.stem(&english), 0),
                other => Term::hashed(&other, 0),
            };
            self.terms.extend(parts.iter().filter(|part| part.len() > 1).map(|part| stem(part)));
            if parts.len() > 1 {
                self.terms.push(stem(&parts.concat()));
            }
            start..self.terms.len()
        });
        &self.terms[range.clone()]
    }
}

/// Splits at underscores and at changes of case: `HTTPServer_v2` is `HTTP`, `Server` and `v2`. Scripts that are
/// written without spaces are split into characters.
pub fn parts(word: &str) -> Vec<&str> {
    let is_unspaced = |character: char| matches!(character, '\u{3040}'..='\u{9fff}');
    let mut parts = Vec::new();
    for piece in word.split('_').filter(|piece| !piece.is_empty()) {
        let mut start = 0;
        let mut before = '_';
        let mut characters = piece.char_indices().peekable();
        while let Some((at, character)) = characters.next() {
            let leads_word = characters.peek().is_some_and(|(next_at, next)| {
                // The plural of an acronym, as in `URLs`, starts no word.
                next.is_lowercase() && &piece[*next_at..] != "s"
            });
            let turns = character.is_uppercase() && (!before.is_uppercase() || leads_word);
            if at > start && (turns || is_unspaced(character) || is_unspaced(before)) {
                parts.push(&piece[start..at]);
                start = at;
            }
            before = character;
        }
        parts.push(&piece[start..]);
    }
    parts
}
