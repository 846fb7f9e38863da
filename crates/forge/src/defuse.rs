//! Keeps text from a model or an issue from mentioning people or closing issues. A zero-width space breaks each
//! trigger, so the text reads as before.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::Regex;

const BREAK: char = '\u{200b}';

/// An at sign, however written. One in a link's path is matched apart, to be left alone.
static AT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)(?<link>\bhttps?://[a-z0-9-]+\.[a-z0-9.:/%~-]*/@)|@|&#0*64;|&#x0*40;|&commat;").expect("valid")
});

static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
    let keyword = r"(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)";
    let issue =
        r"(?:(?:[a-z0-9_.-]+/[a-z0-9_.-]+)?[#!][0-9]|gh-[0-9]|&num;|&#|https?://[!-~]+/(?:issues|pulls?)/[0-9])";
    Regex::new(&format!(r"(?i){keyword}[\s:*_~`\\<(\[]*{issue}")).expect("valid")
});

/// Defuses Markdown. Code mentions nobody, so its at signs stay as they are and it can be copied. Closing keywords are
/// broken even there, because a squash copies the body into a commit message.
pub fn defuse(markdown: &str) -> String {
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter();
    let code = events.filter(|(event, _)| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))));
    broken(markdown, &code.map(|(_, range)| range).collect::<Vec<_>>())
}

/// Defuses a title or a commit message.
pub fn defuse_plain(text: &str) -> String {
    broken(text, &[])
}

/// `code` is in order.
fn broken(text: &str, code: &[Range<usize>]) -> String {
    let in_code =
        |at: usize| code.get(code.partition_point(|range| range.end <= at)).is_some_and(|range| range.contains(&at));
    let in_word = |at: usize| text[..at].ends_with(|character: char| character.is_ascii_alphanumeric());
    let names = |at: usize| {
        text[at..].starts_with(|character: char| character.is_ascii_alphanumeric() || "_&".contains(character))
    };
    let signs = AT.captures_iter(text).filter(|sign| sign.name("link").is_none()).filter_map(|sign| sign.get(0));
    let mentions = signs.filter(|sign| !in_word(sign.start()) && !in_code(sign.start()) && names(sign.end()));
    let mut breaks: Vec<usize> = mentions.map(|sign| sign.end()).collect();
    let mut from = 0;
    while let Some(keyword) = CLOSING.find_at(text, from) {
        from = keyword.start() + 1;
        if !in_word(keyword.start()) {
            breaks.push(from);
        }
    }
    breaks.sort_unstable();
    let mut defused = String::with_capacity(text.len());
    let mut done = 0;
    for at in breaks {
        defused.push_str(&text[done..at]);
        defused.push(BREAK);
        done = at;
    }
    defused + &text[done..]
}
