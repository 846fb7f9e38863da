//! What is lacking, together with the install that would supply it.

use protocol::{Permission, Request};

use super::missing::Lack;
use super::plan::{Lock, Plan, one_after_another};
use super::{Installation, installer};
use crate::error::Result;
use crate::projects::Project;
use crate::tree::Tree;
use crate::workbench::Workbench;

pub struct Need {
    pub project: Project,
    pub lack: Lack,
    plan: Plan,
    lock: Lock,
}

/// Those of all the projects in a tree, which a person is asked about at once.
#[derive(Default)]
pub struct Needs(pub Vec<Need>);

impl Need {
    /// Of the base if `base` is `None`, and else of a change to it.
    pub async fn of(
        project: &Project,
        bench: &mut Workbench,
        tree: &Tree,
        base: Option<&Tree>,
    ) -> Result<Option<Self>> {
        let Some(lack) = Box::pin(Lack::of(project, bench, tree, base)).await? else { return Ok(None) };
        let lock = if base.is_some() { Lock::Updated } else { Lock::Frozen };
        let plan = Plan::of(&bench.site, project, tree, lock)?;
        Ok(Some(Self { project: project.clone(), lack, plan, lock }))
    }

    pub fn command(&self) -> &str {
        &self.plan.command
    }

    /// Installs in a scratch folder of that workbench, and keeps the layer in the store.
    pub async fn install(&self, beside: &Workbench, tree: &Tree) -> Result<Installation> {
        let site = &beside.site;
        let key = site.layer_store.key(&self.project, tree)?;
        let layer = match Box::pin(installer::install(beside, &self.project, tree, &self.plan, self.lock)).await? {
            Installation::Done(layer) => site.layer_store.keep(*layer, &key)?,
            failed @ Installation::Failed { .. } => return Ok(failed),
        };
        if !layer.locks.is_empty() {
            let locks: Vec<_> =
                layer.locks.iter().map(|(path, text)| (path.clone(), text.clone().into_bytes())).collect();
            let locked = Tree::open(&site.repo, &site.repo.with_files(&tree.id, &locks)?)?;
            site.layer_store.serve_also(&layer, &site.layer_store.key(&self.project, &locked)?);
        }
        Ok(Installation::Done(Box::new(layer)))
    }
}

impl Needs {
    pub fn request(&self) -> Request {
        let each = self.0.iter().map(|need| format!("`{}`, for {}", need.plan.command, need.lack.what));
        Request::new(Permission::Install, each.collect::<Vec<_>>().join("; "))
    }

    pub fn what(&self) -> String {
        self.0.iter().map(|need| need.lack.what.as_str()).collect::<Vec<_>>().join(" and ")
    }

    pub fn is_certain(&self) -> bool {
        self.0.iter().any(|need| need.lack.is_certain)
    }

    /// With one command that installs them all.
    pub fn remedy(&self, bench: &Workbench) -> String {
        let commands: Vec<String> = self.0.iter().map(|need| need.plan.command.clone()).collect();
        let programs = self.0.iter().map(|need| need.plan.program);
        let absent: Vec<&str> = programs.filter(|program| !bench.site.tools.has(program)).collect();
        let first = if absent.is_empty() { String::new() } else { format!("{}, and then ", absent.join(" and ")) };
        format!("Install {first}the project's packages: `{}`.", one_after_another(&commands))
    }
}
