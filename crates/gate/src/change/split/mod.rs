//! Splits a change into its test side and its code side, and mixes each with the other side of the base.

mod configuration;
mod expected;
mod names;
mod support;

use std::collections::BTreeSet;

use protocol::Oid;
use repo::Repo;
use syntax::Language;
use workspace::Tree;

pub(crate) use self::configuration::{configures_runner, with_keys_of};
pub(crate) use self::expected::expected_outputs;
pub(crate) use self::names::has_test_folder_name;
pub use self::names::is_test_file;
use super::edits::{Edit, Edits, Version};
use crate::error::Result;

#[derive(Debug, Default)]
pub(crate) struct Split {
    /// The changed files that are tests, their data, or their runner's configuration.
    pub tests: Vec<String>,
    /// The changed files that are part code and part tests, where the tests' part changed.
    pub mixed: Vec<String>,
    pub code: Vec<String>,
}

/// The further facts that are known to decide a check's result.
#[derive(Default)]
pub(crate) struct SplitHints<'a> {
    pub drivers: &'a [String],
    /// Where the runner found tests. `None` if it does not say.
    pub places: Option<&'a BTreeSet<&'a str>>,
}

impl Split {
    pub fn of(edits: &Edits, trees: [&Tree; 2], hints: &SplitHints<'_>) -> Self {
        let mut split = Self::default();
        for (path, edit) in &edits.0 {
            let ran = hints.places.map(|places| places.contains(path.as_str()));
            let language = Language::of(path);
            let may_hold_tests = ran != Some(false) || language == Some(Language::Rust);
            let side = if hints.drivers.contains(path)
                || is_for_tests(path, trees)
                || configuration::is_runner_config(path, edit)
                || (ran == Some(true)
                    && !matches!(language, Some(Language::Python | Language::Rust))
                    && !has_inline_tests(edit))
                || is_test_module(edit)
            {
                &mut split.tests
            } else if configures_runner(path, edit) || (may_hold_tests && edits_inline_tests(edit)) {
                &mut split.mixed
            } else {
                &mut split.code
            };
            side.push(path.clone());
        }
        // A name can mislead, so what the product itself uses is code.
        let is_only_by_name = |path: &&String| {
            !hints.drivers.contains(path)
                && !hints.places.is_some_and(|places| places.contains(path.as_str()))
                && !names::in_test_folder(path, trees)
                && !configuration::is_runner_config(path, &edits.0[*path])
                && !matches!(Language::of(path), Some(Language::Go | Language::Rust))
        };
        let used = support::used_by_code(&split.tests.iter().filter(is_only_by_name).collect::<Vec<_>>(), trees);
        let is_misnamed =
            |path: &&String| hints.places.is_some() && is_only_by_name(path) && only_ends_like_a_test(path, edits);
        let misnamed: Vec<String> = split.tests.iter().filter(is_misnamed).cloned().collect();
        split.code.extend(split.tests.extract_if(.., |path| used.contains(path) || misnamed.contains(path)));
        if hints.places.is_some() {
            let serving = support::among(&split.code, edits, trees);
            split.tests.extend(split.code.extract_if(.., |path| serving.contains(path)));
        }
        split
    }

    pub fn touches_tests(&self) -> bool {
        !self.tests.is_empty() || !self.mixed.is_empty()
    }

    /// The tree with the base's tests and the candidate's code, and the tree with the reverse.
    pub fn mix_trees(&self, repo: &Repo, edits: &Edits, base: &Oid, candidate: &Oid) -> Result<[Oid; 2]> {
        let mix_trees = |code: &Oid, tests: &Oid, pick: fn(&Edit) -> [&Version; 2]| -> Result<Oid> {
            let file = |path: &String| {
                let [code, tests] = pick(edits.0.get(path)?);
                Some((path.clone(), mix(code, tests)?.into_bytes()))
            };
            let files: Vec<_> = self.mixed.iter().filter_map(file).collect();
            let tree = repo.graft(code, tests, &self.tests)?;
            Ok(if files.is_empty() { tree } else { repo.with_files(&tree, &files)? })
        };
        Ok([
            mix_trees(candidate, base, |edit| [&edit.after, &edit.before])?,
            mix_trees(base, candidate, |edit| [&edit.before, &edit.after])?,
        ])
    }
}

/// Combines one version's code with the other's tests.
pub(crate) fn mix(code: &Version, tests: &Version) -> Option<String> {
    configuration::mix(code, tests).or_else(|| Some(code.source()?.with_tests_of(tests.source()?)))
}

pub(crate) fn is_for_tests(path: &str, trees: [&Tree; 2]) -> bool {
    is_test_file(path) || names::in_test_folder(path, trees) || names::serves_tests(path)
}

/// A Rust file with tests at its top, which some other file declares with `#[cfg(test)] mod name;`.
fn is_test_module(edit: &Edit) -> bool {
    let is_one = |version: &Version| {
        let functions = || {
            version
                .functions()
                .values()
                .flatten()
                .filter(|function| function.scope.is_empty() && !function.text.starts_with("//"))
        };
        functions().any(|function| function.is_test)
            && !version.text.iter().any(|text| text.contains("\npub") || text.starts_with("pub"))
    };
    Language::of(&edit.after.path) == Some(Language::Rust)
        && [&edit.before, &edit.after]
            .into_iter()
            .filter(|version| version.text.is_some())
            .all(|version| is_one(version) && !version.functions().contains_key("main"))
}

/// Whether the file is one such as `api_spec.py` or `ab-test.js`, when it has no test and asserts nothing.
fn only_ends_like_a_test(path: &str, edits: &Edits) -> bool {
    let edit = &edits.0[path];
    let name = workspace::paths::stem(path);
    let is_plain = |version: &Version| {
        let text = version.text.as_deref().unwrap_or_default().to_lowercase();
        !["assert", "expect", "test(", "def test"].iter().any(|sign| text.contains(sign))
    };
    Language::of(path).is_some()
        && ["_spec", "_test", "-test"].iter().any(|end| name.ends_with(end))
        && is_plain(&edit.before)
        && is_plain(&edit.after)
}

fn has_inline_tests(edit: &Edit) -> bool {
    [&edit.before, &edit.after]
        .iter()
        .filter_map(|version| version.source())
        .any(|source| !source.inline_tests().is_empty())
}

fn edits_inline_tests(edit: &Edit) -> bool {
    let sources = edit.before.source().zip(edit.after.source());
    sources.is_some_and(|(before, after)| before.inline_tests() != after.inline_tests())
}
