//! Runs any other command. Its exit status decides, unless it writes a report or starts a runner that is known.

use sandbox::Command;

use super::{Abilities, Launch, Runner, read_any_report, with_all_hooks};
use crate::results::Results;

pub(super) struct Plain;

impl Runner for Plain {
    fn recognises(&self, _: &str) -> bool {
        true
    }

    fn command(&self, launch: &Launch<'_>) -> Command {
        Command::new(with_all_hooks(launch, launch.check))
    }

    fn read(&self, launch: &Launch<'_>, results: &mut Results) {
        read_any_report(launch, results);
    }

    fn versions(&self, _: &str) -> String {
        "echo bash $BASH_VERSION".into()
    }

    fn abilities(&self) -> Abilities {
        Abilities::default()
    }
}

/// Whether a well-known runner says that it found nothing to run, and none says that it ran something.
pub(super) fn ran_no_tests(output: &str) -> bool {
    ran_tests(output) == Some(false)
}

/// Whether a test ran, if a well-known runner's closing line says.
pub(crate) fn ran_tests(output: &str) -> Option<bool> {
    let ran = output.lines().map(str::trim).filter_map(|line| {
        let counted = ["test result: ok. ", "Ran ", "# pass ", "ℹ pass ", "Tests run: ", "Tests: "];
        if let Some(rest) = counted.iter().find_map(|lead| line.strip_prefix(lead)) {
            let rest = rest.trim_start();
            return rest.starts_with(|character: char| character.is_ascii_digit()).then(|| !rest.starts_with('0'));
        }
        let none = ["no tests ran", "[no test files]", "[no tests to run]", "no tests found", "no tests were found"];
        let line = line.to_lowercase();
        if none.iter().any(|words| line.contains(words)) || line.starts_with("0 passing") {
            return Some(false);
        }
        let is_mochas = line.split_once(" passing").is_some_and(|(count, _)| count.parse::<usize>().is_ok());
        (is_mochas || line.starts_with("ok ") || line.contains(" passed in ")).then_some(true)
    });
    ran.max()
}

/// How many tests passed, by the closing lines of Mocha, AVA or a TAP runner.
pub(crate) fn passed_total(output: &str) -> Option<usize> {
    let total = |line: &str| match line.split_whitespace().collect::<Vec<_>>().as_slice() {
        [count, "passing", ..] | [count, "tests" | "test", "passed"] | ["#", "pass", count] => count.parse().ok(),
        _ => None,
    };
    output.lines().filter_map(total).reduce(|sum: usize, count| sum + count)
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
