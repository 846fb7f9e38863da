//! Installed packages, kept in devagent's data under a key made of the lock file and the manifests.

use std::path::{Path, PathBuf};

use sandbox::Substitute;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::project::{Ecosystem, Project};
use crate::error::Result;
use crate::site::Site;
use crate::tree::Tree;

const DESCRIPTION: &str = "layer.json";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Layer {
    #[serde(skip)]
    pub(super) folder: PathBuf,
    pub(super) project: Project,
    /// What a person runs to the same effect.
    pub command: String,
    /// What the folders `0`, `1`, ... were made for.
    pub(super) places: Vec<PathBuf>,
    /// Where its packages are, if it is a virtual environment that the checkout does not have.
    pub python_path: Option<String>,
    /// The lock files that the installer changed, with their new text.
    pub(super) locks: Vec<(String, String)>,
}

pub fn layer_folder(home: &Path) -> PathBuf {
    home.join("layers")
}

/// Those of one checkout, whose path is written into scripts and links.
pub(super) fn shelf(site: &Site) -> PathBuf {
    layer_folder(&site.premises.home)
        .join(hex::encode(&Sha256::digest(site.repo.root().as_os_str().as_encoded_bytes())[..8]))
}

/// It changes when the user installs something, so that their own packages are tried again.
pub(super) fn key(site: &Site, project: &Project, tree: &Tree) -> Result<String> {
    let own = match (project.ecosystem, &site.python.venv) {
        (Ecosystem::Python, Some(venv)) => {
            let pythons = fs_err::read_dir(site.repo.root().join(venv).join("lib")).into_iter().flatten().flatten();
            pythons.map(|python| python.path().join("site-packages")).collect()
        }
        (Ecosystem::Node, _) => vec![site.repo.root().join(&project.top).join("node_modules")],
        _ => Vec::new(),
    };
    let times: Vec<_> = own.iter().map(|folder| folder.metadata().and_then(|it| it.modified()).ok()).collect();
    let files = project.files(tree);
    let machine = (site.backend.name(), &site.python.program);
    Ok(hex::encode(&Sha256::digest(format!("{:?}", (project, machine, times, tree.texts(&files)?, files)))[..16]))
}

impl Layer {
    pub(super) fn find(site: &Site, key: &str) -> Option<Self> {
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
    pub(super) fn keep(self, site: &Site, key: &str) -> Result<Self> {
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
    pub(super) fn serve_also(&self, site: &Site, key: &str) {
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
}
