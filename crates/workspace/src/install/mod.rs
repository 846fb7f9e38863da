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

pub use self::missing::Lack;
pub use self::pending::{Need, Needs};
pub use self::plan::how_to_add;
use crate::error::Result;
use crate::layers::Layer;
use crate::project_env::ProjectEnv;
use crate::projects::{self, Project};
use crate::tree::Tree;
use crate::workbench::Workbench;

/// What came of one project's need for packages.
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
        /// False if the packages are there, but maybe in other versions.
        is_certain: bool,
        /// `None` if a person has said no.
        request: Option<Request>,
    },
}

/// What came of running one installer.
pub enum Installation {
    Done(Box<Layer>),
    /// The manifests are at fault, and not the machine.
    Failed {
        output: String,
    },
}

impl Workbench {
    /// Makes the next [`Self::supply`] report its installs, even if the manifests are the same as last time.
    pub fn forget_installs(&mut self) {
        self.supplied.clear();
    }

    pub fn may_install(&self) -> bool {
        self.site.premises.grants.has_install()
    }

    /// For a builder: gets what its files declare, and brings their lock files up to date.
    pub async fn install_declared(&mut self) -> Result<Vec<InstallOutcome>> {
        let site = Arc::clone(&self.site);
        let id = self.peek()?;
        let changed: Vec<String> = site.repo.changes(&site.base.id, &id)?.into_iter().map(|it| it.path).collect();
        let supplies = Box::pin(self.supply(&id, &changed)).await?;
        let files = Files::open(self.path()).map_err(std::io::Error::other)?;
        for layer in self.layers() {
            if supplies
                .iter()
                .any(|it| matches!(it, InstallOutcome::Installed { command } if *command == layer.command))
            {
                for (path, text) in &layer.locks {
                    files.write(path, text).map_err(std::io::Error::other)?;
                }
            }
        }
        Ok(supplies)
    }

    /// For the tree that is in the workbench, which differs from the base in those paths. It says nothing twice running.
    pub async fn supply(&mut self, id: &Oid, changed: &[String]) -> Result<Vec<InstallOutcome>> {
        if !is_touched(changed) {
            self.supplied.clear();
            self.use_layers(None).await;
            return Ok(Vec::new());
        }
        let site = Arc::clone(&self.site);
        let tree = Tree::open(&site.repo, id)?;
        let mut projects = Project::all(&tree);
        projects.retain(|project| changed.iter().any(|path| project.reads(path)));
        let keys = projects.iter().map(|project| site.layer_store.key(project, &tree)).collect::<Result<Vec<_>>>()?;
        if keys == self.supplied {
            return Ok(Vec::new());
        }
        let mut layers = site.layers().clone();
        let mut supplies = Vec::new();
        let mut needs = Needs::default();
        for (project, key) in projects.iter().zip(&keys) {
            if let Some(layer) = site.layer_store.find(key) {
                supplies.push(InstallOutcome::Installed { command: layer.command.clone() });
                replace(&mut layers, layer);
                continue;
            }
            self.use_layers(Some(layers.clone())).await;
            if let Some(need) = Need::of(project, self, &tree, Some(&site.base)).await? {
                needs.0.push(need);
            } else if let Some(inherited) = layers.iter().find(|layer| layer.project == *project) {
                site.layer_store.serve_also(inherited, key);
            }
        }
        let request = needs.request();
        let decision = site.premises.grants.decide(&request);
        if decision == Decision::Yes {
            for need in &needs.0 {
                let command = need.command().to_owned();
                match need.install(self, &tree).await? {
                    Installation::Done(layer) => {
                        replace(&mut layers, *layer);
                        supplies.push(InstallOutcome::Installed { command });
                    }
                    Installation::Failed { output } => supplies.push(InstallOutcome::Failed { command, output }),
                }
            }
        } else if !needs.0.is_empty() {
            let request = (decision == Decision::Ask).then_some(request);
            supplies.push(InstallOutcome::Lacking { what: needs.what(), is_certain: needs.is_certain(), request });
        }
        self.use_layers(Some(layers)).await;
        self.supplied = keys;
        Ok(supplies)
    }

    /// What the checkout lacks of what its own files declare.
    pub async fn base_needs(&mut self) -> Result<Needs> {
        let site = Arc::clone(&self.site);
        let projects = without_layer(&site);
        let mut needs = Needs::default();
        if !projects.is_empty() {
            self.switch(&site.base.id).await?;
            for project in &projects {
                needs.0.extend(Need::of(project, self, &site.base, None).await?);
            }
            self.close().await;
        }
        Ok(needs)
    }
}

/// The base's projects that run with the checkout's own packages.
pub fn without_layer(site: &ProjectEnv) -> Vec<Project> {
    let mut projects = Project::all(&site.base);
    projects.retain(|project| site.layers().iter().all(|layer| layer.project != *project));
    projects
}

fn replace(layers: &mut Vec<Layer>, layer: Layer) {
    layers.retain(|other| other.project != layer.project);
    layers.push(layer);
}

pub fn is_touched(changed: &[String]) -> bool {
    changed.iter().any(|path| projects::concerns_packages(path))
}
