//! Judges a value by its own characters.

use std::collections::HashSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::names::list_has;

/// How often the text changes between digits and letters, or from lower to upper case.
pub(crate) fn changes(text: &[u8]) -> usize {
    let is_change = |before: u8, after: u8| {
        let are_plain = before.is_ascii_alphanumeric() && after.is_ascii_alphanumeric();
        let is_new_word = before.is_ascii_lowercase() && after.is_ascii_uppercase();
        are_plain && (before.is_ascii_digit() != after.is_ascii_digit() || is_new_word)
    };
    text.windows(2).filter(|pair| is_change(pair[0], pair[1])).count()
}

/// Random text keeps changing between digits and letters of either case. Names and phrases do so seldom.
pub(crate) fn is_random(value: &str) -> bool {
    has_digit(value) && changes(value.as_bytes()) * 4 >= value.len()
}

/// Whether the text has a long run of letters with digits among them, as a token of any issuer does. A hash has one
/// too, so this is for withholding a value, and not for masking it.
pub fn has_generated_word(text: &str) -> bool {
    const SHORTEST: usize = 16;
    let mut words = text.split(|character: char| !character.is_ascii_alphanumeric());
    words.any(|word| word.len() >= SHORTEST && has_digit(word) && word.contains(char::is_alphabetic))
}

/// Whether the value is text in base64, as the values of a Kubernetes secret are. That has too few digits to look
/// random.
pub(crate) fn is_encoded_text(value: &str) -> bool {
    BASE64_STANDARD.decode(value).is_ok_and(|bytes| bytes.trim_ascii_end().iter().all(u8::is_ascii_graphic))
}

pub(crate) fn has_digit(value: &str) -> bool {
    value.contains(|character: char| character.is_ascii_digit())
}

/// Whether the value has too few different characters to be anybody's key.
pub(crate) fn is_monotonous(value: &str) -> bool {
    value.bytes().collect::<HashSet<_>>().len() < 8
}

/// Whether a token that has an issuer's pattern says that it is made up.
pub(crate) fn is_made_up(value: &str) -> bool {
    const SIGNS: &str = "example xxxxx 00000 123456 abcdef your_ your- dummy placeholder redacted";
    let lower = value.to_lowercase();
    SIGNS.split(' ').any(|sign| lower.contains(sign)) || is_monotonous(value)
}

/// Whether the text only stands where a value should be, or names another place that has it.
pub(crate) fn is_placeholder(value: &str) -> bool {
    const STARTS: &str = "${ $( {{ %( < [ your_ your- xxxx **** ...";
    let lower = value.to_lowercase();
    let is_variable =
        value.strip_prefix('$').is_some_and(|name| !name.contains(|character: char| character.is_ascii_lowercase()));
    value.len() < 4
        || is_variable
        || list_has("true false none null undefined required optional", &lower)
        || STARTS.split(' ').any(|start| lower.starts_with(start))
}

/// Whether the value is a path, or a dotted name such as a module's.
pub(crate) fn is_reference(value: &str) -> bool {
    let is_random_base64 = !value.contains(['.', '-', '_']) && is_random(value);
    let is_path = ["/", "~/", "./", "../"].iter().any(|start| value.starts_with(start)) && !is_random_base64;
    let is_dotted = value.contains('.')
        && value.chars().all(|character| character.is_ascii_alphabetic() || "._/".contains(character));
    is_path || is_dotted
}

/// Whether the value is a default such as `password123`, which tests and documents use as well.
pub(crate) fn is_common(value: &str) -> bool {
    const WORDS: &str = "password passw0rd pass secret test testing testpass testpassword admin root user changeme \
                         postgres mysql redis guest qwerty abc letmein example development minioadmin";
    let lower = value.to_lowercase();
    list_has(WORDS, lower.trim_end_matches(|character: char| !character.is_alphabetic()))
}

/// Whether the value's own words say that it is only for development, so that it may be committed.
pub(crate) fn is_for_development(value: &str) -> bool {
    const WORDS: &str = "dev development test testing local example change changeme insecure";
    let lower = value.to_lowercase();
    let mut words = lower.split(|character: char| !character.is_alphanumeric());
    // The keys in AWS's manuals have that word among random characters.
    value.contains("EXAMPLE") || (words.any(|word| list_has(WORDS, word)) && changes(value.as_bytes()) < 4)
}
