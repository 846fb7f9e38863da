//! One part of a repository.

use serde::Serialize;

use crate::paths;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Component {
    /// No other has it, and it holds no control characters.
    pub name: String,
    /// Its folder from the top of the repository, which is itself `.`.
    pub path: String,
    /// The names of those that it uses directly, sorted.
    pub depends_on: Vec<String>,
    /// The first of `languages`.
    pub language: Option<&'static str>,
    /// Those of its manifests, or else of its files. The one with the most files is first.
    pub languages: Vec<&'static str>,
    /// From `devagent.toml`, to be run in its folder.
    pub checks: Vec<String>,
    /// From `devagent.toml`: its build, to be run in its folder.
    pub prepare: Vec<String>,
    /// Empty for a project that has no manifest.
    pub found_by: Vec<Source>,
    /// The name of the shared library that cargo builds of it, without `lib` and the extension.
    #[serde(skip)]
    pub library: Option<String>,
    #[serde(skip)]
    pub extensions: Vec<Extension>,
    #[serde(skip)]
    pub flake: Option<Flake>,
}

/// A Python module that is built of a crate. Paths are from the top of the repository.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Extension {
    /// The crate's `Cargo.toml`.
    pub manifest: String,
    pub features: Vec<String>,
    /// The folder that its package is imported from.
    pub sources: String,
    /// Its dotted name.
    pub module: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Flake {
    /// Whether its text names that output.
    pub has_checks: bool,
    /// The name and the folder of each input that is a flake of this repository.
    pub inputs: Vec<(String, String)>,
}

/// Where a folder has several, the first that gives a name names the component.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Declared,
    Python,
    Cargo,
    Node,
    Go,
    Maven,
    Nix,
}

impl Component {
    pub fn is_root(&self) -> bool {
        self.path == paths::ROOT
    }

    /// What the paths of its files start with: empty, or ending in `/`.
    pub fn prefix(&self) -> String {
        paths::prefix(&self.path)
    }

    /// Whether the path is its folder or lies below it, be it in another component.
    pub fn contains(&self, path: &str) -> bool {
        paths::is_within(path, &self.path)
    }
}
