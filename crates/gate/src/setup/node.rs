//! The suites of JavaScript and TypeScript tests.

use serde_json::Value;
use syntax::Language;
use workspace::commands::in_folder_of;
use workspace::node::manifest;
use workspace::paths::{folder, in_sample_folder};

use super::GuessInputs;
use super::declared::assignments;
use crate::change::split::is_test_file;
use crate::check::Check;
use crate::pipeline::{Pipeline, Purpose, Step};

const EXTENSIONS: &[&str] = &["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "vue", "svelte"];
/// The names that a script for the tests has where it is not called `test`.
const OTHER_SCRIPTS: &[&str] =
    &["test:unit", "test:run", "test:ci", "test-unit", "test-ci", "unit", "tests", "test:all", "test:node", "spec"];
/// The command that starts each runner, by the package that brings the runner.
const NODE_RUNNERS: &[(&str, &str)] = &[
    ("vitest", "vitest"),
    ("jest", "jest"),
    ("mocha", "mocha"),
    ("ava", "ava"),
    ("tap", "tap"),
    ("@playwright/test", "playwright test"),
];

pub(super) fn checks(project: &GuessInputs<'_>) -> Vec<Check> {
    let tree = project.tree;
    let mut paths: Vec<&str> = tree.named("package.json").filter(|path| !in_sample_folder(path)).collect();
    paths.sort_by_key(|path| path.len());
    // A package without tests of its own may be a workspace of packages that have some.
    let mut found: Vec<(&str, Check)> = Vec::new();
    for path in paths {
        if !found.iter().any(|(top, _)| path.starts_with(top)) {
            let guesses = guesses(project, path).into_iter().map(|guess| in_folder_of(path, &guess));
            found.extend(project.check(EXTENSIONS, guesses).map(|check| (folder(path), check)));
        }
    }
    if found.is_empty() {
        return Vec::from_iter(project.check(EXTENSIONS, built_in_runner(project)));
    }
    found.into_iter().map(|(_, check)| check).collect()
}

fn guesses(project: &GuessInputs<'_>, path: &str) -> Vec<String> {
    let GuessInputs { project_env, tree, .. } = *project;
    let manifest = manifest(tree, path);
    let manager = project_env.node_manager(tree, folder(path));
    // `bun test` is bun's own runner, and not the script.
    let run = |script: &str| match script {
        "test" if manager != "bun" => format!("{manager} test"),
        _ => format!("{manager} run {script}"),
    };
    let steps = steps_of_test_script(project, path);
    // A placeholder only prints something and exits.
    let has_script = manifest["scripts"]["test"].is_string() && !steps.is_empty();
    let mut guesses = Vec::new();
    if !has_script || steps.iter().all(|step| step.purpose == Purpose::Lints) {
        guesses.extend(other_scripts(project, &manifest, folder(path)).into_iter().map(run));
        let is_used =
            |name: &str| ["devDependencies", "dependencies"].iter().any(|table| manifest[table].get(name).is_some());
        let runner =
            NODE_RUNNERS.iter().find(|(name, _)| is_used(name)).filter(|_| !leaves_tests_to_members(project, path));
        guesses.extend(runner.map(|(_, words)| format!("npx --no {words}")));
    }
    if has_script {
        guesses.push(run("test"));
    }
    if manifest["scripts"]["build"].is_string() && project_env.prepare.is_empty() {
        guesses.extend(guesses.first().map(|first| format!("{} && {first}", run("build"))));
    }
    guesses.extend(guesses.first().map(|first| format!("{}{first}", variables_of_ci(project, folder(path)))));
    guesses
}

/// Whether every test below the package is in another package that has a `test` script. The top of a workspace often
/// holds the runner for all its members.
fn leaves_tests_to_members(project: &GuessInputs<'_>, path: &str) -> bool {
    let tree = project.tree;
    let top = folder(path);
    let is_member = |member: &&str| *member != path && member.starts_with(top) && !in_sample_folder(member);
    let has_script = |member: &&str| manifest(tree, member)["scripts"]["test"].is_string();
    let members: Vec<&str> = tree.named("package.json").filter(is_member).filter(has_script).map(folder).collect();
    let mut tests = tree.under(top).filter(|file| is_script(file) && is_test_file(file));
    !members.is_empty() && tests.all(|test| members.iter().any(|member| test.starts_with(member)))
}

fn is_script(path: &str) -> bool {
    matches!(Language::of(path), Some(Language::JavaScript | Language::TypeScript))
}

/// Sets the variables that CI gives the package's tests. Some tests need a terminal, and take `CI` in its place.
fn variables_of_ci(project: &GuessInputs<'_>, top: &str) -> String {
    let call = project.declared.tests().find(|step| step.folder == top && !step.trail.is_empty());
    let mut variables = call.map(|step| step.variables.clone()).unwrap_or_default();
    variables.insert("CI".into(), "true".into());
    assignments(&variables)
}

fn steps_of_test_script(project: &GuessInputs<'_>, path: &str) -> Vec<Step> {
    let files = |path: &str| project.tree.text(path).ok().flatten();
    let mut pipeline = Pipeline::of(&[], &files);
    pipeline.add_script(&in_folder_of(path, "npm test"));
    pipeline.steps
}

/// Whether the name of a script says that it needs a browser or a person, or runs no tests.
pub(super) fn is_not_for_unit_tests(name: &str) -> bool {
    ["e2e", "watch", "type", "lint", "browser", "update"].iter().any(|word| name.contains(word))
}

/// Finds the script that CI runs, and the script with a usual name.
fn other_scripts<'a>(project: &GuessInputs<'a>, manifest: &Value, top: &str) -> Vec<&'a str> {
    let is_script = |name: &&str| *name != "test" && manifest["scripts"][*name].is_string();
    let calls = project.declared.calls.iter().filter(|call| call.purpose == Purpose::Tests && call.folder == top);
    let declared = calls
        .flat_map(|call| &call.words[1..])
        .map(String::as_str)
        .filter(is_script)
        .find(|script| !is_not_for_unit_tests(script));
    declared.into_iter().chain(OTHER_SCRIPTS.iter().copied().find(is_script)).collect()
}

/// A runner that comes with the runtime needs no package and no script.
fn built_in_runner(project: &GuessInputs<'_>) -> Option<String> {
    let tree = project.tree;
    if !tree.files.iter().any(|path| is_script(path)) {
        None
    } else if tree.mentions(&["*.js", "*.mjs", "*.cjs"], "['\"]node:test['\"]") {
        Some("node --test".into())
    } else {
        tree.mentions(&["*.js", "*.ts", "*.tsx"], "['\"]bun:test['\"]").then(|| "bun test".into())
    }
}
