//! Notices a comment such as "rest of the file unchanged" that is about to replace the code it refers to.

use super::Fault;

const OPENERS: [&str; 10] = ["//", "#", "/*", "{/*", "<!--", "--", ";", "...", "…", "[..."];
const REFERS_BACK: [&str; 9] =
    ["rest", "other", "others", "existing", "remaining", "previous", "original", "everything", "same"];
const STANDS_IN: [&str; 13] = [
    "unchanged",
    "before",
    "omitted",
    "here",
    "remain",
    "remains",
    "stays",
    "code",
    "file",
    "functions",
    "methods",
    "implementation",
    "tests",
];
const MAX_WORDS: usize = 10;
/// A placeholder saves typing only if more than this many lines go.
const MIN_LOST_LINES: usize = 2;

pub fn check(file: &str, old: &str, new: &str) -> Result<(), Fault> {
    if old.lines().count() < new.lines().count() + MIN_LOST_LINES {
        return Ok(());
    }
    match new.lines().map(str::trim).find(|line| is_placeholder(line) && !file.contains(line)) {
        Some(line) => Err(Fault::Placeholder(protocol::text::headline(line, 120))),
        None => Ok(()),
    }
}

fn is_placeholder(line: &str) -> bool {
    if !OPENERS.iter().any(|opener| line.starts_with(opener)) {
        return false;
    }
    let line = line.to_lowercase();
    let words: Vec<_> =
        line.split(|character: char| !character.is_alphabetic()).filter(|word| !word.is_empty()).collect();
    let has = |list: &[&str]| words.iter().any(|word| list.contains(word));
    let trails_off = line.contains("...") || line.contains('…');
    let signs = [trails_off, has(&REFERS_BACK), has(&STANDS_IN)].into_iter().filter(|sign| *sign).count();
    (signs >= 2 && words.len() <= MAX_WORDS) || matches!(words[..], ["unchanged"] | ["as", "before"])
}
