//! Bytes become text that is safe to show and to put in a prompt.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// The text, unless the bytes are binary. `label` is the charset that a server or the page itself declared.
pub(crate) fn decode(bytes: &[u8], label: Option<&str>) -> Option<String> {
    let declared = label.and_then(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    // A byte order mark overrules the encoding given here.
    let (text, ..) = declared.filter(|&encoding| encoding != UTF_8).unwrap_or_else(|| guess(bytes)).decode(bytes);
    let head = cut(&text, 8192);
    let odd = head.bytes().filter(|byte| matches!(byte, 0..=6 | 14..=26 | 28..=31)).count();
    (odd <= 1 + head.len() / 100).then(|| clean(&text))
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    let head = &bytes[..bytes.len().min(1024)];
    let zeros = |from: usize| head.iter().skip(from).step_by(2).filter(|&&byte| byte == 0).count();
    match (zeros(0), zeros(1)) {
        (0, odd) if odd > head.len() / 4 => return UTF_16LE,
        (even, 0) if even > head.len() / 4 => return UTF_16BE,
        _ => {}
    }
    // One damaged character does not make UTF-8 into Latin-1.
    let mut wide = 0;
    let mut invalid = 0;
    for chunk in bytes.utf8_chunks() {
        wide += chunk.valid().len() - chunk.valid().chars().count();
        invalid += chunk.invalid().len();
    }
    if invalid > wide { WINDOWS_1252 } else { UTF_8 }
}

/// Ends lines with `\n`, and drops what a terminal would obey or a person could not see.
pub fn clean(text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(char) = chars.next() {
        match char {
            '\r' if chars.peek() == Some(&'\n') => {}
            '\n' | '\r' | '\x0c' | '\u{85}' | '\u{2028}' | '\u{2029}' => clean.push('\n'),
            '\x1b' if chars.next_if_eq(&'[').is_some() => {
                while chars.next_if(|char| (' '..='?').contains(char)).is_some() {}
                chars.next_if(|char| ('@'..='~').contains(char));
            }
            '\t' => clean.push('\t'),
            '\u{a0}' => clean.push(' '),
            '\u{ad}' | '\u{200b}' | '\u{feff}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {}
            _ if char.is_control() || ('\u{e0000}'..='\u{e007f}').contains(&char) => {}
            _ => clean.push(char),
        }
    }
    clean
}

/// One clean line of at most `max_bytes`.
pub fn line(text: &str, max_bytes: usize) -> String {
    cut(&clean(text).split_whitespace().collect::<Vec<_>>().join(" "), max_bytes).to_owned()
}

pub(crate) fn cut(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

#[expect(clippy::cast_precision_loss, reason = "the limits are small")]
pub(crate) fn mebibytes(bytes: usize) -> String {
    format!("{} MiB", bytes as f64 / f64::from(1 << 20))
}
