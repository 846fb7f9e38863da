//! Recognises secrets by their own shape. Every search takes time in proportion to the text.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::Regex;

use crate::appearance::{is_made_up, is_monotonous, is_random};
use crate::escapes::Unescaped;
use crate::names::is_sample;

/// The waiver counts on the same line, or alone on the line above, since a key's header can carry no comment.
pub const WAIVER: &str = "devagent: not a secret";
pub const PRIVATE_KEY: &str = "a private key";

/// A key's material begins within this many bytes of its header, and ends within the second number.
const KEY_HEADER_BYTES: usize = 400;
const KEY_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Certainty {
    /// The token's issuer made it recognisable.
    Issued,
    /// Only the setting's name gives the secret away, so the value must look random too.
    Guessed,
}

struct Rule {
    kind: &'static str,
    certainty: Certainty,
    /// A text without any of these cannot match, so most texts never cause the pattern to be compiled.
    hints: &'static str,
    /// The pattern's group captures the random part.
    pattern: &'static str,
}

const fn issued(kind: &'static str, hints: &'static str, pattern: &'static str) -> Rule {
    Rule { kind, certainty: Certainty::Issued, hints, pattern }
}

const fn guessed(kind: &'static str, hints: &'static str, pattern: &'static str) -> Rule {
    Rule { kind, certainty: Certainty::Guessed, hints, pattern }
}

const RULES: [Rule; 24] = [
    issued("a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"(?:gh[pousr]_|github_pat_)(\w{30,})"),
    issued("a GitLab token", "glpat-", r"glpat-([\w-]{20,})"),
    issued("an AWS access key", "akia asia", r"(?:AKIA|ASIA)([A-Z0-9]{16})\b"),
    issued("an Anthropic key", "sk-ant-", r"sk-ant-([\w-]{24,})"),
    issued("an OpenRouter key", "sk-or-v1-", r"sk-or-v1-([0-9A-Za-z]{24,})"),
    issued(
        "an OpenAI key",
        "t3blbkfj sk-proj- sk-svcacct-",
        r"sk-([\w-]{16,}T3BlbkFJ[\w-]{16,}|(?:proj|svcacct)-[\w-]{24,})",
    ),
    issued("a Groq key", "gsk_", r"gsk_([A-Za-z0-9]{40,})"),
    issued("a Google key", "aiza gocspx-", r"(?:AIza|GOCSPX-)([\w-]{28,})"),
    issued("a Slack token", "xox", r"xox[abprs]-[0-9]{8,}-([\w-]{20,})"),
    issued("a Slack webhook", "hooks.slack.com", r"hooks\.slack\.com/services/T\w+/B\w+/(\w{24,})"),
    issued("a Stripe key", "k_live_ whsec_", r"(?:[sr]k_live|whsec)_([A-Za-z0-9]{16,})"),
    issued("an npm token", "npm_", r"npm_([A-Za-z0-9]{36})\b"),
    issued("a PyPI token", "pypi-age", r"pypi-AgE([\w-]{50,})"),
    issued("a Hugging Face token", "hf_", r"hf_([A-Za-z0-9]{34})\b"),
    issued("a SendGrid key", "sg.", r"SG\.([\w-]{22}\.[\w-]{43})"),
    issued("a DigitalOcean token", "_v1_", r"do[opr]_v1_([0-9a-f]{64})"),
    issued("a Vault token", "hvs.", r"hvs\.([\w-]{24,})"),
    issued("an age key", "age-secret-key-1", r"AGE-SECRET-KEY-1([0-9A-Z]{58})"),
    guessed("a password in a URL", "://", r"://[\w.%-]*:([\w.%+=~!-]{12,})@[\w-]"),
    guessed("a web token", "eyj", r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.([\w-]{20,})"),
    guessed("a login in a header", "bearer", r"[Bb]earer ([\w.+/=-]{20,})"),
    guessed(
        "a login in a header",
        "authorization",
        r#"(?i:authorization)[\\"']*[:=] *[\\"']*(?i:basic|token) ([\w+/=-]{16,})"#,
    ),
    guessed("a key or password", "sk- sk_test_", r"\bsk(?:-|_test_)([A-Za-z0-9]{24,})"),
    guessed(
        "a key or password",
        "secret token passw _key -key apikey accesskey privatekey",
        r#"(?i:secret|token|passw(?:or)?d|(?:api|access|secret|private)[_-]?key)[\\"']*\s*(?::\s*&?\w+\s*)?(?::=|=>|[:=])\s*[\\"']*([\w+/=-]{20,})(?:[\\"',;&]|\s|$)"#,
    ),
];

static PATTERNS: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];

/// A search for all the hints, and the rule of each.
static HINTS: LazyLock<(AhoCorasick, Vec<usize>)> = LazyLock::new(|| {
    let hints = RULES.iter().enumerate().flat_map(|(at, rule)| rule.hints.split(' ').map(move |hint| (hint, at)));
    let (hints, rules): (Vec<&str>, Vec<usize>) = hints.unzip();
    let search = AhoCorasick::builder().ascii_case_insensitive(true).build(hints).expect("the hints are few");
    (search, rules)
});

static KEY_HEADER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----").expect("the pattern is valid"));
static KEY_FOOTER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("-----END [A-Z ]*PRIVATE KEY(?: BLOCK)?-----").expect("the pattern is valid"));
static KEY_LINE: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Za-z0-9+/=]{16,}").expect("the pattern is valid"));
/// A colour code or an escape ends in a letter or a digit, and yet is no part of the next word.
static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:\\[nrt]|%[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4}|\[[0-9;]*m)$").expect("the pattern is valid")
});

struct Finding {
    rule: &'static Rule,
    span: Range<usize>,
    random_part: Range<usize>,
}

fn findings(text: &str) -> Vec<Finding> {
    let (hints, rules_of_hints) = &*HINTS;
    let mut is_hinted = [false; RULES.len()];
    for hint in hints.find_overlapping_iter(text) {
        is_hinted[rules_of_hints[hint.pattern().as_usize()]] = true;
    }
    let mut findings = Vec::new();
    let rules: &'static [Rule] = &RULES;
    for (at, rule) in rules.iter().enumerate().filter(|(at, _)| is_hinted[*at]) {
        let compile = || Regex::new(&format!("(?-u){}", rule.pattern)).expect("the pattern is valid");
        for groups in PATTERNS[at].get_or_init(compile).captures_iter(text) {
            let Some((whole, part)) = groups.get(0).zip(groups.get(1)) else { continue };
            let span = match rule.certainty {
                Certainty::Issued if starts_word(text, whole.start()) => whole.range(),
                Certainty::Guessed if is_random(part.as_str()) => part.range(),
                _ => continue,
            };
            if !is_monotonous(part.as_str()) {
                findings.push(Finding { rule, span, random_part: part.range() });
            }
        }
    }
    findings
}

fn starts_word(text: &str, at: usize) -> bool {
    let before = &text[text.ceil_char_boundary(at.saturating_sub(16))..at];
    !before.ends_with(|character: char| character.is_ascii_alphanumeric()) || SEPARATOR.is_match(before)
}

/// Each line of each private key. Code or a manual that only names the header has no material after it.
pub(crate) fn key_lines(text: &str) -> Vec<Range<usize>> {
    let mut lines: Vec<Range<usize>> = Vec::new();
    if !text.contains("PRIVATE KEY") {
        return lines;
    }
    let after = |start: usize, bytes: usize| &text[start..text.floor_char_boundary(start + bytes)];
    for header in KEY_HEADER.find_iter(text) {
        let start = header.end();
        let is_covered = lines.last().is_some_and(|line| line.end > start);
        let has_material = || KEY_LINE.find_iter(after(start, KEY_HEADER_BYTES)).any(|line| line.len() >= 48);
        if is_covered || !has_material() {
            continue;
        }
        // Where the end is cut off, only full lines tell the key from the text after it.
        let (body, shortest) = match after(start, KEY_BYTES).split_once("-----END") {
            Some((body, _)) => (body, 0),
            None => (after(start, KEY_BYTES), 48),
        };
        for line in KEY_LINE.find_iter(body).filter(|line| line.len() >= shortest) {
            // The `n` of a line break in a quoted string is no part of the key.
            let escaped = usize::from(body[..line.start()].ends_with('\\'));
            lines.push(start + line.start() + escaped..start + line.end());
        }
    }
    lines
}

/// The lines before each footer whose header is cut off, as it is by `tail`.
fn headless_key_lines(text: &str) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    if !text.contains("PRIVATE KEY") {
        return lines;
    }
    let mut start = 0;
    for footer in KEY_FOOTER.find_iter(text) {
        let body = &text[start..footer.start()];
        if !KEY_HEADER.is_match(body) {
            let candidates: Vec<_> = KEY_LINE.find_iter(body).collect();
            let mut next = body.len();
            for line in candidates.iter().rev() {
                if next - line.end() > KEY_HEADER_BYTES {
                    break;
                }
                // Only a key's last line is short.
                let is_last = next == body.len() && is_random(line.as_str());
                if line.len() >= 48 || is_last {
                    let escaped = usize::from(body[..line.start()].ends_with('\\'));
                    lines.push(start + line.start() + escaped..start + line.end());
                    next = line.start();
                }
            }
        }
        start = footer.end();
    }
    lines
}

/// Where the text has something shaped like a secret. A token that says it is made up counts too, since a mask that
/// was not needed does no harm.
pub(crate) fn find(text: &str) -> Vec<Range<usize>> {
    let find_plain = |text: &str| -> Vec<Range<usize>> {
        let tokens = findings(text).into_iter().map(|finding| finding.span);
        tokens.chain(key_lines(text)).chain(headless_key_lines(text)).collect()
    };
    let mut spans = find_plain(text);
    if let Some(plain) = Unescaped::without_colours(text.as_bytes()) {
        let found = find_plain(str::from_utf8(&plain.bytes).unwrap_or_default());
        spans.extend(found.iter().map(|span| plain.span_in_source(span)));
    }
    spans
}

/// As [`find`], without the tokens that say they are made up.
pub(crate) fn find_real(text: &str) -> Vec<Range<usize>> {
    real_findings(text).map(|finding| finding.span).chain(key_lines(text)).collect()
}

fn real_findings(text: &str) -> impl Iterator<Item = Finding> {
    findings(text).into_iter().filter(|finding| !is_made_up(&text[finding.random_part.clone()]))
}

pub fn holds_private_key(text: &str) -> bool {
    !key_lines(text).is_empty()
}

/// Whether the text has a private key or an issuer's token that is neither made up nor waived.
pub fn holds_credential(text: &str) -> bool {
    let tokens = real_findings(text).filter(|finding| finding.rule.certainty == Certainty::Issued);
    let has_key = holds_private_key(text) && !text.contains(WAIVER);
    has_key || tokens.map(|finding| finding.span.start).any(|start| !is_waived_at(text, start))
}

/// Whether the line that has this offset is waived.
pub(crate) fn is_waived_at(text: &str, at: usize) -> bool {
    let mut earlier = text[..at].rsplit('\n');
    let line_start = earlier.next().unwrap_or_default();
    let line_end = text[at..].split('\n').next().unwrap_or_default();
    line_start.contains(WAIVER) || line_end.contains(WAIVER) || earlier.next().is_some_and(is_only_waiver)
}

fn is_only_waiver(line: &str) -> bool {
    line.trim().trim_start_matches(|character: char| !character.is_alphanumeric()) == WAIVER
}

/// The index of each line that must not be published, and the kind of secret that it seems to hold. Made-up values
/// pass, and so does in a test or an example whatever only its setting gives away.
pub fn scan_lines(path: &str, lines: &[&str]) -> Vec<(usize, &'static str)> {
    let may_guess = !is_sample(path);
    let kind_at = |at: usize| {
        let line = lines[at];
        if line.contains("PRIVATE KEY") && KEY_HEADER.is_match(line) {
            let start_of_key = lines[at..lines.len().min(at + 5)].join("\n");
            if holds_private_key(&start_of_key) {
                return Some(PRIVATE_KEY);
            }
        }
        let counts = |finding: &Finding| may_guess || finding.rule.certainty == Certainty::Issued;
        real_findings(line).find(counts).map(|finding| finding.rule.kind)
    };
    let is_waived = |at: usize| lines[at].contains(WAIVER) || (at > 0 && is_only_waiver(lines[at - 1]));
    (0..lines.len()).filter(|at| !is_waived(*at)).filter_map(|at| Some((at, kind_at(at)?))).collect()
}
