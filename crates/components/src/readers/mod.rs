//! One reader for each kind of manifest.

mod cargo;
mod extensions;
mod go;
mod maven;
mod nix;
mod node;
mod python;

use globset::{GlobBuilder, GlobSet};

use crate::component::{Extension, Flake, Source};
use crate::files::Files;
use crate::{declared, paths};

/// The facts that the manifests of one kind give about one folder.
pub(crate) struct ManifestFacts {
    pub folder: String,
    pub source: Source,
    /// A manifest that only gathers or configures others is no package.
    pub is_package: bool,
    pub name: Option<String>,
    /// The names by which manifests of the same kind refer to the package.
    pub keys: Vec<String>,
    pub links: Vec<Link>,
    /// The workspace, if the folder is the top of one.
    pub workspace: Option<Workspace>,
    pub library: Option<String>,
    pub extensions: Vec<Extension>,
    pub flake: Option<Flake>,
}

pub(crate) enum Link {
    /// To a folder or a file, from the top of the repository.
    Path(String),
    /// To a key, wherever it is.
    Key(String),
    /// To a key in the same workspace. Anywhere else it means a published package.
    Sibling(String),
    /// To the key of a manifest whose links it inherits.
    Parent(String),
}

pub(crate) struct Workspace {
    pub members: GlobSet,
    pub excluded: GlobSet,
}

impl ManifestFacts {
    fn new(manifest: &str, source: Source) -> Self {
        let folder = paths::parent(manifest).to_owned();
        let keys = Vec::new();
        let links = Vec::new();
        Self {
            folder,
            source,
            is_package: true,
            name: None,
            keys,
            links,
            workspace: None,
            library: None,
            extensions: Vec::new(),
            flake: None,
        }
    }

    fn link_to(&mut self, relative: &str) {
        self.links.extend(paths::join(&self.folder, relative).map(Link::Path));
    }
}

impl Workspace {
    /// The globs are relative to the manifest. A glob that excludes a folder excludes all below it.
    fn new<'a>(
        files: &Files<'_>,
        manifest: &str,
        members: impl IntoIterator<Item = &'a str>,
        excluded: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let top = globset::escape(paths::parent(manifest));
        let set = |patterns: Vec<String>| {
            let globs = patterns.iter().filter_map(|pattern| {
                let glob = GlobBuilder::new(&paths::join(&top, pattern)?).literal_separator(true).build();
                glob.map_err(|error| files.warn(manifest, format!("has a pattern that is left out: {error}"))).ok()
            });
            GlobSet::new(globs).map_err(|error| files.unreadable(manifest, error)).unwrap_or_default()
        };
        Self {
            members: set(members.into_iter().map(str::to_owned).collect()),
            excluded: set(excluded
                .into_iter()
                .flat_map(|pattern| [pattern.to_owned(), format!("{pattern}/**")])
                .collect()),
        }
    }
}

pub(crate) fn read(files: &Files<'_>) -> Vec<ManifestFacts> {
    [python::read, cargo::read, node::read, go::read, maven::read, nix::read]
        .iter()
        .flat_map(|read| read(files))
        .collect()
}

/// Whether [`crate::Graph::read`] may ask for the file, so that all of them can be fetched at once.
pub fn is_read(path: &str) -> bool {
    const NAMES: &str = "Cargo.toml pyproject.toml setup.py setup.cfg package.json pnpm-workspace.yaml go.mod go.work \
                         pom.xml flake.nix flake.lock";
    let name = paths::file_name(path);
    let is_known =
        NAMES.split(' ').any(|known| known == name) || python::is_requirements(path) || path == declared::FILE;
    is_known && !paths::is_installed(path)
}

/// Whether the file can change the graph, or the packages that a component gets: a manifest or a lock file.
pub fn is_manifest(path: &str) -> bool {
    const LOCKS: &str = "Cargo.lock uv.lock poetry.lock pdm.lock Pipfile.lock package-lock.json npm-shrinkwrap.json \
                         yarn.lock pnpm-lock.yaml bun.lock go.sum go.work.sum";
    is_read(path) || LOCKS.split(' ').any(|name| name == paths::file_name(path))
}
