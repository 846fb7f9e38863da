//! The tests' part of a file, taken apart into its tests, its imports and the frame around them.

use std::collections::{BTreeSet, HashSet};

use protocol::text::{line_at, words};
use syntax::{Language, Source};

use crate::change::edits::{DOC, TestSource, Version};
use crate::compare::scaffold;
use crate::compare::tokens::{self, Token};

/// The words with which a file only groups its tests.
const FRAME_WORDS: &[&str] = &["describe", "function", "class", "public", "unittest", "cfg", "mod"];

#[derive(Default)]
pub(super) struct Outline {
    pub path: String,
    pub tests: Vec<Test>,
    /// The words of each statement. A name and its alias make one entry, with a space between them.
    pub imports: Vec<BTreeSet<String>>,
    /// Helpers, fixtures, tables and whatever else is left.
    pub frame: Vec<Token>,
    /// The names that the tests and the frame use other than as something's member.
    pub names: HashSet<String>,
}

pub(super) struct Test {
    pub name: String,
    pub scope: Vec<String>,
    /// The test's tokens, with its own name blanked, since a test may be renamed too.
    pub code: Vec<Token>,
}

impl Outline {
    pub fn of(version: &Version, is_all_tests: bool) -> Self {
        let mut outline = Self { path: version.path.clone(), ..Self::default() };
        let Some(whole) = version.source() else { return outline };
        let inline = Version::new(&version.path, (!is_all_tests).then(|| scaffold::inline_tests(whole)));
        let part = if is_all_tests { version } else { &inline };
        if let Some(source) = part.source() {
            outline.read(source, &part.tests());
        }
        outline.tests.extend(version.tests().into_iter().filter(|test| test.name.ends_with(DOC)).map(example));
        for code in outline.tests.iter().map(|test| &test.code).chain([&outline.frame]) {
            let free = code.iter().enumerate().filter(|(at, token)| !token.is_string && !is_member(code, *at));
            outline.names.extend(free.map(|(_, token)| token.text.clone()));
        }
        outline
    }

    fn read(&mut self, source: &Source, tests: &[&TestSource]) {
        let code = tokens::of(source);
        let mut is_taken = vec![false; code.len()];
        let mut take = |first: usize, last: usize| {
            let range =
                code.partition_point(|token| token.line < first)..code.partition_point(|token| token.line <= last);
            let fresh = range.filter(|at| !std::mem::replace(&mut is_taken[*at], true));
            fresh.map(|at| code[at].clone()).collect::<Vec<_>>()
        };
        for test in tests.iter().filter(|test| !test.name.ends_with(DOC)) {
            let mut code = take(*test.lines.start(), *test.lines.end());
            // How many Python blocks end after a test depends on what follows it.
            while code.pop_if(|token| token.is("\n")).is_some() {}
            if let Some(own_name) = code.iter_mut().find(|token| token.text == test.name) {
                own_name.text.clear();
            }
            self.tests.push(Test { name: test.name.clone(), scope: test.scope.clone(), code });
        }
        for range in source.imports() {
            let statement = take(line_at(source.text(), range.start), line_at(source.text(), range.end));
            self.imports.push(import_words(&statement));
        }
        self.frame = code.into_iter().zip(is_taken).filter(|(_, is_taken)| !is_taken).map(|(token, _)| token).collect();
        while self.frame.pop_if(|token| token.is("\n")).is_some() {}
    }

    /// Whether the frame does nothing but group the tests.
    pub fn is_bare(&self) -> bool {
        self.frame.iter().enumerate().all(|(at, token)| {
            if token.is_string {
                return token.text == "use strict" || (at >= 2 && self.frame[at - 2].is("describe"));
            }
            let only_groups = |word: &str| FRAME_WORDS.contains(&word) || word.to_lowercase().contains("test");
            !token.is("=") && words(&token.text).all(only_groups)
        })
    }

    /// Whether the test may leave the code changed for the tests that run after it.
    pub fn leaks(&self, test: &Test) -> bool {
        let code = &test.code;
        let is_go = Language::of(&self.path) == Some(Language::Go);
        let is_imported =
            |name: &str| self.imports.iter().flatten().any(|entry| entry.split(' ').any(|word| word == name));
        let is_declared = |name: &Token| {
            let declaring = code.iter().filter(|token| token.is_any(&[":=", "var"]));
            declaring.into_iter().any(|sign| code.iter().any(|token| token.line == sign.line && token.is(&name.text)))
        };
        code.iter().enumerate().any(|(at, token)| {
            let is_assigned = code.get(at + 1).is_some_and(|next| next.is("="));
            if is_member(code, at) {
                is_assigned && is_imported(&tokens::chain_root(code, at).text)
            } else {
                let is_name = words(&token.text).any(|word| word != "_");
                token.is_any(&["setattr", "global", "unsafe"])
                    || (is_go && is_assigned && is_name && !is_declared(token))
            }
        })
    }
}

pub(super) fn is_member(code: &[Token], at: usize) -> bool {
    tokens::previous(code, at).is_some_and(|token| token.is_any(&[".", "?.", "::", "->"]))
}

fn import_words(statement: &[Token]) -> BTreeSet<String> {
    let mut entries: Vec<String> = Vec::new();
    let mut is_alias = false;
    for token in statement {
        match entries.last_mut() {
            _ if token.is_any(&["as", ":"]) => {}
            Some(last) if is_alias => *last += &format!(" {}", token.text),
            _ if token.is("*") => entries.push(token.text.clone()),
            _ => entries.extend(words(&token.text).map(str::to_owned)),
        }
        is_alias = token.is_any(&["as", ":"]);
    }
    entries.into_iter().collect()
}

/// Rust's examples have tokens of their own, and Python's start at the first prompt.
fn example(test: &TestSource) -> Test {
    let text = match test.text.find(">>>") {
        Some(prompt) => test.text[prompt..].to_owned(),
        None => test.tokens.join(" "),
    };
    let token = |text: &str| Token { text: text.to_owned(), is_string: false, line: *test.lines.start() };
    let code = tokens::split(&text).into_iter().map(token).collect();
    Test { name: test.name.clone(), scope: Vec::new(), code }
}
