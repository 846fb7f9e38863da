//! `cargo test`. Stable Rust has no report, so its output is read, and held to the totals that it prints.

use std::collections::{BTreeMap, BTreeSet};

use protocol::text::{clip, shell_word};
use sandbox::Command;
use syntax::Language;
use syntax::shell::{appended, simple_commands};
use workspace::Tree;
use workspace::paths::file_name;

use super::rust_ids::{self, Package};
use super::{Abilities, Launch, Runner, TestCount};
use crate::change::edits::DOC;
use crate::results::{self, Outcome, Results};

pub(super) struct Cargo;

impl Runner for Cargo {
    fn recognises(&self, command: &str) -> bool {
        command.contains("cargo test") && simple_commands(command).iter().any(|words| is_cargo_test(words))
    }

    fn command(&self, launch: &Launch<'_>) -> Command {
        let mut check = format!("{} ", launch.check.trim_end());
        for noise in [" -q ", " --quiet ", " --no-fail-fast ", " --nocapture "] {
            check = check.replace(noise, " ");
        }
        let names =
            launch.functions().filter(|all| !check.contains("--doc") && !all.iter().any(|id| id.ends_with(DOC)));
        let filters =
            names.into_iter().flatten().fold(" --".to_owned(), |all, id| all + " " + &shell_word(results::name(id)));
        check = appended(&check, is_cargo_test, &filters).unwrap_or(check);
        let start = match launch.request.coverage {
            true => format!("cargo llvm-cov --lcov --output-path {} --ignore-run-fail", launch.word("cov")),
            false => "cargo test --no-fail-fast".into(),
        };
        Command { env: variables(), ..Command::new(launch.logged(&check.replace("cargo test", &start))) }
    }

    fn read(&self, launch: &Launch<'_>, results: &mut Results) {
        let log = launch.read_log(results);
        let targets = targets(&log);
        let packages = rust_ids::packages(launch.tree);
        if targets.is_empty() && results.status != Some(0) {
            results.incomplete = Some("the tests did not compile".into());
        }
        let mut package = 0;
        let mut seen = BTreeSet::new();
        for target in targets {
            let root = target.root(launch.tree, &packages, &mut package, &seen).unwrap_or_default();
            for (name, (outcome, output)) in target.tests {
                match name.split_once(" - ").filter(|_| root.is_empty()) {
                    // An ignored example is often no test at all, but a sketch.
                    Some(_) if outcome == Outcome::Skipped => {}
                    Some((file, item)) => drop(results.add(example_id(&launch.place(file), item), outcome, output)),
                    None => drop(results.add(rust_ids::id(launch.tree, &root, &name), outcome, output)),
                }
            }
            if target.unfinished > 0 {
                results.incomplete = Some(format!("the tests of {} stopped part of the way", target.header));
            } else if !target.has_harness && !root.is_empty() {
                let outcome = if target.failed { Outcome::Failed } else { Outcome::Passed };
                results.add(root.clone(), outcome, if target.failed { results.output.clone() } else { String::new() });
            }
            seen.insert(root);
        }
    }

    fn count_tests(&self, launch: &Launch<'_>) -> TestCount {
        launch.count_in_log(|line| test_line(line).is_some())
    }

    fn versions(&self, _: &str) -> String {
        "rustc --version; cargo --version".into()
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            languages: &[Language::Rust],
            coverage: Some("cargo-llvm-cov"),
            runs_to_the_end: true,
            ..Abilities::default()
        }
    }
}

pub(super) fn variables() -> Vec<(String, String)> {
    let fixed = [("CARGO_NET_OFFLINE", "true"), ("CARGO_TERM_QUIET", "false"), ("RUST_TEST_NOCAPTURE", "0")];
    fixed.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

fn is_cargo_test(words: &[String]) -> bool {
    matches!(words, [cargo, test, ..] if file_name(cargo) == "cargo" && test == "test")
}

/// `item` is like `Stack<T>::pop (line 7) - compile`. Lines shift, so they are no part of the id.
fn example_id(file: &str, item: &str) -> String {
    let (path, rest) = item.split_once("(line ").unwrap_or((item, ""));
    let name = path.trim().rsplit("::").next().unwrap_or_default().split('<').next().unwrap_or_default();
    let only_compiles = if rest.ends_with("- compile") { "::no_run" } else { "" };
    format!("{file}{only_compiles}::{name}{DOC}")
}

/// The output of one test program.
#[derive(Default)]
struct Target<'a> {
    header: &'a str,
    tests: BTreeMap<String, (Outcome, String)>,
    /// How many results it printed. A function with two test attributes has two under one name.
    reported: usize,
    has_harness: bool,
    /// How many of its runs began and did not end with the right totals.
    unfinished: usize,
    failed: bool,
}

impl Target<'_> {
    /// cargo goes through the packages by name, and prints each target's path within its own.
    fn root(&self, tree: &Tree, packages: &[Package], current: &mut usize, seen: &BTreeSet<String>) -> Option<String> {
        let (path, program) = self.header.strip_prefix("Running ")?.rsplit_once(" (")?;
        let path = path.trim_start_matches("unittests ");
        let name = file_name(program).rsplit_once('-')?.0;
        let file = |at: usize| format!("{}{path}", packages[at].folder);
        let fitting = || (*current..packages.len()).chain(0..*current).filter(|at| tree.has(&file(*at)));
        let found = fitting().find(|at| path.starts_with("src/") && packages[*at].builds(name));
        let found = found.or_else(|| fitting().find(|at| !seen.contains(&file(*at)))).or_else(|| fitting().next());
        *current = found.unwrap_or(*current);
        Some(found.map_or_else(|| path.to_owned(), file))
    }
}

fn targets(log: &str) -> Vec<Target<'_>> {
    let mut targets: Vec<Target<'_>> = Vec::new();
    let mut due: usize = 0;
    let mut in_failures: bool = false;
    let mut failure: Option<String> = None;
    for line in log.lines() {
        let is_header = (line.starts_with("     Running ") && line.ends_with(')')) || line.starts_with("   Doc-tests ");
        if is_header && !in_failures {
            targets.push(Target { header: line.trim(), ..Target::default() });
        }
        let Some(target) = targets.last_mut() else { continue };
        let announced =
            line.strip_prefix("running ").and_then(|rest| rest.split_once(" test")?.0.parse::<usize>().ok());
        if let Some(count) = announced.filter(|_| target.unfinished == 0) {
            due = target.reported + count;
            target.has_harness = true;
            target.unfinished = 1;
        } else if line.starts_with("test result: ") && target.reported >= due {
            target.unfinished = 0;
            in_failures = false;
            failure = None;
        } else if line == "failures:" {
            in_failures = true;
            failure = None;
        } else if line.starts_with("error: test failed") {
            target.failed = true;
            in_failures = false;
        } else if in_failures {
            let heading = line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----"));
            failure = heading.map(str::to_owned).or(failure);
            let listed = line.strip_prefix("    ").filter(|_| failure.is_none());
            if let Some(test) = listed.or(failure.as_deref()).and_then(|name| target.tests.get_mut(plain(name))) {
                test.0 = Outcome::Failed;
                test.1 += &if listed.or(heading).is_none() && test.1.len() < 4000 {
                    format!("{}\n", clip(line, 1000))
                } else {
                    String::new()
                };
            }
        } else if let Some((name, word)) = test_line(line).filter(|_| target.unfinished > 0) {
            let outcome = [("ignored", Outcome::Skipped), ("FAILED", Outcome::Failed)]
                .into_iter()
                .find(|known_word| word.starts_with(known_word.0));
            let known = target.tests.entry(plain(name).to_owned()).or_insert((Outcome::Passed, String::new()));
            known.0 = outcome.map_or(Outcome::Passed, |known_word| known_word.1).max(known.0);
            target.reported += 1;
        }
    }
    targets
}

/// A child process of a test can print into the same line.
fn test_line(line: &str) -> Option<(&str, &str)> {
    let (before, word) = line.split_once(" ... ")?;
    Some((before.strip_prefix("test ").or_else(|| Some(before.rsplit_once("test ")?.1))?, word))
}

fn plain(name: &str) -> &str {
    name.trim_end_matches(" - should panic")
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: &str = "     Running unittests src/lib.rs (target/debug/deps/a-1)\n\nrunning 3 tests\ntest a ... ok\n\
        noisetest b - should panic ... FAILED\ntest c ... ignored, slow\n\nfailures:\n\n---- b stdout ----\n\
        test fake ... ok\n\nfailures:\n    b\n\ntest result: FAILED. 1 passed; 1 failed; 1 ignored\n";

    #[test]
    fn what_a_failing_test_printed_is_not_taken_for_a_result() {
        let [target] = &targets(LOG)[..] else { panic!() };
        let tests: Vec<_> = target.tests.iter().map(|(name, test)| (name.as_str(), test.0, test.1.trim())).collect();
        let expected =
            [("a", Outcome::Passed, ""), ("b", Outcome::Failed, "test fake ... ok"), ("c", Outcome::Skipped, "")];
        assert_eq!((tests, target.unfinished), (expected.to_vec(), 0));
    }

    #[test]
    fn a_log_that_lacks_any_test_or_its_total_is_unfinished() {
        for lost in ["test a ...", "noisetest b", "test c ...", "test result"] {
            let log: String = LOG.split_inclusive('\n').filter(|line| !line.starts_with(lost)).collect();
            assert_eq!(targets(&log)[0].unfinished, 1, "{lost}");
        }
    }

    #[test]
    fn two_tests_of_one_name_are_both_counted_and_the_worse_result_stands() {
        let log = "     Running unittests src/lib.rs (a-1)\nrunning 2 tests\ntest a ... FAILED\ntest a ... ok\ntest result: FAILED.\n";
        let [target] = &targets(log)[..] else { panic!() };
        assert_eq!((target.tests["a"].0, target.unfinished), (Outcome::Failed, 0));
    }

    #[test]
    fn shuffled_lines_never_yield_an_unknown_test() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut lines = LOG.lines().collect::<Vec<_>>();
        for _ in 0..2000 {
            random.shuffle(&mut lines);
            let log = lines.join("\n");
            assert!(
                targets(&log)
                    .iter()
                    .flat_map(|target| target.tests.keys())
                    .all(|name| ["a", "b", "c", "fake"].contains(&&**name))
            );
        }
    }
}
