//! Takes from a formatter's work only what it did to the lines that a change wrote.

use std::collections::HashSet;
use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

/// `changed`, with those hunks of `formatted` that replace only lines which `base` does not have.
pub(super) fn format_own_lines(base: &str, changed: &str, formatted: &str) -> String {
    let [base, changed, formatted]: [Vec<&str>; 3] =
        [base, changed, formatted].map(|text| text.split_inclusive('\n').collect());
    let edits = capture_diff_slices(Algorithm::Patience, &base, &changed);
    let own: HashSet<usize> =
        edits.iter().filter(|edit| edit.tag() != DiffTag::Equal).flat_map(similar::DiffOp::new_range).collect();
    let is_own = |old: &Range<usize>, new: &Range<usize>| {
        if old.is_empty() {
            let is_beside = own.contains(&old.start) || old.start.checked_sub(1).is_some_and(|at| own.contains(&at));
            is_beside && formatted[new.clone()].iter().all(|line| line.trim().is_empty())
        } else {
            old.clone().all(|line| own.contains(&line))
        }
    };

    let mut text = String::new();
    for hunk in capture_diff_slices(Algorithm::Patience, &changed, &formatted) {
        for (old, new) in split(hunk.old_range(), hunk.new_range()) {
            let lines = if is_own(&old, &new) { &formatted[new] } else { &changed[old] };
            text.extend(lines.iter().copied());
        }
    }
    text
}

/// A hunk that keeps its number of lines is most likely one edit to each.
fn split(old: Range<usize>, new: Range<usize>) -> Vec<(Range<usize>, Range<usize>)> {
    if old.len() != new.len() {
        return vec![(old, new)];
    }
    let line = |at: usize| Range { start: at, end: at + 1 };
    old.map(line).zip(new.map(line)).collect()
}

#[cfg(test)]
mod tests {
    use super::format_own_lines;

    #[test]
    fn old_lines_keep_their_layout() {
        let formatted = "a = 1\nb = 3\nc = 1\n";
        assert_eq!(format_own_lines("a=1\nb=2\nc=1\n", "a=1\nb=3\nc=1\n", formatted), "a=1\nb = 3\nc=1\n");
        let formatted = "a = 1\n\nf(\n  2,\n)\n";
        assert_eq!(format_own_lines("a=1\n\n", "a=1\n\nf(2,)\n", formatted), "a=1\n\nf(\n  2,\n)\n");
        assert_eq!(format_own_lines("a=1\n", "a=1\nf(2,)\n", "a = 1\nf(\n  2,\n)\n"), "a=1\nf(2,)\n");
    }
}
