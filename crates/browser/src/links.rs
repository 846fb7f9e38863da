//! Finds the links in a person's message.

use std::collections::HashSet;

use url::Url;

/// The http(s) links in `text`, each once and in order, without the punctuation and markup around them.
pub fn links(text: &str) -> Vec<String> {
    let lower = text.to_ascii_lowercase();
    let mut links = Vec::new();
    let mut seen = HashSet::new();
    let mut end = 0;
    for (start, _) in lower.match_indices("http") {
        let before = &text[..start];
        let in_word = before.ends_with(|char: char| char.is_ascii_alphanumeric() || char == '+');
        if start < end || in_word || !["http://", "https://"].iter().any(|scheme| lower[start..].starts_with(scheme)) {
            continue;
        }
        let link = extent(&text[start..], before.ends_with('_'));
        end = start + link.len();
        if Url::parse(link).is_ok() && seen.insert(link) {
            links.push(link.to_owned());
        }
    }
    links
}

/// A bracket belongs to the link only if it was opened within it.
fn extent(text: &str, emphasised: bool) -> &str {
    let mut open = 0_usize;
    let ends = |char: char| match char {
        '(' | '[' | '{' => {
            open += 1;
            false
        }
        ')' | ']' | '}' => open.checked_sub(1).map(|left| open = left).is_none(),
        _ => char.is_whitespace() || char.is_control() || "<>\"`|\\“”‘’«»…—、。，；：！？（）「」【】".contains(char),
    };
    let link = text.split(ends).next().unwrap_or_default();
    link.trim_end_matches(|char| ".,;:!?'*~([{".contains(char) || emphasised && char == '_')
}
