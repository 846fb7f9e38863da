//! Finds the lines that a model means, and says what is really there when it cannot.

use std::collections::BTreeMap;
use std::ops::Range;

use protocol::text::{clip, some_of};

const TAB_WIDTH: usize = 4;
/// Bounds the search for a near miss, and what is shown of it.
const MAX_COMPARED_LINES: usize = 12;
const MAX_SEARCHED_LINES: usize = 20_000;

pub struct Lines<'a> {
    text: &'a str,
    pub all: Vec<&'a str>,
    /// Where each line starts, and then where the text ends.
    starts: Vec<usize>,
}

/// A place that holds the lines sought.
pub struct Found {
    pub line: usize,
    /// Each indentation in the request, by width, and what the file has there. Empty for an exact match.
    indents: BTreeMap<usize, String>,
}

impl<'a> Lines<'a> {
    /// Every line of `text` has its ending.
    pub fn new(text: &'a str) -> Self {
        let starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { text, all: text.split_terminator('\n').collect(), starts }
    }

    pub fn range(&self, lines: Range<usize>) -> Range<usize> {
        self.starts[lines.start]..self.starts[lines.end]
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.starts.partition_point(|&start| start <= offset) - 1
    }

    /// The exact matches or, failing those, the matches that differ only in white space around the lines.
    pub fn find(&self, wanted: &[&str]) -> Vec<Found> {
        let windows = || self.all.windows(wanted.len().max(1)).enumerate();
        let exact = windows().filter(|(_, window)| *window == wanted);
        let exact: Vec<_> = exact.map(|(line, _)| Found { line, indents: BTreeMap::new() }).collect();
        if !exact.is_empty() || wanted.iter().all(|line| line.trim().is_empty()) {
            return exact;
        }
        windows().filter_map(|(line, window)| Some(Found { line, indents: indents(wanted, window)? })).collect()
    }

    /// Why `old` was not found, and what to do.
    pub fn explain_miss(&self, old: &[&str], new: &[&str]) -> String {
        let is_telling = new.iter().any(|line| line.chars().any(char::is_alphanumeric));
        let present = || {
            let inline = || Some(self.line_at(self.text.find(&new.join("\n"))?));
            self.find(new).first().map(|found| found.line).or_else(inline)
        };
        let mut reason = "the old text is not in the file.".to_owned();
        if let Some(line) = is_telling.then(present).flatten() {
            reason += &format!(" But the new text is already there, at line {}, so the edit may be done.", line + 1);
        }
        let Some(start) = self.nearest(old) else { return reason + " Read the file, and copy the text exactly." };
        reason += " Copy it exactly, without line numbers. The nearest lines are:";
        let shown = self.all.iter().enumerate().skip(start).take(old.len().min(2 * MAX_COMPARED_LINES));
        shown.fold(reason, |reason, (index, line)| format!("{reason}\n{}: {}", index + 1, clip(line, 200)))
    }

    fn nearest(&self, old: &[&str]) -> Option<usize> {
        let key = |line: &&str| line.trim().chars().take(120).collect::<String>();
        let old: Vec<_> = old.iter().take(MAX_COMPARED_LINES).map(key).collect();
        let lines: Vec<_> = self.all.iter().take(MAX_SEARCHED_LINES).map(key).collect();
        // Similarity is costly, so it is measured only around the lines most like the longest one sought.
        let (offset, longest) = old.iter().enumerate().max_by_key(|(_, line)| line.len())?;
        let mut starts: Vec<_> = (lines.iter().enumerate())
            .map(|(index, line)| (strsim::sorensen_dice(longest, line), index.saturating_sub(offset)))
            .collect();
        starts.sort_by(|one, other| other.0.total_cmp(&one.0));
        let likeness = |start: usize| {
            let pairs = old.iter().zip(&lines[start..]).filter(|(line, _)| !line.is_empty());
            pairs.map(|(one, other)| strsim::sorensen_dice(one, other)).sum::<f64>()
        };
        let best = starts.iter().take(50).map(|&(_, start)| (likeness(start), start));
        let best = best.min_by(|one, other| other.0.total_cmp(&one.0)).filter(|(score, _)| *score > 0.3);
        // A few words are like no whole line, but half of them may be in one.
        let (head, tail) = longest.split_at(longest.floor_char_boundary(longest.len() / 2 + 1));
        let holds_half = |line: &String| [head, tail].iter().any(|half| half.len() > 2 && line.contains(half));
        best.map(|(_, start)| start).or_else(|| Some(lines.iter().position(holds_half)?.saturating_sub(offset)))
    }
}

pub fn explain_ambiguity(lines: impl Iterator<Item = usize>) -> String {
    let numbers: Vec<_> = lines.map(|line| (line + 1).to_string()).collect();
    format!(
        "the text occurs more than once, at lines {}. Add neighbouring lines to make it unique.",
        some_of(&numbers, 10)
    )
}

impl Found {
    /// A new line, indented as the file is where the request's indentation was off.
    pub fn reindent(&self, line: &str) -> String {
        let wanted = width(indent(line));
        let nearest = self.indents.range(..=wanted).next_back().or(self.indents.first_key_value());
        let Some((&known, actual)) = nearest.filter(|_| !line.trim().is_empty()) else { return line.to_owned() };
        let body = &line[indent(line).len()..];
        if known == wanted {
            return format!("{actual}{body}");
        }
        let uses_tabs = self.indents.values().any(|actual| actual.contains('\t'))
            || (line.starts_with('\t') && self.indents.values().all(String::is_empty));
        let (asked, given) = self.scale(uses_tabs);
        let shift = wanted.abs_diff(known) * given / asked;
        let total = if wanted > known { width(actual) + shift } else { width(actual).saturating_sub(shift) };
        let tabs = if uses_tabs { total / TAB_WIDTH } else { 0 };
        format!("{}{}{body}", "\t".repeat(tabs), " ".repeat(total - tabs * TAB_WIDTH))
    }

    /// How wide a step of indentation is in the request, and in the file.
    fn scale(&self, uses_tabs: bool) -> (usize, usize) {
        let mut levels = self.indents.iter().map(|(&asked, given)| (asked, width(given)));
        match (levels.next(), levels.next()) {
            (Some(outer), Some(inner)) => (inner.0 - outer.0, inner.1 - outer.1),
            (Some((asked, given)), None) if uses_tabs && asked * 2 == given => (1, 2),
            (Some((asked, given)), None) if uses_tabs && asked == given * 2 && asked == 2 * TAB_WIDTH => (2, 1),
            _ => (1, 1),
        }
    }
}

/// How indentation maps from `wanted` to `window`, if they are the same lines with the same nesting.
fn indents(wanted: &[&str], window: &[&str]) -> Option<BTreeMap<usize, String>> {
    if !wanted.iter().zip(window).all(|(one, other)| one.trim() == other.trim()) {
        return None;
    }
    let mut indents = BTreeMap::new();
    for (asked, given) in wanted.iter().zip(window).filter(|(line, _)| !line.trim().is_empty()) {
        if indents.entry(width(indent(asked))).or_insert_with(|| indent(given).to_owned()) != indent(given) {
            return None;
        }
    }
    indents.values().is_sorted_by(|outer, inner| width(outer) < width(inner)).then_some(indents)
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn width(indent: &str) -> usize {
    indent.bytes().map(|byte| if byte == b'\t' { TAB_WIDTH } else { 1 }).sum()
}
