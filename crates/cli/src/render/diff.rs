//! Diffs, and the output of checks.

use protocol::text::{headline, some_of};
use repo::diff::{FileDiff, LineKind};

use crate::console::{BOLD, CYAN, DIM, GREEN, PLAIN, Page, RED};

pub fn unified(page: &mut Page, diff: &str) {
    for line in diff.lines().filter(|line| !line.starts_with("index ")) {
        let style = match line.as_bytes() {
            [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] | [b'd', ..] => BOLD,
            [b'+', ..] => GREEN,
            [b'-', ..] => RED,
            [b'@', ..] => CYAN,
            _ => PLAIN,
        };
        page.line(style, line);
    }
}

/// Sums a diff up as "a.py (+1 -1), b.py (+4 -0)".
pub fn summary(diff: &str) -> String {
    let describe = |file: &FileDiff<'_>| {
        format!("{} (+{} -{})", file.path, file.count(LineKind::Added), file.count(LineKind::Removed))
    };
    some_of(&repo::diff::parse(diff).iter().map(describe).collect::<Vec<_>>(), 8)
}

pub fn indented(page: &mut Page, output: &str) {
    for line in output.lines().filter(|line| !line.trim().is_empty()) {
        let indent = line.len() - line.trim_start().len();
        page.line(DIM, format!("    {}{}", " ".repeat(indent.min(40)), headline(line, 400)));
    }
}
