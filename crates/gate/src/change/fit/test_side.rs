//! Finds what a diff does to the tests, as far as can be told without running them.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use syntax::Source;
use workspace::Tree;
use workspace::paths::is_runner_config_name;

use super::tokens::{self, Class};
use crate::change::edits::{Edit, Edits, Version, is_test};
use crate::change::file_kind::FileKind;
use crate::change::split::{Split, SplitHints, is_test_file};

/// The changed files that are on the tests' side.
#[derive(Default)]
pub(crate) struct TestSide {
    pub(super) whole: BTreeSet<String>,
    /// The changed test files that have product code or other settings too.
    pub(super) mixed: BTreeSet<String>,
}

impl TestSide {
    pub fn of(edits: &Edits, trees: [&Tree; 2]) -> Self {
        let has_tests = |version: &Version| version.functions().values().flatten().any(|function| function.is_test);
        let is_place = |(path, edit): &(&String, &Edit)| {
            // Outside a test file, a Java or C function whose name starts with `test` is most likely the product's.
            let may_hold_tests =
                is_test_file(path) || edit.after.source().is_some_and(|source| !source.inline_tests().is_empty());
            may_hold_tests && (has_tests(&edit.before) || has_tests(&edit.after))
        };
        let places: BTreeSet<&str> = edits.0.iter().filter(is_place).map(|(path, _)| path.as_str()).collect();
        let split = Split::of(edits, trees, &SplitHints { places: Some(&places), ..SplitHints::default() });
        Self { whole: split.tests.into_iter().collect(), mixed: split.mixed.into_iter().collect() }
    }

    pub fn is_whole(&self, path: &str) -> bool {
        self.whole.contains(path)
    }

    pub fn is_mixed(&self, path: &str) -> bool {
        self.mixed.contains(path)
    }

    /// Lists the changed test files, each with whether it has product code too.
    pub fn files(&self) -> impl Iterator<Item = (&str, bool)> {
        let whole = self.whole.iter().map(|path| (path.as_str(), false));
        whole.chain(self.mixed.iter().map(|path| (path.as_str(), true)))
    }

    /// What the file has for its tests, without the tests themselves, the imports and the empty lines.
    pub fn scaffold(version: &Version, is_mixed: bool) -> String {
        let Some(source) = version.source() else { return version.text.clone().unwrap_or_default() };
        let inline = if is_mixed { Source::parse(&version.path, source.inline_tests().join("\n")) } else { None };
        let source = inline.as_ref().unwrap_or(source);
        let tests = source.functions().into_iter().filter(|function| is_test(source, function));
        let mut cuts: Vec<Range<usize>> = tests.map(|function| function.whole).chain(source.imports()).collect();
        cuts.sort_by_key(|cut| cut.start);
        let mut rest = String::new();
        let mut copied = 0;
        for cut in cuts {
            rest += source.text().get(copied..cut.start).unwrap_or_default();
            copied = copied.max(cut.end);
        }
        rest += &source.text()[copied..];
        rest.lines().filter(|line| !matches!(line.trim(), "" | ";")).collect::<Vec<_>>().join("\n")
    }

    /// The files in which the diff does more than add tests.
    pub(super) fn altered(&self, edits: &Edits) -> Vec<String> {
        let is_altered = |(path, is_mixed): &(&str, bool)| {
            let edit = &edits.0[*path];
            if edit.before.text.is_none() {
                return is_runner_config_name(path);
            }
            let was_test = |name: &str| edit.before.functions()[name].iter().any(|function| function.is_test);
            edit.changed_functions().any(was_test)
                || Self::scaffold(&edit.before, *is_mixed) != Self::scaffold(&edit.after, *is_mixed)
        };
        self.files().filter(is_altered).map(|(path, _)| path.to_owned()).collect()
    }

    /// Why the tests expect something else than they did, if they do. Values may move between tests and files.
    pub(super) fn changed_expectation(&self, edits: &Edits) -> Option<String> {
        let edited = || self.files().map(|(path, is_mixed)| (path, is_mixed, &edits.0[path]));
        let kept: HashSet<String> = edited().flat_map(|(_, is_mixed, edit)| values(&edit.after, is_mixed)).collect();
        // A title, or the name of what a test replaces with a mock, follows a rename.
        let names: HashSet<&String> = edits.0.values().flat_map(|edit| edit.before.functions().keys()).collect();
        let is_name = |value: &String| {
            names.contains(value) || value.rsplit('.').next().is_some_and(|last| names.contains(&last.to_owned()))
        };
        for (path, is_mixed, edit) in edited() {
            let is_data = !is_mixed && FileKind::of(path) != FileKind::Code && !is_runner_config_name(path);
            let is_moved = || edited().any(|(_, _, other)| other.after.text == edit.before.text);
            if is_data && edit.before.text.is_some() && !is_moved() {
                return Some(format!("it changes the tests' data in {path}"));
            }
            let lost =
                values(&edit.before, is_mixed).into_iter().find(|value| !kept.contains(value) && !is_name(value));
            if let Some(value) = lost {
                return Some(format!("the tests in {path} no longer have the value {}", tokens::quoted(&value)));
            }
        }
        None
    }
}

fn values(version: &Version, is_mixed: bool) -> Vec<String> {
    let Some(source) = version.source() else { return Vec::new() };
    let text = if is_mixed { source.inline_tests().join("\n") } else { source.text().to_owned() };
    let all = tokens::of(&version.path, &text).into_iter();
    all.filter(|token| matches!(token.class, Class::Number | Class::Text | Class::Truth))
        .map(|token| token.text)
        .collect()
}
