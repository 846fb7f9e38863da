//! The parts of a tree that have packages of their own.

pub(crate) mod node;
pub(crate) mod python;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::paths::{file_name, folder, in_sample_folder, normalised};
use crate::python::manifests;
use crate::tree::Tree;

const GRADLE_BUILDS: [&str; 4] = ["settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ecosystem {
    Python,
    Node,
    Cargo,
    Go,
    Ruby,
    Php,
    Maven,
    Gradle,
}

/// The part of a repository that one install serves. Where a toolchain keeps all downloads in one cache, that is the
/// whole repository.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Project {
    pub ecosystem: Ecosystem,
    /// The project's folder is empty, or ends in `/`.
    pub top: String,
}

impl Ecosystem {
    const ALL: [Self; 8] =
        [Self::Python, Self::Node, Self::Cargo, Self::Go, Self::Ruby, Self::Php, Self::Maven, Self::Gradle];

    pub fn locks(self) -> &'static [&'static str] {
        match self {
            Self::Python => &["uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock"],
            Self::Node => {
                &["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb"]
            }
            Self::Cargo => &["Cargo.lock"],
            // Go's tools update the manifest too.
            Self::Go => &["go.sum", "go.mod"],
            Self::Ruby => &["Gemfile.lock"],
            Self::Php => &["composer.lock"],
            Self::Maven => &[],
            Self::Gradle => &["gradle.lockfile"],
        }
    }

    /// The words by which a command is known to use its packages.
    pub fn programs(self) -> &'static [&'static str] {
        match self {
            Self::Python => &["python", "python3", "pytest", "uv", "poetry", "pdm", "pipenv"],
            Self::Node => &["node", "npm", "npx", "pnpm", "yarn", "bun", "node_modules"],
            Self::Cargo => &["cargo"],
            Self::Go => &["go"],
            Self::Ruby => &["ruby", "bundle", "rake", "rspec", "rails"],
            Self::Php => &["php", "phpunit", "composer", "pest"],
            Self::Maven => &["mvn", "mvnw"],
            Self::Gradle => &["gradle", "gradlew"],
        }
    }

    pub fn has_one_cache(self) -> bool {
        matches!(self, Self::Cargo | Self::Go | Self::Maven | Self::Gradle)
    }

    fn is_manifest(self, path: &str) -> bool {
        let name = file_name(path);
        match self {
            Self::Python => manifests::FOR_INSTALLS.contains(&name) || python::TEST_SETTINGS.contains(&name),
            Self::Node => matches!(name, "package.json" | "pnpm-workspace.yaml"),
            Self::Cargo => name == "Cargo.toml",
            Self::Go => name == "go.mod",
            Self::Ruby => name == "Gemfile" || name.ends_with(".gemspec"),
            Self::Php => name == "composer.json",
            Self::Maven => matches!(name, "pom.xml" | "maven-wrapper.properties"),
            Self::Gradle => {
                GRADLE_BUILDS.contains(&name) || matches!(name, "libs.versions.toml" | "gradle-wrapper.properties")
            }
        }
    }

    fn reads(self, path: &str) -> bool {
        if self == Self::Python && python::list_of(path).is_some() {
            return true;
        }
        (self.is_manifest(path) || self.locks().contains(&file_name(path))) && !in_sample_folder(path)
    }

    /// The folders in which its installer runs.
    fn roots(self, tree: &Tree) -> BTreeSet<&str> {
        let outermost = |name: &'static str| tree.outermost(name).map(folder).collect::<BTreeSet<_>>();
        let every = |name: &'static str| tree.named(name).filter(|path| !in_sample_folder(path)).map(folder).collect();
        match self {
            Self::Python => python::tops(tree),
            Self::Node => node::tops(tree),
            Self::Cargo => &outermost("Cargo.toml") | &every("Cargo.lock"),
            Self::Go => every("go.mod"),
            Self::Ruby => outermost("Gemfile"),
            Self::Php => outermost("composer.json"),
            Self::Maven => outermost("pom.xml"),
            Self::Gradle => GRADLE_BUILDS.into_iter().map(outermost).find(|tops| !tops.is_empty()).unwrap_or_default(),
        }
    }
}

pub fn concerns_packages(path: &str) -> bool {
    Ecosystem::ALL.iter().any(|ecosystem| ecosystem.reads(path))
}

/// Whether a workspace's patterns take in that folder, which is given from the workspace's top. `!` leaves one out.
pub(crate) fn is_member(patterns: &[String], folder: &str) -> bool {
    let folder = normalised(folder);
    let fits = |pattern: &str| {
        let pattern = normalised(pattern);
        let is_as_deep = pattern.contains("**") || pattern.matches('/').count() == folder.matches('/').count();
        is_as_deep && WildMatch::new(&pattern.replace("**/", "*")).matches(&folder)
    };
    let is_left_out = patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(fits);
    !folder.is_empty() && !is_left_out && patterns.iter().any(|pattern| fits(pattern))
}

/// The strings in a list of a manifest.
pub(crate) fn strings(list: &serde_json::Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(|item| item.as_str()).map(str::to_owned).collect()
}

impl Project {
    pub(crate) fn all(tree: &Tree) -> Vec<Self> {
        let mut projects = Vec::new();
        for ecosystem in Ecosystem::ALL {
            let mut tops = ecosystem.roots(tree);
            if ecosystem.has_one_cache() && !tops.is_empty() {
                tops = BTreeSet::from([""]);
            }
            projects.extend(tops.into_iter().map(|top| Self { ecosystem, top: top.to_owned() }));
        }
        projects
    }

    /// The folders in which its installer runs.
    pub(crate) fn roots(&self, tree: &Tree) -> Vec<String> {
        if self.ecosystem.has_one_cache() {
            return self.ecosystem.roots(tree).into_iter().map(str::to_owned).collect();
        }
        vec![self.top.clone()]
    }

    pub(crate) fn reads(&self, path: &str) -> bool {
        path.starts_with(&self.top) && self.ecosystem.reads(path)
    }

    /// Lists the project's manifests and lock files.
    pub(crate) fn files(&self, tree: &Tree) -> Vec<String> {
        tree.under(&self.top).filter(|path| self.ecosystem.reads(path)).map(str::to_owned).collect()
    }

    /// Where its lock files are, or would be.
    pub(crate) fn lock_paths(&self, tree: &Tree) -> Vec<String> {
        let locks_in = |root: String| self.ecosystem.locks().iter().map(move |lock| format!("{root}{lock}"));
        self.roots(tree).into_iter().flat_map(locks_in).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_workspace_takes_in_the_folders_that_its_patterns_name() {
        let patterns = ["./packages/*", "apps/**", "!**/private"].map(str::to_owned);
        let is_member = |folder| super::is_member(&patterns, folder);
        assert_eq!(["packages/a/", "apps/a/", "apps/a/b/"].map(is_member), [true; 3]);
        assert_eq!(["", "packages/a/b/", "tools/", "packages/private/"].map(is_member), [false; 4]);
    }
}
