//! Tables that are written as one string of words.

/// Whether `word` is in a list of words separated by spaces.
pub(crate) fn list_has(list: &str, word: &str) -> bool {
    list.split(' ').any(|item| item == word)
}
