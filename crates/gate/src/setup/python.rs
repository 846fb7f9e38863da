//! The suites of Python tests, each guessed with its project's commands and environments.

use std::cmp::Reverse;

use components::Graph;
use workspace::paths::{file_name, folder, in_sample_folder};
use workspace::python::manifests;
use workspace::{Tree, interpreters};

use super::GuessInputs;
use super::python_commands::{Kind, TestRun};
use super::python_conventions::{self, has_pytest_section};
use crate::check::{Check, CheckScope};
use crate::monorepo;

const EXTENSIONS: &[&str] = &["py", "pyx", "pxd"];

const MOST_DECLARED: usize = 2;

/// The tests that run in one environment.
struct Scope<'a> {
    /// `None` for the top of the repository.
    part: Option<CheckScope>,
    tests: Vec<&'a str>,
    /// The folders below it that have environments of their own.
    left_out: Vec<&'a str>,
}

impl Scope<'_> {
    fn folder(&self) -> &str {
        self.part.as_ref().map_or("", |part| &part.folder)
    }
}

pub(super) fn checks(project: &GuessInputs<'_>, graph: &Graph) -> Vec<Check> {
    let check = |scope: Scope<'_>| {
        let check = project.check(EXTENSIONS, guesses(project, &scope))?;
        Some(Check { part: scope.part, ..check })
    };
    scopes(project, graph).into_iter().filter_map(check).collect()
}

fn is_test(path: &str) -> bool {
    let stem = file_name(path).strip_suffix(".py").unwrap_or_default();
    let is_camel_case = stem.strip_prefix("test").is_some_and(|rest| rest.starts_with(char::is_uppercase));
    matches!(stem, "test" | "tests")
        || stem.starts_with("test_")
        || stem.ends_with("_test")
        || stem.ends_with("_tests")
        || is_camel_case
}

fn scopes<'a>(project: &GuessInputs<'a>, graph: &Graph) -> Vec<Scope<'a>> {
    let GuessInputs { project_env, tree, .. } = *project;
    let all: Vec<&str> = tree.under("").filter(|path| is_test(path)).collect();
    let scope_of = |part: CheckScope| {
        let tests = all.iter().copied().filter(|path| path.starts_with(&part.folder)).collect();
        Scope { part: Some(part), tests, left_out: Vec::new() }
    };
    if let Some(parts) = monorepo::tested_apart(tree, graph) {
        return parts.into_iter().map(scope_of).collect();
    }
    let with_environment = interpreters::projects(project_env);
    let own_project = |test: &&'a str| {
        let folder = with_environment.iter().find(|folder| !folder.is_empty() && test.starts_with(*folder))?;
        Some(&test[..folder.len()])
    };
    let mut apart: Vec<&str> = all.iter().filter_map(own_project).collect();
    apart.dedup();
    let part =
        |folder: &&str| CheckScope { folder: (*folder).to_owned(), imports: monorepo::own_sources(tree, folder) };
    let mut scopes: Vec<Scope<'_>> = apart.iter().map(part).map(scope_of).collect();
    let rest: Vec<&str> = all.iter().copied().filter(|test| own_project(test).is_none()).collect();
    if scopes.is_empty() || !rest.is_empty() {
        scopes.push(Scope { part: None, tests: rest, left_out: apart });
    }
    scopes
}

/// Each way to run the tests with each interpreter, and the likelier of both first.
fn guesses(project: &GuessInputs<'_>, scope: &Scope<'_>) -> Vec<String> {
    let mut ranked = Vec::new();
    for (run_rank, mut run) in runs(project, scope).into_iter().enumerate() {
        if run.kind == Kind::Pytest && run.folder.is_empty() {
            run.arguments.extend(scope.left_out.iter().map(|folder| format!("--ignore={folder}")));
        }
        let imports = scope.part.as_ref().filter(|part| part.folder == run.folder).map(CheckScope::search_path);
        let interpreters = interpreters::interpreters(project.project_env, scope.folder(), &run.folder);
        for (interpreter_rank, interpreter) in interpreters.into_iter().enumerate() {
            let command = run.command(&format!("{}{interpreter}", imports.as_deref().unwrap_or_default()));
            ranked.push(((run_rank + interpreter_rank, interpreter_rank), command));
        }
    }
    ranked.sort();
    ranked.into_iter().map(|(_, command)| command).collect()
}

fn runs(project: &GuessInputs<'_>, scope: &Scope<'_>) -> Vec<TestRun> {
    let (scripts, declared): (Vec<_>, Vec<_>) =
        declared(project, scope).into_iter().partition(|run| run.kind == Kind::Script);
    let mut runs: Vec<TestRun> = Vec::new();
    let variants = declared
        .iter()
        .take(MOST_DECLARED)
        .flat_map(|run| [run.with_essential_variables(), run.plainer(), run.clone()]);
    for run in variants.chain(conventions(project, scope)).chain(scripts.into_iter().take(1)) {
        if runs.iter().all(|known| known.command("") != run.command("")) {
            runs.push(run);
        }
    }
    runs
}

/// Selects the project's own commands that run most of the scope's tests, the widest first.
fn declared(project: &GuessInputs<'_>, scope: &Scope<'_>) -> Vec<TestRun> {
    let tree = project.tree;
    let all = project.declared.steps.iter().filter_map(|step| TestRun::of(tree, step));
    let is_inside = |run: &TestRun| {
        run.folder.starts_with(scope.folder()) && !scope.left_out.iter().any(|other| run.folder.starts_with(other))
    };
    let found: Vec<TestRun> = all.filter(is_inside).collect();
    let mut runs = found.clone();
    for run in &mut runs {
        for other in found.iter().filter(|other| other.reach(tree, &scope.tests) > 0) {
            run.absorb(other);
        }
    }
    let counted: Vec<&str> = scope.tests.iter().copied().filter(|path| !is_example(path)).collect();
    runs.retain(|run| 2 * run.reach(tree, &counted) > counted.len() || counted.is_empty());
    runs.sort_by_cached_key(|run| Reverse(run.reach(tree, &counted)));
    let mut seen = std::collections::BTreeSet::new();
    runs.retain(|run| seen.insert(run.with_essential_variables().command("")));
    runs
}

fn is_example(path: &str) -> bool {
    path.split('/').any(|name| !matches!(name, "test" | "tests") && in_sample_folder(name))
}

fn conventions(project: &GuessInputs<'_>, scope: &Scope<'_>) -> Vec<TestRun> {
    let GuessInputs { project_env, tree, .. } = *project;
    let top = scope.folder();
    let in_folder =
        |folder: &str| python_conventions::runs(tree, folder, &scope.tests, project_env.python_of(top).has_pytest);
    let (inner, from_top) = match home_of(tree, &scope.tests).filter(|_| top.is_empty()) {
        Some(home) => (home, in_folder("")),
        None if top.is_empty() => return in_folder(""),
        None => {
            (top, vec![TestRun { paths: vec![top.to_owned()], ..TestRun::new(Kind::Pytest, "", &["-m", "pytest"]) }])
        }
    };
    // Code that names a file from the top of the repository has to be run there.
    let names_own_folder = format!(r#"['"](\./)?{}"#, workspace::loose_pattern(inner));
    let starts_at_top = has_pytest_section(tree, "") || tree.mentions(&[&format!("{inner}*.py")], &names_own_folder);
    let has_own_settings = !top.is_empty() || has_pytest_section(tree, inner);
    if has_own_settings && !starts_at_top {
        [in_folder(inner), from_top].concat()
    } else {
        [from_top, in_folder(inner)].concat()
    }
}

/// The folder of a project below the top, if all the tests are in it.
fn home_of<'a>(tree: &Tree, tests: &[&'a str]) -> Option<&'a str> {
    let first = folder(tests.first()?);
    let mut folders = first.match_indices('/').map(|(at, _)| &first[..=at]);
    let is_project = |folder: &&str| manifests::FOR_TESTS.iter().any(|name| tree.has(&format!("{folder}{name}")));
    folders.find(is_project).filter(|home| !in_sample_folder(home) && tests.iter().all(|test| test.starts_with(home)))
}
