//! The base's components: which checks belong to each, what must be built for them, and which a change reaches.

mod checks;
mod python;
mod reach;

use std::collections::HashMap;

use components::{Component, Graph};
use syntax::Language;
use workspace::commands::folder_of;
use workspace::{Build, ProjectEnv};

pub(crate) use self::checks::{Part, graph_of, scope, with_components};
pub(crate) use self::python::{merged, own_sources, tested_apart};
pub(crate) use self::reach::reached;
use crate::check::Check;
use crate::error::Result;

/// The components, each with the commands that the gate would run for it, from the top of the repository.
pub struct Components {
    pub graph: Graph,
    /// By the component's name.
    pub checks: HashMap<String, Vec<String>>,
    pub builds: HashMap<String, Vec<String>>,
}

impl Components {
    /// `given` are the checks that replace all others.
    pub fn of(site: &ProjectEnv, given: &[String]) -> Result<Self> {
        let graph = workspace::graph::read(&site.base)?;
        let mut checks = HashMap::<_, Vec<_>>::new();
        let mut builds = HashMap::<_, Vec<_>>::new();
        for check in Check::all(site, &site.base, given) {
            let scope = scope(&graph, &site.base, &check).unwrap_or_else(|| graph.components.iter().collect());
            let is_tested = |it: &&Component| {
                !check.discovered || it.prefix() == folder_of(&check.command) || checks::shares_language(&check, it)
            };
            for component in scope.into_iter().filter(is_tested) {
                checks.entry(component.name.clone()).or_default().push(check.command.clone());
            }
        }
        for build in &site.builds {
            builds.entry(build.component.clone()).or_default().push(build.label.clone());
        }
        Ok(Self { graph, checks, builds })
    }
}

/// Lists what must be built before the check, in order.
pub(crate) fn builds_for(site: &ProjectEnv, check: &Check) -> Vec<Build> {
    let scope = scope(&site.graph, &site.base, check);
    let is_needed = |build: &&Build| {
        let builds_for_itself = build.discovered && check.runner.abilities().languages == [Language::Rust];
        let is_used = |scope: &Vec<&Component>| scope.iter().any(|component| build.users.contains(&component.name));
        !builds_for_itself && scope.as_ref().is_none_or(is_used)
    };
    site.builds.iter().filter(is_needed).cloned().collect()
}
