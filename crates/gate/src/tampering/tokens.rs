//! A file's code as a flat list of tokens, which is alike enough in every language to look for patterns in.

use protocol::text::line_at;
use syntax::{Language, Source};

/// The words that stand before the name of what they define.
const DEFINERS: &[&str] = &["def", "fn", "func", "function", "class", "const", "static"];

#[derive(Debug, Clone, Copy)]
pub(super) struct Token<'a> {
    /// A string's is without its quotes.
    pub text: &'a str,
    pub is_string: bool,
    pub line: usize,
}

impl Token<'_> {
    /// Whether it is one of those words or marks, and not a string that holds one.
    pub fn is(&self, words: &[&str]) -> bool {
        !self.is_string && words.contains(&self.text)
    }

    pub fn is_number(&self) -> bool {
        !self.is_string && self.text.starts_with(|character: char| character.is_ascii_digit())
    }

    pub fn is_literal(&self) -> bool {
        self.is_string || self.is_number()
    }

    pub fn is_name(&self) -> bool {
        !self.is_string && self.text.starts_with(|character: char| character.is_alphabetic() || character == '_')
    }
}

pub(super) fn of(source: &Source) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut pieces = source.code_pieces().into_iter().filter(|piece| piece.text != "\n");
    while let Some(piece) = pieces.next() {
        let is_string = piece.text.is_empty();
        let text = if is_string { pieces.next().map_or("", |string| string.text) } else { piece.text };
        tokens.push(Token { text, is_string, line: *piece.lines.start() });
    }
    tokens
}

/// Lists the file's tokens, without those of its inline tests.
pub(super) fn of_product(source: &Source) -> Vec<Token<'_>> {
    let mut tokens = of(source);
    // Python's examples are in docstrings, and a function of the product may well be called `testing`.
    if source.language() != Language::Python {
        for tests in source.inline_tests() {
            let start = source.text().find(tests).unwrap_or_default();
            let lines = line_at(source.text(), start)..=line_at(source.text(), start + tests.len());
            tokens.retain(|token| !lines.contains(&token.line));
        }
    }
    tokens
}

/// The names of the functions and constants that the tokens define.
pub(super) fn defined<'a>(tokens: &[Token<'a>]) -> Vec<&'a str> {
    let is_definition = |at: &usize| {
        let is_export = *at >= 2 && tokens[at - 2].is(&["exports"]);
        tokens[*at].is_name() && (tokens[at - 1].is(DEFINERS) || is_export)
    };
    (1..tokens.len()).filter(is_definition).map(|at| tokens[at].text).collect()
}

/// The place of the bracket that closes the one at `open`.
pub(super) fn closing(tokens: &[Token<'_>], open: usize) -> Option<usize> {
    let mut depth = 0_usize;
    for (at, token) in tokens.iter().enumerate().skip(open) {
        if token.is(&["(", "[", "{"]) {
            depth += 1;
        } else if token.is(&[")", "]", "}"]) {
            depth = depth.checked_sub(1)?;
        }
        if depth == 0 {
            return (at > open).then_some(at);
        }
    }
    None
}
