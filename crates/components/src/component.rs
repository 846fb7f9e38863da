//! One part of a repository.

use serde::Serialize;

use crate::paths;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Component {
    /// The name is unique, and holds no control characters.
    pub name: String,
    /// The folder from the top of the repository, which is itself `.`.
    pub path: String,
    /// The names of the components that this one uses directly, sorted.
    pub depends_on: Vec<String>,
    /// The first of `languages`.
    pub language: Option<&'static str>,
    /// The languages of its manifests, or else of its files. The language with the most files is first.
    pub languages: Vec<&'static str>,
    /// The checks that `devagent.toml` gives, to be run in the component's folder.
    pub checks: Vec<String>,
    /// The build commands that `devagent.toml` gives, to be run in the component's folder.
    pub prepare: Vec<String>,
    /// The kinds of manifest that define the component. A project that has no manifest has none.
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
    /// The folder that the module's package is imported from.
    pub sources: String,
    /// The module's dotted name.
    pub module: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Flake {
    /// Whether the flake's text names the output `checks`.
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

    /// The start of the paths of the component's files: empty, or ending in `/`.
    pub fn prefix(&self) -> String {
        paths::prefix(&self.path)
    }

    /// Whether the path is the component's folder or lies below it, even inside another component.
    pub fn contains(&self, path: &str) -> bool {
        paths::is_within(path, &self.path)
    }
}
