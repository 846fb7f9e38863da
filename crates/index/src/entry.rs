//! All that is known of one blob, in the form in which it is stored.
//!
//! A search scans every entry's postings. That is a few milliseconds for a large project, and unlike an inverted
//! index it lets any set of blobs be a tree, with nothing to merge when one file changes.

use protocol::text::{decode, words};
use serde::{Deserialize, Serialize};
use syntax::facts::{self, Facts, Import};
use syntax::{Language, SymbolKind};

use crate::terms::{Splitter, Term};

pub const MAX_BYTES: u64 = 4 << 20;
const MAX_PARSED_BYTES: usize = 1 << 20;
const POSTING_BYTES: usize = 7;

/// Why a file is left out, or is known less well than others.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Limitation {
    Binary,
    Minified,
    Huge,
    Secret,
    Link,
    Unreadable,
    OddName,
    Repository,
    Generated,
    NotUtf8,
    Unparsed,
}

impl Limitation {
    pub fn excludes(self) -> bool {
        !matches!(self, Self::Generated | Self::NotUtf8 | Self::Unparsed)
    }

    pub fn consequence(self) -> &'static str {
        match self {
            Self::Binary => "skipped as binary",
            Self::Minified => "skipped as minified",
            Self::Huge => "skipped as larger than 4 MiB",
            Self::Secret => "skipped as secret",
            Self::Link => "skipped as links",
            Self::Unreadable => "skipped as unreadable",
            Self::OddName => "skipped for names that are not UTF-8",
            Self::Repository => "skipped as repositories of their own",
            Self::Generated => "ranked low as generated",
            Self::NotUtf8 => "read without the bytes that are not UTF-8",
            Self::Unparsed => "searched as text only, being too large or too tangled to parse",
        }
    }
}

/// The part of an entry that a search needs of every file.
#[derive(Default, Serialize, Deserialize)]
pub struct Head {
    pub limitation: Option<Limitation>,
    pub lines: usize,
    /// The number of terms in each chunk. Chunk `n + 1` is the lines that only symbol `n` has; chunk 0 is the rest.
    pub lengths: Vec<u32>,
    pub imports: Vec<Import>,
    postings: usize,
}

/// The bytes are the head, the postings in the order of their terms, and the facts.
pub struct Entry {
    pub head: Head,
    bytes: Vec<u8>,
    start: usize,
}

#[derive(Clone, Copy)]
pub struct Posting {
    pub term: Term,
    pub chunk: u16,
    pub count: u8,
}

impl Entry {
    pub fn decode(bytes: Vec<u8>) -> Option<Self> {
        let (head, rest) = postcard::take_from_bytes::<Head>(&bytes).ok()?;
        let start = bytes.len() - rest.len();
        (head.postings <= rest.len()).then_some(Self { head, bytes, start })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn postings(&self) -> impl Iterator<Item = Posting> {
        let (postings, _) = self.bytes[self.start..][..self.head.postings].as_chunks::<POSTING_BYTES>();
        postings.iter().map(|&[term @ .., low, high, count]| Posting {
            term: Term(u32::from_le_bytes(term)),
            chunk: u16::from_le_bytes([low, high]),
            count,
        })
    }

    pub fn facts(&self) -> Facts {
        postcard::from_bytes(&self.bytes[self.start + self.head.postings..]).unwrap_or_default()
    }

    pub fn of(content: &[u8], language: Option<Language>, splitter: &mut Splitter) -> Self {
        let is_utf16 = matches!(content, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
        let is_binary = !is_utf16 && content[..content.len().min(8000)].contains(&0);
        let mut text = if is_binary { String::new() } else { decode(content) };
        let lines = text.lines().count();
        let mut limitation = if is_binary { Some(Limitation::Binary) } else { flaw_of(&text, lines, language) };
        if limitation.is_some_and(Limitation::excludes) {
            return Self::encode(Head { limitation, ..Head::default() }, &[], &Facts::default());
        }
        if language.is_some() {
            // The facts quote signatures and comments, and are stored. A mask moves no line.
            secrets::Secrets::default().hide(&mut text);
        }
        let read =
            language.map(|language| (text.len() <= MAX_PARSED_BYTES).then(|| facts::read(language, &text)).flatten());
        limitation = limitation.or(matches!(read, Some(None)).then_some(Limitation::Unparsed));
        limitation = limitation.or((!is_utf16 && str::from_utf8(content).is_err()).then_some(Limitation::NotUtf8));
        let (facts, imports) = read.flatten().unwrap_or_default();
        let (postings, lengths) = postings(&text, lines, &facts, splitter);
        Self::encode(Head { limitation, lines, lengths, imports, postings: postings.len() }, &postings, &facts)
    }

    fn encode(head: Head, postings: &[u8], facts: &Facts) -> Self {
        let [first, last] = [postcard::to_allocvec(&head), postcard::to_allocvec(facts)]
            .map(|bytes| bytes.expect("plain data can be written to memory"));
        Self { head, start: first.len(), bytes: [&first, postings, &last].concat() }
    }
}

fn flaw_of(text: &str, lines: usize, language: Option<Language>) -> Option<Limitation> {
    // Prose may have a paragraph on each line.
    let longest_average = if language.is_some() { 300 } else { 2000 };
    let says_generated = |line: &str| {
        let line = line.to_lowercase();
        !line.starts_with(char::is_alphabetic)
            && (line.contains("@generated") || (line.contains("generated") && line.contains("do not edit")))
    };
    if text.len() > 2000 && text.len() / lines.max(1) > longest_average {
        Some(Limitation::Minified)
    } else if language.is_none() && secrets::holds_private_key(text) {
        Some(Limitation::Secret)
    } else {
        // A licence may stand above the mark.
        let is_comment =
            |line: &&str| line.is_empty() || ["//", "#", "/*", " *"].iter().any(|opening| line.starts_with(opening));
        let mut header = text.lines().take(5).chain(text.lines().take(40).take_while(is_comment).skip(5));
        header.any(says_generated).then_some(Limitation::Generated)
    }
}

/// The chunk of each line, from line 1.
pub fn chunks(lines: usize, facts: &Facts) -> Vec<u16> {
    let mut chunks = vec![0; lines];
    for (symbol, chunk) in facts.symbols.iter().zip(1..=u16::MAX) {
        if symbol.kind != SymbolKind::Variable
            && let Some(own) = chunks.get_mut(symbol.first_line - 1..symbol.last_line.min(lines))
        {
            own.fill(chunk);
        }
    }
    chunks
}

fn postings(text: &str, lines: usize, facts: &Facts, splitter: &mut Splitter) -> (Vec<u8>, Vec<u32>) {
    let mut lengths = vec![0_u32; facts.symbols.len().min(u16::MAX.into()) + 1];
    let mut all = Vec::with_capacity(text.len() / 6);
    let pair = |term: Term, chunk: u16| u64::from(term.0) << 16 | u64::from(chunk);
    for (line, chunk) in text.lines().zip(chunks(lines, facts)) {
        for word in words(line) {
            for term in splitter.terms(word) {
                all.push(pair(*term, chunk));
                lengths[usize::from(chunk)] += 1;
            }
        }
    }
    for (symbol, chunk) in facts.symbols.iter().zip(1..=u16::MAX) {
        all.extend(splitter.terms(&symbol.name).iter().map(|term| pair(term.in_name(), chunk)));
        all.push(pair(Term::defining(&symbol.name), chunk));
        if let Some((owners, _)) = symbol.qualified.rsplit_once('.') {
            let with_owner = &symbol.qualified[owners.rfind('.').map_or(0, |dot| dot + 1)..];
            all.push(pair(Term::defining(with_owner), chunk));
        }
    }
    all.sort_unstable();
    let mut postings = Vec::new();
    for run in all.chunk_by(u64::eq) {
        let [low, high, term @ .., _, _] = run[0].to_le_bytes();
        postings.extend(term);
        postings.extend([low, high, u8::try_from(run.len()).unwrap_or(u8::MAX)]);
    }
    (postings, lengths)
}
