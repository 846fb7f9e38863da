//! Looks up the lines that a task runner would run: make, just, package scripts, nox, and the tasks of Python's managers.

mod tox;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use workspace::paths::file_name;

use super::Files;
use super::invocations::Invocation;
use crate::check::steps::used_by;

/// Variables in a Makefile may be made of others, this deep.
const SUBSTITUTIONS: usize = 3;

pub(super) struct Task {
    /// The task file's name in the folder where the task is called.
    pub file: &'static str,
    pub variables: BTreeMap<String, String>,
    pub lines: Vec<Line>,
}

pub(super) struct Line {
    pub script: String,
    /// Whether its failure fails the task.
    pub is_enforced: bool,
}

impl Task {
    pub fn new(file: &'static str, lines: Vec<Line>) -> Self {
        Self { file, variables: BTreeMap::new(), lines }
    }
}

impl Line {
    /// make, just, tox and hatch ignore the failure of a line that starts with a dash.
    pub fn new(line: &str, is_enforced: bool) -> Self {
        let line = line.trim_start_matches(['\t', ' ', '@', '+']);
        let script = line.trim_start_matches(['-', '@']).to_owned();
        Self { script, is_enforced: is_enforced && !line.starts_with('-') }
    }
}

/// Strips the folder and the version from a program, as in `python3.12`.
pub(super) fn program_name(program: &str) -> &str {
    file_name(program).trim_end_matches(|character: char| character.is_ascii_digit() || character == '.')
}

/// `files` gives those of the folder where the command runs.
pub(super) fn called_by(invocation: &Invocation, files: Files<'_>) -> Option<Task> {
    let mut words = invocation.words.as_slice();
    if let [python, flag, module @ ..] = words
        && program_name(python) == "python"
        && flag == "-m"
    {
        words = module;
    }
    let (program, arguments) = words.split_first()?;
    let mut operands = arguments.iter().map(String::as_str).filter(|word| !word.starts_with('-') && *word != "run");
    match program_name(program) {
        "make" | "$(MAKE)" => make(arguments, files),
        "just" => just(operands.next()?, files),
        "npm" | "pnpm" | "yarn" | "bun" => package_script(arguments, files),
        "composer" => composer(operands.next_back()?, files),
        "tox" => tox::task(files),
        "nox" => nox(files),
        "hatch" => hatch(operands.next()?, files),
        "poe" => python_task("/tool/poe/tasks", operands.next()?, files),
        "task" => python_task("/tool/taskipy/tasks", operands.next()?, files),
        "pixi" => pixi(operands.next_back()?, files),
        _ if invocation.wrapper == "pdm" => python_task("/tool/pdm/scripts", program, files),
        _ => None,
    }
}

pub(super) fn toml_file(name: &str, files: Files<'_>) -> Option<Value> {
    toml::from_str(&files(name)?).ok()
}

fn first_of(names: &[&'static str], files: Files<'_>) -> Option<(&'static str, String)> {
    names.iter().find_map(|name| Some((*name, files(name)?)))
}

/// Whether a Makefile or a justfile has a rule of that name.
pub(crate) fn has_target(text: &str, target: &str) -> bool {
    let heads = text.lines().filter(|line| !line.starts_with([' ', '\t', '#'])).filter_map(|line| line.split_once(':'));
    let mut rules = heads.filter(|(head, rest)| !rest.starts_with('=') && !head.contains(" = "));
    rules.any(|(head, _)| head.split(' ').any(|name| name.trim_start_matches('@') == target))
}

fn make(arguments: &[String], files: Files<'_>) -> Option<Task> {
    if arguments.iter().any(|word| word == "-f") {
        return None;
    }
    let (file, text) = first_of(&["GNUmakefile", "makefile", "Makefile"], files)?;
    let folder = arguments.iter().skip_while(|word| *word != "-C").nth(1);
    let is_target = |word: &&String| !word.starts_with('-') && !word.contains('=') && Some(*word) != folder;
    let mut targets: Vec<&str> = arguments.iter().filter(is_target).map(String::as_str).collect();
    if targets.is_empty() {
        let rules = text.lines().filter(|line| line.starts_with(char::is_alphabetic) && !line.contains('='));
        targets.extend(rules.filter_map(|line| Some(line.split_once(':')?.0)).take(1));
    }
    let mut used = used_by(&text, &targets).join("\n").replace("\\\n", " ");
    let assignments = text.lines().filter(|line| !line.starts_with('\t')).filter_map(|line| line.split_once('='));
    let assignments: Vec<_> =
        assignments.map(|(name, value)| (name.trim_end_matches([' ', ':', '?']), value.trim())).collect();
    for _ in 0..SUBSTITUTIONS {
        for (name, value) in &assignments {
            let name = name.trim_start_matches("export ");
            // Variables that each hold many others must not make the text grow without bounds.
            if used.len() <= 4 * text.len() {
                used = used.replace(&format!("$({name})"), value).replace(&format!("${{{name}}}"), value);
            }
        }
    }
    let is_enforced = !used.contains(".IGNORE");
    let recipes = used.lines().filter(|line| line.starts_with('\t'));
    let lines: Vec<Line> = recipes.map(|recipe| Line::new(recipe, is_enforced)).collect();
    if lines.is_empty() && text.contains("include ") {
        return None;
    }
    let exported = assignments.iter().filter_map(|(name, value)| Some((name.strip_prefix("export ")?, value)));
    let variables = exported.map(|(name, value)| (name.to_owned(), (*value).to_owned())).collect();
    Some(Task { file, variables, lines })
}

/// The recipe's own lines, after calls of those that it depends on.
fn just(recipe: &str, files: Files<'_>) -> Option<Task> {
    let (file, text) = first_of(&["justfile", "Justfile", ".justfile"], files)?;
    let is_head = |line: &str| line.trim_start_matches('@').split([' ', ':']).next() == Some(recipe);
    let mut rest = text.lines().skip_while(|line| !(is_head(line) && has_target(line, recipe)));
    let (_, dependencies) = rest.next()?.rsplit_once(':')?;
    let names = dependencies.split_whitespace().filter(|word| word.starts_with(char::is_alphabetic));
    let calls = names.map(|name| Line::new(&format!("just {name}"), true));
    let body = rest.take_while(|line| line.is_empty() || line.starts_with([' ', '\t'])).collect::<Vec<_>>().join("\n");
    let body = body.replace("\\\n", " ");
    Some(Task::new(file, calls.chain(body.lines().map(|line| Line::new(line, true))).collect()))
}

fn package_script(arguments: &[String], files: Files<'_>) -> Option<Task> {
    let mut words = arguments.iter().map(String::as_str).skip_while(|word| *word == "run");
    let name = words.next()?;
    let manifest: Value = serde_json::from_str(&files("package.json")?).ok()?;
    let script = manifest["scripts"][name].as_str()?;
    let rest = syntax::shell::join(words.filter(|word| *word != "--"))?;
    Some(Task::new("package.json", vec![Line::new(&format!("{script} {rest}"), true)]))
}

fn composer(name: &str, files: Files<'_>) -> Option<Task> {
    let manifest: Value = serde_json::from_str(&files("composer.json")?).ok()?;
    let line = |script: &str| match script.strip_prefix('@') {
        Some(other) if !other.starts_with("php ") => Line::new(&format!("composer {other}"), true),
        _ => Line::new(script, true),
    };
    Some(Task::new("composer.json", scripts(manifest["scripts"].get(name)?).into_iter().map(line).collect()))
}

fn nox(files: Files<'_>) -> Option<Task> {
    let text = files("noxfile.py")?;
    let code: Vec<&str> = text.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
    let line = |call: &str| {
        let positional = call.split("env=").next().unwrap_or(call);
        let words: Vec<&str> = positional.split(['"', '\'']).skip(1).step_by(2).collect();
        let script =
            if words.is_empty() { "$unknown".to_owned() } else { syntax::shell::join(words).unwrap_or_default() };
        Line { script, is_enforced: !call.contains("success_codes") }
    };
    let calls = code.join("\n");
    let lines = calls.split(".run(").skip(1).filter_map(|rest| rest.split(')').next()).map(line).collect();
    Some(Task::new("noxfile.py", lines))
}

/// `name` is a script's, which may follow its environment's and a colon.
fn hatch(name: &str, files: Files<'_>) -> Option<Task> {
    let (file, settings) = tool_settings("hatch", "hatch.toml", files)?;
    let (wanted, name) = name.split_once(':').unwrap_or(("default", name));
    let environment = &settings["envs"][wanted];
    let mut seen = BTreeSet::from([name]);
    let mut pending = scripts(environment["scripts"].get(name)?);
    let mut lines = Vec::new();
    while let Some(script) = pending.pop() {
        // A script may start with the name of another.
        let first = script.split(' ').next().unwrap_or_default();
        match environment["scripts"].get(first).filter(|_| seen.insert(first)) {
            Some(inner) => pending.extend(scripts(inner)),
            None => lines.insert(0, Line::new(&tox::substituted(script), true)),
        }
    }
    Some(Task { file, variables: variables(&environment["env-vars"]), lines })
}

fn pixi(name: &str, files: Files<'_>) -> Option<Task> {
    let (file, settings) = tool_settings("pixi", "pixi.toml", files)?;
    let features = settings["feature"].as_object().into_iter().flat_map(serde_json::Map::values);
    let task = [&settings].into_iter().chain(features).find_map(|holder| holder["tasks"].get(name))?;
    Some(from_table(file, task))
}

/// Reads a tool's settings from a file of its own, or else from `pyproject.toml`.
pub(super) fn tool_settings(tool: &str, own: &'static str, files: Files<'_>) -> Option<(&'static str, Value)> {
    let shared = || Some(("pyproject.toml", toml_file("pyproject.toml", files)?["tool"].get(tool)?.clone()));
    toml_file(own, files).map(|settings| (own, settings)).or_else(shared)
}

fn python_task(table: &str, name: &str, files: Files<'_>) -> Option<Task> {
    Some(from_table("pyproject.toml", toml_file("pyproject.toml", files)?.pointer(table)?.get(name)?))
}

fn from_table(file: &'static str, task: &Value) -> Task {
    let command = task.get("cmd").or(task.get("shell")).unwrap_or(task);
    let script = match command.as_str() {
        Some(script) => script.to_owned(),
        None => syntax::shell::join(scripts(command)).unwrap_or_default(),
    };
    Task { file, variables: variables(&task["env"]), lines: vec![Line::new(&tox::substituted(&script), true)] }
}

/// A string, or the strings of a list.
pub(super) fn scripts(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().into_iter().collect(),
    }
}

pub(super) fn variables(table: &Value) -> BTreeMap<String, String> {
    let entries = table.as_object().into_iter().flatten();
    entries.filter_map(|(name, value)| Some((name.clone(), tox::substituted(value.as_str()?)))).collect()
}
