//! Reads a script for the commands that it runs, and whether the failure of each would fail it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use syntax::shell::{self, Command, unwrapped};
use workspace::paths::file_name;

/// A CI service or a task runner fills these in before a shell sees them.
static TEMPLATE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$?\{\{.*?\}\}").expect("it is valid"));
/// Words of the shell that stand before a command.
const KEYWORDS: &[&str] = &["if", "then", "else", "elif", "do", "while", "!", "{", "(", "sudo", "command"];
/// Programs that start another, and those among the others whose names tell them from an option's value.
const WRAPPERS: &[&str] = &["nyc", "c8", "xvfb-run", "cross-env"];
const WRAPPED: &[&str] = &["npm", "pnpm", "yarn", "node", "mocha", "jest", "vitest", "pytest"];
/// Programs that say nothing of the code.
const IDLE: &[&str] = &[
    "cd", "pushd", "popd", "echo", "printf", "set", "export", "source", ".", "true", ":", "mkdir", "rm", "exit", "fi",
    "done", "}", ")", "cat", "tee", "tail", "head", "sleep", "ls",
];

/// How the shell that runs a script treats a failure.
#[derive(Clone, Copy)]
pub(super) struct Strictness {
    pub stops_at_failure: bool,
    /// Whether a pipeline fails if any of its commands does.
    pub pipes_fail: bool,
}

impl Strictness {
    pub const LAX: Self = Self { stops_at_failure: false, pipes_fail: false };
}

pub(super) struct Invocation {
    /// The words are never empty.
    pub words: Vec<String>,
    pub is_enforced: bool,
    /// The first word as it was written, which may be a wrapper such as `pdm`.
    pub wrapper: String,
    /// Where it runs, from where the script starts.
    pub folder: String,
    pub variables: BTreeMap<String, String>,
}

/// What the commands so far have changed for those after them.
#[derive(Clone, Default)]
struct State {
    folder: String,
    exported: BTreeMap<String, String>,
}

impl State {
    fn take_in(&mut self, words: &[String]) {
        match words {
            // A script that finds its own place nearly always goes to the top of its project.
            [cd, path] if cd == "cd" && (path.contains("$0") || path.contains("BASH_SOURCE")) => {}
            [cd, path] if cd == "cd" || cd == "pushd" => self.folder += &format!("{path}/"),
            [popd] if popd == "popd" => self.folder.clear(),
            [export, assignments @ ..] if export == "export" => self.exported.extend(variables_in(assignments)),
            _ => {}
        }
    }

    fn invocation(&self, command: &Command, is_enforced: bool) -> Invocation {
        let words = own_words(command);
        let leading = &command.words[..command.words.len() - words.len()];
        let mut variables = self.exported.clone();
        variables.extend(variables_in(&command.assignments).chain(variables_in(leading)));
        let wrapper = command.words.first().cloned().unwrap_or_default();
        Invocation { words: words.to_vec(), is_enforced, wrapper, folder: self.folder.clone(), variables }
    }
}

fn variables_in(words: &[String]) -> impl Iterator<Item = (String, String)> {
    let assignments = words.iter().filter(|word| !word.starts_with('-')).filter_map(|word| word.split_once('='));
    assignments.map(|(name, value)| (name.to_owned(), value.to_owned()))
}

pub(super) fn all(script: &str, mut strictness: Strictness) -> Vec<Invocation> {
    let script = TEMPLATE.replace_all(script, "$$unknown");
    strictness.pipes_fail |= script.contains("pipefail");
    strictness.stops_at_failure |= script.starts_with("#!") && script.lines().take(1).any(|line| line.contains(" -e"));
    let lines = shell::logical_lines(&script);
    let statements: Vec<&str> =
        lines.iter().flat_map(|line| line.split(';')).filter(|statement| !statement.trim().is_empty()).collect();
    // A script that looks at a status, or gives one of its own, may pass a failure on in ways that are not followed.
    let handles_status = script.contains("$?") || statements.iter().any(|statement| exits_with_failure(statement));
    let ends_idly = statements.last().is_some_and(|last| always_succeeds(last));
    let mut invocations = Vec::new();
    let mut state = State::default();
    let mut open_blocks = 0_usize;
    for statement in statements {
        let words: Vec<&str> = statement.split_whitespace().collect();
        match words.as_slice() {
            ["set", flags, ..] if flags.contains('e') => strictness.stops_at_failure = flags.starts_with('-'),
            ["set", "-o", "errexit"] => strictness.stops_at_failure = true,
            ["exit"] | ["exit", "0"] if open_blocks == 0 => break,
            ["if" | "case" | "for" | "while", ..] | [.., "{"] => open_blocks += 1,
            ["fi" | "esac" | "done" | "}", ..] => open_blocks = open_blocks.saturating_sub(1),
            _ => {}
        }
        let alternatives: Vec<&str> = statement.split("||").collect();
        let is_excused = matches!(alternatives.as_slice(), [_, .., last] if always_succeeds(last));
        let is_overruled = !strictness.stops_at_failure && ends_idly && !handles_status;
        let is_in_background = words.last() == Some(&"&") && !script.contains("wait");
        let counts = !is_excused && !is_overruled && !is_in_background;
        let mut in_subshell: Option<State> = None;
        for pipeline in shell::commands(statement).chunk_by(|_, next| next.is_piped_into) {
            let is_masked = !strictness.pipes_fail && pipeline.last().is_some_and(|last| is_idle(own_words(last)));
            for command in pipeline {
                let state =
                    if command.is_in_subshell { in_subshell.get_or_insert_with(|| state.clone()) } else { &mut state };
                state.take_in(own_words(command));
                if !is_idle(own_words(command)) {
                    invocations.push(state.invocation(command, counts && !is_masked));
                }
            }
        }
    }
    invocations
}

/// Gives a command's words without the shell's keywords and the wrappers.
fn own_words(command: &Command) -> &[String] {
    let keywords = command.words.iter().take_while(|word| KEYWORDS.contains(&word.as_str())).count();
    let words = unwrapped(&command.words[keywords..]);
    let is_wrapped = words.first().is_some_and(|program| WRAPPERS.contains(&file_name(program)));
    let wrapped = words.iter().position(|word| WRAPPED.contains(&word.as_str())).filter(|_| is_wrapped);
    &words[wrapped.unwrap_or(0)..]
}

fn is_idle(words: &[String]) -> bool {
    words.first().is_none_or(|program| IDLE.contains(&file_name(program)))
}

fn always_succeeds(statement: &str) -> bool {
    let words: Vec<&str> = statement.split('#').next().unwrap_or_default().split_whitespace().collect();
    match words.as_slice() {
        ["exit", "0"] => true,
        [program, ..] => matches!(file_name(program), "true" | ":" | "echo" | "printf") && !statement.contains("&&"),
        [] => false,
    }
}

fn exits_with_failure(statement: &str) -> bool {
    let words: Vec<&str> = statement.split_whitespace().collect();
    words.windows(2).any(|pair| pair[0] == "exit" && pair[1] != "0")
}
