//! Which components a check is about.

use components::{Component, Graph, Source};
use index::Language;

use super::python;
use crate::check::{Check, folder_of, in_folder_of, simple_commands};
use crate::settings::Settings;
use crate::site::Site;
use crate::tree::{Tree, file_name};

/// The component that a check was made for.
#[derive(Clone)]
pub(crate) struct Part {
    /// Empty, or ending in `/`.
    pub folder: String,
    /// For a pytest of its own, the folders that it imports from.
    pub imports: Vec<String>,
}

/// The repository's checks, with those that its components have for themselves. Upstream comes first.
pub(crate) fn with_components(site: &Site, tree: &Tree, mut checks: Vec<Check>) -> Vec<Check> {
    let other = (tree.id != site.base.id).then(|| super::several(tree, &Settings::of(tree).unwrap_or_default()));
    let other = other.map(Result::unwrap_or_default);
    let graph = other.as_ref().unwrap_or(&site.parts.graph);
    python::split(site, tree, graph, &mut checks);
    for component in graph.components.iter().filter(|it| !it.checks.is_empty()) {
        let is_its_alone = |check: &Check| {
            graph.components.len() == 1 || scope(graph, tree, check).is_some_and(|scope| scope == [component])
        };
        checks.retain(|check| !(check.discovered && is_its_alone(check)));
        for command in component.checks.iter().map(|command| in_folder_of(&component.prefix(), command)) {
            let part = Some(Part { folder: component.prefix(), imports: Vec::new() });
            checks.retain(|check| check.command != command || !check.discovered);
            let is_new = checks.iter().all(|check| check.command != command);
            checks.extend(is_new.then(|| Check { part, ..Check::new(&command) }));
        }
    }
    let last = |scope: Vec<&Component>| graph.components.iter().rposition(|it| scope.contains(&it));
    checks.sort_by_cached_key(|check| scope(graph, tree, check).and_then(last).unwrap_or(usize::MAX));
    checks
}

/// The components whose tests the check runs. `None` if they could be any.
pub(crate) fn scope<'a>(graph: &'a Graph, tree: &Tree, check: &Check) -> Option<Vec<&'a Component>> {
    let found = || check.discovered.then(|| folder_of(&check.command));
    let folder = check.part.as_ref().map(|part| part.folder.clone()).or_else(found)?;
    tree.under(&folder).next()?;
    let scope: Vec<&Component> = if folder.is_empty() {
        // These keep to their own manifests. A script, or pytest, may go anywhere.
        let source = match file_name(simple_commands(&check.command).first()?.first()?) {
            "cargo" if check.discovered => Source::Cargo,
            "go" if check.discovered => Source::Go,
            "mvn" | "mvnw" if check.discovered => Source::Maven,
            _ => return None,
        };
        graph.components.iter().filter(|it| it.found_by.contains(&source)).collect()
    } else {
        let around = graph.of(folder.trim_end_matches('/'));
        let is_in = |it: &&Component| it.prefix().starts_with(&folder);
        let holds_some = graph.components.iter().any(|it| is_in(&it));
        graph.components.iter().filter(|it| is_in(it) || (!holds_some && around == Some(it))).collect()
    };
    (!scope.is_empty()).then_some(scope)
}

/// Whether the check's runner can test what the component is written in.
pub(super) fn shares_language(check: &Check, component: &Component) -> bool {
    let name = |language: &Language| match language {
        Language::Cpp => "c++".to_owned(),
        other => format!("{other:?}").to_lowercase(),
    };
    check.runner.abilities().languages.iter().any(|it| component.languages.contains(&name(it).as_str()))
}
