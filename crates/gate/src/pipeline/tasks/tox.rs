//! The commands of all of tox's environments.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use protocol::text::shell_word;
use regex::{Captures, Regex};
use serde_json::Value;

use super::{Line, Task};
use crate::pipeline::Files;

/// The innermost pairs of braces.
static SUBSTITUTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\$?)\{([^{}]*)\}").expect("it is valid"));
/// The factors for which a line holds, as in `py3{11,12}-!docs: pytest`.
static CONDITION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[\w!,{}.-]+: +").expect("it is valid"));

pub(super) fn task(files: Files<'_>) -> Option<Task> {
    if let Some(text) = files("tox.ini") {
        return Some(from_ini("tox.ini", &text));
    }
    if let Some(text) = files("setup.cfg").filter(|text| text.contains("[tox:tox]")) {
        return Some(from_ini("setup.cfg", &text));
    }
    let (file, settings) = super::tool_settings("tox", "tox.toml", files)?;
    Some(match settings["legacy_tox_ini"].as_str() {
        Some(text) => from_ini(file, text),
        None => from_toml(file, &settings),
    })
}

/// Fills in what tox, hatch or PDM would put for each pair of braces, if they are given no arguments.
pub(super) fn substituted(text: &str) -> String {
    let value = |found: &Captures<'_>| {
        let (name, default) = found[2].split_once(':').unwrap_or((&found[2], ""));
        let value = match name.replace('_', "").as_str() {
            _ if !found[1].is_empty() => &found[0],
            "posargs" | "args" => default,
            "env" => default.split_once(':').map_or("$unknown", |(_, default)| default),
            "envpython" => "python",
            "envbindir" => "bin",
            "toxinidir" | "toxroot" | "root" => ".",
            "/" => "/",
            _ => "$unknown",
        };
        value.to_owned()
    };
    let inner = SUBSTITUTION.replace_all(text, value);
    SUBSTITUTION.replace_all(&inner, value).replace(" []", "")
}

fn from_ini(file: &'static str, text: &str) -> Task {
    let text = text.replace("\\\n", " ");
    let mut task = Task::new(file, Vec::new());
    for section in text.split("\n[") {
        let is_ignored = section.replace(' ', "").to_lowercase().contains("ignore_outcome=true");
        let settings = values(section, &["setenv", "set_env"]);
        let unconditional = settings.iter().filter(|line| !CONDITION.is_match(line));
        let assignments = unconditional.filter_map(|line| line.split_once('='));
        let variables = assignments.map(|(name, value)| (name.trim().to_owned(), substituted(value.trim()))).collect();
        let folder = values(section, &["changedir", "change_dir"]).first().map(|folder| substituted(folder));
        let lead = lead(folder.as_deref(), &variables);
        for command in values(section, &["commands"]) {
            let line = Line::new(&substituted(&CONDITION.replace(command, "")), !is_ignored);
            task.lines.push(Line { script: format!("{lead}{}", line.script), ..line });
        }
    }
    task
}

/// The lines of a key's value.
fn values<'a>(section: &'a str, keys: &[&str]) -> Vec<&'a str> {
    let is_key = |line: &str| line.split_once('=').is_some_and(|(key, _)| keys.contains(&key.trim_end()));
    let mut lines = section.lines().skip_while(|line| !is_key(line));
    let first = lines.next().and_then(|line| line.split_once('=')).map(|(_, value)| value);
    let all = first.into_iter().chain(lines.take_while(|line| !line.starts_with(char::is_alphabetic)));
    all.map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', ';'])).collect()
}

fn from_toml(file: &'static str, settings: &Value) -> Task {
    let mut task = Task::new(file, Vec::new());
    let named = settings["env"].as_object().into_iter().flat_map(serde_json::Map::values);
    for environment in [&settings["env_run_base"]].into_iter().chain(named) {
        let folder = environment["change_dir"].as_str().map(substituted);
        let lead = lead(folder.as_deref(), &super::variables(&environment["set_env"]));
        for command in environment["commands"].as_array().into_iter().flatten() {
            let parts = command.as_array().into_iter().flatten();
            let words = parts.flat_map(|part| super::scripts(part.get("default").unwrap_or(part))).map(substituted);
            let words: Vec<String> =
                words.filter(|word| !word.is_empty()).map(|word| shell_word(&word).into()).collect();
            let line = Line::new(&words.join(" "), environment["ignore_outcome"] != true);
            task.lines.push(Line { script: format!("{lead}{}", line.script), ..line });
        }
    }
    task
}

/// The start of a script that gives a command its environment's folder and variables.
fn lead(folder: Option<&str>, variables: &BTreeMap<String, String>) -> String {
    let exports = variables.iter().map(|(name, value)| format!("export {}\n", shell_word(&format!("{name}={value}"))));
    exports.chain(folder.map(|folder| format!("cd {}\n", shell_word(folder)))).collect()
}
