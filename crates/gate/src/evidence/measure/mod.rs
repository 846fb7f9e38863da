//! Measures whether the tests notice a change: which of its lines they run, and which of its hunks they would miss.

mod coverage;
mod mutation;

use std::ops::Range;

use similar::{Algorithm, DiffOp};
use syntax::Source;

pub(crate) use self::coverage::{add_lines, cover};
pub(crate) use self::mutation::mutate;
use crate::change::edits::Edits;
use crate::change::split::{self, Split};

/// A source file whose code changed. Both versions have the candidate's inline tests.
pub(crate) struct ChangedCode {
    path: String,
    old: Vec<String>,
    new: Vec<String>,
    /// The old and the new lines of each hunk that changes more than comments and layout, counted from 0.
    hunks: Vec<[Range<usize>; 2]>,
}

pub(crate) fn changed_code(edits: &Edits, split: &Split) -> Vec<ChangedCode> {
    let file = |path: &String| {
        let edit = &edits.0[path];
        let source = edit.after.source()?;
        let lines = |text: &str| text.split_inclusive('\n').map(str::to_owned).collect::<Vec<_>>();
        let old = split::mix(&edit.before, &edit.after).unwrap_or_else(|| source.inline_tests().join("\n"));
        let mut file =
            ChangedCode { path: path.clone(), old: lines(&old), new: lines(source.text()), hunks: Vec::new() };
        let steps = similar::capture_diff_slices(Algorithm::Patience, &file.old, &file.new);
        let code = source.code();
        let hunks = steps
            .iter()
            .filter(|step| !matches!(step, DiffOp::Equal { .. }))
            .map(|step| [step.old_range(), step.new_range()]);
        // Parsing once for each hunk would take too long in a file that was rewritten.
        let matters = |hunk: &[Range<usize>; 2]| {
            steps.len() > 200 || Source::parse(path, file.without(hunk)).is_none_or(|undone| undone.code() != code)
        };
        file.hunks = hunks.filter(matters).collect();
        (!file.hunks.is_empty()).then_some(file)
    };
    split.code.iter().chain(&split.mixed).filter_map(file).collect()
}

impl ChangedCode {
    /// The new file with that hunk undone.
    fn without(&self, [old, new]: &[Range<usize>; 2]) -> String {
        [&self.new[..new.start], &self.old[old.clone()], &self.new[new.end..]].concat().concat()
    }
}
