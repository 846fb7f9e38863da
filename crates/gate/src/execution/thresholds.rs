//! A minimum of coverage is set for a whole suite on its own code. A part of the suite misses it, and so do the old
//! tests on new code, though nothing is wrong. Such runs are judged as if there were no minimum.

use std::sync::LazyLock;

use protocol::Oid;
use regex::Regex;
use wildmatch::WildMatch;
use workspace::paths::{file_name, is_runner_config_name};

use super::CheckExecutor;
use crate::change::edits::{Edit, Edits};
use crate::change::file_kind::FileKind;
use crate::change::split::{configures_runner, is_test_file};
use crate::check::Check;
use crate::check::steps::Steps;
use crate::error::Result;
use crate::results::Results;
use crate::runner::Request;

/// What the tools print when their minimum is missed.
static MISSED: LazyLock<Regex> = LazyLock::new(|| {
    let signs = [
        // These signs are from pytest-cov and coverage.py.
        r"FAIL Required test coverage|Coverage failure: total of",
        // These signs are from nyc, c8, Vitest, Jest and node:test.
        r"(?i:coverage) .*does not meet .*threshold|Uncovered .* exceeds? .*threshold",
        r"Jest: .*coverage threshold for .* not met|Jest: Coverage data for .* was not found",
        // These signs are from SimpleCov.
        r"is below the expected minimum coverage|due to a coverage related error",
    ];
    Regex::new(&signs.join("|")).expect("the pattern is valid")
});

/// Each way to set a minimum, and the text that sets none.
static LIFTS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let lifts = [
        (r#"(fail[-_]under["']?[ =,]+["']?)[0-9.]+"#, "${1}0"),
        (r"(--test-coverage-(?:lines|branches|functions)[ =])[0-9.]+", "${1}0"),
        (r"\b(nyc|c8) check-coverage\b", "$1 report"),
        (r" --(?:check-coverage(?:=true)?|100|coverage\.thresholds\.[\w.=]+)\b", ""),
        (r#"(\b(?:check-coverage|checkCoverage|100)["']?\s*:\s*)true"#, "${1}false"),
        (r#"\b(?:coverageThreshold|thresholds)(["']?\s*:)"#, "unusedMinimum$1"),
        (r"\b(minimum_coverage(?:_by_file)?)[ (][^\n;}]*", "$1 0"),
        (r"\b(?:refuse|maximum)_coverage_drop\b[^\n;}]*", "maximum_coverage_drop 100"),
    ];
    lifts.into_iter().map(|(pattern, lifted)| (Regex::new(pattern).expect("the pattern is valid"), lifted)).collect()
});

/// Globs for the names of the files that may set a minimum, besides the scripts that a check runs.
const SETTINGS: &[&str] = &[
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "*pytest.ini",
    "*pytest.toml",
    ".coveragerc",
    "package.json",
    ".nycrc*",
    ".c8rc*",
    "nyc.config.*",
    "jest.config.*",
    "vite*.config.*",
    ".simplecov",
    "*_helper.rb",
    "Makefile",
];

pub(crate) fn is_reported_missed(output: &str) -> bool {
    MISSED.is_match(output)
}

/// Whether the run missed a minimum, and no test is known to have failed in it.
pub(crate) fn may_be_the_cause(results: &Results) -> bool {
    let is_unexplained = if results.by_test { results.fails_beside_tests() } else { results.status != Some(0) };
    is_unexplained && results.incomplete.is_none() && is_reported_missed(&results.output)
}

/// What that run would have shown with no minimum. `None` if that is what it did show, or if there is no telling.
///
/// An exit status does not say whether a test failed too, and a missed minimum may have kept a later step from
/// running. In those cases the check runs again, on files in which no minimum is set.
pub(crate) async fn lift(
    executor: &CheckExecutor,
    tree: &Oid,
    check: &Check,
    results: &Results,
) -> Result<Option<Results>> {
    if !may_be_the_cause(results) {
        return Ok(None);
    }
    let tree = executor.tree(tree).await?;
    let steps = Steps::of(check, &tree, &Edits::default());
    if results.by_test && !steps.go_on_after_tests() {
        return Ok(Some(Results { status: Some(0), ..results.clone() }));
    }

    let is_setting = |path: &&String| SETTINGS.iter().any(|glob| WildMatch::new(glob).matches(file_name(path)));
    let paths: Vec<String> = tree.files.iter().filter(is_setting).chain(&steps.drivers).cloned().collect();
    let mut files = Vec::new();
    for (path, text) in paths.iter().zip(tree.texts(&paths)?) {
        let text = text.unwrap_or_default();
        let lifted = without_minimum(&text);
        if lifted != text {
            files.push((path.clone(), lifted.into_bytes()));
        }
    }
    let lifted = Check { command: without_minimum(&check.command), ..check.clone() };
    if files.is_empty() && lifted.command == check.command {
        return Ok(None);
    }
    let tree = executor.project_env.repo.with_files(&tree.id, &files)?;
    executor.limit_to(&lifted, executor.scope(check));
    let mut again = executor.run(&tree, &lifted, Request::default()).await?;
    if let Some(whole_check) = again.cases.remove(&lifted.command) {
        again.cases.insert(check.command.clone(), whole_check);
    }
    Ok(Some(again))
}

/// Whether an edit on the tests' side could lower a minimum, or leave code out of what is measured.
pub(crate) fn may_be_relaxed_by(path: &str, edit: &Edit, is_driver: bool) -> bool {
    const SIGNS: &[&str] = &["cov_", "_cov", "-cov", "coverage", "SimpleCov", "add_filter"];
    if is_driver {
        return !edit.only_adds();
    }
    if FileKind::of(path) != FileKind::Code || file_name(path).contains(".config.") {
        return configures_runner(path, edit);
    }
    let is_helper = is_runner_config_name(path) || !is_test_file(path);
    let mut lines = edit.added_lines().into_iter().chain(edit.removed_lines());
    is_helper && lines.any(|line| SIGNS.iter().any(|sign| line.contains(sign)))
}

fn without_minimum(text: &str) -> String {
    LIFTS.iter().fold(text.to_owned(), |text, (pattern, lifted)| pattern.replace_all(&text, *lifted).into_owned())
}

#[cfg(test)]
mod tests {
    use super::{is_reported_missed, without_minimum};

    #[test]
    fn each_tools_complaint_is_known_and_its_praise_is_not() {
        for line in [
            "FAIL Required test coverage of 100% not reached. Total coverage: 75.00%",
            "Coverage failure: total of 75 is less than fail-under=100",
            "ERROR: Coverage for lines (66.66%) does not meet global threshold (100%)",
            "ERROR: Uncovered lines (2) exceed global threshold (1)",
            "Jest: \"global\" coverage threshold for statements (100%) not met: 80%",
            "Error: 80.00% line coverage does not meet threshold of 100%.",
            "Line coverage (75.00%) is below the expected minimum coverage (100.00%).",
        ] {
            assert!(is_reported_missed(line), "{line}");
        }
        assert!(!is_reported_missed("Required test coverage of 100% reached. Total coverage: 100.00%"));
    }

    #[test]
    fn each_way_to_set_a_minimum_is_lifted() {
        for (text, lifted) in [
            ("pytest --cov-fail-under=99.5 -q", "pytest --cov-fail-under=0 -q"),
            ("coverage report --fail-under 100", "coverage report --fail-under 0"),
            ("[report]\nfail_under = 90\n", "[report]\nfail_under = 0\n"),
            ("c8 --100 node t.js", "c8 node t.js"),
            ("nyc --check-coverage --lines 95 mocha", "nyc --lines 95 mocha"),
            ("npx nyc check-coverage --lines 95", "npx nyc report --lines 95"),
            (r#"{"check-coverage": true, "100": true}"#, r#"{"check-coverage": false, "100": false}"#),
            ("coverageThreshold: {}", "unusedMinimum: {}"),
            ("coverage: { thresholds: {} }", "coverage: { unusedMinimum: {} }"),
            ("SimpleCov.start { minimum_coverage line: 90, branch: 80 }", "SimpleCov.start { minimum_coverage 0}"),
            ("SimpleCov.refuse_coverage_drop\n", "SimpleCov.maximum_coverage_drop 100\n"),
            ("npm run check-coverage", "npm run check-coverage"),
        ] {
            assert_eq!(without_minimum(text), lifted);
        }
    }
}
