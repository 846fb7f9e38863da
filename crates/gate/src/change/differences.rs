//! Sorts the files of a change by what differs in them, and finds the lines of code that do.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use protocol::text::line_at;
use similar::{Algorithm, DiffOp};
use syntax::{Extent, Language, Source};
use workspace::paths::file_name;

use super::edits::{Edit, Edits, Version};
use super::file_kind::FileKind;

/// After this time, the rest of a huge rewritten file counts as changed.
const DIFF_TIME: Duration = Duration::from_secs(2);

pub(crate) struct Differences<'a>(BTreeMap<&'a str, Difference<'a>>);

pub(crate) enum Difference<'a> {
    /// Prose, or nothing but comments and layout.
    Inert,
    /// Data or configuration.
    Data,
    Deleted,
    /// Code in a language that has no grammar here.
    Opaque,
    Source(ChangedSource<'a>),
}

pub(crate) struct ChangedSource<'a> {
    pub source: &'a Source,
    /// The lines whose code changed, counted from 1, without those of inline tests.
    pub lines: BTreeSet<usize>,
    pub extent: Extent,
    /// Whether nothing changed but its inline tests.
    pub only_tests: bool,
    /// Rust's `cfg` attributes around the changed lines, those of inline tests included.
    pub conditions: BTreeSet<String>,
}

impl<'a> Differences<'a> {
    pub fn of(edits: &'a Edits) -> Self {
        Self(edits.0.iter().map(|(path, edit)| (path.as_str(), difference(path, edit))).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'a str, &Difference<'a>)> {
        self.0.iter().map(|(path, difference)| (*path, difference))
    }

    pub fn sources(&self) -> impl Iterator<Item = (&'a str, &ChangedSource<'a>)> {
        self.iter().filter_map(|(path, difference)| match difference {
            Difference::Source(changed) => Some((path, changed)),
            _ => None,
        })
    }

    /// Whether no test that runs the program could tell the change from its base.
    pub fn is_inert(&self) -> bool {
        self.0.values().all(|difference| matches!(difference, Difference::Inert))
    }
}

impl ChangedSource<'_> {
    pub fn language(&self) -> Language {
        self.source.language()
    }

    /// Whether something changed that is in no statement, and so takes effect once the file is loaded.
    pub fn changes_declarations(&self) -> bool {
        !self.only_tests && (self.extent.has_declarations || self.extent.points.is_empty())
    }
}

fn difference<'a>(path: &str, edit: &'a Edit) -> Difference<'a> {
    let is_script = |version: &Version| version.text.as_deref().is_some_and(|text| text.starts_with("#!/"));
    match FileKind::of(path) {
        FileKind::Prose => return Difference::Inert,
        FileKind::Other if !is_script(&edit.before) && !is_script(&edit.after) => return Difference::Data,
        FileKind::Other | FileKind::Code => {}
    }
    if edit.after.text.is_none() {
        return Difference::Deleted;
    }
    // The texts are equal, so only the file's mode or its line endings differ.
    if edit.before.text == edit.after.text {
        return Difference::Data;
    }
    let Some(source) = edit.after.source() else {
        return if edit.keeps_uncommented_lines() { Difference::Inert } else { Difference::Opaque };
    };
    match changed_source(edit.before.source(), source) {
        Some(changed) => Difference::Source(changed),
        // Even an empty one makes its folder a package.
        None if edit.before.text.is_none() && file_name(path) == "__init__.py" => Difference::Data,
        None => Difference::Inert,
    }
}

/// `None` if the two do the same.
fn changed_source<'a>(before: Option<&Source>, after: &'a Source) -> Option<ChangedSource<'a>> {
    if before.map(Source::code).unwrap_or_default() == after.code() {
        return None;
    }
    let (added, removed) = differing_lines(before, after);
    let conditions = if after.language() == Language::Rust { after.extent(&added).conditions } else { BTreeSet::new() };
    let mut lines = outside_tests(added, after);
    let removed = before.map(|before| outside_tests(removed, before)).unwrap_or_default();
    let only_tests = lines.is_empty() && removed.is_empty();
    // Lines that are only gone show in their function, which then counts as changed from its start.
    let shortened = before.iter().flat_map(|before| before.bodies());
    let shortened = shortened.filter(|body| removed.range(body.lines.clone()).next().is_some());
    let shortened: BTreeSet<String> = shortened.map(|body| body.name).collect();
    for body in after.bodies() {
        if shortened.contains(&body.name) && lines.range(body.lines.clone()).next().is_none() {
            lines.insert(*body.lines.start());
        }
    }
    Some(ChangedSource { source: after, extent: after.extent(&lines), lines, only_tests, conditions })
}

/// The lines of code that only `after` has, and those that only `before` has.
fn differing_lines(before: Option<&Source>, after: &Source) -> (BTreeSet<usize>, BTreeSet<usize>) {
    let (old_places, old) = before.map(lines_of_code).unwrap_or_default();
    let (new_places, new) = lines_of_code(after);
    let deadline = Some(Instant::now() + DIFF_TIME);
    let mut added = BTreeSet::new();
    let mut removed = BTreeSet::new();
    for step in similar::capture_diff_slices_deadline(Algorithm::Patience, &old, &new, deadline) {
        if !matches!(step, DiffOp::Equal { .. }) {
            added.extend(new_places[step.new_range()].iter().cloned().flatten());
            removed.extend(old_places[step.old_range()].iter().cloned().flatten());
        }
    }
    (added, removed)
}

/// Where each line that has code is, and its tokens. A string that spans lines belongs to its first.
fn lines_of_code(source: &Source) -> (Vec<RangeInclusive<usize>>, Vec<Vec<&str>>) {
    let pieces = source.code_pieces();
    let lines = pieces.chunk_by(|one, next| one.lines.start() == next.lines.start());
    lines
        .map(|line| {
            let first = *line[0].lines.start();
            let last = line.iter().map(|piece| *piece.lines.end()).max().unwrap_or(first);
            (first..=last, line.iter().map(|piece| piece.text).collect())
        })
        .unzip()
}

fn outside_tests(mut lines: BTreeSet<usize>, source: &Source) -> BTreeSet<usize> {
    // A Python function may well be called `test_…` and be part of the product.
    if source.language() != Language::Python {
        for range in source.inline_test_ranges() {
            let test = line_at(source.text(), range.start)..=line_at(source.text(), range.end);
            lines.retain(|line| !test.contains(line));
        }
    }
    lines
}
