//! `Cargo.toml`. Only a `path` makes a dependency the repository's own, whatever it is called.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Link, ManifestFacts, Workspace};
use crate::component::Source;
use crate::files::{Files, entries, strings};
use crate::paths;

const TABLES: &[&str] =
    &["dependencies", "dev-dependencies", "build-dependencies", "dev_dependencies", "build_dependencies"];

pub(super) fn read(files: &Files<'_>) -> Vec<ManifestFacts> {
    let manifests: BTreeMap<&str, Value> =
        files.named("Cargo.toml").map(|path| (paths::parent(path), files.toml(path))).collect();
    files.named("Cargo.toml").map(|path| package(files, path, &manifests)).collect()
}

fn package(files: &Files<'_>, path: &str, manifests: &BTreeMap<&str, Value>) -> ManifestFacts {
    let folder = paths::parent(path);
    let manifest = &manifests[folder];
    let mut found = ManifestFacts::new(path, Source::Cargo);
    if let Some(workspace) = manifest.get("workspace") {
        found.workspace =
            Some(Workspace::new(files, path, strings(&workspace["members"]), strings(&workspace["exclude"])));
        found.is_package = manifest.get("package").is_some();
    }
    found.name = manifest["package"]["name"].as_str().map(str::to_owned);
    if strings(&manifest["lib"]["crate-type"]).any(|kind| kind == "cdylib") {
        found.library = manifest["lib"]["name"].as_str().or(found.name.as_deref()).map(|name| name.replace('-', "_"));
    }
    let named = manifest["package"]["workspace"].as_str().and_then(|top| paths::join(folder, top));
    let mut above = paths::ancestors(named.as_deref().unwrap_or(folder))
        .filter_map(|above_folder| manifests.get_key_value(above_folder));
    let (top, shared) = above.find(|(_, manifest)| manifest.get("workspace").is_some()).unwrap_or((&folder, manifest));
    let scopes = entries(&manifest["target"]).map(|(_, scope)| scope).chain([manifest]);
    for (key, own) in scopes.flat_map(|scope| TABLES.iter().flat_map(|table| entries(&scope[table]))) {
        let (from, dependency) =
            if own["workspace"] == true { (*top, &shared["workspace"]["dependencies"][key]) } else { (folder, own) };
        let name = dependency["package"].as_str().unwrap_or(key);
        let patched =
            || entries(&shared["patch"]).find_map(|(_, patches)| paths::join(top, patches[name]["path"].as_str()?));
        let target = dependency["path"].as_str().map_or_else(patched, |path| paths::join(from, path));
        found.links.extend(target.map(Link::Path));
    }
    found
}
