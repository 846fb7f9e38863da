//! The base's components: which checks belong to each, what must be built for them, and which a change reaches.

mod builds;
mod checks;
mod extensions;
mod python;
mod reach;

use std::collections::HashMap;

use components::{Component, Graph};

pub(crate) use self::builds::Build;
pub(crate) use self::checks::{Part, graph_of, scope, with_components};
pub(crate) use self::python::{merged, own_sources, tested_apart};
pub(crate) use self::reach::{pattern, reached};
use crate::check::{Check, folder_of};
use crate::error::Result;
use crate::settings::Settings;
use crate::site::ProjectEnv;
use crate::tree::Tree;

#[derive(Default)]
pub(crate) struct Parts {
    /// Empty for a plain project.
    pub graph: Graph,
    /// Upstream first.
    pub builds: Vec<Build>,
}

/// The components, each with the commands that the gate would run for it, from the top of the repository.
pub struct Components {
    pub graph: Graph,
    /// By the component's name.
    pub checks: HashMap<String, Vec<String>>,
    pub builds: HashMap<String, Vec<String>>,
}

impl Parts {
    /// The folders that the extension modules are imported from once they are built.
    pub fn python_path(&self) -> impl Iterator<Item = &str> {
        self.graph.components.iter().flat_map(|it| &it.extensions).map(|it| it.sources.as_str())
    }

    pub fn of(site: &ProjectEnv) -> Result<Self> {
        let graph = several(&site.base, &site.settings)?;
        Ok(Self { builds: builds::all(site, &graph), graph })
    }

    /// What must be built before the check, in order.
    pub fn builds_for(&self, check: &Check, base: &Tree) -> Vec<Build> {
        let scope = scope(&self.graph, base, check);
        self.builds.iter().filter(|build| build.serves(check, scope.as_deref())).cloned().collect()
    }
}

impl ProjectEnv {
    /// `given` are the checks that replace all others.
    pub fn components(&self, given: &[String]) -> Result<Components> {
        let graph = graph(&self.base)?;
        let mut checks = HashMap::<_, Vec<_>>::new();
        let mut builds = HashMap::<_, Vec<_>>::new();
        for check in Check::all(self, &self.base, given) {
            let scope = scope(&graph, &self.base, &check).unwrap_or_else(|| graph.components.iter().collect());
            let is_tested = |it: &&Component| {
                !check.discovered || it.prefix() == folder_of(&check.command) || checks::shares_language(&check, it)
            };
            for component in scope.into_iter().filter(is_tested) {
                checks.entry(component.name.clone()).or_default().push(check.command.clone());
            }
        }
        for build in &self.parts.builds {
            builds.entry(build.component.clone()).or_default().push(build.label.clone());
        }
        Ok(Components { graph, checks, builds })
    }
}

/// The graph, unless the tree is plainly one project in one language. That spares most repositories the reading.
pub(crate) fn several(tree: &Tree, settings: &Settings) -> Result<Graph> {
    let has_more = tree.files.iter().any(|path| path.contains('/') && components::is_read(path));
    let may_need_more = tree.has("flake.nix") || (tree.has("pyproject.toml") && tree.has("Cargo.toml"));
    if has_more || may_need_more || !settings.components.is_empty() { graph(tree) } else { Ok(Graph::default()) }
}

pub(crate) fn graph(tree: &Tree) -> Result<Graph> {
    let paths: Vec<String> = tree.files.iter().filter(|path| components::is_read(path)).cloned().collect();
    let texts: HashMap<&str, Option<String>> = paths.iter().map(String::as_str).zip(tree.texts(&paths)?).collect();
    Ok(Graph::read(&tree.files, &|path| texts.get(path)?.clone()))
}
