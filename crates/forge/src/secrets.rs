//! Finds secrets in what is about to be published. A finding says where and of what kind, never what.

use std::collections::HashSet;
use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use crate::diff;

/// It counts on the same line, or alone on the line above, since a key's header can carry no comment.
const WAIVER: &str = "devagent: not a secret";

/// What their issuers made recognisable. The group is the random part.
const ISSUED: [(&str, &str); 13] = [
    ("a GitHub token", r"\b(?:gh[pousr]_|github_pat_)(\w{36,})"),
    ("a GitLab token", r"\bglpat-([\w-]{20,})"),
    ("an AWS access key", r"\b(?:AKIA|ASIA)([A-Z2-7]{16})\b"),
    ("an Anthropic key", r"\bsk-ant-([\w-]{40,})"),
    ("an OpenRouter key", r"\bsk-or-v1-([0-9a-f]{64})"),
    ("an OpenAI key", r"\bsk-([\w-]{16,}T3BlbkFJ[\w-]{16,}|proj-[\w-]{40,})"),
    ("a Google key", r"\bAIza([\w-]{35})"),
    ("a Slack token", r"\bxox[abprs]-[0-9]{8,}-([\w-]{20,})"),
    ("a Slack webhook", r"hooks\.slack\.com/services/T\w+/B\w+/(\w{24})"),
    ("a Stripe key", r"\b[sr]k_live_([A-Za-z0-9]{24,})"),
    ("an npm token", r"\bnpm_([A-Za-z0-9]{36})\b"),
    ("a PyPI token", r"\bpypi-AgE([\w-]{50,})"),
    ("a Hugging Face token", r"\bhf_([A-Za-z0-9]{34})\b"),
];

/// What only its setting gives away. Tests and examples are full of made-up ones, so these are not looked for there.
const GUESSED: [(&str, &str); 2] = [
    ("a password in a URL", r"://[\w.%-]*:([\w.%+=~!-]{12,})@[\w-]+\.[\w.-]+"),
    (
        "a key or password",
        r#"(?i)(?:secret|token|passw(?:or)?d|(?:api|access|secret|private)[_-]?key)["']?\s*(?::\s*&?\w+\s*)?(?::=|=>|[:=])\s*["']?([\w+/=-]{20,})(?:["',;]|\s|$)"#,
    ),
];

type Rules = Vec<(&'static str, Regex)>;

fn compile(rules: &[(&'static str, &str)]) -> Rules {
    rules.iter().map(|(kind, pattern)| (*kind, Regex::new(&format!("(?-u){pattern}")).expect("valid"))).collect()
}

static RULES: LazyLock<(Rules, Rules)> = LazyLock::new(|| (compile(&ISSUED), compile(&GUESSED)));
static KEY_HEADER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----").expect("valid"));
static KEY_BODY: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Za-z0-9+/]{60}").expect("valid"));

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Leak {
    pub path: String,
    pub line: u32,
    /// Such as "a GitHub token".
    pub kind: &'static str,
}

impl fmt::Display for Leak {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { path, line, kind } = self;
        write!(formatter, "{path}:{line} seems to hold {kind}; take it out, or put `{WAIVER}` on or above that line")
    }
}

/// Looks at added lines. Give it `git log -p`, not the net change: a secret that a later commit removes is pushed too.
pub fn scan_diff(diff: &str) -> Vec<Leak> {
    diff::hunks(diff, "").iter().flat_map(|hunk| scan(&hunk.path, &hunk.added)).collect()
}

/// For a body or a commit message, which the findings call `name`.
pub fn scan_text(name: &str, text: &str) -> Vec<Leak> {
    scan(name, &(1..).zip(text.lines()).collect::<Vec<_>>())
}

fn scan(path: &str, lines: &[(u32, &str)]) -> Vec<Leak> {
    let (issued, guessed) = &*RULES;
    let guessed = if is_sample(path) { &[] } else { &guessed[..] };
    let kind_at = |index: usize, line: &str| {
        let first = |rules: &[(&'static str, Regex)], is_real: fn(&str) -> bool| {
            let holds = |rule: &Regex| rule.captures_iter(line).any(|it| is_real(&it[1]) && !is_placeholder(&it[1]));
            rules.iter().find(|(_, rule)| holds(rule)).map(|(kind, _)| *kind)
        };
        // Code that only names the header has no key after it.
        let is_key = KEY_HEADER.is_match(line) && lines[index..].iter().take(5).any(|(_, it)| KEY_BODY.is_match(it));
        is_key.then_some("a private key").or_else(|| first(issued, |_| true)).or_else(|| first(guessed, is_random))
    };
    let is_alone = |text: &str| text.trim().trim_start_matches(|it: char| !it.is_alphanumeric()) == WAIVER;
    let is_waived = |index: usize| lines[index].1.contains(WAIVER) || (index > 0 && is_alone(lines[index - 1].1));
    let unwaived = lines.iter().enumerate().filter(|(index, _)| !is_waived(*index));
    let leak = |(index, &(line, text))| kind_at(index, text).map(|kind| Leak { path: path.to_owned(), line, kind });
    unwaived.filter_map(leak).collect()
}

fn is_sample(path: &str) -> bool {
    const WORDS: [&str; 10] =
        ["test", "testdata", "spec", "fixture", "example", "sample", "mock", "doc", "snap", "lock"];
    path.to_lowercase().split(['/', '.', '_', '-']).any(|word| WORDS.contains(&word.trim_end_matches('s')))
}

fn is_placeholder(value: &str) -> bool {
    const WORDS: [&str; 10] =
        ["example", "xxxxx", "00000", "123456", "abcdef", "your_", "your-", "dummy", "placeholder", "redacted"];
    let lower = value.to_lowercase();
    WORDS.iter().any(|word| lower.contains(word)) || value.bytes().collect::<HashSet<_>>().len() < 8
}

/// Random text keeps changing between digits and letters of either case. Names and phrases do so seldom.
fn is_random(value: &str) -> bool {
    let changes = value.as_bytes().windows(2).filter(|pair| {
        let (a, b) = (pair[0], pair[1]);
        let are_plain = a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric();
        are_plain && (a.is_ascii_digit() != b.is_ascii_digit() || (a.is_ascii_lowercase() && b.is_ascii_uppercase()))
    });
    value.contains(|it: char| it.is_ascii_digit()) && changes.count() * 4 >= value.len()
}
