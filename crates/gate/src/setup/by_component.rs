//! Lists the commands that the gate would run for each component, for people and planners to read.

use std::collections::HashMap;

use components::{Component, Graph};
use workspace::ProjectEnv;
use workspace::commands::folder_of;

use crate::error::Result;
use crate::monorepo::{scope, shares_language};

/// The components, each with the commands that the gate would run for it, from the top of the repository.
pub struct Components {
    pub graph: Graph,
    /// The checks, by the component's name.
    pub checks: HashMap<String, Vec<String>>,
    pub builds: HashMap<String, Vec<String>>,
}

impl Components {
    /// `given` are the checks that replace all others.
    pub fn of(project_env: &ProjectEnv, given: &[String]) -> Result<Self> {
        let graph = workspace::graph::read(&project_env.base)?;
        let mut checks = HashMap::<_, Vec<_>>::new();
        let mut builds = HashMap::<_, Vec<_>>::new();
        for check in super::checks_of(project_env, &project_env.base, given) {
            let scope = scope(&graph, &project_env.base, &check).unwrap_or_else(|| graph.components.iter().collect());
            let is_tested = |component: &&Component| {
                !check.discovered
                    || component.prefix() == folder_of(&check.command)
                    || shares_language(&check, component)
            };
            for component in scope.into_iter().filter(is_tested) {
                checks.entry(component.name.clone()).or_default().push(check.command.clone());
            }
        }
        for build in &project_env.builds {
            builds.entry(build.component.clone()).or_default().push(build.label.clone());
        }
        Ok(Self { graph, checks, builds })
    }
}
