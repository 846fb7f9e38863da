//! The repository as those who plan see it: its files and components at one commit, and what a plan must keep to there.

use std::sync::Arc;

use agent::Fence;
use agent::roles::planner::PlanDraft;
use components::{Component, Graph};
use gate::Components;
use plan::RepoFacts;
use protocol::{PlanStep, Problem, Requirement};
use schedule::Run;
use workspace::ProjectEnv;

use crate::jobs::context::{JobContext, LeasedBench};
use crate::sync::blocking;

const MAX_ERRORS: usize = 12;

pub(in crate::jobs) struct PlanningContext {
    project: Arc<ProjectEnv>,
    components: Components,
}

/// What one planner's steps are held to.
pub(super) struct Constraints<'a> {
    /// The components that the planner may plan for. `None` means all.
    pub own: Option<&'a [String]>,
    pub requirements: &'a [Requirement],
    /// The requirements that its steps must meet.
    pub due: &'a [u32],
}

impl PlanningContext {
    /// Reads the repository at the run's tip.
    pub async fn read(context: &JobContext<'_>, run: &Run) -> Result<Self, Problem> {
        let project =
            context.resources.project_for_reading(&context.engine.repo, context.store, run, run.tip()).await?;
        let checks = run.spec.options.checks.clone();
        blocking(move || Ok(Self { components: Components::of(&project, &checks)?, project })).await
    }

    pub fn files(&self) -> &[String] {
        self.project.files()
    }

    pub fn graph(&self) -> &Graph {
        &self.components.graph
    }

    pub async fn open_bench(&self, context: &JobContext<'_>) -> Result<LeasedBench, Problem> {
        context.open_bench(&self.project, "reader", self.project.base()).await
    }

    /// What the planner of those components may read. A project of one component needs no fence.
    pub fn fence(&self, names: &[String]) -> Option<Fence> {
        let (own, others): (Vec<&Component>, Vec<_>) =
            self.graph().components.iter().partition(|component| names.contains(&component.name));
        let folders = |components: Vec<&Component>| components.into_iter().map(Component::prefix).collect();
        (self.graph().components.len() > 1).then(|| Fence { own: folders(own), others: folders(others) })
    }

    /// The builds of those components, after those of what they depend on, and their checks.
    pub fn commands(&self, names: &[String]) -> Vec<String> {
        let own: Vec<&Component> = names.iter().filter_map(|name| self.graph().named(name)).collect();
        let builds =
            self.graph().upstream(&own).into_iter().filter_map(|component| self.components.builds.get(&component.name));
        let mut commands: Vec<String> = Vec::new();
        for command in builds.chain(names.iter().filter_map(|name| self.components.checks.get(name))).flatten() {
            if !commands.contains(command) {
                commands.push(command.clone());
            }
        }
        commands
    }

    pub fn exists(&self, path: &str) -> bool {
        let files = self.project.files();
        let folder = format!("{}/", path.trim_end_matches('/'));
        let next = |start: &str| files.get(files.partition_point(|file| file.as_str() < start));
        next(path).is_some_and(|found| found == path) || next(&folder).is_some_and(|found| found.starts_with(&folder))
    }

    /// In a cycle, only the one that the graph puts later is downstream of the other.
    pub fn is_downstream(&self, user: &str, used: &str) -> bool {
        let upstream = self.graph().upstream(&Vec::from_iter(self.graph().named(user)));
        let place = |name| upstream.iter().position(|component| component.name == name);
        place(used).is_some_and(|at| Some(at) < place(user))
    }

    /// Gives the steps in order, with paths from the top and with what code knows filled in; or else their errors.
    pub(super) fn validate(&self, mut draft: PlanDraft, constraints: &Constraints<'_>) -> Result<PlanDraft, String> {
        let home =
            constraints.own.and_then(|own| self.fence(own)).map(|fence| fence.home().to_owned()).unwrap_or_default();
        draft.new_paths.iter_mut().for_each(|path| *path = self.path_from_top(&home, path));
        self.fill_in(&mut draft.steps, &home, constraints.own);
        // The files at the top of the repository, such as a lock file or a manual, serve all.
        let may_change = |path: &str| {
            let owner = self.graph().of(path).filter(|component| !component.is_root());
            owner.zip(constraints.own).is_none_or(|(owner, own)| own.contains(&owner.name))
        };
        let facts = RepoFacts {
            exists: &|path| self.exists(path),
            owner: &|path| {
                self.graph().of(path).filter(|component| !component.is_root()).map(|component| component.name.clone())
            },
            may_change: &may_change,
            is_downstream: &|user, used| self.is_downstream(user, used),
            requirements: &constraints.requirements.iter().map(|requirement| requirement.number).collect::<Vec<_>>(),
            due: constraints.due,
        };
        match &plan::find_errors(&draft.steps, &draft.new_paths, &facts)[..] {
            [] => Ok(PlanDraft { steps: plan::sort_steps(draft.steps)?, ..draft }),
            errors => {
                Err(errors.iter().take(MAX_ERRORS).map(|error| format!("- {error}")).collect::<Vec<_>>().join("\n"))
            }
        }
    }

    /// A planner starts in its component, and may give a path from there.
    fn path_from_top(&self, home: &str, path: &str) -> String {
        let own = format!("{home}{path}");
        let first = path.split('/').next().unwrap_or_default();
        let is_from_home = !path.starts_with(home) && (self.exists(&format!("{home}{first}")) || !self.exists(first));
        if is_from_home && !path.starts_with('/') { own } else { path.to_owned() }
    }

    fn fill_in(&self, steps: &mut [PlanStep], home: &str, own: Option<&[String]>) {
        for step in steps {
            self.fill_in(&mut step.steps, home, own);
            step.paths.iter_mut().for_each(|path| *path = self.path_from_top(home, path));
            let reasons = std::mem::take(&mut step.details.reasons).into_iter();
            step.details.reasons = reasons.map(|(path, why)| (self.path_from_top(home, &path), why)).collect();
            let owners = step.paths.iter().filter_map(|path| self.graph().of(path));
            let owner = owners
                .min_by_key(|component| component.is_root())
                .map(|component| &component.name)
                .or(own.and_then(<[String]>::first));
            let Some(owner) = owner.filter(|_| step.steps.is_empty()) else { continue };
            if step.details.commands.is_empty() {
                step.details.commands = self.commands(std::slice::from_ref(owner));
            }
            step.component = (self.graph().components.len() > 1).then(|| owner.clone());
        }
    }
}
