//! Which commands judge a tree, and what can be told from a command's words.

use std::sync::Arc;

use index::shell;
use protocol::text::shell_word;

use crate::parts::{self, Part};
use crate::runner::{self, Runner};
use crate::settings::Settings;
use crate::setup::{self, Suite};
use crate::site::ProjectEnv;
use crate::tree::{Tree, folder, normalised};

/// The programs that only start another, and their words that come before it.
const WRAPPERS: &[&str] =
    &["env", "exec", "time", "timeout", "uv", "uvx", "poetry", "pdm", "pipenv", "pipx", "run", "npx"];
/// The options of those programs whose value is a word of its own.
const WRAPPERS_OPTIONS: &[&str] = &[
    "--with",
    "--with-requirements",
    "--with-editable",
    "--group",
    "--only-group",
    "--extra",
    "--python",
    "--package",
];

#[derive(Clone)]
pub(crate) struct Check {
    pub command: String,
    pub runner: &'static dyn Runner,
    /// Whether nobody named it.
    pub discovered: bool,
    pub part: Option<Part>,
    /// The tests that it was guessed for, with the other guesses.
    pub suite: Option<Arc<Suite>>,
}

impl Check {
    pub fn new(command: &str) -> Self {
        Self { command: command.to_owned(), runner: runner::of(command), discovered: false, part: None, suite: None }
    }

    /// The checks that the person gave, else those that the tree's settings name, else those that can be found.
    pub fn all(site: &ProjectEnv, tree: &Tree, given: &[String]) -> Vec<Self> {
        if !given.is_empty() {
            return given.iter().map(|command| Self::new(command)).collect();
        }
        let graph = parts::graph_of(site, tree);
        let named = Settings::of(tree).unwrap_or_default().or_confirmed(site.premises.set_up.as_ref()).checks;
        let checks = if named.is_empty() {
            setup::discover(site, tree, &graph)
        } else {
            named.iter().map(|command| Self::new(command)).collect()
        };
        parts::with_components(site, tree, &graph, checks)
    }

    /// The check of the same tests by another command.
    pub fn by(&self, command: &str) -> Self {
        Self { command: command.to_owned(), runner: runner::of(command), ..self.clone() }
    }

    /// Whether both run the same tests, though one may have fallen back on a later guess.
    pub fn is_like(&self, other: &Self) -> bool {
        let suites = self.suite.as_ref().zip(other.suite.as_ref());
        self.command == other.command || suites.is_some_and(|(own, other)| own.guesses[0] == other.guesses[0])
    }
}

/// The words of each command in a list or pipeline, without the assignments and wrappers before the program.
pub(crate) fn simple_commands(script: &str) -> Vec<Vec<String>> {
    pipelines(script).concat()
}

/// The same, grouped by pipeline. A command's redirections follow its words.
pub(crate) fn pipelines(script: &str) -> Vec<Vec<Vec<String>>> {
    let commands = shell::commands(script);
    let words = |command: &shell::Command| [unwrapped(&command.words), &command.redirections].concat();
    let pipelines = commands.chunk_by(|_, next| next.is_piped_into);
    pipelines.map(|pipeline| pipeline.iter().map(words).collect()).collect()
}

/// A command's words from the program that does the work.
pub(crate) fn unwrapped(mut words: &[String]) -> &[String] {
    while let [word, rest @ ..] = words {
        let is_option = word.contains('=') || word.starts_with(|first: char| first.is_ascii_digit() || first == '-');
        if WRAPPERS_OPTIONS.contains(&word.as_str()) {
            words = rest.get(1..).unwrap_or_default();
        } else if is_option || WRAPPERS.contains(&word.as_str()) {
            words = rest;
        } else {
            break;
        }
    }
    words
}

/// The command with more options for its last part, if that part fits and nothing could take them another way.
pub(crate) fn appended(command: &str, fits: impl Fn(&[String]) -> bool, options: &str) -> Option<String> {
    let is_simple = !command.contains(['#', '<', '>', '(', '`']) && !command.contains(" -- ");
    let ends_so = shell::commands(command).last().is_some_and(|last| last.ends_script && fits(unwrapped(&last.words)));
    (is_simple && ends_so).then(|| format!("{} {}", command.trim_end(), options.trim_start()))
}

/// The command, run beside that file.
pub(crate) fn in_folder_of(path: &str, command: &str) -> String {
    match folder(path).trim_end_matches('/') {
        "" => command.to_owned(),
        folder => format!("cd {} && {command}", shell_word(&format!("./{folder}"))),
    }
}

/// The folder that a command starts by changing to: empty, or ending in `/`.
pub(crate) fn folder_of(command: &str) -> String {
    match simple_commands(command).first().map(Vec::as_slice) {
        Some([cd, path]) if cd == "cd" && !normalised(path).is_empty() => normalised(path) + "/",
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::{appended, pipelines};

    #[test]
    fn a_command_is_split_as_a_shell_would_split_it() {
        let cases = [
            ("pytest -q|tee log", "pytest -q | tee log"),
            ("cd a&&pytest -k 'x;y|z'>out 2>&1", "cd a ; pytest -k x;y|z >out 2>&1"),
            ("(cd a;make)||true # not|this", "cd a ; make ; true"),
            ("A='b c' uv run --group test pytest |& cat", "pytest | cat"),
            ("for it in a b; do ./run \"$(ls|wc)\"; done", "./run $(ls|wc)"),
            ("case $1 in a|b) pytest;; esac", "pytest"),
        ];
        for (script, expected) in cases {
            let joined =
                |pipeline: &Vec<Vec<String>>| pipeline.iter().map(|it| it.join(" ")).collect::<Vec<_>>().join(" | ");
            assert_eq!(pipelines(script).iter().map(joined).collect::<Vec<_>>().join(" ; "), expected, "{script}");
        }
    }

    #[test]
    fn options_are_added_only_to_the_end_of_the_runner_s_own_words() {
        let with_option = |command| appended(command, |words| words.first().is_some_and(|it| it == "pytest"), "-x");
        assert_eq!(with_option("cd a&&pytest -q ").as_deref(), Some("cd a&&pytest -q -x"));
        for command in ["pytest -q|tee log", "pytest;", "pytest &", "if true; then pytest; fi"] {
            assert_eq!(with_option(command), None, "{command}");
        }
    }
}
