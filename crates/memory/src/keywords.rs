//! Turns text into terms, and weighs how much of a query an entry's terms cover.
#![expect(clippy::cast_precision_loss, reason = "counts only make weights")]

use std::collections::HashSet;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

const MAX_TERM_BYTES: usize = 64;
const FILLERS: &str = "a about after again all also an and any are as at be because been before being both but by can \
    could did do does doing each even every for from had has have he her his how i if in instead into is it its just \
    me more my no nor not now of on once only or other our own s same she should so some still such t than that the \
    their them then there these they this those through to too until very was we were what when where whether which \
    while who why will with without would you your";
/// A small memory has too few entries to show that these words are common.
const COMMON_WORDS: &str = "add bug call change check code error fail failure file fix function get give go implement \
    js make new one py return rs run set src step test ts two update use value work";
const COMMONPLACE_WEIGHT: f32 = 0.3;
/// An entry with more terms than this shares more with any query by chance.
const USUAL_TERMS: f32 = 30.0;
/// A query of N terms must share this many times the root of N.
const SHARED_PER_ROOT: f32 = 1.0;
/// A share of the query that is enough however short the query, and however long the entry.
const NEARLY_ALL: f32 = 0.85;

static IS_FILLER: LazyLock<HashSet<&str>> = LazyLock::new(|| FILLERS.split(' ').collect());
static IS_COMMONPLACE: LazyLock<Terms> = LazyLock::new(|| Terms::of(COMMON_WORDS));

/// Stems in lower case, sorted and distinct. They hold only letters and digits, so no store can read syntax in them.
///
/// Terms are stored, so a change to how they are made needs a migration.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Terms(Vec<String>);

impl Terms {
    /// An identifier counts whole and in its parts.
    pub fn of(text: &str) -> Self {
        let stemmer = Stemmer::create(Algorithm::English);
        let mut words = Vec::new();
        for identifier in protocol::text::words(text) {
            let parts = parts(identifier);
            if parts.len() > 1 {
                words.push(parts.concat());
            }
            words.extend(parts);
        }
        words.retain(|word| word.len() <= MAX_TERM_BYTES && !IS_FILLER.contains(word.as_str()));
        let mut terms: Vec<_> = words.iter().map(|word| stemmer.stem(word).into_owned()).collect();
        terms.sort_unstable();
        terms.dedup();
        Self(terms)
    }

    pub fn from_stored(stored: &str) -> Self {
        Self(stored.split(' ').filter(|term| !term.is_empty()).map(str::to_owned).collect())
    }

    pub fn stored(&self) -> String {
        self.0.join(" ")
    }

    pub fn all(&self) -> &[String] {
        &self.0
    }

    pub fn has(&self, term: &str) -> bool {
        self.position(term).is_some()
    }

    pub fn position(&self, term: &str) -> Option<usize> {
        self.0.binary_search_by(|own| own.as_str().cmp(term)).ok()
    }

    /// The share of the terms of either that both have.
    pub fn similarity(&self, other: &Self) -> f32 {
        let shared = self.0.iter().filter(|term| other.has(term)).count();
        shared as f32 / (self.0.len() + other.0.len() - shared).max(1) as f32
    }
}

/// Splits at underscores and at changes of case: `HTTPServer_v2` is `http`, `server`, `v2`.
fn parts(identifier: &str) -> Vec<String> {
    let letters: Vec<char> = identifier.chars().collect();
    let mut spaced = String::new();
    for (at, &letter) in letters.iter().enumerate() {
        // The last capital of an acronym starts the next word, unless all that follows is a plural's `s`.
        let starts_word =
            || letters.get(at + 1..at + 3).is_some_and(|next| next.iter().all(|letter| letter.is_lowercase()));
        if letter == '_' || (at > 0 && letter.is_uppercase() && (letters[at - 1].is_lowercase() || starts_word())) {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase().filter(|character| character.is_alphanumeric()));
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// How many entries there are in the scopes searched, and how many of them have each term of a query.
pub struct TermCounts {
    pub entries: u64,
    pub with_term: Vec<u64>,
}

pub struct Keyword<'a> {
    pub term: &'a str,
    /// The keywords of a query weigh 1 together.
    pub weight: f32,
}

/// A query's terms, the weightiest first.
pub struct Keywords<'a> {
    pub all: Vec<Keyword<'a>>,
    /// The number of terms, in which common words count for less.
    size: f32,
}

impl<'a> Keywords<'a> {
    pub fn weigh(terms: &'a Terms, term_counts: &TermCounts) -> Self {
        let interest = |term: &str| if IS_COMMONPLACE.has(term) { COMMONPLACE_WEIGHT } else { 1.0 };
        // The constant keeps a handful of entries from making every known word look common.
        let rarity = |count: u64| (1.0 + (term_counts.entries as f32 + 20.0) / count.max(1) as f32).ln();
        let weigh = |(term, &count): (&'a String, &u64)| Keyword { term, weight: interest(term) * rarity(count) };
        let mut all: Vec<_> = terms.0.iter().zip(&term_counts.with_term).map(weigh).collect();
        let total: f32 = all.iter().map(|keyword| keyword.weight).sum();
        for keyword in &mut all {
            keyword.weight /= total;
        }
        all.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        Self { size: terms.0.iter().map(|term| interest(term)).sum(), all }
    }

    /// The share of the query's weight that these terms have.
    pub fn coverage(&self, terms: &Terms) -> f32 {
        self.all.iter().filter(|keyword| terms.has(keyword.term)).map(|keyword| keyword.weight).sum()
    }

    pub fn is_covered_by(&self, terms: &Terms) -> bool {
        self.coverage(terms) >= NEARLY_ALL
    }

    /// How much the query and these terms share. From 1 on, that is more than chance explains.
    pub fn strength(&self, terms: &Terms) -> f32 {
        let length = (terms.0.len() as f32 / USUAL_TERMS).max(1.0);
        self.coverage(terms) / (SHARED_PER_ROOT * (length / self.size).sqrt()).min(NEARLY_ALL)
    }
}

#[cfg(test)]
mod tests {
    use super::Terms;

    #[test]
    fn identifiers_are_split_and_words_are_stemmed() {
        for (text, terms) in [
            ("parseHTTPHeader", "header http pars parsehttphead"),
            ("parse_http_header", "header http pars parsehttphead"),
            ("The URLs were retried", "retri url"),
            ("__init__ utf8 404", "404 init utf8"),
            ("\"a\" OR b* NEAR(Größe) -- ';", "b größe near"),
            ("_ ... \0", ""),
        ] {
            assert_eq!(Terms::of(text).stored(), terms, "{text}");
        }
    }
}
