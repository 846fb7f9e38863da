//! Picks the secret values out of a file or a variable.

use std::sync::LazyLock;

use regex::Regex;

use crate::appearance::{
    changes, has_digit, is_common, is_encoded_text, is_for_development, is_placeholder, is_random, is_reference,
};
use crate::names::{
    NameSignal, file_name, is_descriptive, is_header_list, is_local_settings, is_program, is_prose, is_sample,
    is_secret_file, is_secret_variable, is_surely_secret, is_template, names_its_content,
};
use crate::patterns;

const LONGEST_VALUE: usize = 2048;
/// A larger file is data, and nobody's settings.
const LARGEST_SETTINGS: usize = 128 << 10;

/// A setting's name and what leads to its value, in any of the usual languages and formats.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?-u)([A-Za-z_][\w.-]*)["'\]]*[ \t]*(?::[ \t]*&?\w+[ \t]*= |:=|=>|[:=,>])[ \t]*"#;
    Regex::new(pattern).expect("the pattern is valid")
});
/// The other ways to name a value. Each pattern ends where the value starts.
static NAMED_APART: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    // As in `name="DB_PASSWORD" value="x"`, in XML, JSON or YAML.
    let pair =
        r#"(?-u)\b(?i:name|key)["']?[ \t]*[:=][ \t]*["']?([\w.-]+)["']?[\s,]+["']?(?i:value)["']?[ \t]*[:=][ \t]*"#;
    // As in `--api-key x`, `"--api-key", "x"`, and the line `requirepass x`.
    let option = r#"(?m-u)(?:--|^)([A-Za-z][\w-]*)(?:["']\s*,\s*|[ \t]+)"#;
    [pair, option].map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
});
/// The text that leads to the password in `auth=("me", "x")`.
static USER_AND_PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r#"(?i-u:auth|creds|credentials|login)["']?(?:[ \t]*[:=][ \t]*)?[(\[][ \t\r\n]*["'][^"'\n]*["'],[ \t\r\n]*"#;
    Regex::new(pattern).expect("the pattern is valid")
});
static LOGIN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"://([^ \t\r\n/:@"']*)(?::([^ \t\r\n/"']+))?@"#).expect("the pattern is valid"));

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Value {
    /// A password such as `postgres` is also an ordinary word, and so is a secret only after this text.
    pub context: String,
    pub text: String,
}

impl Value {
    pub fn anywhere(text: &str) -> Self {
        Self { context: String::new(), text: text.to_owned() }
    }
}

/// How readily a value is taken for a secret.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Suspicion {
    /// The place is one for secrets.
    High,
    /// The place may hold any code or data.
    Low,
    /// A wrong guess would keep a person's file out of a commit, so only a plain name for a key or a password counts.
    Least,
}

impl Suspicion {
    pub fn of(path: &str) -> Self {
        if is_surely_secret(path) || is_local_settings(path) { Self::High } else { Self::Low }
    }
}

/// Whether the file is one for secrets. Where its name leaves that open, its text decides.
pub fn is_private_file(path: &str, text: &str) -> bool {
    let may_be = is_secret_file(path) || (is_local_settings(path) && !is_sample(path));
    is_surely_secret(path) || (may_be && !in_file(path, text, Suspicion::of(path)).is_empty())
}

/// Whether the file has a value that is a secret wherever it stands.
pub fn holds_secret_value(path: &str, text: &str) -> bool {
    in_file(path, text, Suspicion::of(path)).iter().any(|value| value.context.is_empty())
}

/// Whether a file that git does not track yet holds secrets: by its name, by a token in it, or by a key or password
/// among its settings or its strings. Tests have made-up ones.
pub fn must_stay_untracked(path: &str, text: &str) -> bool {
    if is_private_file(path, text) {
        return true;
    }
    if is_sample(path) {
        return false;
    }
    // Rust keeps its tests at the end of the file that they test.
    let without_tests = text.split("#[cfg(test)]").next().unwrap_or(text);
    let is_other_kind = is_prose(path) || is_template(path) || text.contains('\0');
    let may_be_settings = text.len() <= LARGEST_SETTINGS && !is_other_kind && !text.contains(patterns::WAIVER);
    let is_real = |value: &Value| has_digit(&value.text) && !is_for_development(&value.text);
    patterns::holds_credential(text)
        || (may_be_settings && in_file(path, without_tests, Suspicion::Least).iter().any(is_real))
}

/// Whether the new text of that file has a secret value that the old one lacks.
pub fn adds_secret(path: &str, old: &str, new: &str) -> bool {
    in_file(path, new, Suspicion::of(path)).iter().any(|value| !old.contains(&value.text))
}

pub(crate) fn in_variable(name: &str, text: &str) -> Vec<Value> {
    let mut values = shaped(text);
    if !is_secret_variable(name, text) {
        return values;
    }
    if is_header_list(name) {
        let headers = text.split(',').filter_map(|header| header.split_once('='));
        let logins = headers.filter_map(|(_, login)| login.rsplit(' ').next()?.rsplit("%20").next());
        values.extend(logins.filter(|login| is_distinct(login)).map(Value::anywhere));
    } else if text.contains("://") {
        values.extend(random_parts(text));
        values.extend(in_file("", text, Suspicion::Low));
    } else {
        values.extend(in_setting(name, &format!("{name}="), text.trim(), Suspicion::High));
    }
    values
}

pub(crate) fn in_file(path: &str, text: &str, suspicion: Suspicion) -> Vec<Value> {
    let mut values = shaped(text);
    values.extend(logins(text, suspicion));
    for groups in SETTING.captures_iter(text) {
        let Some((lead, name)) = groups.get(0).zip(groups.get(1)) else { continue };
        // A comma leads to a value in `define('DB_PASSWORD', 'x')`, and not in a list of words.
        let is_list = lead.as_str().trim_end().ends_with(',') && name.as_str().contains(char::is_lowercase);
        if is_list || (suspicion != Suspicion::High && NameSignal::of(name.as_str()) == NameSignal::None) {
            continue;
        }
        let rest = &text[lead.end()..text.floor_char_boundary(lead.end() + LONGEST_VALUE)];
        // The scheme of an address is no setting's name.
        if lead.as_str().ends_with(':') && rest.starts_with("//") {
            continue;
        }
        let written = match quoted(rest) {
            Some(written) => written,
            // In a program, a value without quotes is code.
            None if is_program(path) => continue,
            None => (0, unquoted(&text[..lead.start()], lead.as_str(), rest)),
        };
        let (offset, value) = written;
        let context = &text[lead.start()..lead.end() + offset];
        values.extend(in_setting(name.as_str(), context, value, suspicion));
    }
    values.extend(named_apart(path, text, suspicion));
    values.extend(cookies(text));
    values.extend(nameless(path, text, suspicion));
    values
}

/// The values of options, of pairs of a name and a value, and of pairs of a user and a password.
fn named_apart(path: &str, text: &str, suspicion: Suspicion) -> Vec<Value> {
    let leads = NAMED_APART.iter().flat_map(|pattern| pattern.captures_iter(text));
    let leads = leads.filter_map(|groups| Some((groups.get(1)?.as_str(), groups.get(0)?.end())));
    let passwords = USER_AND_PASSWORD.find_iter(text).map(|lead| ("password", lead.end()));
    // These shapes also occur in sentences, so an ordinary word never counts.
    let suspicion = if suspicion == Suspicion::High { Suspicion::Low } else { suspicion };
    let mut values = Vec::new();
    for (name, start) in leads.chain(passwords).filter(|(name, _)| NameSignal::of(name) != NameSignal::None) {
        let rest = &text[start..text.floor_char_boundary(start + LONGEST_VALUE)];
        let value = match quoted(rest) {
            Some((_, value)) => value,
            None if is_program(path) || rest.starts_with(['-', '=']) => continue,
            None => rest.split([' ', '\t', '\r', '\n', '"', '\'', ',', ';']).next().unwrap_or_default(),
        };
        values.extend(in_setting(name, "", value, suspicion));
    }
    values
}

/// The values in a cookie jar, as curl and browsers' extensions write it.
fn cookies(text: &str) -> impl Iterator<Item = Value> {
    text.lines().filter_map(|line| {
        let fields: Vec<&str> = line.splitn(8, '\t').collect();
        let [_, "TRUE" | "FALSE", _, "TRUE" | "FALSE", _, _, value] = fields[..] else { return None };
        (value.len() >= 16 && changes(value.as_bytes()) >= 3).then(|| Value::anywhere(value))
    })
}

fn shaped(text: &str) -> Vec<Value> {
    patterns::find_real(text).into_iter().map(|span| Value::anywhere(&text[span])).collect()
}

/// The string that the text starts with, and the offset of its first character.
fn quoted(text: &str) -> Option<(usize, &str)> {
    let start = text.bytes().take(2).position(|byte| matches!(byte, b'"' | b'\''))?;
    if start == 1 && !text.starts_with(['b', 'r', 'u']) {
        return None;
    }
    let quote = text.as_bytes()[start];
    let inside = &text[start + 1..];
    let mut is_escaped = false;
    let end = inside.bytes().position(|byte| {
        let is_end = byte == b'\n' || (byte == quote && !is_escaped);
        is_escaped = byte == b'\\' && !is_escaped;
        is_end
    })?;
    Some((start + 1, &inside[..end]))
}

/// A setting that has its line to itself runs to the line's end, and any other to the end of its word.
fn unquoted<'a>(before: &str, lead: &str, rest: &'a str) -> &'a str {
    let up_to = |ends: &[char]| rest.split(ends).next().unwrap_or_default();
    let margin = before.trim_end_matches([' ', '\t', '-']).trim_end_matches("export");
    if lead.trim_end().ends_with('>') {
        up_to(&['<', '\n']).trim()
    } else if margin.is_empty() || margin.ends_with('\n') {
        up_to(&['\n']).split(" #").next().unwrap_or_default().trim()
    } else {
        up_to(&[' ', '\t', '\r', '\n', '"', '\'', '&', ',', ';', '}'])
    }
}

fn in_setting(name: &str, context: &str, value: &str, suspicion: Suspicion) -> Vec<Value> {
    let sign = NameSignal::of(name);
    if value.contains("://") {
        return if sign == NameSignal::None { Vec::new() } else { random_parts(value) };
    }
    let value = value.strip_prefix("Bearer ").or_else(|| value.strip_prefix("Basic ")).unwrap_or(value);
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    if is_placeholder(value)
        || is_reference(value)
        || value.contains('\n')
        || (is_number && sign != NameSignal::Password)
    {
        return Vec::new();
    }
    if is_descriptive(name) {
        return Vec::new();
    }
    let is_word = !value.contains(' ');
    let is_mixed = is_word && has_digit(value) && value.len() >= 12;
    let is_secret = match (sign, suspicion) {
        (NameSignal::Password, Suspicion::High) => is_distinct(value) || (value.len() >= 12 && !is_common(value)),
        (NameSignal::Key | NameSignal::Weak, Suspicion::High) => is_distinct(value),
        (NameSignal::Password, _) => is_word && is_distinct(value),
        (NameSignal::Inner, Suspicion::High) | (NameSignal::Key, _) => is_mixed && !is_common(value),
        (_, Suspicion::Least) => false,
        (NameSignal::Weak | NameSignal::Inner, Suspicion::Low) => is_word && value.len() >= 16 && is_random(value),
        (NameSignal::None, _) => is_word && value.len() >= 20 && (is_random(value) || is_encoded_text(value)),
    };
    if is_secret {
        vec![Value::anywhere(value)]
    } else if suspicion == Suspicion::High && sign >= NameSignal::Key && !value.eq_ignore_ascii_case(name) {
        vec![Value { context: context.to_owned(), text: value.to_owned() }]
    } else {
        Vec::new()
    }
}

/// Whether the value is unlikely to turn up as an ordinary word.
fn is_distinct(value: &str) -> bool {
    let has_letter = value.contains(char::is_alphabetic);
    let has_symbol = value.contains(|character: char| character.is_ascii_punctuation() && !"-_.".contains(character));
    let is_odd = has_symbol || changes(value.as_bytes()) >= 2 || !has_letter;
    let is_distinct =
        value.len() >= 16 || (value.len() >= 6 && has_letter && has_digit(value)) || (value.len() >= 8 && is_odd);
    is_distinct && !is_common(value)
}

/// The keys in an address that is a secret itself, such as a webhook's.
fn random_parts(address: &str) -> Vec<Value> {
    let parts = address.split(['/', '?', '&', '=', ':', '@', ' ']);
    parts.filter(|part| part.len() >= 16 && !part.contains('.') && is_random(part)).map(Value::anywhere).collect()
}

/// The passwords in addresses, and the tokens that stand in place of a user's name.
fn logins(text: &str, suspicion: Suspicion) -> Vec<Value> {
    let mut values = Vec::new();
    if !text.contains('@') {
        return values;
    }
    for groups in LOGIN.captures_iter(text) {
        let user = &groups[1];
        values.extend(random_parts(user));
        // Every manual has an address such as `postgres://postgres:postgres@localhost`.
        if let Some(password) = groups.get(2).filter(|password| !is_common(password.as_str())) {
            values.extend(in_setting("password", &format!("://{user}:"), password.as_str(), suspicion));
        }
    }
    values
}

/// The values in files that give them no name.
fn nameless(path: &str, text: &str, suspicion: Suspicion) -> Vec<Value> {
    let words: Vec<&str> = match file_name(path).as_str() {
        ".netrc" | "_netrc" => {
            let words: Vec<&str> = text.split_whitespace().collect();
            words.windows(2).filter(|pair| pair[0] == "password").map(|pair| pair[1]).collect()
        }
        ".pgpass" | ".htpasswd" => text.lines().filter_map(|line| Some(line.rsplit_once(':')?.1.trim())).collect(),
        // The lines of a certificate are public.
        _ if text.contains("-----BEGIN") || is_program(path) => Vec::new(),
        _ if suspicion == Suspicion::High || is_secret_file(path) => {
            let is_bare = |line: &&str| !line.trim_end_matches('=').contains([' ', '=', ':', '"', '#', '[', '<']);
            let is_whole_file = |line: &str| line == text.trim() && !line.ends_with('=');
            text.lines().map(str::trim).filter(is_bare).filter(|line| is_whole_file(line) || is_random(line)).collect()
        }
        _ if names_its_content(path) && !text.trim().contains(char::is_whitespace) => {
            let is_bare = |word: &&str| !word.trim_end_matches('=').contains(['=', '"', '<']);
            Some(text.trim()).filter(is_bare).into_iter().collect()
        }
        _ => Vec::new(),
    };
    let is_secret = |word: &&str| is_distinct(word) && !is_placeholder(word) && !is_reference(word);
    words.into_iter().filter(is_secret).map(Value::anywhere).collect()
}
