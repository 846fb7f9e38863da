//! Puts code into a file at the points that its syntax allows.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use syntax::{InsertionPoint, Language, Source};

pub(crate) struct Insertions<'a> {
    source: &'a Source,
    pieces: Vec<(usize, Order, String)>,
    /// The end of each stretch that a piece replaces, by its start.
    replaced: HashMap<usize, usize>,
}

/// Decides between pieces that go to the same byte.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Order {
    /// What was opened last is closed first.
    Close(Reverse<usize>),
    Prelude,
    /// What is closed last is opened first.
    Open(Reverse<usize>),
}

impl<'a> Insertions<'a> {
    pub fn new(source: &'a Source) -> Self {
        Self { source, pieces: Vec::new(), replaced: HashMap::new() }
    }

    pub fn language(&self) -> Language {
        self.source.language()
    }

    /// Definitions that the file's own code may use.
    pub fn prelude(&mut self, text: String) {
        let at = if matches!(self.language(), Language::C | Language::Cpp) { 0 } else { self.source.start_of_code() };
        self.pieces.push((at, Order::Prelude, text));
    }

    pub fn append(&mut self, text: String) {
        self.pieces.push((self.source.text().len(), Order::Open(Reverse(0)), text));
    }

    /// A statement that runs just before the one at that byte.
    pub fn statement(&mut self, at: usize, statement: &str) {
        let lead = self.source.text()[..at].rsplit('\n').next().unwrap_or_default();
        let text = match self.language() {
            Language::Python if lead.trim().is_empty() => format!("{statement}\n{lead}"),
            Language::Python => format!("{statement}; "),
            _ => format!("{statement} "),
        };
        self.pieces.push((at, Order::Open(Reverse(usize::MAX)), text));
    }

    pub fn around(&mut self, range: &Range<usize>, opening: String, closing: &str) {
        self.pieces.push((range.start, Order::Open(Reverse(range.end)), opening));
        self.pieces.push((range.end, Order::Close(Reverse(range.start)), closing.to_owned()));
    }

    /// No other piece may go into that range.
    pub fn replace(&mut self, range: &Range<usize>, text: &str) {
        self.pieces.push((range.start, Order::Open(Reverse(0)), text.to_owned()));
        self.replaced.insert(range.start, range.end);
    }

    /// Inserts a statement that runs first at that point, which must not be an expression.
    pub fn before(&mut self, point: &InsertionPoint, statement: &str) {
        match point {
            InsertionPoint::Statement(at) | InsertionPoint::Declaration(at) => self.statement(*at, statement),
            InsertionPoint::Branch(range) | InsertionPoint::Expression(range) => {
                self.around(range, format!("{{ {statement} "), " }");
            }
        }
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        self.pieces.sort_by(|one, other| (one.0, &one.1).cmp(&(other.0, &other.1)));
        let original = self.source.text();
        let mut text = String::new();
        let mut copied = 0;
        for (at, _, piece) in &self.pieces {
            text += &original[copied..*at];
            text += piece;
            copied = self.replaced.get(at).copied().unwrap_or(*at);
        }
        (text + &original[copied..]).into_bytes()
    }
}
