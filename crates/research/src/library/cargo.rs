//! Rust's crates: the version in `Cargo.lock`, and its source in `vendor` or in Cargo's cache.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Ecosystem;
use super::lookup::Lookup;
use super::paths::{is_name, manifest, names_in, project_folders};

#[derive(Deserialize)]
struct Lock {
    package: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    /// The workspace's own crates have none.
    source: Option<String>,
    #[serde(default)]
    dependencies: Vec<String>,
}

pub(super) fn in_project(lookup: &mut Lookup, folder: &Path) {
    let Ok(Lock { package: packages }) = toml::from_str(&manifest(&folder.join("Cargo.lock"))) else { return };
    let (own, foreign): (Vec<_>, Vec<_>) = packages.iter().partition(|package| package.source.is_none());
    let sound = foreign.into_iter().rev().filter(|package| is_name(&package.name) && is_name(&package.version));
    let mut found: Vec<&Package> = sound.filter(|package| lookup.matches(&package.name)).collect();
    // Of several versions, the one that the project itself calls.
    found.sort_by_key(|package| {
        let entry = format!("{} {}", package.name, package.version);
        !own.iter().flat_map(|member| &member.dependencies).any(|used| used.starts_with(&entry))
    });
    for package in found {
        match vendored(lookup, folder, package).or_else(|| cached(lookup, package)) {
            Some(source) => lookup.add(Ecosystem::Cargo, &package.name, &package.version, &source, None),
            // `cargo fetch` alone leaves the crates packed.
            None => lookup.lacks(&package.name, &package.version, "cargo check"),
        }
    }
}

fn vendored(lookup: &Lookup, project: &Path, Package { name, version, .. }: &Package) -> Option<PathBuf> {
    let folders = [format!("{name}-{version}"), name.clone()].map(|folder| project.join("vendor").join(folder));
    folders.into_iter().find(|folder| lookup.in_checkout(folder) && declares(folder, "version", version))
}

fn cached(lookup: &Lookup, Package { name, version, source, .. }: &Package) -> Option<PathBuf> {
    let within = |part: &str| {
        let roots = lookup.tool_homes(".cargo").into_iter().map(|home| home.join(part));
        roots.flat_map(|root| names_in(&root).into_iter().map(move |name| root.join(name))).collect::<Vec<_>>()
    };
    match source.as_deref()?.strip_prefix("git+") {
        None => {
            let mut folders = within("registry/src").into_iter().map(|cache| cache.join(format!("{name}-{version}")));
            folders.find(|folder| folder.is_dir())
        }
        Some(repository) => {
            let commit = repository.rsplit_once('#')?.1.get(..7).filter(|commit| is_name(commit))?;
            let mut folders =
                within("git/checkouts").into_iter().flat_map(|clone| project_folders(&clone.join(commit)));
            folders.find(|folder| declares(folder, "name", name))
        }
    }
}

fn declares(folder: &Path, key: &str, value: &str) -> bool {
    let table: toml::Table = manifest(&folder.join("Cargo.toml")).parse().unwrap_or_default();
    table.get("package").and_then(|package| package.get(key)?.as_str()) == Some(value)
}
