//! Installs the packages that the checkout lacks. They go into a layer, with a person's permission, and the user's own
//! `.venv` or `node_modules` stays as it is.
//!
//! `missing` finds what a project lacks, `plan` how to install it, and `installer` runs that plan to make a layer.

mod installer;
mod missing;
mod node_modules;
mod pending;
mod plan;

use std::sync::Arc;

use protocol::{Decision, Oid, Request};
use repo::edit::Files;

pub use self::missing::MissingPackages;
pub use self::pending::{PendingInstall, PendingInstalls};
pub use self::plan::how_to_add;
use crate::error::Result;
use crate::layers::Layer;
use crate::project_env::ProjectEnv;
use crate::projects::{self, Project};
use crate::tree::Tree;
use crate::workbench::Workbench;

/// The outcome of getting one project's packages.
#[derive(Debug)]
pub enum InstallOutcome {
    Installed {
        command: String,
    },
    Failed {
        command: String,
        output: String,
    },
    Lacking {
        what: String,
        /// This is false if the packages are there, but maybe in other versions.
        is_certain: bool,
        /// `None` if a person has said no.
        request: Option<Request>,
    },
}

/// The result of running one installer.
pub enum Installation {
    Done(Box<Layer>),
    /// The manifests are at fault, and not the machine.
    Failed {
        output: String,
    },
}

impl Workbench {
    /// Makes the next [`Self::install_for_change`] report its installs, even if the manifests are the same as last time.
    pub fn forget_installs(&mut self) {
        self.installed_for.clear();
    }

    pub fn may_install(&self) -> bool {
        self.project_env.machine.grants.has_install()
    }

    /// Installs what a builder's files declare, and brings their lock files up to date.
    pub async fn install_declared(&mut self) -> Result<Vec<InstallOutcome>> {
        let project_env = Arc::clone(&self.project_env);
        let id = self.snapshot().await?;
        let changed: Vec<String> =
            project_env.repo.changes(&project_env.base.id, &id)?.into_iter().map(|change| change.path).collect();
        let outcomes = Box::pin(self.install_for_change(&id, &changed)).await?;
        let files = Files::open(self.path()).map_err(std::io::Error::other)?;
        for layer in self.layers() {
            if outcomes
                .iter()
                .any(|outcome| matches!(outcome, InstallOutcome::Installed { command } if *command == layer.command))
            {
                for (path, text) in &layer.locks {
                    files.write(path, text).map_err(std::io::Error::other)?;
                }
            }
        }
        Ok(outcomes)
    }

    /// Installs for the tree in the workbench, which differs from the base in those paths. A second call for the same
    /// manifests reports nothing.
    pub async fn install_for_change(&mut self, id: &Oid, changed: &[String]) -> Result<Vec<InstallOutcome>> {
        if !is_touched(changed) {
            self.installed_for.clear();
            self.use_layers(None).await;
            return Ok(Vec::new());
        }
        let project_env = Arc::clone(&self.project_env);
        let tree = Tree::read(&project_env.repo, id).await?;
        let mut projects = Project::all(&tree);
        projects.retain(|project| changed.iter().any(|path| project.reads(path)));
        let keys =
            projects.iter().map(|project| project_env.layer_store.key(project, &tree)).collect::<Result<Vec<_>>>()?;
        if keys == self.installed_for {
            return Ok(Vec::new());
        }
        let mut layers = project_env.layers().clone();
        let mut outcomes = Vec::new();
        let mut needs = PendingInstalls::default();
        for (project, key) in projects.iter().zip(&keys) {
            if let Some(layer) = project_env.layer_store.find(key) {
                outcomes.push(InstallOutcome::Installed { command: layer.command.clone() });
                replace(&mut layers, layer);
                continue;
            }
            self.use_layers(Some(layers.clone())).await;
            if let Some(need) = PendingInstall::of(project, self, &tree, Some(&project_env.base)).await? {
                needs.0.push(need);
            } else if let Some(inherited) = layers.iter().find(|layer| layer.project == *project) {
                project_env.layer_store.link_as(inherited, key);
            }
        }
        let request = needs.request();
        let decision = project_env.machine.grants.decide(&request);
        if decision == Decision::Yes {
            for need in &needs.0 {
                let command = need.command().to_owned();
                match need.install(self, &tree).await? {
                    Installation::Done(layer) => {
                        replace(&mut layers, *layer);
                        outcomes.push(InstallOutcome::Installed { command });
                    }
                    Installation::Failed { output } => outcomes.push(InstallOutcome::Failed { command, output }),
                }
            }
        } else if !needs.0.is_empty() {
            let request = (decision == Decision::Ask).then_some(request);
            outcomes.push(InstallOutcome::Lacking { what: needs.what(), is_certain: needs.is_certain(), request });
        }
        self.use_layers(Some(layers)).await;
        self.installed_for = keys;
        Ok(outcomes)
    }

    /// What the checkout lacks of what its own files declare.
    pub async fn pending_installs(&mut self) -> Result<PendingInstalls> {
        let project_env = Arc::clone(&self.project_env);
        let projects = without_layer(&project_env);
        let mut needs = PendingInstalls::default();
        if !projects.is_empty() {
            self.switch(&project_env.base.id).await?;
            for project in &projects {
                needs.0.extend(PendingInstall::of(project, self, &project_env.base, None).await?);
            }
            self.close().await;
        }
        Ok(needs)
    }
}

/// The base's projects that run with the checkout's own packages.
pub fn without_layer(project_env: &ProjectEnv) -> Vec<Project> {
    let mut projects = Project::all(&project_env.base);
    projects.retain(|project| project_env.layers().iter().all(|layer| layer.project != *project));
    projects
}

fn replace(layers: &mut Vec<Layer>, layer: Layer) {
    layers.retain(|other| other.project != layer.project);
    layers.push(layer);
}

pub fn is_touched(changed: &[String]) -> bool {
    changed.iter().any(|path| projects::concerns_packages(path))
}
