//! `package.json`, with the workspaces of npm, Yarn and pnpm.

use super::{Link, ManifestFacts, Workspace};
use crate::component::Source;
use crate::files::{Files, entries, strings};

const TABLES: &[&str] = &["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];

pub(super) fn read(files: &Files<'_>) -> Vec<ManifestFacts> {
    let workspaces = files.named("pnpm-workspace.yaml").map(|path| ManifestFacts {
        is_package: false,
        workspace: workspace(files, path, strings(&files.yaml(path)["packages"]).collect()),
        ..ManifestFacts::new(path, Source::Node)
    });
    let mut all: Vec<ManifestFacts> = workspaces.filter(|workspace| workspace.workspace.is_some()).collect();
    let tops: Vec<String> = all.iter().map(|workspace| workspace.folder.clone()).collect();
    for path in files.named("package.json") {
        let mut found = package(files, path);
        found.is_package &= !tops.contains(&found.folder);
        all.push(found);
    }
    all
}

fn package(files: &Files<'_>, path: &str) -> ManifestFacts {
    let manifest = files.json(path);
    let mut found = ManifestFacts::new(path, Source::Node);
    let patterns = &manifest["workspaces"];
    found.workspace = workspace(files, path, strings(patterns).chain(strings(&patterns["packages"])).collect());
    // A manifest that holds only `"type": "module"` or the like sets up a folder of some package.
    let says_enough = TABLES.iter().chain(&["name", "scripts"]).any(|key| manifest.get(key).is_some());
    found.is_package = found.workspace.is_none() && (says_enough || manifest.is_null());
    found.name = manifest["name"].as_str().map(str::to_owned);
    found.keys.extend(found.name.clone());
    for (name, version) in TABLES.iter().flat_map(|table| entries(&manifest[table])) {
        let version = version.as_str().unwrap_or_default();
        match version.split_once(':').unwrap_or(("", version)) {
            ("file" | "link" | "portal", path) => found.link_to(path),
            ("workspace" | "", path) if path.starts_with('.') => found.link_to(path),
            ("workspace", alias) => {
                let aliased = alias.rsplit_once('@').map(|(name, _)| name).filter(|name| !name.is_empty());
                found.links.push(Link::Sibling(aliased.unwrap_or(name).to_owned()));
            }
            ("", _) => found.links.push(Link::Sibling(name.clone())),
            _ => {}
        }
    }
    found
}

fn workspace(files: &Files<'_>, path: &str, patterns: Vec<&str>) -> Option<Workspace> {
    let (excluded, members): (Vec<&str>, Vec<&str>) =
        patterns.into_iter().partition(|pattern| pattern.starts_with('!'));
    let excluded = excluded.iter().map(|pattern| pattern[1..].trim_end_matches("/**"));
    members.iter().any(|member| *member != ".").then(|| Workspace::new(files, path, members, excluded))
}
