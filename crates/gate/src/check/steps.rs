//! Follows a check through the scripts and task files that it runs, as the base has them.

use std::collections::BTreeSet;

use protocol::text::words;
use syntax::shell::{logical_lines, pipelines};
use workspace::commands::folder_of;
use workspace::paths::{file_name, normalised, stem};
use workspace::{Tree, node};

use super::Check;
use crate::change::edits::Edits;

const MAX_DEPTH: usize = 4;
const IDLE: &[&str] = &["cd", "echo", "printf", "set", "export", "source", ".", "true", "mkdir", "rm"];
pub(crate) const RUNNER_WORDS: &[&str] = &[
    "pytest",
    "unittest",
    "jest",
    "vitest",
    "ctest",
    "--test",
    "nextest",
    "mocha",
    "ava",
    "tap",
    "tape",
    "playwright",
    "rspec",
    "phpunit",
    "prove",
    "bats",
];
const JUDGES: &[&str] = &["test", "check", "verif", "valid", "lint", "spec", "smoke"];

#[derive(Debug, Default)]
pub(crate) struct Steps {
    /// The files that decide the result: whoever edits them edits the check. A program whose output is examined is none.
    pub drivers: Vec<String>,
    /// Whether each of the commands that could fail is a test runner, in their order.
    runners: Vec<bool>,
}

struct Walk<'a> {
    base: &'a Tree,
    edits: &'a Edits,
    steps: Steps,
}

impl Steps {
    pub fn of(check: &Check, base: &Tree, edits: &Edits) -> Self {
        let mut walk = Walk { base, edits, steps: Self::default() };
        walk.script(&check.command, &folder_of(&check.command), 0);
        walk.steps
    }

    pub fn are_all_runners(&self) -> bool {
        !self.runners.is_empty() && !self.runners.contains(&false)
    }

    /// Whether a failing test could keep some other step from running, or hide its status.
    pub fn go_on_after_tests(&self) -> bool {
        self.runners.iter().skip_while(|is_runner| !**is_runner).count() > 1
            || (self.runners.len() > 1 && !self.runners.contains(&true))
    }
}

impl Walk<'_> {
    fn script(&mut self, script: &str, folder: &str, depth: usize) {
        let lines = logical_lines(script);
        let lines = lines.iter().map(|line| line.trim_start_matches(['\t', ' ', '@']));
        for pipeline in lines.flat_map(pipelines).filter(|_| depth <= MAX_DEPTH) {
            // Only the last command's status counts, unless that merely passes the output on.
            let passes_on = |words: &&Vec<String>| {
                words.first().is_some_and(|program| matches!(program.as_str(), "tee" | "tail" | "cat"))
            };
            if let Some([program, arguments @ ..]) = pipeline.iter().rfind(|words| !passes_on(words)).map(Vec::as_slice)
            {
                self.command(program, arguments, folder, depth);
            }
        }
    }

    fn command(&mut self, program: &str, arguments: &[String], folder: &str, depth: usize) {
        let operands: Vec<&str> = arguments.iter().map(String::as_str).filter(|word| !word.starts_with('-')).collect();
        let has = |flag: &str| arguments.iter().any(|word| word == flag);
        let path = |file: &str| normalised(&format!("{folder}{file}"));
        let is_captured =
            arguments.iter().any(|word| word.starts_with('>') && !word.contains("/dev/null") && !word.contains('&'));
        let is_runner =
            arguments.iter().map(String::as_str).chain([file_name(program)]).any(|word| RUNNER_WORDS.contains(&word));
        let file = match file_name(program)
            .trim_end_matches(|character: char| character.is_ascii_digit() || character == '.')
        {
            _ if IDLE.contains(&program) => return,
            "make" | "gmake" => return self.make(arguments, folder, depth),
            "npm" | "pnpm" | "yarn" => {
                let name = operands.iter().find(|word| **word != "run").copied().unwrap_or_default();
                match node::manifest(self.base, &path("package.json"))["scripts"][name].as_str() {
                    Some(script) => return self.script(script, folder, depth + 1),
                    None => None,
                }
            }
            "diff" | "cmp" => {
                let tracked: Vec<String> =
                    operands.iter().map(|file| path(file)).filter(|file| self.base.has(file)).collect();
                self.steps.drivers.extend(tracked.iter().filter(|_| tracked.len() == 1).cloned());
                None
            }
            "just" => ["justfile", "Justfile"].into_iter().find(|name| self.base.has(&path(name))),
            "tox" => Some("tox.ini"),
            "nox" => Some("noxfile.py"),
            "python" | "node" if has("-m") || has("--test") => None,
            "sh" | "bash" | "dash" | "zsh" | "python" | "node" | "ruby" | "perl" | "php" | "lua" | "bats" => {
                operands.first().copied()
            }
            _ => Some(program).filter(|program| program.contains('/')),
        };
        let Some((path, text)) = file.map(path).and_then(|path| Some((path.clone(), self.base.text(&path).ok()??)))
        else {
            self.steps.runners.push(is_runner);
            return;
        };
        let is_shell = matches!(program, "sh" | "bash" | "dash" | "zsh")
            || file_name(&path).contains(".sh")
            || text.lines().next().is_some_and(|line| line.ends_with("sh"));
        let is_named_so = JUDGES.iter().any(|word| stem(&path).contains(word));
        let is_task_file = matches!(program, "just" | "tox" | "nox");
        let judges = is_named_so || is_task_file || (!is_captured && (is_shell || text.contains("assert")));
        if judges {
            self.steps.drivers.push(path);
        }
        if judges && is_shell { self.script(&text, folder, depth + 1) } else { self.steps.runners.push(is_runner) }
    }

    /// A Makefile is a driver only if the change touches what the targets use.
    fn make(&mut self, arguments: &[String], folder: &str, depth: usize) {
        let after = |flag: &str| arguments.iter().skip_while(|word| *word != flag).nth(1).map(String::as_str);
        let folder = after("-C").map_or(folder.to_owned(), |below| format!("{folder}{below}/"));
        let names = after("-f").map_or(vec!["GNUmakefile", "makefile", "Makefile"], |file| vec![file]);
        let paths: Vec<String> = names.iter().map(|name| normalised(&format!("{folder}{name}"))).collect();
        let targets: Vec<&str> = arguments
            .iter()
            .map(String::as_str)
            .filter(|word| !word.starts_with('-') && ![after("-f"), after("-C")].contains(&Some(word)))
            .collect();
        let text = paths.iter().find_map(|path| self.base.text(path).ok()?).unwrap_or_default();
        let is_touched = |path: &&String| {
            let used = |text: &Option<String>| text.as_deref().map(|text| used_by(text, &targets).join("\n"));
            self.edits.0.get(*path).is_some_and(|edit| used(&edit.before.text) != used(&edit.after.text))
        };
        self.steps.drivers.extend(paths.iter().filter(is_touched).cloned());
        let used = used_by(&text, &targets).join("\n");
        let recipes: Vec<&str> = used.lines().filter(|line| line.starts_with('\t')).collect();
        self.script(&recipes.join("\n").replace("$(PYTHON)", "python"), &folder, depth + 1);
    }
}

/// The parts of a Makefile but the rules and variables that the targets cannot reach. With no target, all of it.
pub(crate) fn used_by<'a>(makefile: &'a str, targets: &[&str]) -> Vec<&'a str> {
    let mut starts = vec![0];
    for (at, _) in makefile.match_indices('\n') {
        let goes_on = makefile[..at].ends_with('\\') || makefile[at + 1..].starts_with(['\t', '\n', '#']);
        if !goes_on {
            starts.push(at + 1);
        }
    }
    starts.push(makefile.len());
    let parts = starts.windows(2).map(|pair| makefile[pair[0]..pair[1]].trim_end());
    let parts: Vec<&str> = parts.filter(|part| !part.is_empty() && !part.starts_with(".PHONY")).collect();
    let mut wanted: BTreeSet<&str> =
        targets.iter().flat_map(|target| words(target)).chain(["SHELL", "MAKEFLAGS", "PATH"]).collect();
    let mut used = vec![false; parts.len()];
    loop {
        let is_reached = |part: &str| {
            let head = part.lines().next().and_then(|line| line.split_once([':', '='])).map(|(head, _)| head);
            let is_plain = |head: &&str| {
                !head.starts_with(['.', '#']) && !head.contains(['%', '$']) && !head.starts_with("export")
            };
            targets.is_empty() || head.filter(is_plain).is_none_or(|head| words(head).any(|word| wanted.contains(word)))
        };
        let Some(next) = (0..parts.len()).find(|at| !used[*at] && is_reached(parts[*at])) else { break };
        used[next] = true;
        wanted.extend(words(parts[next]));
    }
    parts.into_iter().zip(used).filter_map(|(part, is_used)| is_used.then_some(part)).collect()
}

#[cfg(test)]
mod tests {
    use super::used_by;

    #[test]
    fn a_target_uses_its_prerequisites_their_variables_and_what_applies_to_all() {
        let makefile =
            "VERSION = 1\nFLAGS := -q\n.IGNORE:\ntest: unit\n\tlint\n\nunit:\n\trun $(FLAGS)\nclean:\n\trm x\n";
        assert_eq!(
            used_by(makefile, &["test"]),
            ["FLAGS := -q", ".IGNORE:", "test: unit\n\tlint", "unit:\n\trun $(FLAGS)"]
        );
    }
}
