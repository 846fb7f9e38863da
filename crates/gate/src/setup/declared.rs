//! The commands that a project says it runs: in its task files, its CI, its dev container and its guides.

use std::collections::{BTreeMap, BTreeSet};

use protocol::text::shell_word;
use serde_json::Value;
use workspace::Tree;
use workspace::commands::in_folder_of;
use workspace::paths::{file_name, folder, in_sample_folder};

use super::command_line;
use crate::pipeline::{Pipeline, Purpose, Step, has_target, is_ci_file};

pub(super) const TARGETS: &[&str] = &["test", "tests", "check", "unittest", "unit-test", "test-unit", "run-tests"];
pub(super) const MAKEFILES: &[&str] = &["GNUmakefile", "makefile", "Makefile"];
pub(super) const JUSTFILES: &[&str] = &["justfile", "Justfile", ".justfile"];
pub(super) const SCRIPTS: &[&str] = &[
    "scripts/test",
    "scripts/test.sh",
    "script/test",
    "bin/test",
    "test.sh",
    "tests.sh",
    "run_tests.sh",
    "run-tests.sh",
    "runtests.sh",
    "test/run.sh",
    "tests/run.sh",
];
/// The calls with which a task runner's users start the tests, and the files in which they may be defined.
const USUAL_CALLS: &[(&str, &[&str])] = &[
    ("poe test", &["pyproject.toml"]),
    ("pdm run test", &["pyproject.toml"]),
    ("task test", &["pyproject.toml"]),
    ("hatch run test", &["pyproject.toml", "hatch.toml"]),
    ("hatch run test:run", &["pyproject.toml", "hatch.toml"]),
    ("hatch run test:test", &["pyproject.toml", "hatch.toml"]),
    ("pixi run test", &["pyproject.toml", "pixi.toml"]),
    ("tox", &["tox.ini", "tox.toml", "pyproject.toml", "setup.cfg"]),
    ("nox", &["noxfile.py"]),
    ("composer test", &["composer.json"]),
];
const GUIDES: &[&str] = &["AGENTS.md", "CLAUDE.md", "CONTRIBUTING.md", ".github/CONTRIBUTING.md"];
const MOST_FOLDERS: usize = 12;

/// The commands that a project says it runs, in the order of their weight. What a contributor would type comes before
/// what CI runs, and prose comes last.
#[derive(Default)]
pub(crate) struct Declared {
    /// The commands at the ends of the chains of scripts and tasks.
    pub steps: Vec<Step>,
    /// The commands that lead to the steps, such as `make test`.
    pub calls: Vec<Step>,
}

impl Declared {
    pub fn read(tree: &Tree) -> Self {
        let files = |path: &str| tree.text(path).ok().flatten();
        let mut pipeline = Pipeline::of(&[], &files);
        for call in task_folders(tree).into_iter().flat_map(|folder| usual_calls(tree, folder)) {
            let known = pipeline.steps.len();
            pipeline.add_script(&call);
            // A call that leads nowhere is one that the project does not have.
            if pipeline.steps.get(known).is_some_and(|step| step.trail.is_empty()) {
                pipeline.steps.truncate(known);
            }
        }
        for path in tree.files.iter().filter(|path| is_ci_file(path)) {
            pipeline.add_file(path);
        }
        let container = dev_container(tree);
        let guides = GUIDES.iter().filter_map(|path| files(path));
        for script in editor_command(&container).into_iter().chain(guides.flat_map(|text| code_in(&text))) {
            pipeline.add_script(&script);
        }
        let Pipeline { mut steps, calls, .. } = pipeline;
        for step in &mut steps {
            for (name, value) in container_variables(&container) {
                step.variables.entry(name.to_owned()).or_insert_with(|| value.to_owned());
            }
        }
        Self { steps, calls }
    }

    pub fn names_tests(&self) -> bool {
        self.tests().next().is_some()
    }

    /// The calls and the steps that run tests.
    pub fn tests(&self) -> impl Iterator<Item = &Step> {
        self.calls.iter().chain(&self.steps).filter(|step| step.purpose == Purpose::Tests)
    }

    /// The steps that start that program.
    pub fn of<'a>(&'a self, program: &'a str) -> impl Iterator<Item = &'a Step> {
        self.steps.iter().filter(move |step| file_name(&step.words[0]) == program)
    }
}

/// The step as a command from the top of the tree, unless a part of it is known only when it runs.
pub(super) fn literal(step: &Step) -> Option<String> {
    let is_known = !step.folder.contains('$') && !step.words.iter().any(|word| word.contains(['$', '`', '<']));
    let word = |word: &String| {
        let is_glob = word.contains('*') && shell_word(&word.replace('*', "")) == word.replace('*', "");
        if is_glob { word.clone() } else { command_line([word]) }
    };
    is_known.then(|| in_folder_of(&step.folder, &step.words.iter().map(word).collect::<Vec<_>>().join(" ")))
}

/// The start of a command that sets those of the variables whose values hold on any machine.
pub(super) fn assignments(variables: &BTreeMap<String, String>) -> String {
    let is_usable = |(name, value): &(&String, &String)| {
        let is_name =
            !name.is_empty() && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
        is_name && !matches!(name.as_str(), "PATH" | "HOME") && !value.contains('$') && !value.starts_with('/')
    };
    let assignment = |(name, value): (&String, &String)| match name.as_str() {
        "PYTHONPATH" => format!("{name}={}:${name} ", shell_word(value)),
        _ => format!("{name}={} ", shell_word(value)),
    };
    variables.iter().filter(is_usable).map(assignment).collect()
}

/// Selects the usual targets that one of the files in the folder defines.
pub(super) fn targets(tree: &Tree, folder: &str, names: &[&str]) -> Vec<&'static str> {
    let text = names.iter().find_map(|name| tree.text(&format!("{folder}{name}")).ok()?).unwrap_or_default();
    TARGETS.iter().copied().filter(|target| has_target(&text, target)).collect()
}

/// The top, and the folders near it that have a task file.
pub(super) fn task_folders(tree: &Tree) -> Vec<&str> {
    let names = MAKEFILES.iter().chain(JUSTFILES).chain(&["tox.ini", "noxfile.py", "pyproject.toml"]);
    let paths = names
        .flat_map(|name| tree.named(name))
        .filter(|path| path.matches('/').count() <= 2 && !in_sample_folder(path));
    let folders: BTreeSet<&str> = [""].into_iter().chain(paths.map(folder)).collect();
    folders.into_iter().take(MOST_FOLDERS).collect()
}

/// The commands with which a contributor would start the tests in that folder.
pub(super) fn usual_calls(tree: &Tree, folder: &str) -> Vec<String> {
    let has = |name: &&str| tree.has(&format!("{folder}{name}"));
    let by_make = targets(tree, folder, MAKEFILES).into_iter().map(|target| format!("make {target}"));
    let by_just = targets(tree, folder, JUSTFILES).into_iter().map(|target| format!("just {target}"));
    let scripts = SCRIPTS.iter().copied().filter(has).map(|script| format!("./{script}"));
    let others = USUAL_CALLS.iter().filter(|(_, files)| files.iter().any(has)).map(|(call, _)| (*call).to_owned());
    by_make.chain(by_just).chain(scripts).chain(others).map(|call| in_folder_of(folder, &call)).collect()
}

/// Reads the dev container's settings, or gives null if there are none that can be read.
fn dev_container(tree: &Tree) -> Value {
    let text = sandbox::DEV_CONTAINER_FILES.iter().find_map(|path| tree.text(path).ok()?).unwrap_or_default();
    jsonc_parser::parse_to_serde_value(&text, &jsonc_parser::ParseOptions::default()).unwrap_or_default()
}

fn container_variables(container: &Value) -> impl Iterator<Item = (&str, &str)> {
    let entries = ["remoteEnv", "containerEnv"].into_iter().filter_map(|key| container[key].as_object()).flatten();
    entries.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
}

/// How the editor in the dev container runs Python's tests.
fn editor_command(container: &Value) -> Option<String> {
    let settings = &container["customizations"]["vscode"]["settings"];
    let runners = [("pytest", "pytest"), ("unittest", "python -m unittest discover")];
    let (name, start) =
        runners.into_iter().find(|(name, _)| settings[format!("python.testing.{name}Enabled")] == true)?;
    let arguments = settings[format!("python.testing.{name}Args")].as_array().into_iter().flatten();
    Some(format!("{start} {}", syntax::shell::join(arguments.filter_map(Value::as_str))?))
}

/// The blocks and spans of code in a Markdown text that speak of tests.
fn code_in(markdown: &str) -> Vec<String> {
    let mut code = Vec::new();
    for (number, part) in markdown.split("```").enumerate() {
        if number % 2 == 0 {
            code.extend(part.split('`').skip(1).step_by(2).map(str::to_owned));
        } else {
            let lines = part.lines().skip(1).map(|line| line.trim_start().trim_start_matches("$ "));
            code.push(lines.collect::<Vec<_>>().join("\n"));
        }
    }
    code.retain(|script| script.contains(' ') && ["test", "spec", "check"].iter().any(|word| script.contains(word)));
    code
}
