//! Pairs the packages that are missing with the install that would provide them.

use protocol::{Permission, Request};

use super::missing::MissingPackages;
use super::plan::{InstallPlan, Lock, one_after_another};
use super::{Installation, installer};
use crate::error::Result;
use crate::projects::Project;
use crate::tree::Tree;
use crate::workbench::Workbench;

pub struct PendingInstall {
    pub project: Project,
    pub missing: MissingPackages,
    plan: InstallPlan,
    lock: Lock,
}

/// The pending installs of all the projects in a tree, which a person is asked about at once.
#[derive(Default)]
pub struct PendingInstalls(pub Vec<PendingInstall>);

impl PendingInstall {
    /// Finds what the base needs if `base` is `None`, and else what a change to it needs.
    pub async fn of(
        project: &Project,
        bench: &mut Workbench,
        tree: &Tree,
        base: Option<&Tree>,
    ) -> Result<Option<Self>> {
        let Some(missing) = Box::pin(MissingPackages::of(project, bench, tree, base)).await? else { return Ok(None) };
        let lock = if base.is_some() { Lock::Updated } else { Lock::Frozen };
        let plan = InstallPlan::of(&bench.project_env, project, tree, lock)?;
        Ok(Some(Self { project: project.clone(), missing, plan, lock }))
    }

    pub fn command(&self) -> &str {
        &self.plan.command
    }

    /// Installs in a scratch folder of that workbench, and keeps the layer in the store.
    pub async fn install(&self, beside: &Workbench, tree: &Tree) -> Result<Installation> {
        let project_env = &beside.project_env;
        let key = project_env.layer_store.key(&self.project, tree)?;
        let layer = match Box::pin(installer::install(beside, &self.project, tree, &self.plan, self.lock)).await? {
            Installation::Done(layer) => project_env.layer_store.keep(*layer, &key)?,
            failed @ Installation::Failed { .. } => return Ok(failed),
        };
        if !layer.locks.is_empty() {
            let locks: Vec<_> =
                layer.locks.iter().map(|(path, text)| (path.clone(), text.clone().into_bytes())).collect();
            let locked = Tree::open(&project_env.repo, &project_env.repo.with_files(&tree.id, &locks)?)?;
            project_env.layer_store.link_as(&layer, &project_env.layer_store.key(&self.project, &locked)?);
        }
        Ok(Installation::Done(Box::new(layer)))
    }
}

impl PendingInstalls {
    pub fn request(&self) -> Request {
        let each = self.0.iter().map(|need| format!("`{}`, for {}", need.plan.command, need.missing.what));
        Request::new(Permission::Install, each.collect::<Vec<_>>().join("; "))
    }

    pub fn what(&self) -> String {
        self.0.iter().map(|need| need.missing.what.as_str()).collect::<Vec<_>>().join(" and ")
    }

    pub fn is_certain(&self) -> bool {
        self.0.iter().any(|need| need.missing.is_certain)
    }

    /// Words the remedy, with one command that installs everything.
    pub fn remedy(&self, bench: &Workbench) -> String {
        let commands: Vec<String> = self.0.iter().map(|need| need.plan.command.clone()).collect();
        let programs = self.0.iter().map(|need| need.plan.program);
        let absent: Vec<&str> = programs.filter(|program| !bench.project_env.tools.has(program)).collect();
        let first = if absent.is_empty() { String::new() } else { format!("{}, and then ", absent.join(" and ")) };
        format!("Install {first}the project's packages: `{}`.", one_after_another(&commands))
    }
}
