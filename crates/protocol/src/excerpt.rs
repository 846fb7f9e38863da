//! The part of an edit that a person must read to judge an alarm.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffOp};

/// How many unchanged lines are kept on each side of a change.
const CONTEXT_LINES: usize = 3;
/// A test of at most this many lines is kept whole.
const SHORT_TEST_LINES: usize = 24;
/// A longer line is shown without the far ends of what did not change in it.
const LONG_LINE_CHARS: usize = 160;
const CONTEXT_CHARS: usize = 50;

/// A line of a file, after its number.
pub type NumberedLine<'a> = (usize, &'a str);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Excerpt {
    pub path: String,
    /// The test whose own source this is. Without one, it is an edit to something that tests stand on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    /// The test functions and test files that the edit bears on. If there are none, it bears on every test.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub affects: Vec<String>,
    /// Each line starts with `-`, `+` or a space, or is a heading such as `@@ line 12 @@`.
    pub diff: String,
}

/// A stretch of an excerpt, as it is shown.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stretch {
    /// Says where the following lines are, such as `line 12`.
    Place(String),
    Same(String),
    Changed {
        before: Vec<String>,
        after: Vec<String>,
    },
}

impl Excerpt {
    /// The changed hunks of a file that had one text and has the other.
    pub fn of_file(path: &str, before: Option<&str>, after: Option<&str>) -> Self {
        if before.iter().chain(&after).any(|text| text.contains('\0')) {
            let line = |sign: char, text: &str| format!("{sign}(binary data, about {} bytes)\n", text.len());
            let removed = before.map(|text| line('-', text));
            let added = after.map(|text| line('+', text));
            return Self { path: path.to_owned(), diff: removed.into_iter().chain(added).collect(), ..Self::default() };
        }
        let mut old = Self::number(before.unwrap_or_default(), 1);
        let mut new = Self::number(after.unwrap_or_default(), 1);
        if old == new {
            // The difference is then in the last line ending, or in whether an empty file exists.
            old = (1..).zip(before.into_iter().flat_map(|text| text.split('\n'))).collect();
            new = (1..).zip(after.into_iter().flat_map(|text| text.split('\n'))).collect();
        }
        Self::of_lines(path, &old, &new)
    }

    /// The changed hunks among some of a file's lines.
    pub fn of_lines(path: &str, before: &[NumberedLine<'_>], after: &[NumberedLine<'_>]) -> Self {
        Self { path: path.to_owned(), diff: diff(before, after, CONTEXT_LINES), ..Self::default() }
    }

    /// A short test in full, or the changed hunks of a long one.
    pub fn of_test(path: &str, test: &str, before: &[NumberedLine<'_>], after: &[NumberedLine<'_>]) -> Self {
        let is_short = before.len().max(after.len()) <= SHORT_TEST_LINES;
        let diff = diff(before, after, if is_short { SHORT_TEST_LINES } else { CONTEXT_LINES });
        Self { path: path.to_owned(), test: Some(test.to_owned()), affects: Vec::new(), diff }
    }

    /// The lines of a text, numbered from `first`.
    pub fn number(text: &str, first: usize) -> Vec<NumberedLine<'_>> {
        (first..).zip(text.lines()).collect()
    }

    pub fn title(&self) -> String {
        match &self.test {
            Some(test) => format!("{}::{test}", self.path),
            None => self.path.clone(),
        }
    }

    /// Names the edit, whichever tests it is shown for.
    pub fn key(&self) -> (&str, Option<&str>, &str) {
        (&self.path, self.test.as_deref(), &self.diff)
    }

    /// The lines that are unchanged or have that sign, without it. Those that are no test's follow their file's name.
    pub(crate) fn side(&self, sign: char) -> Option<String> {
        let lines: Vec<&str> = self.diff.lines().filter_map(|line| line.strip_prefix([' ', sign])).collect();
        let heading = if self.test.is_some() { String::new() } else { format!("{}:\n", self.path) };
        (!lines.is_empty()).then(|| heading + &lines.join("\n"))
    }

    pub fn stretches(&self) -> Vec<Stretch> {
        let mut stretches = Vec::new();
        let mut lines = self.diff.lines().peekable();
        loop {
            let mut take = |sign: char| {
                let run = std::iter::from_fn(|| lines.next_if(|line| line.starts_with(sign)));
                run.map(|line| line[1..].to_owned()).collect::<Vec<_>>()
            };
            let mut before = take('-');
            let mut after = take('+');
            if !before.is_empty() || !after.is_empty() {
                for (old, new) in before.iter_mut().zip(&mut after) {
                    shorten_around_change(old, new);
                }
                stretches.push(Stretch::Changed { before, after });
                continue;
            }
            let Some(line) = lines.next() else { return stretches };
            stretches.push(match line.strip_prefix(' ') {
                Some(text) => Stretch::Same(shortened(text, 0..LONG_LINE_CHARS)),
                None => Stretch::Place(line.trim_matches(['@', ' ']).to_owned()),
            });
        }
    }

    /// The stretches as the text of one diff.
    pub fn unified(&self) -> String {
        let mut text = String::new();
        for stretch in self.stretches() {
            match stretch {
                Stretch::Place(place) => text += &format!("@@ {place} @@\n"),
                Stretch::Same(line) => text += &format!(" {line}\n"),
                Stretch::Changed { before, after } => {
                    text.extend(before.iter().map(|line| format!("-{line}\n")));
                    text.extend(after.iter().map(|line| format!("+{line}\n")));
                }
            }
        }
        text
    }

    /// That text without its added lines, and without its removed lines. A side with no line of the file is `None`.
    pub fn sides(&self) -> [Option<String>; 2] {
        let unified = self.unified();
        ['+', '-'].map(|other_sign| {
            let lines: Vec<&str> = unified.lines().filter(|line| !line.starts_with(other_sign)).collect();
            lines.iter().any(|line| !line.starts_with('@')).then(|| lines.join("\n"))
        })
    }
}

/// A line of a diff, with its number in each version that has it.
struct DiffLine<'a> {
    sign: char,
    old: Option<usize>,
    new: Option<usize>,
    text: &'a str,
}

fn diff_lines<'a>(before: &[NumberedLine<'a>], after: &[NumberedLine<'a>]) -> Vec<DiffLine<'a>> {
    let old_texts: Vec<&str> = before.iter().map(|(_, text)| *text).collect();
    let new_texts: Vec<&str> = after.iter().map(|(_, text)| *text).collect();
    let mut lines = Vec::new();
    for step in similar::capture_diff_slices(Algorithm::Patience, &old_texts, &new_texts) {
        let old = before.get(step.old_range()).unwrap_or_default().iter();
        let new = after.get(step.new_range()).unwrap_or_default().iter();
        if matches!(step, DiffOp::Equal { .. }) {
            for (&(old, text), &(new, _)) in old.zip(new) {
                lines.push(DiffLine { sign: ' ', old: Some(old), new: Some(new), text });
            }
        } else {
            lines.extend(old.map(|&(number, text)| DiffLine { sign: '-', old: Some(number), new: None, text }));
            lines.extend(new.map(|&(number, text)| DiffLine { sign: '+', old: None, new: Some(number), text }));
        }
    }
    lines
}

/// A heading stands wherever lines were left out, whether here or by the caller.
fn diff(before: &[NumberedLine<'_>], after: &[NumberedLine<'_>], context: usize) -> String {
    let lines = diff_lines(before, after);
    let jumps = |last: Option<usize>, next: Option<usize>| last.zip(next).is_some_and(|(last, next)| next != last + 1);
    let mut text = String::new();
    let mut last_old = None;
    let mut last_new = None;
    for (at, line) in lines.iter().enumerate() {
        let nearby = &lines[at.saturating_sub(context)..lines.len().min(at + context + 1)];
        if nearby.iter().all(|other| other.sign == ' ') {
            continue;
        }
        if text.is_empty() || jumps(last_old, line.old) || jumps(last_new, line.new) {
            text += &format!("@@ line {} @@\n", line.new.or(line.old).unwrap_or(1));
            last_old = None;
            last_new = None;
        }
        last_old = line.old.or(last_old);
        last_new = line.new.or(last_new);
        text += &format!("{}{}\n", line.sign, line.text);
    }
    text
}

/// Cuts the far ends off what two long lines have in common, so that their difference is easy to find.
fn shorten_around_change(old: &mut String, new: &mut String) {
    let lengths = [old.chars().count(), new.chars().count()];
    if lengths[0].max(lengths[1]) <= LONG_LINE_CHARS {
        return;
    }
    let head = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count();
    let tail = old.chars().rev().zip(new.chars().rev()).take_while(|(old, new)| old == new).count();
    let tail = tail.min(lengths[0].min(lengths[1]) - head);
    for (line, length) in [old, new].into_iter().zip(lengths) {
        *line = shortened(line, head.saturating_sub(CONTEXT_CHARS)..length - tail + CONTEXT_CHARS);
    }
}

/// The given characters of the line, with an ellipsis for each end that is cut off.
fn shortened(line: &str, kept: Range<usize>) -> String {
    let lead = if kept.start > 0 { "…" } else { "" };
    let trail = if line.chars().nth(kept.end).is_some() { "…" } else { "" };
    let middle: String = line.chars().take(kept.end).skip(kept.start).collect();
    format!("{lead}{middle}{trail}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_changed_line_of_a_long_file_is_kept_and_little_else() {
        let before = (1..=200).map(|number| format!("row {number}.\n")).collect::<Vec<_>>().concat();
        let after = before.replace("row 2.", "two").replace("row 150.\n", "");
        let expected = "@@ line 1 @@\n row 1.\n-row 2.\n+two\n row 3.\n row 4.\n row 5.\n\
                        @@ line 147 @@\n row 147.\n row 148.\n row 149.\n-row 150.\n row 151.\n row 152.\n row 153.\n";
        assert_eq!(Excerpt::of_file("rows.txt", Some(&before), Some(&after)).unified(), expected);
    }

    #[test]
    fn a_change_in_the_middle_of_a_long_line_is_in_view() {
        let line = |value: &str| format!("{}{value}{}", "é".repeat(5000), "z".repeat(5000));
        let shown = |value: &str| format!("…{}{value}{}…", "é".repeat(CONTEXT_CHARS), "z".repeat(CONTEXT_CHARS));
        let excerpt = Excerpt::of_file("a", Some(&line("5")), Some(&line("-1")));
        assert_eq!(excerpt.unified(), format!("@@ line 1 @@\n-{}\n+{}\n", shown("5"), shown("-1")));
    }

    #[test]
    fn edits_that_change_no_line_of_text_still_show() {
        assert_eq!(Excerpt::of_file("a", Some("x\n"), Some("x")).unified(), "@@ line 1 @@\n x\n-\n");
        assert_eq!(
            Excerpt::of_file("a", Some("\0\0"), None).sides(),
            [Some("-(binary data, about 2 bytes)".into()), None]
        );
    }
}
