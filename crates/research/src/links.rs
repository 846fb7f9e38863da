//! Finds the links in a person's message, and checks a link before it is fetched.

use std::collections::HashSet;

use url::Url;

use crate::Error;

const MAX_URL_BYTES: usize = 4096;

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

/// Parses a link that may be fetched: http(s), with no login, and not too long. Its fragment is dropped.
pub fn parse_link(text: &str, base: Option<&Url>) -> Result<Url, Error> {
    let bad = |url: &str, problem| Error::BadLink { url: crate::text::line(url, 200), problem };
    let Ok(mut url) = Url::options().base_url(base).parse(text) else {
        return Err(bad(text, "it is not a link; give one that starts with http:// or https://"));
    };
    url.set_fragment(None);
    if !is_http(&url) {
        Err(bad(&shown(&url), "only http:// and https:// links are followed"))
    } else if !url.username().is_empty() || url.password().is_some() {
        Err(bad(&shown(&url), "it holds a login, which is never sent; save the page and give the file"))
    } else if url.as_str().len() > MAX_URL_BYTES {
        Err(bad(url.as_str(), "it is too long; give a shorter link"))
    } else {
        Ok(url)
    }
}

pub(crate) fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// The address without its login.
pub(crate) fn shown(url: &Url) -> String {
    let mut url = url.clone();
    let _ = url.set_username("");
    let _ = url.set_password(None);
    url.into()
}
