//! The first line of a symbol's documentation.

use protocol::text::headline;

pub const MAX_CHARACTERS: usize = 160;
const MAX_LINES: usize = 200;

/// Reads the documentation in the comments that end right above `start`, past attributes and decorators.
pub fn above(text: &str, start: usize) -> Option<String> {
    let lines = text.get(..start)?.rsplit('\n').skip(1).take(MAX_LINES).map(str::trim);
    let is_comment = |line: &&str| {
        !line.starts_with("//!")
            && (*line == "*" || ["//", "/*", "* ", "*/"].iter().any(|opening| line.starts_with(opening)))
    };
    let comments = lines.skip_while(|line| line.starts_with("#[") || line.starts_with('@')).take_while(is_comment);
    let bare = comments.map(|line| line.trim_end_matches("*/").trim_start_matches(['/', '*', '!']).trim());
    bare.filter(|line| !line.is_empty()).last().map(|line| headline(line, MAX_CHARACTERS))
}

/// Reads the documentation in a Python string, as it is written.
pub fn docstring(literal: &str) -> Option<String> {
    let bare = literal.trim_start_matches(['r', 'u', 'R', 'U']).trim_matches(['"', '\'']);
    Some(headline(bare, MAX_CHARACTERS)).filter(|line| !line.is_empty())
}
