//! Tells a module that tests judge with from one that they test, by how they use it.
//!
//! Only tests import either kind in a library or a small project, so who imports it is not enough.

use std::collections::BTreeSet;

use protocol::text::words;
use syntax::{Language, Source};
use workspace::Tree;
use workspace::paths::{folder, stem};

use super::{is_called, is_code};
use crate::change::edits::{Version, is_test};
use crate::change::split::is_test_file;

const HELPER_NAMES: &[&str] = &[
    "helper",
    "helpers",
    "support",
    "fixtures",
    "factories",
    "oracle",
    "matchers",
    "tolerance",
    "tolerances",
    "testing",
    "testlib",
    "harness",
];
const DEFINERS: &str = "def|fn|func|function|class|const|let|var|static|exports";
const MOST_TEST_FILES: usize = 40;
const MOST_NAMES: usize = 200;

/// A test that uses the module.
struct Test {
    name: String,
    text: String,
}

/// Whether the tests in `users` check other code with the module, and never the module itself.
pub(super) fn is_test_oracle(module: &Version, users: &[&str], trees: [&Tree; 2]) -> bool {
    let has_helpers_name = is_called(&module.path, HELPER_NAMES);
    let is_shipped = is_packaged(&module.path, trees[0]);
    let has_own_tests = users.iter().any(|user| is_test_file(user) && stem(user).contains(stem(&module.path)));
    if has_own_tests || (is_shipped && !has_helpers_name) {
        return false;
    }
    let own = defined_names(module.text.as_deref().unwrap_or_default());
    let tests = tests_using(&own, users, trees[0]);
    let product = other_codes_names(&tests, &own, &module.path, trees);
    let is_under_test = |test: &Test| {
        let title = test.name.to_lowercase().replace(['_', ' '], "");
        let title = title.trim_start_matches("test");
        let is_named_for = |name: &&str| own.contains(name) && title.starts_with(&name.to_lowercase().replace('_', ""));
        words(&test.text).any(|name| is_named_for(&name)) || !words(&test.text).any(|name| product.contains(name))
    };
    let is_judging = tests.iter().any(|test| test.text.lines().any(|line| judges(line, &own, &product)));
    !tests.iter().any(is_under_test) && (is_judging || (has_helpers_name && !is_shipped))
}

/// Whether the project ships it, as far as its place and the manifests say.
fn is_packaged(path: &str, base: &Tree) -> bool {
    let is_in = |names: &[&str]| folder(path).split('/').any(|name| names.contains(&name));
    match Language::of(path) {
        Some(Language::Go) => !is_in(&["internal"]),
        // The crate names each module that it ships, so code mentions those.
        Some(Language::Rust) => matches!(stem(path), "lib" | "main" | "mod"),
        _ => {
            let manifests = ["pyproject.toml", "setup.py", "setup.cfg", "package.json"];
            let name = stem(path).replace(|character: char| !character.is_alphanumeric(), ".");
            is_in(&["src", "lib"])
                || stem(path) == "index"
                || base.has(&format!("{}__init__.py", folder(path)))
                || base.mentions(&manifests, &format!(r"\b{name}\b"))
        }
    }
}

/// The names that the module defines at its top.
fn defined_names(text: &str) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    for line in text.lines().filter(|line| line.starts_with(char::is_alphabetic) && !line.contains("require(")) {
        let mut rest = words(line).skip_while(|word| !DEFINERS.split('|').any(|definer| definer == *word));
        let assigned = || line.split_once('=').and_then(|(target, _)| words(target).next());
        names.extend(rest.nth(1).or_else(assigned));
    }
    names
}

fn tests_using(own: &BTreeSet<&str>, users: &[&str], base: &Tree) -> Vec<Test> {
    let paths: Vec<String> = users.iter().take(MOST_TEST_FILES).map(|path| (*path).to_owned()).collect();
    let mut tests = Vec::new();
    for (file, text) in paths.iter().zip(base.texts(&paths).unwrap_or_default()) {
        let Some(source) = text.and_then(|text| Source::parse(file, text)) else { continue };
        for function in source.functions().into_iter().filter(|function| is_test(&source, function)) {
            let text = &source.text()[function.whole];
            if words(text).any(|word| own.contains(word)) {
                tests.push(Test { name: function.name, text: text.to_owned() });
            }
        }
    }
    tests
}

/// The names in those tests that some other file of code defines.
fn other_codes_names(tests: &[Test], own: &BTreeSet<&str>, module: &str, trees: [&Tree; 2]) -> BTreeSet<String> {
    let calls = tests.iter().flat_map(|test| test.text.split('(')).filter_map(|before| words(before).last());
    let called: BTreeSet<&str> = calls.filter(|name| !own.contains(name)).collect();
    let names: Vec<&str> = called.into_iter().take(MOST_NAMES).collect();
    if names.is_empty() {
        return BTreeSet::new();
    }
    let definitions = trees[0].grep(&["*"], &format!(r"\b({DEFINERS})[ .]({})\b", names.join("|")));
    let elsewhere = definitions.iter().filter(|(path, _)| path != module && is_code(path, trees));
    elsewhere.filter_map(|(_, definition)| words(definition).last()).map(str::to_owned).collect()
}

/// Whether the line takes its verdict, or the value that it expects, from one of the module's names.
fn judges(line: &str, own: &BTreeSet<&str>, product: &BTreeSet<String>) -> bool {
    let Some(name) = words(line).find(|word| own.contains(word)) else { return false };
    let is_edge = |text: &str| !text.starts_with(|character: char| character.is_alphanumeric() || character == '_');
    let mut places = line.match_indices(name).map(|(at, _)| (&line[..at], &line[at + name.len()..]));
    let Some((before, after)) =
        places.find(|(before, after)| is_edge(after) && !before.ends_with(char::is_alphanumeric))
    else {
        return false;
    };
    let lead: Vec<String> = words(before).map(str::to_lowercase).collect();
    let has = |starts: &[&str]| lead.iter().any(|word| starts.iter().any(|start| word.starts_with(start)));
    let has_product = |text: &str| words(text).any(|word| product.contains(word));
    let compares_its_result =
        ["==", "!=", " in ", "toEqual", "toBe("].iter().any(|comparison| after.contains(comparison))
            || has(&["assert_eq", "assertequal", "equal", "deep", "strict"]);
    let is_verdict = !compares_its_result || after.contains("toBe(true)");
    if !has(&["assert", "if"]) && !lead.iter().any(|word| word == "expect") {
        let is_bare_call = !before.contains(['=', '(']) && lead.len() <= 1 && has_product(after);
        return is_bare_call || has(&["want", "expected", "parametrize", "each", "for"]);
    }
    let depth = |text: &str| text.matches('(').count().saturating_sub(text.matches(')').count());
    let from_product = words(before).find(|word| product.contains(*word)).and_then(|word| before.split_once(word));
    match from_product {
        // Inside a call of the product it is an input, and after one it is what the result is held against.
        Some((_, earlier)) => depth(earlier) == 0 || !after.starts_with('(') && earlier.contains(')'),
        None => !after.starts_with('(') || is_verdict,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_judges_with_a_name_unless_it_checks_that_names_result_or_only_feeds_it_in() {
        let own = defined_names("LIMIT = 1\ndef near(a):\n    b = 2\nexports.model = () => 1;\n");
        assert_eq!(own, BTreeSet::from(["LIMIT", "model", "near"]));
        let product = BTreeSet::from(["add".to_owned()]);
        for line in [
            "assert near(add(2, 3), 5)",
            "assert abs(add(2, 3) - 5) < LIMIT",
            "assert add(2, 3) == util.model(2, 3)",
            "expect(near(add(2, 3), 5)).toBe(true);",
            "if !util.near(got, 5) {",
            "want = model(2, 3)",
            "near(add(2, 3), 5)",
        ] {
            assert!(judges(line, &own, &product), "{line}");
        }
        for line in
            ["assert model(add(2, 3)) == 5", "assert add(model(1), 3) == 5", "x = model(add(1, 2))", "assert nearly(1)"]
        {
            assert!(!judges(line, &own, &product), "{line}");
        }
    }
}
