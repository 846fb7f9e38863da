//! The project's own test commands that do more than the checks which were made of them.
//!
//! A guess is simpler than the command that it comes from: it has one runner, few flags and few variables. Whatever it
//! dropped could still turn the project's own command red, so such a command runs beside the checks.

use std::path::Path;

use workspace::commands::in_folder_of;
use workspace::paths::{file_name, normalised};
use workspace::{ProjectEnv, Tree};

use super::Declared;
use super::declared::{assignments, literal, usual_calls};
use super::node::is_not_for_unit_tests;
use crate::change::edits::Edits;
use crate::check::Check;
use crate::check::steps::{RUNNER_WORDS, Steps};
use crate::pipeline::{Pipeline, Purpose, Step, is_ci_file};

/// Each command costs a run on every tree.
const MOST_COMMANDS: usize = 3;
/// Given no path, these runners search the whole folder.
const SEARCH_EVERYWHERE: &str = "pytest unittest jest vitest ava go cargo phpunit ctest --test";
/// The starts of the flags that change only how a run is reported, built or spread over cores.
const HARMLESS: &str = "-v -q -x -r -s -l -n -j -p -u -B -R -Wa -Wd --verbos --quiet --silent --color --no-color --reporter \
                        --format --progress --testdox --tb --durations --showlocals --junit --log --cov --no-cov -cover \
                        -count -timeout -json --timeout --parallel --numprocesses --dist --maxfail --exitfirst --failfast \
                        --bail --output-on-failure --run --ci --source --branch --rcfile --basetemp --html";
/// The flags whose value may be a word of its own.
const WITH_VALUE: &str = "-k -m -n -j -W -R -X -count -timeout -tags -coverprofile --reporter --format --tb --durations --cov \
                          --cov-report --junitxml --junit-xml --maxfail --timeout --dist --color --source --rcfile --ignore \
                          --deselect --grep --config --project";
/// The starts of the flags that choose other tests or judge them more strictly. In CI no other flag counts.
const DECISIVE: &str =
    "-m= -Werror -W=error --doctest --config --project --fail-on --disallow --ignored --include-ignored";
/// The starts of the flags with which a runner leaves tests out.
const NARROWING: &str = "-k= -m= --ignore= --deselect --grep";
/// A runtime reads these variables, so they matter though the project's code does not name them.
const RUNTIME_VARIABLES: &str = "PYTHONWARNINGS PYTHONDEVMODE PYTHONOPTIMIZE GOFLAGS NODE_OPTIONS TZ";
const CODE: &[&str] =
    &["*.py", "*.go", "*.rs", "*.js", "*.mjs", "*.cjs", "*.ts", "*.rb", "*.php", "*.java", "*.c", "*.cpp"];

/// One start of a test runner, taken apart so that it can be compared with another.
struct RunnerCall<'a> {
    runner: &'a str,
    /// A flag's separate value is joined to it with `=`.
    flags: Vec<String>,
    /// These are from the top of the tree.
    paths: Vec<String>,
    step: &'a Step,
}

impl<'a> RunnerCall<'a> {
    fn of(step: &'a Step, tree: &Tree) -> Self {
        let names: Vec<&str> = step.words.iter().map(|word| file_name(word)).collect();
        let is_runner = |name: &&str| RUNNER_WORDS.contains(name) || *name == "doctest";
        let runner_at = names.iter().position(is_runner).filter(|_| names[0] != "cargo").unwrap_or(0);
        let mut call = Self { runner: names[runner_at], flags: Vec::new(), paths: Vec::new(), step };
        let mut words = step.words.iter().enumerate().skip(1).filter(|(at, _)| *at != runner_at).peekable();
        while let Some((at, word)) = words.next() {
            let starts_runner = word == "-m" && (at < runner_at || names[0].starts_with("python") && runner_at == 0);
            if starts_runner || word == "--" {
                continue;
            }
            if word.starts_with('-') {
                let value = words.next_if(|(_, next)| is_among(WITH_VALUE, word) && !next.starts_with('-'));
                call.flags.push(value.map_or_else(|| word.clone(), |(_, value)| format!("{word}={value}")));
            } else if at > runner_at {
                call.paths.extend(path_named(word, &step.folder, tree));
            }
        }
        call
    }

    /// Whether this call runs all the tests that `other` does, and judges them as strictly.
    fn covers(&self, other: &Self, is_from_ci: bool, tree: &Tree) -> bool {
        // Cargo's features and Go's tags have extra checks of their own.
        let only_decisive = is_from_ci || other.runner == "cargo";
        let matters = |flag: &&String| {
            let is_harmless = has_start(HARMLESS, flag) && !has_start("-race -shuffle --cov-fail-under", flag);
            has_start(DECISIVE, flag) || !(only_decisive || is_harmless || has_start("-tags -W= --ignore -k=", flag))
        };
        let mut own_limits = self.flags.iter().filter(|flag| has_start(NARROWING, flag));
        let is_selection = other.flags.iter().any(|flag| flag.starts_with("-m="));
        let lacks = |flag: &String| !self.flags.contains(flag) && !flag.starts_with("-m=");
        self.runner == other.runner
            && own_limits.all(|flag| other.flags.contains(flag) || !(is_selection || flag.starts_with("-m=")))
            && !other.flags.iter().filter(matters).any(lacks)
            && other.paths.iter().all(|path| self.reaches(path))
            && other
                .step
                .variables
                .iter()
                .all(|(name, value)| self.step.variables.contains_key(name) || !variable_matters(name, value, tree))
    }

    fn reaches(&self, path: &str) -> bool {
        let is_below = |folder: &str| Path::new(path).starts_with(folder);
        let folder = &self.step.folder;
        if !self.paths.is_empty() {
            self.paths.iter().any(|own| is_below(own))
        } else if is_among(SEARCH_EVERYWHERE, self.runner) {
            is_below(folder)
        } else {
            is_below(&format!("{folder}spec")) || matches!(path.strip_prefix(folder), Some("test" | "tests" | "t"))
        }
    }
}

/// The file or folder of the tree that a word names, up to its first wildcard.
fn path_named(word: &str, folder: &str, tree: &Tree) -> Option<String> {
    let fixed = word.split_once('*').map_or(word, |(start, _)| workspace::paths::folder(start));
    let path = normalised(&format!("{folder}{}", fixed.trim_end_matches("...")));
    let exists = path.is_empty() || tree.has(&path) || tree.under(&format!("{path}/")).next().is_some();
    exists.then_some(path)
}

/// An address names a service, which is not here, and the sandbox sets the path of Python's modules itself.
fn variable_matters(name: &str, value: &str, tree: &Tree) -> bool {
    let is_usable = !assignments(&[(name.to_owned(), value.to_owned())].into()).is_empty() && !value.contains("://");
    let is_read = || is_among(RUNTIME_VARIABLES, name) || tree.mentions(CODE, &format!(r#"(['"]|env\.){name}\b"#));
    is_usable && !matches!(name, "CI" | "PYTHONPATH") && is_read()
}

/// Compares the project's commands with what the checks already run.
struct Comparison<'a> {
    project_env: &'a ProjectEnv,
    tree: &'a Tree,
    /// The steps of the checks, and of the commands that have been added so far.
    running: Vec<Step>,
    added: Vec<String>,
}

impl Comparison<'_> {
    fn steps_of(&self, command: &str) -> Vec<Step> {
        let files = |path: &str| self.tree.text(path).ok().flatten();
        let mut pipeline = Pipeline::of(&[], &files);
        pipeline.add_script(command);
        pipeline.steps
    }

    fn add(&mut self, command: String) {
        if !self.added.contains(&command) {
            self.running.extend(self.steps_of(&command));
            self.added.push(command);
        }
    }

    /// Whether the step runs tests that no check runs in that way.
    fn is_left_over(&self, step: &Step, is_from_ci: bool) -> bool {
        if step.purpose != Purpose::Tests || !step.is_enforced {
            return false;
        }
        let call = RunnerCall::of(step, self.tree);
        let running: Vec<RunnerCall<'_>> = self.running.iter().map(|step| RunnerCall::of(step, self.tree)).collect();
        // CI has runners for browsers and other systems, which a contributor does not start either.
        let is_usual = call.runner == "doctest" || running.iter().any(|other| other.runner == call.runner);
        let is_known = is_usual || RUNNER_WORDS.contains(&call.runner) && !is_from_ci;
        is_known && !running.iter().any(|other| other.covers(&call, is_from_ci, self.tree))
    }

    /// make, just and a script can be run as they are. Other task runners would want to install, so their steps run alone.
    fn add_task(&mut self, call: &str) {
        let steps = self.steps_of(call);
        let file = steps.first().and_then(|step| step.trail.first()).map(|path| file_name(path).to_lowercase());
        let Some(file) = file else { return };
        let is_script = call.rsplit(' ').next().is_some_and(|program| program.starts_with("./"));
        if is_script || file.ends_with("makefile") || file.ends_with("justfile") {
            let has_tests = steps.iter().any(|step| step.purpose == Purpose::Tests);
            let goes_on = || Steps::of(&Check::new(call), self.tree, &Edits::default()).go_on_after_tests();
            if steps.iter().any(|step| self.is_left_over(step, false)) || (is_script && has_tests && goes_on()) {
                self.add(call.to_owned());
            }
            return;
        }
        for (at, step) in steps.iter().enumerate() {
            if self.is_left_over(step, false) {
                self.add_steps(&steps[at..=at]);
            } else if is_coverage(step, "report") && self.holds_to_a_minimum(step) {
                let start = steps[..at].iter().position(|earlier| is_coverage(earlier, "run"));
                let measuring = start.map_or(&[][..], |start| &steps[start..=at]);
                let measuring =
                    measuring.iter().filter(|step| step.words.iter().take(3).any(|word| word == "coverage"));
                self.add_steps(&measuring.cloned().collect::<Vec<_>>());
            }
        }
    }

    fn holds_to_a_minimum(&self, report: &Step) -> bool {
        let settings = [".coveragerc", "pyproject.toml", "setup.cfg", "tox.ini"];
        let has_flag = report.words.iter().any(|word| word.starts_with("--fail-under"));
        report.is_enforced && (has_flag || self.tree.mentions(&settings, "^fail_under"))
    }

    /// `call` is a command that a workflow itself has.
    fn add_from_ci(&mut self, call: &Step) {
        let Some(command) = self.command_of(call) else { return };
        let is_for_others = call.words.iter().any(|word| is_not_for_unit_tests(word));
        let steps = self.steps_of(&command);
        let is_runnable = |step: &Step| step.trail.iter().all(|path| file_name(path) == "package.json");
        if !is_for_others && steps.iter().all(is_runnable) && steps.iter().any(|step| self.is_left_over(step, true)) {
            self.add(command);
        }
    }

    fn add_steps(&mut self, steps: &[Step]) {
        let commands: Option<Vec<String>> = steps.iter().map(|step| self.command_of(step)).collect();
        match commands.as_deref() {
            None | Some([]) => {}
            Some([only]) => self.add(only.clone()),
            Some(all) => self.add(all.iter().map(|command| format!("({command})")).collect::<Vec<_>>().join(" && ")),
        }
    }

    /// The step as a command of its own, with the variables that matter and the project's own interpreter.
    fn command_of(&self, step: &Step) -> Option<String> {
        let python = self.project_env.python_of(&step.folder).program;
        let program = file_name(&step.words[0]);
        let (start, words) = match program {
            "pytest" | "coverage" => (format!("{python} -m {program} "), &step.words[1..]),
            _ if program.starts_with("python") => (format!("{python} "), &step.words[1..]),
            _ if step.trail.last().is_some_and(|path| file_name(path) == "composer.json") => {
                ("PATH=vendor/bin:$PATH ".to_owned(), &step.words[..])
            }
            _ => (String::new(), &step.words[..]),
        };
        let mut variables = step.variables.clone();
        variables.retain(|name, value| {
            matches!(name.as_str(), "PYTHONPATH" | "DJANGO_SETTINGS_MODULE") || variable_matters(name, value, self.tree)
        });
        let rest = literal(&Step { words: words.to_vec(), folder: String::new(), ..step.clone() })?;
        let command = format!("{}{start}{rest}", assignments(&variables));
        (!step.folder.contains('$')).then(|| in_folder_of(&step.folder, command.trim_end()))
    }
}

fn is_coverage(step: &Step, subcommand: &str) -> bool {
    step.words.windows(2).any(|pair| file_name(&pair[0]) == "coverage" && pair[1] == subcommand)
}

/// The commands to run beside the checks, for a change to those paths.
pub(super) fn commands(project_env: &ProjectEnv, checks: &[Check], changed: &[&str]) -> Vec<String> {
    let tree = &project_env.base;
    let mut comparison = Comparison { project_env, tree, running: Vec::new(), added: Vec::new() };
    comparison.running = checks.iter().flat_map(|check| comparison.steps_of(&check.command)).collect();
    let is_changed = |folder: &str| changed.iter().any(|path| path.starts_with(folder));
    for folder in super::declared::task_folders(tree).into_iter().filter(|folder| is_changed(folder)) {
        for call in usual_calls(tree, folder) {
            comparison.add_task(&call);
        }
    }
    let declared = tree.derived(Declared::read);
    let is_in_workflow = |step: &&Step| matches!(step.trail.as_slice(), [file] if is_ci_file(file));
    for call in declared.tests().filter(is_in_workflow).filter(|call| call.is_enforced && is_changed(&call.folder)) {
        comparison.add_from_ci(call);
    }
    comparison.added.truncate(MOST_COMMANDS);
    comparison.added
}

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

fn has_start(starts: &str, word: &str) -> bool {
    starts.split_whitespace().any(|start| word.starts_with(start))
}
