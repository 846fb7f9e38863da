//! Reads a script for the commands that it runs, and whether the failure of each would fail it.

use crate::check::pipelines;
use crate::tree::file_name;

/// Words of the shell that stand before a command.
const KEYWORDS: &[&str] = &["if", "then", "else", "elif", "do", "while", "!", "{", "(", "sudo", "command"];
/// Programs that start another, and those among the others whose names tell them from an option's value.
const WRAPPERS: &[&str] = &["nyc", "c8", "xvfb-run", "cross-env"];
const WRAPPED: &[&str] = &["npm", "pnpm", "yarn", "node", "mocha", "jest", "vitest", "pytest"];
/// Programs that say nothing of the code.
const IDLE: &[&str] = &[
    "cd", "echo", "printf", "set", "export", "source", ".", "true", ":", "mkdir", "rm", "exit", "fi", "done", "}", ")",
    "cat", "tee", "tail", "head", "sleep", "ls",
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
    /// Never empty.
    pub words: Vec<String>,
    pub is_enforced: bool,
}

pub(super) fn invocations(script: &str, mut strictness: Strictness) -> Vec<Invocation> {
    let script = script.replace("\\\n", " ");
    strictness.pipes_fail |= script.contains("pipefail");
    strictness.stops_at_failure |= script.starts_with("#!") && script.lines().take(1).any(|it| it.contains(" -e"));
    let lines: Vec<&str> = script.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
    let statements: Vec<&str> =
        lines.iter().flat_map(|line| line.split(';')).filter(|it| !it.trim().is_empty()).collect();
    // A script that looks at a status, or gives one of its own, may pass a failure on in ways that are not followed.
    let handles_status = script.contains("$?") || statements.iter().any(|it| exits_with_failure(it));
    let ends_idly = statements.last().is_some_and(|last| always_succeeds(last));
    let mut invocations = Vec::new();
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
        for pipeline in pipelines(statement) {
            let commands: Vec<Vec<String>> = pipeline.into_iter().map(without_keywords).collect();
            let is_masked = !strictness.pipes_fail && commands.last().is_some_and(|last| is_idle(last));
            let working = commands.into_iter().filter(|words| !is_idle(words));
            invocations.extend(working.map(|words| Invocation { words, is_enforced: counts && !is_masked }));
        }
    }
    invocations
}

fn without_keywords(words: Vec<String>) -> Vec<String> {
    let mut words: Vec<String> = words.into_iter().skip_while(|word| KEYWORDS.contains(&word.as_str())).collect();
    let is_wrapped = words.first().is_some_and(|program| WRAPPERS.contains(&file_name(program)));
    let wrapped = words.iter().position(|word| WRAPPED.contains(&word.as_str())).filter(|_| is_wrapped);
    words.split_off(wrapped.unwrap_or(0))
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
