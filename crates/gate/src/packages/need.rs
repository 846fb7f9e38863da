//! What is lacking, together with the install that would supply it.

use std::sync::Arc;

use protocol::{Permission, Request};

use super::installer;
use super::lack::{Lack, may_explain};
use super::layer::{self, Layer};
use super::plan::{Lock, Plan, one_after_another};
use super::project::Project;
use crate::check::Check;
use crate::environment::Fault;
use crate::error::Result;
use crate::results::Results;
use crate::site::ProjectEnv;
use crate::tree::Tree;
use crate::workbench::Workbench;

pub(crate) struct Need {
    project: Project,
    lack: Lack,
    plan: Plan,
    lock: Lock,
}

/// Those of all the projects in a tree, which a person is asked about at once.
#[derive(Default)]
pub(crate) struct Needs(pub Vec<Need>);

impl Need {
    /// Of the base if `base` is `None`, and else of a change to it.
    pub(super) async fn of(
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

    /// The layer, on the shelf, or else what the installer printed.
    pub async fn install(&self, beside: &Workbench, tree: &Tree) -> Result<std::result::Result<Layer, String>> {
        let site = &beside.site;
        let key = layer::key(site, &self.project, tree)?;
        let layer = match Box::pin(installer::install(beside, &self.project, tree, &self.plan, self.lock)).await? {
            Ok(layer) => layer.keep(site, &key)?,
            Err(output) => return Ok(Err(output)),
        };
        if !layer.locks.is_empty() {
            let locks: Vec<_> =
                layer.locks.iter().map(|(path, text)| (path.clone(), text.clone().into_bytes())).collect();
            let locked = Tree::open(&site.repo, &site.repo.with_files(&tree.id, &locks)?)?;
            layer.serve_also(site, &layer::key(site, &self.project, &locked)?);
        }
        Ok(Ok(layer))
    }

    /// Whether it may be why that run of a check is red.
    pub fn explains(&self, check: &Check, results: &Results) -> bool {
        self.lack.explains(&self.project, check, results)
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

/// Whether a lack of packages could be why that run is red. It starts no command.
pub(crate) fn may_lack(site: &ProjectEnv, check: &Check, results: &Results) -> bool {
    super::without_layer(site).iter().any(|project| may_explain(project, check, results))
}

/// The fault, if a check is red for want of packages that the base declares.
pub(crate) async fn shortage(bench: &mut Workbench, check: &Check, results: &Results) -> Result<Option<Fault>> {
    let site = Arc::clone(&bench.site);
    let mut needs = Needs::default();
    for project in super::without_layer(&site) {
        // The toolchains with a cache of their own say for themselves what they cannot fetch.
        if !project.ecosystem.has_one_cache() && may_explain(&project, check, results) {
            let need = Need::of(&project, bench, &site.base, None).await?;
            needs.0.extend(need.filter(|need| need.lack.is_certain && need.explains(check, results)));
        }
    }
    if needs.0.is_empty() {
        return Ok(None);
    }
    Ok(Some(Fault { cause: format!("not installed: {}", needs.what()), remedy: needs.remedy(bench) }))
}
