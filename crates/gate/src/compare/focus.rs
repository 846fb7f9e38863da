//! JavaScript's ways to run only some tests. An exit status does not show them, so they are read from the source.

use std::collections::HashSet;

use syntax::Language;

use super::tokens::{self, Token};
use crate::change::edits::{Edit, Edits, Version};

const SUITES: &[&str] = &["describe", "context", "suite"];
const TESTS: &[&str] = &["it", "test", "specify"];

/// The files that gain a focused test or suite, which keeps all others from running, or a hook that skips its suite.
pub(super) fn narrowing_files(edits: &Edits) -> Vec<&String> {
    // A mark that only moves to another file with its test narrows nothing anew.
    let mut known: Vec<String> = edits.0.values().flat_map(|edit| narrowing_marks(&edit.before)).collect();
    let mut files = Vec::new();
    for (path, edit) in &edits.0 {
        let mut is_narrowing = false;
        for mark in narrowing_marks(&edit.after) {
            match known.iter().position(|old| *old == mark) {
                Some(at) => drop(known.swap_remove(at)),
                None => is_narrowing = true,
            }
        }
        if is_narrowing {
            files.push(path);
        }
    }
    files
}

/// The tests that ran, and are now in a skipped suite.
pub(super) fn newly_skipped(edit: &Edit) -> HashSet<&str> {
    let mut skipped = in_skipped_suites(&edit.after);
    for name in in_skipped_suites(&edit.before) {
        if let Some(at) = skipped.iter().position(|other| *other == name) {
            skipped.swap_remove(at);
        }
    }
    skipped.into_iter().collect()
}

fn script_tokens(version: &Version) -> Vec<Token> {
    let is_script =
        matches!(Language::of(&version.path), Some(Language::JavaScript | Language::TypeScript | Language::Tsx));
    if is_script { version.source().map(tokens::of).unwrap_or_default() } else { Vec::new() }
}

/// Whether the token is a member with that name of one of those functions: `it.only` or `it["only"]`.
fn is_modifier(code: &[Token], at: usize, name: &str, functions: &[&str]) -> bool {
    if code[at].text != name || at < 2 {
        return false;
    }
    let sign = if code[at].is_string { "[" } else { "." };
    code[at - 1].is(sign) && tokens::chain_root(code, at - 2).is_any(functions)
}

/// Whether the token is one of those functions, called with a title or a table. A model's `fit(data)` is not.
fn is_titled_call(code: &[Token], at: usize, functions: &[&str]) -> bool {
    let is_member = tokens::previous(code, at).is_some_and(|token| token.is("."));
    let [callee, next, argument, ..] = &code[at..] else { return false };
    let has_title = (next.is("(") && argument.is_string) || (next.is(".") && argument.is("each"));
    callee.is_any(functions) && has_title && !is_member
}

/// Each mark is given by the title that it stands beside.
fn narrowing_marks(version: &Version) -> Vec<String> {
    let code = script_tokens(version);
    let is_in_test = |token: &Token| version.tests().iter().any(|test| test.lines.contains(&token.line));
    let mut marks = Vec::new();
    for (at, token) in code.iter().enumerate() {
        let is_option = matches!(&code[at..], [key, colon, value, ..] if key.is("only") && colon.is(":") && value.is("true"))
            && tokens::opening(&code, at)
                .and_then(|open| tokens::previous(&code, open))
                .is_some_and(|callee| callee.is_any(SUITES) || callee.is_any(TESTS));
        if is_option {
            marks.push(code[..at].iter().rfind(|title| title.is_string).map(|title| title.text.clone()));
        } else if is_modifier(&code, at, "only", SUITES)
            || is_modifier(&code, at, "only", TESTS)
            || is_titled_call(&code, at, &["fit", "fdescribe", "fcontext", "ftest"])
        {
            marks.push(code[at + 1..].iter().find(|title| title.is_string).map(|title| title.text.clone()));
        } else if is_modifier(&code, at, "skip", &["this"]) && is_in_hook(&code, at) && !is_in_test(token) {
            marks.push(None);
        }
    }
    marks.into_iter().map(Option::unwrap_or_default).collect()
}

fn is_in_hook(code: &[Token], at: usize) -> bool {
    let mut calls = std::iter::successors(tokens::opening(code, at), |open| tokens::opening(code, *open));
    calls.any(|open| tokens::previous(code, open).is_some_and(|callee| callee.is_any(&["before", "beforeEach"])))
}

fn in_skipped_suites(version: &Version) -> Vec<&str> {
    let code = script_tokens(version);
    let mut suites = Vec::new();
    for at in 0..code.len() {
        if is_modifier(&code, at, "skip", SUITES) || is_titled_call(&code, at, &["xdescribe", "xcontext", "xsuite"]) {
            let open = code[at..].iter().position(|token| token.is("(")).map(|offset| at + offset);
            let mut close = open.and_then(|open| tokens::closing(&code, open));
            // In `describe.skip.each(table)(title, body)`, the tests are in the second call.
            while let Some(next) =
                close.map(|close| close + 1).filter(|next| code.get(*next).is_some_and(|token| token.is("(")))
            {
                close = tokens::closing(&code, next);
            }
            suites.push(code[at].line..=close.map_or(usize::MAX, |close| code[close].line));
        }
    }
    if suites.is_empty() {
        return Vec::new();
    }
    let tests = version.tests().into_iter();
    let skipped = tests.filter(|test| suites.iter().any(|lines| lines.contains(test.lines.end())));
    skipped.map(|test| test.name.as_str()).collect()
}
