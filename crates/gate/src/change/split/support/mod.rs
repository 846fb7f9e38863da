//! Finds the golden files and helpers that lie among the code, by who mentions them.

mod usage;

use std::collections::BTreeSet;

use syntax::{Language, Source};
use workspace::Tree;
use workspace::paths::{file_name, folder, is_runner_config_name, stem};

use super::is_for_tests;
use super::names::is_data;
use crate::change::edits::{Edit, Edits};

/// The signs that a module asserts on behalf of tests.
const MARKS: &[&str] = &[
    "\"testing\"",
    "import pytest",
    "import unittest",
    "from unittest",
    "def assert",
    "node:assert",
    "@jest/globals",
    "from \"vitest\"",
    "from 'vitest'",
    "expect.extend",
    "fn assert",
];

const HELPERS: &[&str] = &["helper", "helpers", "checks", "support", "asserts", "assertions"];
const TABLES: &[&str] = &["cases", "expected", "fixtures", "samples", "vectors", "examples"];

/// Selects the paths that the base's code imports or opens.
pub(super) fn used_by_code(paths: &[&String], trees: [&Tree; 2]) -> Vec<String> {
    let is_used = |path: &&&String| {
        let name = if Language::of(path).is_some() {
            file_name(path).rsplit_once('.').map_or("", |parts| parts.0)
        } else {
            file_name(path)
        };
        let name = name.replace(|character: char| !character.is_alphanumeric(), ".");
        let lead = if Language::of(path).is_some() { r"(import|from|require)\b.*\b" } else { "[\"'/]" };
        let users = || trees[0].grep(&["*"], &format!(r"{lead}{name}\b"));
        !matches!(stem(path), "test" | "tests")
            && users().iter().any(|(user, _)| user != **path && is_code(user, trees))
    };
    paths.iter().filter(|path| trees[0].has(path)).take(50).filter(is_used).map(|path| (*path).clone()).collect()
}

/// Selects the paths that the base's tests mention and its code does not, and that hold data or judge results.
pub(super) fn among(paths: &[String], edits: &Edits, trees: [&Tree; 2]) -> BTreeSet<String> {
    let old: Vec<(&String, &Edit)> = paths
        .iter()
        .filter_map(|path| edits.0.get_key_value(path))
        .filter(|(_, edit)| edit.before.text.is_some())
        .collect();
    let names: BTreeSet<&str> = old.iter().flat_map(|(path, _)| names(path)).collect();
    let hits = if names.is_empty() { Vec::new() } else { trees[0].mentions_of(&Vec::from_iter(names)) };
    let has_code = |other_than: &str| trees[0].files.iter().any(|path| path != other_than && is_code(path, trees));
    let serves = |(path, edit): &(&String, &Edit)| {
        let mut tests: Vec<&str> = Vec::new();
        let mut by_runner = false;
        // The folder's name counts only if nothing has the file's.
        let name = self::names(path).find(|name| hits.iter().any(|(user, word)| word == name && user != *path));
        for (user, word) in hits.iter().filter(|(user, word)| Some(&**word) == name && user != *path) {
            if is_runner_config_name(user) {
                by_runner = true;
            } else if is_for_tests(user, trees) || is_only_in_inline_tests(trees[0], user, word) {
                tests.push(user);
            } else if Language::of(user).is_some() {
                return false;
            }
        }
        let text = edit.before.text.as_deref().unwrap_or_default();
        let is_helper = Language::of(path).is_some() && asserts_for_tests(path, text, by_runner);
        let is_table = edit.before.source().is_some() && edit.before.functions().is_empty() && is_called(path, TABLES);
        tests.dedup();
        (!tests.is_empty() || by_runner)
            && (is_helper
                || (is_table && has_code(path))
                || (is_data(path) && has_code(path) && !is_loaded_by_folder(path, trees))
                || (edit.before.source().is_some()
                    && has_code(path)
                    && usage::is_test_oracle(&edit.before, &tests, trees)))
    };
    old.iter().filter(|function| serves(function)).map(|(path, _)| (*path).clone()).collect()
}

/// The words by which another file would refer to this one.
fn names(path: &str) -> impl Iterator<Item = &str> {
    let parent = file_name(folder(path).trim_end_matches('/'));
    let names = match Language::of(path) {
        Some(Language::Go) => [parent, ""],
        Some(_) => [stem(path), ""],
        None if is_data(path) => [file_name(path), parent],
        None => ["", ""],
    };
    names.into_iter().filter(|name| !name.is_empty())
}

fn asserts_for_tests(path: &str, text: &str, by_runner: bool) -> bool {
    let is_rust_code = Language::of(path) == Some(Language::Rust) && matches!(stem(path), "lib" | "main" | "mod");
    !is_rust_code
        && ((MARKS.iter().any(|mark| text.contains(mark)) && !text.contains("#[cfg(test)]"))
            || (text.to_lowercase().contains("assert") && is_called(path, HELPERS))
            || (by_runner && is_called(path, &["setup", "plugin", "plugins", "matchers"])))
}

fn is_only_in_inline_tests(tree: &Tree, path: &str, word: &str) -> bool {
    let is_rust = Language::of(path) == Some(Language::Rust);
    let Some(source) = is_rust.then(|| Source::parse(path, tree.text(path).ok()??)).flatten() else { return false };
    source.inline_tests().iter().map(|tests| tests.matches(word).count()).sum::<usize>()
        == source.text().matches(word).count()
}

pub(super) fn is_code(path: &str, trees: [&Tree; 2]) -> bool {
    Language::of(path).is_some() && !is_for_tests(path, trees) && !is_runner_config_name(path)
}

/// Whether code builds a path in the file's folder, as with `f"locales/{language}.json"`.
fn is_loaded_by_folder(path: &str, trees: [&Tree; 2]) -> bool {
    let name =
        file_name(folder(path).trim_end_matches('/')).replace(|character: char| !character.is_alphanumeric(), ".");
    let users = || trees[0].grep(&["*"], &format!(r#"["'/`]{name}(/[{{$%*"']|["'] *[/,)])"#));
    !name.is_empty() && users().iter().any(|(user, _)| is_code(user, trees))
}

/// Whether one of those is a word of the file's name.
pub(super) fn is_called(path: &str, words: &[&str]) -> bool {
    stem(path).to_lowercase().split(['_', '-']).any(|word| words.contains(&word))
}
