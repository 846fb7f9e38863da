//! Recognises a login or a token in the text of a setting, an address or a variable.

use secrets::is_secret_variable;

/// A proxy's login needs no scheme before it, and registries take tokens in a query or in the path.
pub(crate) fn may_hold_login(text: &str) -> bool {
    let mut words = words(text).filter(|word| !is_local_path(word));
    words.any(|word| word.contains(['@', '?', '{'])) || has_token(text) || has_secret_option(text)
}

/// Whether the text has a word that looks made by a random generator. Paths and hosts may, and are skipped.
pub(crate) fn has_token(text: &str) -> bool {
    words(text).filter(|word| !is_local_path(word)).map(after_host).any(secrets::has_generated_word)
}

fn after_host(word: &str) -> &str {
    match word.split_once("://") {
        Some((_, rest)) => rest.trim_start_matches(|character| !"/?".contains(character)),
        None => word,
    }
}

/// Whether the text has a part such as `password=x` or `-Dapi.token=x`.
pub(crate) fn has_secret_option(text: &str) -> bool {
    let mut options = text.split([' ', ';', '&', '?']).filter_map(|option| option.split_once('='));
    // Every Java trust store has this password, and installers need it to use a private authority.
    options.any(|(name, value)| is_secret_variable(name, "") && value.len() > 5 && value != "changeit")
}

pub(crate) fn is_login_name(name: &str) -> bool {
    let lower = name.to_lowercase();
    is_secret_variable(name, "") || ["auth", "username", "header"].iter().any(|word| lower.contains(word))
}

pub(crate) fn is_like_password(value: &str) -> bool {
    let kinds = [char::is_ascii_uppercase, char::is_ascii_lowercase, char::is_ascii_digit];
    value.len() >= 8
        && !value.contains([' ', '/', '.', '='])
        && kinds.iter().all(|is_kind| value.chars().any(|character| is_kind(&character)))
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| character.is_whitespace() || "=\"',<>[]".contains(character))
        .filter(|word| !word.is_empty())
}

pub(crate) fn is_local_path(word: &str) -> bool {
    // Compilers take a path right after a flag, as in `-I/usr/include`.
    let word = word.strip_prefix('-').and_then(|flag| flag.get(1..)).unwrap_or(word);
    ["/", "~/", "file://"].iter().any(|start| word.starts_with(start)) && !word.starts_with("//")
}
