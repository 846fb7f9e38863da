//! Which components a check is about.

use std::borrow::Cow;

use components::{Component, Graph, Source};
use syntax::Language;
use syntax::shell::simple_commands;
use workspace::commands::{folder_of, in_folder_of};
use workspace::paths::file_name;
use workspace::settings::Settings;
use workspace::{ProjectEnv, Tree};

use crate::check::{Check, CheckScope};
use crate::runner::flake;

/// The graph of the base or of another tree, unless that is plainly one project.
pub(crate) fn graph_of<'a>(project_env: &'a ProjectEnv, tree: &Tree) -> Cow<'a, Graph> {
    if tree.id == project_env.base.id {
        return Cow::Borrowed(&project_env.graph);
    }
    Cow::Owned(workspace::graph::read_unless_plain(tree, &Settings::of(tree).unwrap_or_default()).unwrap_or_default())
}

/// The repository's checks, with those that its components have for themselves. Upstream comes first.
pub(crate) fn with_components(
    project_env: &ProjectEnv,
    tree: &Tree,
    graph: &Graph,
    mut checks: Vec<Check>,
) -> Vec<Check> {
    for component in graph.components.iter().filter(|component| !component.checks.is_empty()) {
        let is_its_alone = |check: &Check| {
            graph.components.len() == 1 || scope(graph, tree, check).is_some_and(|scope| scope == [component])
        };
        checks.retain(|check| !(check.discovered && is_its_alone(check)));
        for command in component.checks.iter().map(|command| in_folder_of(&component.prefix(), command)) {
            let part = Some(CheckScope { folder: component.prefix(), imports: Vec::new() });
            checks.retain(|check| check.command != command || !check.discovered);
            let is_new = checks.iter().all(|check| check.command != command);
            if is_new {
                checks.push(Check { part, ..Check::new(&command) });
            }
        }
    }
    checks.extend(of_flakes(project_env, tree, graph, &checks));
    let last = |scope: Vec<&Component>| graph.components.iter().rposition(|component| scope.contains(&component));
    checks.sort_by_cached_key(|check| scope(graph, tree, check).and_then(last).unwrap_or(usize::MAX));
    checks
}

/// A flake's own checks are for a component that has no others. Beside those, they would mostly run the same tests again.
fn of_flakes(project_env: &ProjectEnv, tree: &Tree, graph: &Graph, checks: &[Check]) -> Vec<Check> {
    let tests = |check: &Check, component: &Component| match scope(graph, tree, check) {
        Some(scope) => scope.contains(&component),
        None => !check.discovered || component.is_root() || shares_language(check, component),
    };
    let flakes =
        graph.components.iter().filter(|component| component.flake.as_ref().is_some_and(|flake| flake.has_checks));
    let unchecked =
        flakes.filter(|component| project_env.tools.has("nix") && !checks.iter().any(|check| tests(check, component)));
    let check = |component: &Component| {
        let part = Some(CheckScope { folder: component.prefix(), imports: Vec::new() });
        Check { discovered: true, part, ..Check::new(&in_folder_of(&component.prefix(), flake::COMMAND)) }
    };
    unchecked.map(check).collect()
}

/// The components whose tests the check runs. `None` if they could be any.
pub(crate) fn scope<'a>(graph: &'a Graph, tree: &Tree, check: &Check) -> Option<Vec<&'a Component>> {
    let found = || check.discovered.then(|| folder_of(&check.command));
    let folder = check.part.as_ref().map(|part| part.folder.clone()).or_else(found)?;
    tree.under(&folder).next()?;
    let commands = simple_commands(&check.command);
    let program = commands.last().and_then(|words| words.first()).filter(|_| check.discovered);
    let source = match program.map(|path| file_name(path)) {
        Some("cargo") => Some(Source::Cargo),
        Some("go") => Some(Source::Go),
        Some("mvn" | "mvnw") => Some(Source::Maven),
        _ => None,
    };
    // The innermost of the tool's own packages that a component lies in.
    let package = |component: &Component| {
        let own = graph.components.iter().filter(|own| source.is_some_and(|source| own.found_by.contains(&source)));
        own.filter(|own| own.contains(&component.path)).map(Component::prefix).max_by_key(String::len)
    };
    // Cargo, Go and Maven keep to their packages. A script, or pytest, may run tests that are in no component.
    let is_a_component = !folder.is_empty() && graph.components.iter().any(|component| component.prefix() == folder);
    let is_run = |component: &&Component| match source {
        Some(Source::Go) => package(component).is_some_and(|module| module == folder),
        Some(_) => package(component).is_some_and(|package| package.starts_with(&folder)),
        None => is_a_component && component.prefix().starts_with(&folder),
    };
    let scope: Vec<&Component> = graph.components.iter().filter(is_run).collect();
    (!scope.is_empty()).then_some(scope)
}

/// Whether the check's runner can test what the component is written in.
pub(crate) fn shares_language(check: &Check, component: &Component) -> bool {
    let name = |language: &Language| match language {
        Language::Cpp => "c++".to_owned(),
        other => format!("{other:?}").to_lowercase(),
    };
    check.runner.abilities().languages.iter().any(|language| component.languages.contains(&name(language).as_str()))
}
