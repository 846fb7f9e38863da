//! Installed packages, kept in devagent's data under a key made of the lock file and the manifests.

pub(crate) mod generated;

use std::path::{Path, PathBuf};

use sandbox::{Backend, Substitute, Tools};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::Result;
use crate::paths::children;
use crate::projects::{Ecosystem, Project};
use crate::tree::Tree;

const DESCRIPTION: &str = "layer.json";
/// Part of every key, so that a layer which lacks what this version keeps is made again.
const FORMAT: u32 = 2;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layer {
    #[serde(skip)]
    pub(crate) folder: PathBuf,
    pub(crate) project: Project,
    /// The command that a person would run to the same effect.
    pub command: String,
    /// The paths that the folders `0`, `1`, ... were made for.
    pub(crate) places: Vec<PathBuf>,
    /// Where its packages are, if it is a virtual environment at the top that the checkout does not have.
    pub python_path: Option<String>,
    /// The lock files that the installer changed, with their new text.
    pub(crate) locks: Vec<(String, String)>,
    /// A line of shell that goes before every command.
    #[serde(default)]
    pub exports: String,
    /// The paths in the tree that `generated-0`, `generated-1`, ... were written at.
    #[serde(default)]
    pub(crate) generated: Vec<String>,
    /// The id of the tree that they were made from.
    #[serde(default)]
    pub(crate) tree: String,
    /// The script that makes them again, from another tree.
    #[serde(default)]
    pub(crate) regenerate: String,
    /// The script that brings its copies of the repository's own code up to date.
    #[serde(default)]
    pub(crate) recopy: String,
}

pub fn layer_folder(home: &Path) -> PathBuf {
    home.join("layers")
}

/// Lists what commands see of those layers. Of two for one place, the later counts.
pub(crate) fn substitutes(layers: &[Layer]) -> Vec<Substitute> {
    let mut all: Vec<Substitute> = Vec::new();
    for substitute in layers.iter().flat_map(Layer::substitutes) {
        all.retain(|earlier| earlier.place != substitute.place);
        all.push(substitute);
    }
    all
}

impl Layer {
    /// Where its virtual environment is, from the top of the repository.
    pub fn python_environment(&self, checkout: &Path) -> Option<String> {
        let place = self.places.first().filter(|_| self.project.ecosystem == Ecosystem::Python)?;
        Some(place.strip_prefix(checkout).ok()?.display().to_string())
    }

    pub fn substitutes(&self) -> impl Iterator<Item = Substitute> {
        let places = self.places.iter().cloned().enumerate();
        places.map(|(number, place)| Substitute { place, source: self.folder.join(number.to_string()) })
    }

    /// Where it keeps what the install wrote at that path in the tree.
    pub fn generated_at(&self, path: &str) -> Option<PathBuf> {
        let number = self.generated.iter().position(|generated| generated == path)?;
        Some(self.folder.join(format!("generated-{number}")))
    }

    pub(crate) fn keep_generated(&mut self, worktree: &Path, path: &str) -> Result<()> {
        generated::copy(&worktree.join(path), &self.folder.join(format!("generated-{}", self.generated.len())))?;
        self.generated.push(path.to_owned());
        Ok(())
    }
}

/// The layers of one checkout. Checkouts share none, because a checkout's path is written into scripts and links.
pub(crate) struct LayerStore {
    folder: PathBuf,
    checkout: PathBuf,
    /// The name of the sandbox's backend.
    backend: String,
    python: Option<PathBuf>,
}

impl LayerStore {
    pub fn new(home: &Path, checkout: &Path, backend: &Backend, tools: &Tools) -> Self {
        let name = hex::encode(&Sha256::digest(checkout.as_os_str().as_encoded_bytes())[..8]);
        Self {
            folder: layer_folder(home).join(name),
            checkout: checkout.to_owned(),
            backend: backend.name(),
            python: tools.on_host("python3"),
        }
    }

    /// Finds the layers that earlier runs made for the tree's projects.
    pub fn all_for(&self, tree: &Tree) -> Result<Vec<Layer>> {
        let mut layers = Vec::new();
        if self.folder.exists() {
            for project in Project::all(tree) {
                layers.extend(self.find(&self.key(&project, tree)?));
            }
        }
        Ok(layers)
    }

    /// A layer's key changes when the user installs something, so that their own packages are tried again.
    pub fn key(&self, project: &Project, tree: &Tree) -> Result<String> {
        let top = self.checkout.join(&project.top);
        let own = match project.ecosystem {
            Ecosystem::Python => self.site_packages(&project.top),
            Ecosystem::Node => vec![top.join("node_modules"), top.join(".pnp.cjs")],
            Ecosystem::Ruby => vec![top.join("vendor/bundle")],
            Ecosystem::Php => vec![top.join("vendor/composer/installed.json")],
            Ecosystem::Cargo | Ecosystem::Go | Ecosystem::Maven | Ecosystem::Gradle => Vec::new(),
        };
        let times: Vec<_> =
            own.iter().map(|folder| folder.metadata().and_then(|metadata| metadata.modified()).ok()).collect();
        let files = project.files(tree);
        let interpreter = self.python.as_ref().filter(|_| project.ecosystem == Ecosystem::Python);
        let machine = (FORMAT, &self.backend, interpreter);
        Ok(hex::encode(&Sha256::digest(format!("{:?}", (project, machine, times, tree.texts(&files)?, files)))[..16]))
    }

    /// Lists the package folders of the checkout's virtual environments in that folder or above it. The project's
    /// Python cannot tell, since it is a layer's once there is one.
    fn site_packages(&self, top: &str) -> Vec<PathBuf> {
        let parents = Path::new(top).ancestors().map(|folder| self.checkout.join(folder));
        let environments =
            parents.flat_map(|parent| children(&parent)).filter(|child| child.join("pyvenv.cfg").is_file());
        let pythons = environments.flat_map(|environment| children(&environment.join("lib")));
        let mut folders: Vec<PathBuf> = pythons.map(|python| python.join("site-packages")).collect();
        folders.sort();
        folders
    }

    pub fn find(&self, key: &str) -> Option<Layer> {
        let place = self.folder.join(key);
        let folder = place.canonicalize().ok()?;
        let mut layer: Layer = serde_json::from_slice(&fs_err::read(folder.join(DESCRIPTION)).ok()?).ok()?;
        if place.is_symlink() {
            // The lock files were written for other manifests.
            layer.locks.clear();
        }
        Some(Layer { folder, ..layer })
    }

    /// Moves it from where it was made into the store, so that half a layer is never found.
    pub fn keep(&self, layer: Layer, key: &str) -> Result<Layer> {
        fs_err::write(layer.folder.join(DESCRIPTION), serde_json::to_vec(&layer).map_err(std::io::Error::from)?)?;
        let folder = self.folder.join(key);
        fs_err::create_dir_all(&self.folder)?;
        if fs_err::rename(&layer.folder, &folder).is_err() {
            // Another run may have installed the same meanwhile, and be using it.
            if let Some(other) = self.find(key) {
                return Ok(other);
            }
            sandbox::remove_tree(&folder)?;
            fs_err::rename(&layer.folder, &folder)?;
        }
        Ok(Layer { folder, ..layer })
    }

    /// Makes the layer serve other manifests that ask for the same packages. A failure only costs another install.
    pub fn link_as(&self, layer: &Layer, key: &str) {
        let _ = fs_err::os::unix::fs::symlink(&layer.folder, self.folder.join(key));
    }
}
