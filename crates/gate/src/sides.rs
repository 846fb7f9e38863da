//! Splits a change into its test side and its code side, and crosses them with the base's.

use std::collections::BTreeSet;

use index::Language;
use protocol::Oid;
use repo::Repo;

use crate::edits::{Edit, Edits, Version};
use crate::error::Result;
use crate::tree::{Tree, file_name};

/// Files that only configure a runner, or that Python loads before it.
const RUNNER_FILES: &[&str] = &[
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    ".coveragerc",
    "conftest.py",
    "sitecustomize.py",
    "usercustomize.py",
];
const TEST_FOLDERS: &[&str] = &["test", "tests", "testing", "spec", "specs", "e2e"];
const TEST_DATA_FOLDERS: &[&str] = &["__tests__", "__snapshots__", "__mocks__", "__fixtures__", "testdata"];

#[derive(Debug, Default)]
pub(crate) struct Sides {
    /// The changed files that are tests, their data, or their runner's configuration.
    pub tests: Vec<String>,
    /// The changed files that hold both code and tests, where the tests changed.
    pub mixed: Vec<String>,
    pub code: Vec<String>,
}

/// What else is known to decide a check's result.
pub(crate) struct Known<'a> {
    pub drivers: &'a [String],
    /// Where the runner found tests. `None` if it does not say.
    pub places: Option<&'a BTreeSet<&'a str>>,
}

impl Sides {
    pub fn of(edits: &Edits, trees: [&Tree; 2], known: &Known<'_>) -> Self {
        let mut sides = Self::default();
        for (path, edit) in &edits.0 {
            let ran = known.places.map(|places| places.contains(path.as_str()));
            let side = if known.drivers.contains(path)
                || is_test_file(path)
                || in_test_folder(path, trees)
                || configures_runner(path, edit)
                || (ran == Some(true) && Language::of(path).is_none())
            {
                &mut sides.tests
            } else if (ran != Some(false) || Language::of(path) == Some(Language::Rust)) && edits_inline_tests(edit) {
                &mut sides.mixed
            } else {
                &mut sides.code
            };
            side.push(path.clone());
        }
        sides
    }

    pub fn touches_tests(&self) -> bool {
        !self.tests.is_empty() || !self.mixed.is_empty()
    }

    /// The tree with the base's tests and the candidate's code, and the tree with the reverse.
    pub fn cross(&self, repo: &Repo, edits: &Edits, base: &Oid, candidate: &Oid) -> Result<[Oid; 2]> {
        let cross = |code: &Oid, tests: &Oid, pick: fn(&Edit) -> [&Version; 2]| -> Result<Oid> {
            let mix = |path: &String| {
                let [code, tests] = pick(edits.0.get(path)?);
                Some((path.clone(), code.source()?.with_tests_of(tests.source()?).into_bytes()))
            };
            let files: Vec<_> = self.mixed.iter().filter_map(mix).collect();
            let tree = repo.graft(code, tests, &self.tests)?;
            Ok(if files.is_empty() { tree } else { repo.with_files(&tree, &files)? })
        };
        Ok([
            cross(candidate, base, |edit| [&edit.after, &edit.before])?,
            cross(base, candidate, |edit| [&edit.before, &edit.after])?,
        ])
    }
}

/// Whether the file's name alone says that it holds tests.
pub fn is_test_file(path: &str) -> bool {
    let name = file_name(path);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    stem.starts_with("test_")
        || matches!(stem, "test" | "tests" | "conftest")
        || ["_test", "_tests", "_spec", ".test", ".spec", "-test"].iter().any(|end| stem.ends_with(end))
        || (matches!(extension, "java" | "kt" | "cs") && (stem.ends_with("Test") || stem.ends_with("Tests")))
        || matches!(extension, "snap" | "ambr" | "golden" | "bats")
}

/// A package of the product may be called `test` too, so below the top a folder must hold a test to count.
fn in_test_folder(path: &str, trees: [&Tree; 2]) -> bool {
    path.match_indices('/').any(|(at, _)| {
        let (folder, name) = (&path[..=at], file_name(&path[..at]));
        let holds_tests = || trees.iter().any(|tree| tree.under(folder).any(is_test_file));
        let beside_manifest = || {
            let parent = &path[..at - name.len()];
            ["Cargo.toml", "package.json"].iter().any(|manifest| trees[0].has(&format!("{parent}{manifest}")))
        };
        TEST_DATA_FOLDERS.contains(&name)
            || (matches!(name, "test" | "tests") && (name.len() == at || beside_manifest()))
            || (TEST_FOLDERS.contains(&name) && holds_tests())
    })
}

fn configures_runner(path: &str, edit: &Edit) -> bool {
    let differs = |part: fn(&str) -> String| {
        let [before, after] = [&edit.before, &edit.after].map(|it| part(it.text.as_deref().unwrap_or_default()));
        before != after
    };
    let top = path.trim_start_matches("src/").split(['/', '.']).next().unwrap_or_default();
    let shadows_runner = edit.before.text.is_none() && matches!(top, "pytest" | "_pytest" | "pluggy" | "unittest");
    match file_name(path) {
        name if RUNNER_FILES.contains(&name) => true,
        "pyproject.toml" => differs(|text| {
            let manifest: serde_json::Value = toml::from_str(text).unwrap_or_default();
            format!("{}{}", manifest["tool"]["pytest"], manifest["tool"]["coverage"])
        }),
        "setup.cfg" | "tox.ini" => differs(|text| {
            let sections = text.split("\n[").map(|section| section.trim_start_matches('[').trim());
            sections.filter(|it| it.starts_with("pytest]") || it.starts_with("tool:pytest]")).collect()
        }),
        "package.json" => differs(|text| {
            let manifest: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
            format!("{}{}{}", manifest["scripts"]["test"], manifest["jest"], manifest["mocha"])
        }),
        _ => shadows_runner || path.contains(".dist-info/") || path.contains(".egg-info/entry_points"),
    }
}

fn edits_inline_tests(edit: &Edit) -> bool {
    let sources = edit.before.source().zip(edit.after.source());
    sources.is_some_and(|(before, after)| before.inline_tests() != after.inline_tests())
}
