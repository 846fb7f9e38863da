//! Diffs, and the output of checks.

use protocol::text::{headline, some_of};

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
    let file = |part: &str| {
        let names = part.lines().next().unwrap_or_default();
        let name = names.rsplit_once(" b/").map_or(names, |(_, name)| name);
        let changed =
            |sign| part.lines().skip_while(|line| !line.starts_with("@@")).filter(|it| it.starts_with(sign)).count();
        format!("{name} (+{} -{})", changed('+'), changed('-'))
    };
    some_of(&format!("\n{diff}").split("\ndiff --git ").skip(1).map(file).collect::<Vec<_>>(), 8)
}

pub fn indented(page: &mut Page, output: &str) {
    for line in output.lines().filter(|line| !line.trim().is_empty()) {
        let indent = line.len() - line.trim_start().len();
        page.line(DIM, format!("    {}{}", " ".repeat(indent.min(40)), headline(line, 400)));
    }
}
