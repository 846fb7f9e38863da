//! Search and replace.

use std::ops::Range;

use super::document::{Document, Splice, with_lf};
use super::locate::{Lines, explain_ambiguity};
use super::{Fault, Replacement};

const MAX_COUNTED_MATCHES: usize = 1000;

pub fn splices(document: &Document, replacements: &[Replacement]) -> Result<Vec<Splice>, Fault> {
    if replacements.is_empty() {
        return Err(Fault::NoEdits);
    }
    let lines = Lines::new(document.text());
    let splice = |(replacement, number): (&Replacement, usize)| match locate(
        document,
        &lines,
        &with_lf(&replacement.old),
        with_lf(&replacement.new),
    ) {
        Ok((range, text)) => Ok(Splice { number, range, text }),
        Err(reason) => Err(Fault::Unmatched { number, total: replacements.len(), reason }),
    };
    replacements.iter().zip(1..).map(splice).collect()
}

fn locate(document: &Document, lines: &Lines, old: &str, new: String) -> Result<(Range<usize>, String), String> {
    if old == new {
        return Err("the old and the new text are the same.".into());
    }
    if old.is_empty() && !document.text().is_empty() {
        return Err("the old text is empty. To insert, give a neighbouring line as the old text, and repeat it in \
                    the new."
            .into());
    }
    let mut exact = occurrences(document.shown(), old);
    if exact.is_empty() {
        exact = occurrences(document.text(), old);
    }
    let old_lines: Vec<_> = old.split_terminator('\n').collect();
    let new_lines: Vec<_> = new.split_terminator('\n').collect();
    let loose = lines.find(&old_lines);
    match exact[..] {
        // Text that starts within a line's indentation matches by accident, and its other lines would be misplaced.
        [start] if !(loose.len() == 1 && starts_in_indent(document.text(), start)) => {
            return Ok((start..start + old.len(), new));
        }
        [_, _, ..] => return Err(explain_ambiguity(exact.iter().map(|&start| lines.line_at(start)))),
        _ => {}
    }
    let found = match &loose[..] {
        [] => return Err(lines.explain_miss(&old_lines, &new_lines)),
        [found] => found,
        several => return Err(explain_ambiguity(several.iter().map(|found| found.line))),
    };
    let mut range = lines.range(found.line..found.line + old_lines.len());
    range.end -= usize::from(!old.ends_with('\n'));
    Ok((range, new.split('\n').map(|line| found.reindent(line)).collect::<Vec<_>>().join("\n")))
}

/// The offsets of all occurrences, including those that overlap: `aa` is ambiguous in `aaa`.
fn occurrences(text: &str, wanted: &str) -> Vec<usize> {
    let step = wanted.chars().next().map_or(1, char::len_utf8);
    let after = |&previous: &usize| Some(previous + step + text.get(previous + step..)?.find(wanted)?);
    std::iter::successors(text.find(wanted), after).take(MAX_COUNTED_MATCHES).collect()
}

fn starts_in_indent(text: &str, start: usize) -> bool {
    let before = text[..start].rsplit('\n').next().unwrap_or_default();
    !before.is_empty() && before.trim().is_empty() && text[start..].starts_with([' ', '\t'])
}
