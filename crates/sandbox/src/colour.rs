//! Takes the colour out of what a command printed.

const ESCAPE: char = '\u{1b}';

/// The text without the sequences that set a colour or a style. Any other escape is left for a renderer to spell out.
pub fn without_colour(text: &str) -> String {
    let mut pieces = text.split(ESCAPE);
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let after_numbers = piece
            .strip_prefix('[')
            .map(|rest| rest.trim_start_matches(|character: char| character.is_ascii_digit() || character == ';'));
        // Compilers follow a colour with `[K`, and terminfo resets one with `(B`.
        let rest = after_numbers.and_then(|rest| rest.strip_prefix(['m', 'K'])).or_else(|| piece.strip_prefix("(B"));
        if rest.is_none() {
            plain.push(ESCAPE);
        }
        plain += rest.unwrap_or(piece);
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::without_colour;

    #[test]
    fn colours_go_and_all_else_stays() {
        assert_eq!(without_colour("\x1b[1;31m\x1b[Ké\x1b(B\x1b[m [0m"), "é [0m");
        assert_eq!(without_colour("a\x1b[2Jb\x1b"), "a\x1b[2Jb\x1b");
    }
}
