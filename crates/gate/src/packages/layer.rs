//! Installed packages, kept in devagent's data under a key made of the lock file and the manifests.

use std::path::{Path, PathBuf};

use sandbox::Substitute;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::generated;
use super::project::{Ecosystem, Project};
use crate::error::Result;
use crate::site::ProjectEnv;
use crate::tree::Tree;

const DESCRIPTION: &str = "layer.json";
/// Part of every key, so that a layer which lacks what this version keeps is made again.
const FORMAT: u32 = 2;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Layer {
    #[serde(skip)]
    pub(super) folder: PathBuf,
    pub(super) project: Project,
    /// What a person runs to the same effect.
    pub command: String,
    /// What the folders `0`, `1`, ... were made for.
    pub(super) places: Vec<PathBuf>,
    /// Where its packages are, if it is a virtual environment at the top that the checkout does not have.
    pub python_path: Option<String>,
    /// The lock files that the installer changed, with their new text.
    pub(super) locks: Vec<(String, String)>,
    /// One line of shell that goes before every command.
    #[serde(default)]
    pub exports: String,
    /// The paths in the tree that `generated-0`, `generated-1`, ... were written at.
    #[serde(default)]
    pub(super) generated: Vec<String>,
    /// The id of the tree that they were made from.
    #[serde(default)]
    pub(super) tree: String,
    /// The script that makes them again, from another tree.
    #[serde(default)]
    pub(super) regenerate: String,
    /// The script that brings its copies of the repository's own code up to date.
    #[serde(default)]
    pub(super) recopy: String,
}

pub fn layer_folder(home: &Path) -> PathBuf {
    home.join("layers")
}

/// Those of one checkout, whose path is written into scripts and links.
pub(super) fn shelf(site: &ProjectEnv) -> PathBuf {
    layer_folder(&site.premises.home)
        .join(hex::encode(&Sha256::digest(site.repo.root().as_os_str().as_encoded_bytes())[..8]))
}

/// It changes when the user installs something, so that their own packages are tried again.
pub(super) fn key(site: &ProjectEnv, project: &Project, tree: &Tree) -> Result<String> {
    let top = site.repo.root().join(&project.top);
    let own = match project.ecosystem {
        Ecosystem::Python => site_packages(site, &project.top),
        Ecosystem::Node => vec![top.join("node_modules"), top.join(".pnp.cjs")],
        Ecosystem::Ruby => vec![top.join("vendor/bundle")],
        Ecosystem::Php => vec![top.join("vendor/composer/installed.json")],
        Ecosystem::Cargo | Ecosystem::Go | Ecosystem::Maven | Ecosystem::Gradle => Vec::new(),
    };
    let times: Vec<_> = own.iter().map(|folder| folder.metadata().and_then(|it| it.modified()).ok()).collect();
    let files = project.files(tree);
    let interpreter = site.tools.on_host("python3").filter(|_| project.ecosystem == Ecosystem::Python);
    let machine = (FORMAT, site.backend.name(), interpreter);
    Ok(hex::encode(&Sha256::digest(format!("{:?}", (project, machine, times, tree.texts(&files)?, files)))[..16]))
}

/// Those of the checkout's virtual environments in that folder or above it. The project's Python cannot tell, since
/// it is a layer's once there is one.
fn site_packages(site: &ProjectEnv, top: &str) -> Vec<PathBuf> {
    let parents = Path::new(top).ancestors().map(|folder| site.repo.root().join(folder));
    let environments = parents.flat_map(|parent| children(&parent)).filter(|child| child.join("pyvenv.cfg").is_file());
    let pythons = environments.flat_map(|environment| children(&environment.join("lib")));
    let mut folders: Vec<PathBuf> = pythons.map(|python| python.join("site-packages")).collect();
    folders.sort();
    folders
}

pub(super) fn children(folder: &Path) -> Vec<PathBuf> {
    fs_err::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// What commands see of those layers. Of two for one place, the later counts.
pub(crate) fn substitutes(layers: &[Layer]) -> Vec<Substitute> {
    let mut all: Vec<Substitute> = Vec::new();
    for substitute in layers.iter().flat_map(Layer::substitutes) {
        all.retain(|earlier| earlier.place != substitute.place);
        all.push(substitute);
    }
    all
}

impl Layer {
    pub(super) fn find(site: &ProjectEnv, key: &str) -> Option<Self> {
        let place = shelf(site).join(key);
        let folder = place.canonicalize().ok()?;
        let mut layer: Self = serde_json::from_slice(&fs_err::read(folder.join(DESCRIPTION)).ok()?).ok()?;
        if place.is_symlink() {
            // They were written for other manifests.
            layer.locks.clear();
        }
        Some(Self { folder, ..layer })
    }

    /// Moves it from where it was made to the shelf, so that half a layer is never found.
    pub(super) fn keep(self, site: &ProjectEnv, key: &str) -> Result<Self> {
        fs_err::write(self.folder.join(DESCRIPTION), serde_json::to_vec(&self).map_err(std::io::Error::from)?)?;
        let folder = shelf(site).join(key);
        fs_err::create_dir_all(shelf(site))?;
        if fs_err::rename(&self.folder, &folder).is_err() {
            // Another run may have installed the same meanwhile, and be using it.
            if let Some(layer) = Self::find(site, key) {
                return Ok(layer);
            }
            sandbox::remove_tree(&folder)?;
            fs_err::rename(&self.folder, &folder)?;
        }
        Ok(Self { folder, ..self })
    }

    /// For other manifests that ask for the same packages. A failure only costs another install.
    pub(super) fn serve_also(&self, site: &ProjectEnv, key: &str) {
        let _ = fs_err::os::unix::fs::symlink(&self.folder, shelf(site).join(key));
    }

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

    pub(super) fn keep_generated(&mut self, worktree: &Path, path: &str) -> Result<()> {
        generated::copy(&worktree.join(path), &self.folder.join(format!("generated-{}", self.generated.len())))?;
        self.generated.push(path.to_owned());
        Ok(())
    }
}
