//! Finds secrets in what is about to be published. A finding says where and of what kind, never what.

use std::fmt;

use repo::diff::{self, LineKind};
use secrets::WAIVER;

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
    let mut leaks = Vec::new();
    for file in diff::parse(diff) {
        for hunk in &file.hunks {
            let added = hunk.lines.iter().filter(|line| line.kind == LineKind::Added);
            let added: Vec<_> = added.map(|line| (line.number, line.text)).collect();
            leaks.extend(scan(&file.path, &added));
        }
    }
    leaks
}

/// For a body or a commit message, which the findings call `name`.
pub fn scan_text(name: &str, text: &str) -> Vec<Leak> {
    scan(name, &(1..).zip(text.lines()).collect::<Vec<_>>())
}

fn scan(path: &str, lines: &[(u32, &str)]) -> Vec<Leak> {
    let texts: Vec<&str> = lines.iter().map(|(_, text)| *text).collect();
    let leak = |(at, kind): (usize, &'static str)| Leak { path: path.to_owned(), line: lines[at].0, kind };
    secrets::scan_lines(path, &texts).into_iter().map(leak).collect()
}
