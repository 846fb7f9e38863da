//! Diffs, and two versions of a test side by side.

use protocol::text::{headline, inert, some_of};

use crate::console::{BOLD, CYAN, DIM, GREEN, PLAIN, Page, RED};

const COLUMN: usize = 56;
const MOST_ROWS: usize = 30;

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

/// "a.py (+1 -1), b.py (+4 -0)".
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

pub fn side_by_side(page: &mut Page, before: Option<&str>, after: Option<&str>) {
    let rows = |text: Option<&str>| -> Vec<String> {
        let text = inert(text.unwrap_or("(nothing)")).replace('\t', "    ");
        let lines: Vec<Vec<char>> = text.lines().map(|line| line.chars().collect()).collect();
        lines.iter().flat_map(|line| line.chunks(COLUMN)).map(String::from_iter).collect()
    };
    let (old, new) = (rows(before), rows(after));
    // A long test is shown from just above its first difference.
    let same = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let first = if old.len().max(new.len()) > MOST_ROWS { same.saturating_sub(3) } else { 0 };
    page.line(DIM, format!("    {:<COLUMN$} | after", "before"));
    for at in (first..old.len().max(new.len())).take(MOST_ROWS) {
        let [left, right] = [&old, &new].map(|rows| rows.get(at).cloned().unwrap_or_default());
        let (left_style, right_style) =
            (if new.contains(&left) { PLAIN } else { RED }, if old.contains(&right) { PLAIN } else { GREEN });
        page.put(left_style, format!("    {left:<COLUMN$}")).put(DIM, " | ").line(right_style, right);
    }
}

pub fn indented(page: &mut Page, output: &str) {
    for line in output.lines().filter(|line| !line.trim().is_empty()) {
        let indent = line.len() - line.trim_start().len();
        page.line(DIM, format!("    {}{}", " ".repeat(indent.min(40)), headline(line, 400)));
    }
}
