//! `cargo nextest run`. Its XML report goes where the project's configuration says, so its status lines are read.

use protocol::text::{clip, shell_word};
use sandbox::Command;
use syntax::shell::{appended, simple_commands};

use super::{Abilities, Launch, Runner, cargo, rust_ids};
use crate::results::{self, Outcome, Results};

pub(super) struct Nextest;

impl Runner for Nextest {
    fn recognises(&self, command: &str) -> bool {
        command.matches("cargo nextest run").count() == 1
            && simple_commands(command).iter().any(|words| is_nextest(words))
    }

    fn command(&self, launch: &Launch<'_>) -> Command {
        let names = launch.functions().into_iter().flatten().map(results::name);
        let filters = names.fold(String::new(), |all, name| all + " " + &shell_word(name));
        let check = appended(launch.check, is_nextest, &filters).unwrap_or_else(|| launch.check.to_owned());
        let start = match launch.request.coverage {
            true => format!("cargo llvm-cov nextest --lcov --output-path {} --ignore-run-fail", launch.word("cov")),
            false if check.contains("-fail") => "cargo nextest run".into(),
            false => "cargo nextest run --no-fail-fast".into(),
        };
        let settings = [
            ("STATUS_LEVEL", "all"),
            ("FINAL_STATUS_LEVEL", "none"),
            ("SUCCESS_OUTPUT", "immediate"),
            ("FAILURE_OUTPUT", "immediate"),
            ("NO_TESTS", "pass"),
        ];
        let settings = settings.map(|(name, value)| (format!("NEXTEST_{name}"), value.to_owned()));
        let script = launch.logged(&check.replace("cargo nextest run", &start));
        Command { env: [&cargo::variables()[..], &settings].concat(), ..Command::new(script) }
    }

    fn read(&self, launch: &Launch<'_>, results: &mut Results) {
        let log = launch.read_log(results);
        let packages = rust_ids::packages(launch.tree);
        let mut tests: Vec<(Outcome, &str, &str, String)> = Vec::new();
        for line in log.lines().take_while(|line| !line.starts_with("     Summary [")) {
            match (status_line(line), tests.last_mut()) {
                (Some((outcome, program, name)), _) => tests.push((outcome, program, name, String::new())),
                (None, Some((.., output))) => *output += &format!("{}\n", line.trim_start()),
                (None, None) => {}
            }
        }
        for (outcome, program, name, output) in tests {
            let (package, target) = program.split_once("::").unwrap_or((program, "lib/"));
            let (kind, target) = target.split_once('/').unwrap_or(("test", target));
            let package = packages.iter().find(|known| known.name == package);
            let root = package.map_or_else(|| program.to_owned(), |package| package.root(launch.tree, kind, target));
            // nextest goes by the exit status, so a test that exits with 0 half way would pass.
            let left_early = output.contains("running 1 test") && !output.contains("test result: ");
            let outcome = if left_early { Outcome::Failed } else { outcome };
            let output = if outcome.is_red() { clip(&output, 4000).into_owned() } else { String::new() };
            results.add(rust_ids::id(launch.tree, &root, name), outcome, output);
        }
        if !log.contains("\n     Summary [") || log.contains(" not run due to ") {
            results.incomplete = Some("the tests did not compile, or were stopped part of the way".into());
        }
    }

    fn versions(&self, _: &str) -> String {
        "rustc --version; cargo nextest --version | head -n 1".into()
    }

    fn abilities(&self) -> Abilities {
        cargo::Cargo.abilities()
    }
}

fn is_nextest(words: &[String]) -> bool {
    matches!(words, [_, nextest, run, ..] if nextest == "nextest" && run == "run")
}

/// A line such as `PASS [ 0.004s] (1/3) package::target module::name`. Its status fills the first twelve columns.
fn status_line(line: &str) -> Option<(Outcome, &str, &str)> {
    let (status, rest) = line.split_once(" [").filter(|(status, _)| status.len() == 12)?;
    let outcome = match status.split_whitespace().collect::<Vec<_>>()[..] {
        ["PASS" | "LEAK"] => Outcome::Passed,
        ["SKIP"] => Outcome::Skipped,
        ["TRY", _, "PASS"] => Outcome::Flaky,
        ["START" | "SLOW" | "TERMINATING" | "RETRY" | "DELAY" | "SETUP", ..] | ["TRY", _, "SLOW" | "START"] => {
            return None;
        }
        _ if status.contains(char::is_lowercase) => return None,
        _ => Outcome::Failed,
    };
    let mut words = rest.split_once("] ")?.1.split_whitespace().rev();
    let name = words.next()?;
    Some((outcome, words.next()?, name))
}
