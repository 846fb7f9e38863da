//! Packages that the checkout lacks. They are installed into a layer, with a person's leave, and the user's own
//! `.venv` or `node_modules` stays as it is.

mod installer;
mod layer;
mod project;

use std::collections::HashSet;
use std::sync::Arc;

use protocol::text::words;
use protocol::{Decision, Oid, Permission, Request};
use repo::edit::Files;

pub(crate) use self::layer::Layer;
pub use self::layer::layer_folder;
use self::project::Project;
use crate::edits::{Edit, Edits};
use crate::error::Result;
use crate::site::Site;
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
pub(crate) fn stored(site: &Site) -> Result<Vec<Layer>> {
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
        let (site, id) = (Arc::clone(&self.site), self.peek()?);
        let changed: Vec<String> = site.repo.changes(&site.base.id, &id)?.into_iter().map(|it| it.path).collect();
        let supplies = Box::pin(self.supply(&id, &changed)).await?;
        let files = Files::open(self.path()).map_err(std::io::Error::other)?;
        for layer in self.layers() {
            if supplies.iter().any(|it| matches!(it, Supply::Installed { command } if *command == layer.command)) {
                layer
                    .locks
                    .iter()
                    .try_for_each(|(path, text)| files.write(path, text).map(drop))
                    .map_err(std::io::Error::other)?;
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
        let (mut layers, mut supplies) = (site.layers().clone(), Vec::new());
        for (project, key) in projects.iter().zip(&keys) {
            let (layer, supply) = match Layer::find(&site, key) {
                Some(layer) => (Some(layer.clone()), Some(Supply::Installed { command: layer.command })),
                None => {
                    self.use_layers(Some(layers.clone())).await;
                    self.meet(project, key, &tree, Some(&site.base)).await?
                }
            };
            if let Some(layer) = layer {
                layers.retain(|other| other.project != *project);
                layers.push(layer);
            } else if supply.is_none() {
                layers
                    .iter()
                    .filter(|it| it.project == *project)
                    .for_each(|inherited| inherited.serve_also(&site, key));
            }
            supplies.extend(supply);
        }
        self.use_layers(Some(layers)).await;
        self.supplied = keys;
        Ok(supplies)
    }

    /// For a checkout that lacks what its own files declare.
    pub(crate) async fn supply_base(&mut self) -> Result<Vec<Supply>> {
        let (site, mut supplies) = (Arc::clone(&self.site), Vec::new());
        for project in Project::all(&site.base) {
            if site.layers().iter().all(|layer| layer.project != project) {
                self.switch(&site.base.id).await?;
                let (layer, supply) =
                    self.meet(&project, &layer::key(&site, &project, &site.base)?, &site.base, None).await?;
                self.close().await;
                site.layers().extend(layer);
                supplies.extend(supply);
            }
        }
        Ok(supplies)
    }

    async fn meet(
        &mut self,
        project: &Project,
        key: &str,
        tree: &Tree,
        base: Option<&Tree>,
    ) -> Result<(Option<Layer>, Option<Supply>)> {
        let Some(lack) = project.lack(self, tree, base).await? else { return Ok((None, None)) };
        let site = Arc::clone(&self.site);
        let command = installer::command(&site, project, tree)?;
        let request = Request::new(Permission::Install, format!("`{command}`, for {}", lack.what));
        let decision = site.premises.grants.decide(&request);
        if decision != Decision::Yes {
            let request = (decision == Decision::Ask).then_some(request);
            return Ok((None, Some(Supply::Lacking { what: lack.what, is_certain: lack.is_certain, request })));
        }
        let layer = match installer::install(self, project, tree, command.clone()).await? {
            Ok(layer) => layer.keep(&site, key)?,
            Err(output) => return Ok((None, Some(Supply::Failed { command, output }))),
        };
        let locks: Vec<_> = layer.locks.iter().map(|(path, text)| (path.clone(), text.clone().into_bytes())).collect();
        let locked = Tree::open(&site.repo, &site.repo.with_files(&tree.id, &locks)?)?;
        layer.serve_also(&site, &layer::key(&site, project, &locked)?);
        Ok((Some(layer), Some(Supply::Installed { command })))
    }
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
