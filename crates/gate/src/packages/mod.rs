//! Packages that the checkout lacks. They are installed into a layer, with a person's permission, and the user's own
//! `.venv` or `node_modules` stays as it is.
//!
//! `project` finds what has packages of its own, `lack` what is missing, `plan` how to install it, and `installer`
//! runs that plan to make a `layer`.

mod generated;
mod installer;
mod lack;
mod layer;
mod mirrors;
mod need;
mod node;
mod overlay;
mod plan;
mod project;
mod python;

use std::collections::HashSet;
use std::sync::Arc;

use protocol::text::words;
use protocol::{Decision, Oid, Request};
use repo::edit::Files;

pub use self::layer::layer_folder;
pub(crate) use self::layer::{Layer, substitutes};
pub(crate) use self::need::{Need, Needs, may_lack, shortage};
pub(crate) use self::overlay::Overlay;
use self::project::Project;
pub(crate) use self::python::how_to_add;
use crate::edits::{Edit, Edits};
use crate::error::Result;
use crate::site::ProjectEnv;
use crate::tree::Tree;
use crate::workbench::Workbench;

/// What came of one project's need for packages.
#[derive(Debug)]
pub enum Supply {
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

/// The layers that earlier runs made for the base.
pub(crate) fn stored(site: &ProjectEnv) -> Result<Vec<Layer>> {
    if !layer::shelf(site).exists() {
        return Ok(Vec::new());
    }
    let find = |project: Project| Ok(Layer::find(site, &layer::key(site, &project, &site.base)?));
    Project::all(&site.base).into_iter().map(find).filter_map(Result::transpose).collect()
}

impl Workbench {
    pub fn may_install(&self) -> bool {
        self.site.premises.grants.has_install()
    }

    /// For a builder: gets what its files declare, and brings their lock files up to date.
    pub async fn supply_own(&mut self) -> Result<Vec<Supply>> {
        let site = Arc::clone(&self.site);
        let id = self.peek()?;
        let changed: Vec<String> = site.repo.changes(&site.base.id, &id)?.into_iter().map(|it| it.path).collect();
        let supplies = Box::pin(self.supply(&id, &changed)).await?;
        let files = Files::open(self.path()).map_err(std::io::Error::other)?;
        for layer in self.layers() {
            if supplies.iter().any(|it| matches!(it, Supply::Installed { command } if *command == layer.command)) {
                for (path, text) in &layer.locks {
                    files.write(path, text).map_err(std::io::Error::other)?;
                }
            }
        }
        Ok(supplies)
    }

    /// For the tree that is in the workbench, which differs from the base in those paths. It says nothing twice running.
    pub(crate) async fn supply(&mut self, id: &Oid, changed: &[String]) -> Result<Vec<Supply>> {
        if !is_touched(changed) {
            self.supplied.clear();
            self.use_layers(None).await;
            return Ok(Vec::new());
        }
        let site = Arc::clone(&self.site);
        let tree = Tree::open(&site.repo, id)?;
        let mut projects = Project::all(&tree);
        projects.retain(|project| changed.iter().any(|path| project.reads(path)));
        let keys = projects.iter().map(|project| layer::key(&site, project, &tree)).collect::<Result<Vec<_>>>()?;
        if keys == self.supplied {
            return Ok(Vec::new());
        }
        let mut layers = site.layers().clone();
        let mut supplies = Vec::new();
        let mut needs = Needs::default();
        for (project, key) in projects.iter().zip(&keys) {
            if let Some(layer) = Layer::find(&site, key) {
                supplies.push(Supply::Installed { command: layer.command.clone() });
                replace(&mut layers, layer);
                continue;
            }
            self.use_layers(Some(layers.clone())).await;
            if let Some(need) = Need::of(project, self, &tree, Some(&site.base)).await? {
                needs.0.push(need);
            } else if let Some(inherited) = layers.iter().find(|layer| layer.project == *project) {
                inherited.serve_also(&site, key);
            }
        }
        let request = needs.request();
        let decision = site.premises.grants.decide(&request);
        if decision == Decision::Yes {
            for need in &needs.0 {
                let command = need.command().to_owned();
                match need.install(self, &tree).await? {
                    Ok(layer) => {
                        replace(&mut layers, layer);
                        supplies.push(Supply::Installed { command });
                    }
                    Err(output) => supplies.push(Supply::Failed { command, output }),
                }
            }
        } else if !needs.0.is_empty() {
            let request = (decision == Decision::Ask).then_some(request);
            supplies.push(Supply::Lacking { what: needs.what(), is_certain: needs.is_certain(), request });
        }
        self.use_layers(Some(layers)).await;
        self.supplied = keys;
        Ok(supplies)
    }

    /// What the checkout lacks of what its own files declare.
    pub(crate) async fn base_needs(&mut self) -> Result<Needs> {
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
fn without_layer(site: &ProjectEnv) -> Vec<Project> {
    let mut projects = Project::all(&site.base);
    projects.retain(|project| site.layers().iter().all(|layer| layer.project != *project));
    projects
}

fn replace(layers: &mut Vec<Layer>, layer: Layer) {
    layers.retain(|other| other.project != layer.project);
    layers.push(layer);
}

/// A manifest or list of requirements in which the change writes a name that it did not have.
pub(crate) fn gains_a_name(edits: &Edits) -> Option<&str> {
    let mut manifests =
        edits.0.iter().filter(|(path, _)| project::concerns_packages(path) || path.contains("requirements"));
    let gains = |edit: &Edit| {
        let known: HashSet<&str> = words(edit.before.text.as_deref().unwrap_or_default()).collect();
        let mut names = words(edit.after.text.as_deref().unwrap_or_default());
        names.any(|word| word.starts_with(char::is_alphabetic) && !known.contains(word))
    };
    manifests.find(|(_, edit)| gains(edit)).map(|(path, _)| path.as_str())
}

pub(crate) fn is_touched(changed: &[String]) -> bool {
    changed.iter().any(|path| project::concerns_packages(path))
}
