//! Tells the repair of tests that did not load from a change to what they expect.
//!
//! Such tests cannot run as they were written, on any code, so their text is all there is to go by.

use std::collections::HashSet;

use protocol::text::{line_at, words};
use similar::{Algorithm, DiffOp, TextDiff};
use syntax::Source;

use super::causes::lines_outside;
use super::{Runs, scaffold, tokens};
use crate::change::edits::{Edit, TestSource, Version};
use crate::change::file_kind::FileKind;
use crate::results::{Outcome, Results, place};

const PUNCTUATION: &[&str] = &["(", ")", "[", "]", "{", "}", ":", ";", ",", "\"", "'", "`"];
const KEYWORDS: &[&str] = &["def", "class", "assert", "function", "const", "let", "fn", "func"];
/// How alike a misspelt name and its correction are at least.
const TYPO_LIKENESS: f32 = 0.6;

/// Whether the file or package that did not load on the base has a passing test now.
pub(super) fn has_tests_now(runs: &Runs<'_>, broken: &str) -> bool {
    let folder = format!("{broken}/");
    let mut passing = runs.own.candidate.with(|outcome| outcome == Outcome::Passed);
    passing.any(|id| place(id) == broken || id.starts_with(&folder) || broken == ".")
}

/// Whether a run with only an exit status ended before its tests, as its interpreter tells it.
pub(super) fn could_not_load(results: &Results) -> bool {
    let errors = ["SyntaxError", "IndentationError", "ImportError", "ModuleNotFoundError", "Cannot find module"];
    results.status != Some(0) && errors.iter().any(|error| results.output.contains(error))
}

/// Whether all that changed on the tests' side is imports, slips of the pen and added tests.
pub(super) fn only_repairs(runs: &Runs<'_>) -> bool {
    let loaded: HashSet<&str> = runs.own.base.with(|outcome| outcome != Outcome::Broken).map(place).collect();
    runs.split.tests.iter().chain(&runs.split.mixed).all(|path| {
        let Some(edit) = scaffold::test_edit(runs, path) else { return false };
        if FileKind::of(path) == FileKind::Code {
            is_repair(&edit, loaded.contains(path.as_str()))
        } else {
            // A file of data that the tests missed.
            edit.before.text.is_none() && !scaffold::decides_the_run(runs, path)
        }
    })
}

/// The tests of a file that `has_loaded` are judged by their results, so only the rest of it matters here.
fn is_repair(edit: &Edit, has_loaded: bool) -> bool {
    let old_text = edit.before.text.as_deref().unwrap_or_default();
    let error = edit.before.source().and_then(|source| source.new_error(None));
    // A test that the parser could not find in the old text is not new if its name is there.
    let is_new = |test: &TestSource| {
        !edit.before.functions().contains_key(&test.name) && (error.is_none() || !old_text.contains(&test.name))
    };
    let old = Lines::of(&edit.before, |_| has_loaded);
    let new = Lines::of(&edit.after, |test| has_loaded || is_new(test));
    // Without its import, a name that is still in use means something else, such as a built-in function.
    let used: HashSet<&str> = new.code.iter().flat_map(|line| words(line)).collect();
    if old.imported.difference(&new.imported).any(|name| used.contains(name)) {
        return false;
    }
    let is_garbage = |line: &&str| error.as_ref().is_some_and(|error| error.text == *line) && !checks_something(line);
    similar::capture_diff_slices(Algorithm::Patience, &old.code, &new.code).into_iter().all(|step| {
        let removed = old.code.get(step.old_range()).unwrap_or_default();
        let added = new.code.get(step.new_range()).unwrap_or_default();
        let is_corrected = |(before, after): (&&str, &&str)| is_correction(before, after, &old, &new);
        matches!(step, DiffOp::Equal { .. })
            || (removed.len() == added.len() && removed.iter().zip(added).all(is_corrected))
            || (added.is_empty() && removed.iter().all(is_garbage))
    })
}

fn checks_something(line: &str) -> bool {
    let line = line.to_lowercase();
    ["assert", "expect", "test", "should"].iter().any(|sign| line.contains(sign))
}

/// A file's lines, without comments and layout.
struct Lines<'a> {
    /// The lines that are not imports.
    code: Vec<&'a str>,
    imported: HashSet<&'a str>,
}

impl<'a> Lines<'a> {
    fn of(version: &'a Version, is_hidden: impl Fn(&TestSource) -> bool) -> Self {
        let text = version.text.as_deref().unwrap_or_default();
        let imports = version.source().map(Source::imports).unwrap_or_default();
        let imports: Vec<_> =
            imports.iter().map(|range| line_at(text, range.start)..=line_at(text, range.end)).collect();
        let mut lines = Self { code: Vec::new(), imported: HashSet::new() };
        for (number, line) in lines_outside(version, is_hidden) {
            let line = line.trim();
            let is_one_statement = !line.trim_end_matches(';').contains(';');
            let looks_like_import =
                ["import ", "from ", "#include", "sys.path."].iter().any(|lead| line.starts_with(lead));
            let is_import = looks_like_import || imports.iter().any(|lines| lines.contains(&number));
            if is_import && is_one_statement {
                lines.imported.extend(words(line));
            } else if !line.starts_with("# ") && !line.starts_with("// ") && words(line).next().is_some() {
                lines.code.push(line);
            }
        }
        lines
    }
}

/// Whether the new line is the old one with punctuation added or dropped in one place, or with names spelt right.
fn is_correction(before: &str, after: &str, old: &Lines<'_>, new: &Lines<'_>) -> bool {
    let before = tokens::split(before);
    let after = tokens::split(after);
    let is_respelt = |(wrong, right): (&&str, &&str)| {
        let is_imported_instead = old.imported.contains(wrong)
            && !new.imported.contains(wrong)
            && new.imported.contains(right)
            && !old.imported.contains(right);
        let is_alike = || TextDiff::from_chars(*wrong, *right).ratio() >= TYPO_LIKENESS;
        wrong == right || ((is_imported_instead || KEYWORDS.contains(right)) && is_alike())
    };
    if before.len() == after.len() && before.iter().zip(&after).all(is_respelt) {
        return true;
    }
    let head = before.iter().zip(&after).take_while(|(old, new)| old == new).count();
    let tail = before[head..].iter().rev().zip(after[head..].iter().rev()).take_while(|(old, new)| old == new).count();
    let removed = &before[head..before.len() - tail];
    let added = &after[head..after.len() - tail];
    let completes_equals = removed.is_empty() && added == ["="] && before[..head].ends_with(&["="]);
    let is_punctuation = removed.iter().chain(added).all(|sign| PUNCTUATION.contains(sign));
    completes_equals || (is_punctuation && removed.len().min(added.len()) <= 1)
}
