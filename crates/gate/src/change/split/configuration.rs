//! The files, and the parts of manifests, that configure a test runner.

use std::collections::BTreeSet;

use serde_json::Value;
use wildmatch::WildMatch;
use workspace::paths::{file_name, is_runner_config_name};

use crate::change::edits::{Edit, Version};

/// Whether the file belongs to the tests' side as a whole.
pub(super) fn is_runner_config(path: &str, edit: &Edit) -> bool {
    let texts = [&edit.before, &edit.after].map(|version| version.text.as_deref().unwrap_or_default());
    let top = path.trim_start_matches("src/").split(['/', '.']).next().unwrap_or_default();
    let is_new = edit.before.text.is_none();
    match file_name(path) {
        _ if is_runner_config_name(path) => true,
        "setup.cfg" | "tox.ini" => {
            let [before, after] = texts.map(|text| {
                let sections = text.split("\n[").map(|section| section.trim_start_matches('[').trim());
                sections
                    .filter(|section| section.starts_with("pytest]") || section.starts_with("tool:pytest]"))
                    .collect::<String>()
            });
            before != after
        }
        "meson.build" | "CMakeLists.txt" => only_declares_tests(texts),
        "bunfig.toml" => texts.iter().any(|text| text.contains("[test]")),
        "config.toml" | "config" => path.contains(".cargo/"),
        name if name.starts_with("vite.config.") => texts.iter().any(|text| text.contains("test:")),
        _ => {
            (is_new && matches!(top, "pytest" | "_pytest" | "pluggy" | "unittest"))
                || path.contains(".dist-info/")
                || path.contains(".egg-info/entry_points")
        }
    }
}

/// Whether each statement of a build file that differs is about tests. The old code cannot run a new test without it.
fn only_declares_tests(texts: [&str; 2]) -> bool {
    let [before, after] = texts.map(|text| {
        let mut statements = BTreeSet::new();
        let mut open = String::new();
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            open += line;
            if open.matches(['(', '[']).count() <= open.matches([')', ']']).count() {
                statements.insert(std::mem::take(&mut open));
            }
        }
        statements
    });
    let is_about_tests = |statement: &String| {
        statement
            .to_lowercase()
            .split(|character: char| !character.is_alphabetic())
            .any(|word| matches!(word, "test" | "tests"))
    };
    before != after && before.symmetric_difference(&after).all(is_about_tests)
}

/// Whether the edit changes how tests are run, in a file of the runner's or in a part of a manifest.
pub(crate) fn configures_runner(path: &str, edit: &Edit) -> bool {
    let [before, after] = [&edit.before, &edit.after].map(|version| parse(version).unwrap_or_default());
    is_runner_config(path, edit)
        || keys(path, [&before, &after]).iter().any(|key| before.pointer(key) != after.pointer(key))
}

/// A manifest as `code` has it, but for the tests' part, which is as `tests` has it.
pub(super) fn mix(code: &Version, tests: &Version) -> Option<String> {
    let manifest = parse(code)?;
    let tests = parse(tests).unwrap_or_default();
    let keys = keys(&code.path, [&manifest, &tests]);
    with_keys_of(&code.path, manifest, &tests, &keys)
}

/// The text of a JSON or TOML file that is `mixed`, but for those keys, which are as `other` has them.
pub(crate) fn with_keys_of(path: &str, mut mixed: Value, other: &Value, keys: &[String]) -> Option<String> {
    for key in keys {
        let (tables, name) = key.rsplit_once('/')?;
        if mixed.pointer(key) == other.pointer(key) {
            continue;
        }
        let mut table = mixed.as_object_mut()?;
        for name in tables.split('/').skip(1) {
            table = table.entry(name).or_insert_with(|| serde_json::json!({})).as_object_mut()?;
        }
        match other.pointer(key) {
            Some(value) => table.insert(name.to_owned(), value.clone()),
            None => table.remove(name),
        };
    }
    if path.rsplit('.').next() == Some("json") { Some(format!("{mixed:#}")) } else { toml::to_string(&mixed).ok() }
}

/// Lists a manifest's test settings as JSON pointers. In `package.json` they include every script that the `test`
/// script runs, but for the build.
fn keys(path: &str, manifests: [&Value; 2]) -> Vec<String> {
    let mut keys: Vec<String> = fixed_keys(path).iter().map(|key| (*key).to_owned()).collect();
    let scripts = || manifests.into_iter().filter_map(|manifest| manifest["scripts"].as_object()).flatten();
    for _ in 0..4 {
        let commands = scripts().filter(|(name, _)| keys.contains(&format!("/scripts/{name}")));
        let words: Vec<&str> = commands
            .filter_map(|(_, script)| script.as_str())
            .flat_map(|command| command.split([' ', '"', '\'', ';', '&']))
            .collect();
        let is_run =
            |name: &&String| words.iter().any(|word| WildMatch::new(word.trim_start_matches("npm:")).matches(name));
        let run = scripts()
            .map(|(name, _)| name)
            .filter(|name| !name.starts_with("build") && !name.contains('/'))
            .filter(is_run);
        keys.extend(run.map(|name| format!("/scripts/{name}")));
    }
    keys
}

fn fixed_keys(path: &str) -> &'static [&'static str] {
    match file_name(path) {
        "pyproject.toml" => &["/tool/pytest", "/tool/coverage"],
        "package.json" => &[
            "/scripts/test",
            "/scripts/pretest",
            "/scripts/posttest",
            "/jest",
            "/mocha",
            "/ava",
            "/tap",
            "/nyc",
            "/c8",
        ],
        "Cargo.toml" => &[
            "/profile/test",
            "/profile/dev",
            "/dev-dependencies",
            "/test",
            "/lib/test",
            "/lib/doctest",
            "/lib/harness",
            "/package/autotests",
        ],
        _ => &[],
    }
}

fn parse(version: &Version) -> Option<Value> {
    let text = version.text.as_deref().filter(|_| !fixed_keys(&version.path).is_empty())?;
    if file_name(&version.path) == "package.json" { serde_json::from_str(text).ok() } else { toml::from_str(text).ok() }
}
