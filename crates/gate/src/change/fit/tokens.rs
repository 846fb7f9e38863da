//! Code as a list of tokens, each with its class, without comments and imports.

use std::collections::HashSet;

use protocol::text::{headline, line_at, words};
use syntax::Source;

const OPERATORS: &[&str] = &[
    "+", "-", "*", "/", "//", "%", "**", "<", "<=", ">", ">=", "==", "!=", "===", "!==", "+=", "-=", "*=", "/=", "<<",
    ">>", "&&", "||", "and", "or", "not",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    /// An identifier or a keyword.
    Word,
    Number,
    /// The inside of a string.
    Text,
    Truth,
    Operator,
    Punctuation,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Token {
    pub class: Class,
    pub text: String,
    /// The line is counted from 1.
    pub line: usize,
}

impl Token {
    fn new(text: &str, is_string: bool, line: usize) -> Self {
        let class = if is_string {
            Class::Text
        } else if OPERATORS.contains(&text) {
            Class::Operator
        } else if matches!(text, "true" | "false" | "True" | "False") {
            Class::Truth
        } else if text.starts_with(|first: char| first.is_ascii_digit()) {
            Class::Number
        } else if words(text).next() == Some(text) {
            Class::Word
        } else {
            Class::Punctuation
        };
        Self { class, text: text.to_owned(), line }
    }

    /// Whether it is that keyword or symbol, and no string that says the same.
    pub fn is(&self, text: &str) -> bool {
        self.class != Class::Text && self.text == text
    }
}

/// A value or a name, for a message.
pub(super) fn quoted(text: &str) -> String {
    format!("`{}`", headline(text, 60))
}

pub(super) fn of(path: &str, text: &str) -> Vec<Token> {
    let Some(source) = Source::parse(path, text) else { return without_grammar(text) };
    let mut imports = HashSet::new();
    for import in source.imports() {
        let first = line_at(text, import.start);
        imports.extend(first..first + text[import].lines().count());
    }
    let mut tokens = Vec::new();
    let mut is_string = false;
    for piece in source.code_pieces().into_iter().filter(|piece| !imports.contains(piece.lines.start())) {
        // An empty piece stands before each string.
        if piece.text.is_empty() && !is_string {
            is_string = true;
        } else {
            tokens.push(Token::new(piece.text, std::mem::take(&mut is_string), *piece.lines.start()));
        }
    }
    tokens
}

/// Words, runs of symbols, and what stands between double quotes on one line.
fn without_grammar(text: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    for (at, line) in text.lines().enumerate() {
        if line.trim_start().starts_with('#') || line.trim_start().starts_with("//") {
            continue;
        }
        for (number, part) in line.split('"').enumerate() {
            if number % 2 == 1 {
                tokens.push(Token::new(part, true, at + 1));
                continue;
            }
            let characters: Vec<char> = part.chars().collect();
            let is_of_word = |character: &char| character.is_alphanumeric() || *character == '_';
            let is_of_operator = |character: &char| "+-*/%<>=!&|".contains(*character);
            let belong_together = |one: &char, next: &char| {
                (is_of_word(one) && is_of_word(next)) || (is_of_operator(one) && is_of_operator(next))
            };
            let runs = characters.chunk_by(belong_together).filter(|run| !run[0].is_whitespace());
            tokens.extend(runs.map(|run| Token::new(&String::from_iter(run), false, at + 1)));
        }
    }
    tokens
}
