//! The repository as those who plan see it: its files and components at one commit, and what a plan must keep to there.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::{Arc, PoisonError};

use agent::{Draft, Fence};
use components::{Component, Graph};
use gate::Components;
use plan::RepoFacts;
use protocol::{PlanStep, Problem, Requirement};
use schedule::Run;
use workspace::{ProjectEnv, Workbench};

use crate::journal::Journal;

const MOST_FLAWS: usize = 12;

pub(super) struct PlanningContext {
    pub site: Arc<ProjectEnv>,
    pub components: Components,
    folder: PathBuf,
    benches: Cell<usize>,
}

/// What one planner's steps are held to.
pub(super) struct Terms<'a> {
    /// The components that it may plan for. `None` is all.
    pub own: Option<&'a [String]>,
    pub requirements: &'a [Requirement],
    /// The requirements that its steps must meet.
    pub due: &'a [u32],
}

impl PlanningContext {
    /// At the run's tip.
    pub fn of(journal: &Journal<'_>, run: &Run) -> Result<Self, Problem> {
        let first = journal.site.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let site = first.filter(|site| site.serves(run.tip(), &run.spec.options));
        let site =
            site.map_or_else(|| journal.engine.site(run.tip(), &run.spec.options, Some(run.grants.clone())), Ok)?;
        let folder = journal.engine.workspace(&journal.root().id).join(journal.id.as_str());
        let components = Components::of(&site, &run.spec.options.checks)?;
        Ok(Self { site, components, folder, benches: Cell::new(0) })
    }

    pub fn graph(&self) -> &Graph {
        &self.components.graph
    }

    /// One that no other agent has.
    pub fn bench(&self) -> Result<Workbench, Problem> {
        let folder = self.folder.join(format!("reader-{}", self.benches.replace(self.benches.get() + 1)));
        let mut bench = Workbench::open(&self.site, &folder)?;
        bench.check_out(self.site.base())?;
        Ok(bench)
    }

    /// A plain project needs none.
    pub fn fence(&self, names: &[String]) -> Option<Fence> {
        let (own, others): (Vec<&Component>, Vec<_>) =
            self.graph().components.iter().partition(|it| names.contains(&it.name));
        let folders = |components: Vec<&Component>| components.into_iter().map(Component::prefix).collect();
        (self.graph().components.len() > 1).then(|| Fence { own: folders(own), others: folders(others) })
    }

    /// Their builds, after those of what they depend on, and their checks.
    pub fn commands(&self, names: &[String]) -> Vec<String> {
        let own: Vec<&Component> = names.iter().filter_map(|name| self.graph().named(name)).collect();
        let builds = self.graph().upstream(&own).into_iter().filter_map(|it| self.components.builds.get(&it.name));
        let mut commands: Vec<String> = Vec::new();
        for command in builds.chain(names.iter().filter_map(|name| self.components.checks.get(name))).flatten() {
            if !commands.contains(command) {
                commands.push(command.clone());
            }
        }
        commands
    }

    pub fn exists(&self, path: &str) -> bool {
        let files = self.site.files();
        let folder = format!("{}/", path.trim_end_matches('/'));
        let next = |start: &str| files.get(files.partition_point(|it| it.as_str() < start));
        next(path).is_some_and(|it| it == path) || next(&folder).is_some_and(|it| it.starts_with(&folder))
    }

    /// In a cycle, only the one that the graph puts later is downstream of the other.
    pub fn is_downstream(&self, user: &str, used: &str) -> bool {
        let upstream = self.graph().upstream(&Vec::from_iter(self.graph().named(user)));
        let place = |name| upstream.iter().position(|it| it.name == name);
        place(used).is_some_and(|at| Some(at) < place(user))
    }

    /// The steps in order, with paths from the top and with what code knows filled in; or else their flaws.
    pub fn vet(&self, mut draft: Draft, terms: &Terms<'_>) -> Result<Draft, String> {
        let home = terms.own.and_then(|own| self.fence(own)).map(|fence| fence.home().to_owned()).unwrap_or_default();
        draft.new.iter_mut().for_each(|path| *path = self.rooted(&home, path));
        self.fill_in(&mut draft.steps, &home, terms.own);
        // The top's files, such as a lock file or a manual, serve all.
        let may_change = |path: &str| {
            let owner = self.graph().of(path).filter(|it| !it.is_root());
            owner.zip(terms.own).is_none_or(|(owner, own)| own.contains(&owner.name))
        };
        let terrain = RepoFacts {
            exists: &|path| self.exists(path),
            owner: &|path| self.graph().of(path).filter(|it| !it.is_root()).map(|it| it.name.clone()),
            may_change: &may_change,
            is_downstream: &|user, used| self.is_downstream(user, used),
            requirements: &terms.requirements.iter().map(|it| it.number).collect::<Vec<_>>(),
            due: terms.due,
        };
        match &plan::find_errors(&draft.steps, &draft.new, &terrain)[..] {
            [] => Ok(Draft { steps: plan::sort_steps(draft.steps)?, ..draft }),
            flaws => Err(flaws.iter().take(MOST_FLAWS).map(|flaw| format!("- {flaw}")).collect::<Vec<_>>().join("\n")),
        }
    }

    /// A planner starts in its component, and may give a path from there.
    fn rooted(&self, home: &str, path: &str) -> String {
        let own = format!("{home}{path}");
        let first = path.split('/').next().unwrap_or_default();
        let is_from_home = !path.starts_with(home) && (self.exists(&format!("{home}{first}")) || !self.exists(first));
        if is_from_home && !path.starts_with('/') { own } else { path.to_owned() }
    }

    fn fill_in(&self, steps: &mut [PlanStep], home: &str, own: Option<&[String]>) {
        for step in steps {
            self.fill_in(&mut step.steps, home, own);
            step.paths.iter_mut().for_each(|path| *path = self.rooted(home, path));
            let reasons = std::mem::take(&mut step.details.reasons).into_iter();
            step.details.reasons = reasons.map(|(path, why)| (self.rooted(home, &path), why)).collect();
            let owners = step.paths.iter().filter_map(|path| self.graph().of(path));
            let owner = owners.min_by_key(|it| it.is_root()).map(|it| &it.name).or(own.and_then(<[String]>::first));
            let Some(owner) = owner.filter(|_| step.steps.is_empty()) else { continue };
            if step.details.commands.is_empty() {
                step.details.commands = self.commands(std::slice::from_ref(owner));
            }
            step.component = (self.graph().components.len() > 1).then(|| owner.clone());
        }
    }
}
