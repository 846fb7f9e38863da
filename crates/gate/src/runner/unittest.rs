//! unittest and Django's `manage.py test`. Neither writes a report, so a small script starts them and writes one.

use protocol::text::shell_word;
use sandbox::Command;
use syntax::Language;
use syntax::shell::{appended, simple_commands};
use workspace::paths::file_name;

use super::launch::PROGRESS;
use super::{Abilities, Launch, Listing, Runner, pytest, read_any_report, with_all_hooks};
use crate::results::{self, Results};

pub(super) struct Unittest;

/// A script of the project's that starts its tests, with unittest or pytest or in a way of its own.
pub(super) struct Launcher;

impl Runner for Unittest {
    fn recognises(&self, command: &str) -> bool {
        simple_commands(command).iter().filter(|words| is_unittest(words)).count() == 1 && split(command).is_some()
    }

    fn command(&self, launch: &Launch<'_>) -> Command {
        let names = launch.functions().into_iter().flatten().map(results::name);
        let mut options = names.fold(String::new(), |all, name| all + " -k " + &shell_word(name));
        options += if launch.request.stop_at_failure { " --failfast" } else { "" };
        let check = appended(launch.check, is_unittest, &options).unwrap_or_else(|| launch.check.to_owned());
        let Some((python, rest)) = split(&check) else { return Command::new(check) };
        if launch.request.coverage {
            return Command::new(pytest::covered(launch, &python, rest));
        }
        Command::new(recorded(launch, &python, rest))
    }

    fn read(&self, launch: &Launch<'_>, results: &mut Results) {
        pytest::Pytest.read(launch, results);
    }

    fn versions(&self, command: &str) -> String {
        split(command)
            .map(|(python, _)| format!("{python} --version && python3 -m django --version"))
            .unwrap_or_default()
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            languages: &[Language::Python],
            selects_files: false,
            listing: Listing::Impossible,
            ..pytest::Pytest.abilities()
        }
    }
}

impl Runner for Launcher {
    fn recognises(&self, command: &str) -> bool {
        split_at_launcher(command).is_some()
    }

    fn command(&self, launch: &Launch<'_>) -> Command {
        let script = match split_at_launcher(launch.check) {
            Some((python, rest)) if launch.request.coverage => {
                return Command::new(pytest::covered(launch, &python, rest));
            }
            Some((python, rest)) => recorded(launch, &python, rest),
            None => launch.check.to_owned(),
        };
        Command::new(with_all_hooks(launch, &script))
    }

    fn read(&self, launch: &Launch<'_>, results: &mut Results) {
        read_any_report(launch, results);
    }

    fn versions(&self, command: &str) -> String {
        split_at_launcher(command).map(|(python, _)| format!("{python} --version")).unwrap_or_default()
    }

    fn abilities(&self) -> Abilities {
        Abilities { runs_to_the_end: false, ..Unittest.abilities() }
    }
}

/// Whether a script or a module is named like one that starts tests, such as `runtests.py` or `tests.runner`.
pub(crate) fn is_launcher(name: &str) -> bool {
    let module = name.strip_suffix(".py").unwrap_or(name);
    let last = module.rsplit(['/', '.']).next().unwrap_or(module);
    let runs =
        last.split(['_', '-']).any(|word| matches!(word, "run" | "runner" | "runtests" | "runtest" | "testrunner"));
    runs && module.contains("test") && !last.starts_with("test_")
}

/// A script that runs Python with those arguments, and leaves a report of what unittest runs.
fn recorded(launch: &Launch<'_>, python: &str, arguments: &str) -> String {
    let write_file = launch.write_file("py", include_str!("record_unittest.py"));
    let reports = format!("{} {}", launch.word(pytest::REPORT), launch.word(PROGRESS));
    format!("{write_file}{python} {} {reports} {arguments}", launch.word("py"))
}

fn is_unittest(words: &[String]) -> bool {
    let is_django = |program: &str| matches!(file_name(program), "manage.py" | "django");
    words.windows(2).any(|pair| pair == ["-m", "unittest"] || (is_django(&pair[0]) && pair[1] == "test"))
}

/// The command up to and with its interpreter, and the interpreter's arguments.
fn split(command: &str) -> Option<(String, &str)> {
    let at = command.find("-m unittest").or_else(|| command.find("-m django test")).or_else(|| {
        let name = command.find("manage.py test")?;
        Some(command[..name].rfind(' ').map_or(0, |at| at + 1))
    })?;
    split_at(command, at)
}

fn split_at_launcher(command: &str) -> Option<(String, &str)> {
    let start = match simple_commands(command).last()?.as_slice() {
        [python, ..] if !file_name(python).starts_with("python") => return None,
        [_, flag, module, ..] if flag == "-m" && is_launcher(module) => format!(" -m {module}"),
        [_, script, ..] if is_launcher(script) => format!(" {script}"),
        _ => return None,
    };
    split_at(command, command.rfind(&start)? + 1)
}

fn split_at(command: &str, at: usize) -> Option<(String, &str)> {
    let before = command[..at].trim_end();
    let rest = &command[at..];
    let last = before.rsplit([';', '&', '|']).next().unwrap_or_default();
    // The project may be started through coverage.py or the like, which would take the recorder for its own argument.
    match last.split_whitespace().rfind(|word| !word.starts_with('-')) {
        Some(word) if file_name(word).starts_with("python") => Some((before.to_owned(), rest)),
        None => Some((format!("{before} python3"), rest)),
        Some(_) => None,
    }
}
