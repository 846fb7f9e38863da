//! Code as a list of tokens, in which a string cannot be mistaken for a name.

use syntax::Source;

#[derive(Debug, Clone)]
pub(super) struct Token {
    pub text: String,
    pub is_string: bool,
    /// The line is counted from 1.
    pub line: usize,
}

impl Token {
    /// Whether it is that name, keyword or sign.
    pub fn is(&self, text: &str) -> bool {
        !self.is_string && self.text == text
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }
}

pub(super) fn of(source: &Source) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut is_string = false;
    for piece in source.code_pieces() {
        // An empty piece announces a string.
        if piece.text.is_empty() && !is_string {
            is_string = true;
        } else {
            tokens.push(Token { text: piece.text.to_owned(), is_string, line: *piece.lines.start() });
            is_string = false;
        }
    }
    tokens
}

/// The words and the single signs of a text that cannot be parsed.
pub(super) fn split(text: &str) -> Vec<&str> {
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    let mut parts = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let length = if is_in_word(first) {
            rest.find(|character| !is_in_word(character)).unwrap_or(rest.len())
        } else {
            first.len_utf8()
        };
        parts.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    parts
}

/// The text without its numbers, such as times, addresses and random ids.
pub(super) fn numberless(text: &str) -> String {
    let is_digit = |character: char| character.is_ascii_digit();
    let is_number = |word: &str| {
        word.starts_with(is_digit)
            || (word.contains(is_digit) && word.chars().all(|character| character.is_ascii_hexdigit()))
    };
    let mut words = split(text);
    words.retain(|word| !is_number(word));
    words.join(" ")
}

/// The token before the one at that position.
pub(super) fn previous(tokens: &[Token], at: usize) -> Option<&Token> {
    tokens.get(at.checked_sub(1)?)
}

/// The position of the `(` that is still open at that position.
pub(super) fn opening(tokens: &[Token], at: usize) -> Option<usize> {
    let mut depth = 0;
    tokens[..at].iter().rposition(|token| {
        depth += i32::from(token.is(")")) - i32::from(token.is("("));
        depth < 0
    })
}

/// The position of the `)` that closes the `(` at that position.
pub(super) fn closing(tokens: &[Token], at: usize) -> Option<usize> {
    let mut depth = 0;
    let offset = tokens[at..].iter().position(|token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth == 0
    });
    Some(at + offset?)
}

/// The first name of the chain that leads to that position: the `a` of `a(x).b.c`.
pub(super) fn chain_root(tokens: &[Token], mut at: usize) -> &Token {
    while at >= 2 && tokens[at - 1].is(".") {
        at -= 2;
        if tokens[at].is(")") {
            at = opening(tokens, at).map_or(at, |open| open.saturating_sub(1));
        }
    }
    &tokens[at]
}
