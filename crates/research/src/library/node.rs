//! JavaScript's packages, in `node_modules` as npm, Yarn and pnpm lay it out.

use std::path::Path;

use serde_json::Value;

use super::Ecosystem;
use super::lookup::Lookup;
use super::paths::{manifest, names_in};

pub(super) fn in_project(lookup: &mut Lookup, folder: &Path) {
    let modules = folder.join("node_modules");
    for name in names_in(&modules).into_iter().filter(|name| !name.starts_with('.')) {
        let names = match name.starts_with('@') {
            true => names_in(&modules.join(&name)).iter().map(|inner| format!("{name}/{inner}")).collect(),
            false => vec![name],
        };
        for name in names {
            if lookup.matches(&name) {
                add(lookup, &name, &modules.join(&name));
            }
        }
    }
    // pnpm links only direct dependencies. The rest are in its store, as `@scope+name@version`.
    let store = modules.join(".pnpm");
    for entry in names_in(&store).iter().rev() {
        let Some((at, _)) = entry.match_indices('@').find(|&(at, _)| at > 0) else { continue };
        let name = entry[..at].replace('+', "/");
        if lookup.matches(&name) {
            add(lookup, &name, &store.join(entry).join("node_modules").join(&name));
        }
    }
}

fn add(lookup: &mut Lookup, name: &str, folder: &Path) {
    // A link that leaves `node_modules` leads to the project's own code, or to something that is no package.
    let Ok(folder) = folder.canonicalize() else { return };
    let package: Value = serde_json::from_str(&manifest(&folder.join("package.json"))).unwrap_or_default();
    if let Some(version) = package["version"].as_str().filter(|_| folder.iter().any(|part| part == "node_modules")) {
        lookup.add(Ecosystem::Node, name, version, &folder, None);
    }
}
