//! Size caps and escaping for text that came from a person, a model or a repository.

use std::borrow::Cow;

/// At most about `limit` bytes: the head and the tail, with a notice between them.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    format!("{}\n[... {} bytes left out ...]\n{}", &text[..head], tail - head, &text[tail..]).into()
}

/// The first line that says anything, in at most `limit` characters.
pub fn headline(text: &str, limit: usize) -> String {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    if line.chars().nth(limit).is_none() {
        return line.to_owned();
    }
    line.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// Text that cannot steer a terminal: control and direction characters are spelled out. Newlines and tabs stay.
pub fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        let turns_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if turns_text || (character.is_control() && !matches!(character, '\n' | '\t')) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// "1 test", "2 tests".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few names, and how many more there are.
pub fn some_of(names: &[impl AsRef<str>], most: usize) -> String {
    let shown = names.iter().take(most).map(|name| headline(name.as_ref(), 200)).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(most) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// In a Markdown fence that the text cannot close.
pub fn fenced(language: &str, text: &str) -> String {
    let fence = backticks_around(text, 3);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

/// At least that many, and more than the text has in a row.
pub fn backticks_around(text: &str, least: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

/// The line, counted from 1, that has the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// One word for a POSIX shell.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./:=@+,".contains(&byte)) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''")).into()
    }
}

/// Identifiers, in the order in which they stand.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_').filter(|word| !word.is_empty())
}

/// A text file as editors save it: UTF-8 or UTF-16, with or without a byte order mark, with LF or CRLF.
pub fn decode(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let text = match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    };
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_keeps_both_ends_and_whole_characters() {
        let text = format!("a{}z", "é".repeat(100));
        assert_eq!(clip(&text, 8), "aé\n[... 196 bytes left out ...]\néz");
        assert_eq!(clip("short", 8), "short");
    }

    #[test]
    fn escape_sequences_are_spelled_out() {
        assert_eq!(inert("a\x1b[2J\r\n\tb\r\u{202e}"), "a\\u{1b}[2J\n\tb\\r\\u{202e}");
    }

    #[test]
    fn a_shell_word_cannot_end_its_quotes() {
        assert_eq!(shell_word("tests/a.py::t"), "tests/a.py::t");
        assert_eq!(shell_word("t[it's $(x)]"), r"'t[it'\''s $(x)]'");
    }

    #[test]
    fn saved_files_decode_alike() {
        for bytes in [&b"a\nb"[..], b"\xEF\xBB\xBFa\r\nb", b"\xFF\xFEa\0\r\0\n\0b\0", b"\xFE\xFF\0a\0\n\0b"] {
            assert_eq!(decode(bytes), "a\nb");
        }
    }
}
