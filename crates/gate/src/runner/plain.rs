//! Any command. It is judged by its exit status, unless it writes a report or starts pytest.

use sandbox::Command;

use super::{Launch, Runner, pytest};
use crate::junit;
use crate::results::{Outcome, Results};
use crate::tree::Tree;
use crate::workbench::Site;

pub(super) struct Plain;

impl Runner for Plain {
    fn discover(&self, _: &Site, _: &Tree) -> Vec<String> {
        Vec::new()
    }

    fn recognises(&self, _: &str) -> bool {
        true
    }

    fn command(&self, launch: &Launch<'_>) -> Command {
        let mut env = vec![("DEVAGENT_JUNIT".into(), launch.report_path())];
        // Each run of pytest would overwrite the report of the one before.
        if launch.check.matches("pytest").count() < 2 {
            env.push(("PYTEST_ADDOPTS".into(), pytest::options(&Launch { only: &[], ..*launch })));
        }
        Command { env, ..Command::new(launch.check) }
    }

    fn read(&self, launch: &Launch<'_>, results: &mut Results) {
        if is_pytests(launch) {
            return pytest::Pytest.read(launch, results);
        }
        if launch.has_report() || launch.check.contains("DEVAGENT_JUNIT") {
            results.by_test = true;
            let add = |entry: junit::Entry| {
                let place = [&entry.file, &entry.class].into_iter().chain(entry.suites.last());
                let parts: Vec<&str> =
                    place.chain([&entry.name]).map(String::as_str).filter(|it| !it.is_empty()).collect();
                results.add(parts.join("::"), entry.outcome, entry.output);
            };
            results.incomplete = launch.read_report().and_then(|report| junit::read(&report, add)).err();
        } else if results.status != Some(0) {
            results.add(launch.check.to_owned(), Outcome::Failed, results.output.clone());
        } else {
            let outcome = if ran_no_tests(&results.output) { Outcome::Skipped } else { Outcome::Passed };
            results.add(launch.check.to_owned(), outcome, String::new());
        }
    }
}

fn is_pytests(launch: &Launch<'_>) -> bool {
    let start = |report: &[u8]| String::from_utf8_lossy(&report[..report.len().min(300)]).into_owned();
    launch.read_report().is_ok_and(|report| start(&report).contains("<testsuite name=\"pytest\""))
}

/// Whether a well-known runner says that it found nothing to run, and none says that it ran something.
fn ran_no_tests(output: &str) -> bool {
    let ran = output.lines().map(str::trim).filter_map(|line| {
        let counted = ["test result: ok. ", "Ran ", "# pass ", "ℹ pass ", "Tests run: ", "Tests: "];
        if let Some(rest) = counted.iter().find_map(|lead| line.strip_prefix(lead)) {
            let rest = rest.trim_start();
            return rest.starts_with(|it: char| it.is_ascii_digit()).then(|| !rest.starts_with('0'));
        }
        let none = ["no tests ran", "[no test files]", "[no tests to run]", "no tests found", "no tests were found"];
        let line = line.to_lowercase();
        if none.iter().any(|words| line.contains(words)) || line.starts_with("0 passing") {
            return Some(false);
        }
        (line.starts_with("ok ") || line.contains(" passed in ")).then_some(true)
    });
    ran.max() == Some(false)
}

#[cfg(test)]
mod tests {
    use super::ran_no_tests;

    #[test]
    fn an_empty_run_is_told_from_a_run_with_an_empty_part() {
        assert!(ran_no_tests("running 0 tests\ntest result: ok. 0 passed; 0 failed; 3 filtered out"));
        assert!(ran_no_tests("Ran 0 tests in 0.000s\n\nOK"));
        assert!(ran_no_tests("ok  \tpkg\t0.1s [no tests to run]"));
        assert!(!ran_no_tests("test result: ok. 2 passed; 0 failed\ntest result: ok. 0 passed; 0 failed"));
        assert!(!ran_no_tests("?   \ta\t[no test files]\nok  \tb\t0.1s"));
        assert!(!ran_no_tests(""));
    }
}
