//! The base's components: which checks belong to each, what must be built for them, and which a change reaches.

mod checks;
mod python;
mod reach;

use components::Component;
use syntax::Language;
use workspace::{Build, ProjectEnv};

pub(crate) use self::checks::{graph_of, scope, shares_language, with_components};
pub(crate) use self::python::{merged, own_sources, tested_apart};
pub(crate) use self::reach::reached;
use crate::check::Check;

/// Lists what must be built before the check, in order.
pub(crate) fn builds_for(project_env: &ProjectEnv, check: &Check) -> Vec<Build> {
    let scope = scope(&project_env.graph, &project_env.base, check);
    let is_needed = |build: &&Build| {
        let builds_for_itself = build.discovered && check.runner.abilities().languages == [Language::Rust];
        let is_used = |scope: &Vec<&Component>| scope.iter().any(|component| build.users.contains(&component.name));
        !builds_for_itself && scope.as_ref().is_none_or(is_used)
    };
    project_env.builds.iter().filter(is_needed).cloned().collect()
}
