//! Places a diff's hunks by their content. Line numbers and anchors only choose among equal matches.

use std::ops::Range;

use super::Fault;
use super::diff::{Hunk, Sign};
use super::document::{Document, Splice};
use super::locate::{Lines, explain_ambiguity};

pub fn apply(document: &Document, hunks: &[Hunk]) -> Result<Document, Fault> {
    let lines = Lines::new(document.text());
    let mut splices = Vec::new();
    let mut final_newline = None;
    for (hunk, number) in hunks.iter().zip(1..) {
        let unmatched = |reason| Fault::Unmatched { number, total: hunks.len(), reason };
        let Placed { runs, end } = place(&lines, hunk).map_err(unmatched)?;
        splices.extend(runs.into_iter().map(|(run, text)| Splice { number, range: lines.range(run), text }));
        if end == lines.all.len() {
            final_newline = hunk.final_newline.or(final_newline);
        }
    }
    document.spliced(splices, final_newline)
}

struct Placed {
    /// Each run of changed lines, and its new text. Context is not rewritten, so hunks may share it.
    runs: Vec<(Range<usize>, String)>,
    /// The line after the hunk.
    end: usize,
}

fn place(lines: &Lines, hunk: &Hunk) -> Result<Placed, String> {
    let old = hunk.without(Sign::Added);
    let new = hunk.without(Sign::Removed);
    if old.is_empty() {
        let at = insertion_point(lines, hunk)?;
        return Ok(Placed { runs: vec![(at..at, new.join("\n") + "\n")], end: at });
    }
    let matches = lines.find(&old);
    let numbered = || matches.iter().find(|found| Some(found.line + 1) == hunk.line);
    let anchored = || match anchors(lines, hunk)[..] {
        [anchor] => matches.iter().find(|found| found.line >= anchor),
        _ => None,
    };
    let found = match &matches[..] {
        [] => return Err(lines.explain_miss(&old, &new)),
        [found] => found,
        _ => numbered().or_else(anchored).ok_or_else(|| explain_ambiguity(matches.iter().map(|found| found.line)))?,
    };
    let mut placed = Placed { runs: Vec::new(), end: found.line };
    for run in hunk.lines.chunk_by(|one, other| (one.0 == Sign::Context) == (other.0 == Sign::Context)) {
        let start = placed.end;
        placed.end += run.iter().filter(|(sign, _)| *sign != Sign::Added).count();
        if run[0].0 != Sign::Context {
            let added = run.iter().filter(|(sign, _)| *sign == Sign::Added);
            placed.runs.push((start..placed.end, added.map(|(_, line)| found.reindent(line) + "\n").collect()));
        }
    }
    Ok(placed)
}

fn insertion_point(lines: &Lines, hunk: &Hunk) -> Result<usize, String> {
    // Only `-N,0` means "after line N"; any other number on a hunk without old lines is a guess.
    let after = hunk.line.filter(|line| hunk.is_insertion && *line <= lines.all.len());
    match (&anchors(lines, hunk)[..], after) {
        _ if lines.all.is_empty() => Ok(0),
        ([], Some(after)) if hunk.anchor.is_empty() => Ok(after),
        ([first, ..], Some(after)) if *first < after => Ok(after),
        ([anchor], _) => Ok(anchor + 1),
        ([], _) => Err("it only adds lines, and nothing shows where. Include the unchanged lines around them.".into()),
        (several, _) => Err(explain_ambiguity(several.iter().copied())),
    }
}

/// The lines that are the text after `@@` or, failing those, that hold it.
fn anchors(lines: &Lines, hunk: &Hunk) -> Vec<usize> {
    if hunk.anchor.is_empty() {
        return Vec::new();
    }
    let those = |test: fn(&str, &str) -> bool| -> Vec<_> {
        (0..lines.all.len()).filter(|&index| test(lines.all[index], &hunk.anchor)).collect()
    };
    let equal = those(|line, anchor| line.trim() == anchor);
    if equal.is_empty() { those(|line, anchor| line.contains(anchor)) } else { equal }
}
