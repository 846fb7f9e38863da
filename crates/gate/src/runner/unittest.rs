//! unittest and Django's `manage.py test`. Neither writes a report, so a small script starts them and writes one.

use index::Language;
use protocol::text::shell_word;
use sandbox::Command;

use super::{Abilities, Launch, Runner, pytest};
use crate::check::{appended, simple_commands};
use crate::results::{self, Results};
use crate::tree::file_name;

pub(super) struct Unittest;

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
            return Command::new(covered(launch, &python, rest));
        }
        let (recorder, report) = (launch.word("py"), launch.word(pytest::REPORT));
        let plant = launch.plant("py", include_str!("record_unittest.py"));
        Command::new(format!("{plant}{python} {recorder} {report} {rest}"))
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
        Abilities { languages: &[Language::Python], selects_files: false, ..pytest::Pytest.abilities() }
    }
}

fn is_unittest(words: &[String]) -> bool {
    words.windows(2).any(|it| it == ["-m", "unittest"] || (file_name(&it[0]) == "manage.py" && it[1] == "test"))
}

/// The command up to and with its interpreter, and the interpreter's arguments.
fn split(command: &str) -> Option<(String, &str)> {
    let at = command.find("-m unittest").or_else(|| {
        let name = command.find("manage.py test")?;
        Some(command[..name].rfind(' ').map_or(0, |at| at + 1))
    })?;
    let (before, rest) = (command[..at].trim_end(), &command[at..]);
    let last = before.rsplit([';', '&', '|']).next().unwrap_or_default();
    // The project may be started through coverage.py or the like, which would take the recorder for its own argument.
    match last.split_whitespace().rfind(|word| !word.starts_with('-')) {
        Some(word) if file_name(word).starts_with("python") => Some((before.to_owned(), rest)),
        None => Some((format!("{before} python3"), rest)),
        Some(_) => None,
    }
}

/// A script that runs Python with those arguments under coverage.py.
pub(super) fn covered(launch: &Launch<'_>, python: &str, arguments: &str) -> String {
    let (data, report) = (launch.word("coverage"), launch.word("cov"));
    format!(
        "export COVERAGE_FILE={data} COVERAGE_RCFILE=/dev/null\n({python} -m coverage run --source={} {arguments}\n)\n\
         {python} -m coverage lcov --ignore-errors -o {report}",
        shell_word(&launch.workdir.to_string_lossy())
    )
}
