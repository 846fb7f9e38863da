//! Other folders of the user's that a project builds on: path dependencies, linked packages and editable installs.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use protocol::Environment;

use super::user_files::show_package;
use super::workspaces;
use crate::ignored;
use crate::layout::Layout;
use crate::tree;
use crate::visibility::{Visibility, real_path_of};
use crate::word_list::list_has;

/// The files that make a folder a package.
const MANIFESTS: &str = "Cargo.toml package.json go.mod pyproject.toml setup.py setup.cfg pom.xml build.gradle \
                         build.gradle.kts settings.gradle settings.gradle.kts Gemfile composer.json mix.exs \
                         pubspec.yaml Package.swift CMakeLists.txt flake.nix";
/// More files that can name a package by its path.
const LISTS: &str = "go.work pnpm-workspace.yaml Pipfile tox.ini tsconfig.json";
const ARCHIVES: &str = "whl tgz crate jar gem";
/// The search for manifests is made at every start, so it is kept to where packages usually lie.
const MANIFEST_DEPTH: usize = 4;
const MAX_FOLDERS: usize = 400;
const MANIFEST_BYTES: u64 = 256 << 10;

/// Shows the packages outside the checkout that it depends on, and those that they depend on.
pub(super) fn show(visibility: &mut Visibility, layout: &Layout, env: &Environment) {
    let mut pending = named_by_manifests(&layout.checkout);
    pending.extend(workspaces::show_go_work(visibility, &layout.checkout, env));
    pending.extend(workspaces::show_cargo_workspace(visibility, &layout.checkout));
    pending.extend(workspaces::cargo_overrides(&layout.checkout, env));
    pending.extend(show_hoisted(visibility, &layout.checkout));
    for relative in layout.ignored.iter().filter(|relative| relative.ends_with("node_modules")) {
        pending.extend(linked_packages(&layout.checkout.join(relative)));
    }
    let mut seen = BTreeSet::new();
    while let Some(path) = pending.pop() {
        let Some(real) = real_path_of(&path).filter(|real| !real.starts_with(&layout.checkout)) else { continue };
        if !is_package(&real) || visibility.is_broad(&real) || visibility.is_hidden(&real) {
            continue;
        }
        show_package(visibility, &path);
        if seen.insert(real.clone()) {
            pending.extend(named_by_manifests(&real));
            pending.extend(linked_packages(&real.join("node_modules")));
            pending.extend(show_hoisted(visibility, &real));
            pending.extend(cargo_workspace_of(&real));
        }
    }
}

/// Node looks for a package's dependencies in every folder above it. Returns the packages that are linked there.
fn show_hoisted(visibility: &mut Visibility, package: &Path) -> Vec<PathBuf> {
    let mut linked = Vec::new();
    if package.join("package.json").is_file() {
        for modules in package.ancestors().skip(1).map(|folder| folder.join("node_modules")) {
            let is_new = real_path_of(&modules).is_some_and(|real| !visibility.shows(&real));
            if is_new && visibility.show(&modules).is_some() {
                linked.extend(linked_packages(&modules));
            }
        }
    }
    linked
}

fn is_package(real: &Path) -> bool {
    let is_archive = real.extension().is_some_and(|extension| list_has(ARCHIVES, &extension.to_string_lossy()));
    is_archive || MANIFESTS.split(' ').any(|manifest| real.join(manifest).is_file())
}

/// A member takes its version and its dependencies from the workspace's manifest.
fn cargo_workspace_of(package: &Path) -> Option<PathBuf> {
    let manifest = |folder: &Path| tree::read_start(&folder.join("Cargo.toml"), MANIFEST_BYTES);
    if !manifest(package).contains("workspace") {
        return None;
    }
    package.ancestors().find(|folder| manifest(folder).contains("[workspace")).map(Path::to_owned)
}

/// Every format writes a path as one word, so the words that lead out of a manifest's folder are taken from them all.
fn named_by_manifests(top: &Path) -> Vec<PathBuf> {
    let mut paths = paths_in(&top.join(".cargo/config.toml"), top);
    let mut pending = VecDeque::from([(top.to_owned(), 0)]);
    for _ in 0..MAX_FOLDERS {
        let Some((folder, depth)) = pending.pop_front() else { break };
        for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if depth < MANIFEST_DEPTH && !name.starts_with('.') && !ignored::is_named_like_dependencies(&name) {
                    pending.push_back((entry.path(), depth + 1));
                }
            } else if is_manifest(&name) {
                paths.extend(paths_in(&entry.path(), &folder));
            }
        }
    }
    paths
}

fn is_manifest(name: &str) -> bool {
    // Most files are no manifest, and this is much quicker than going through the lists.
    let may_be_listed = MANIFESTS.contains(name) || LISTS.contains(name);
    name.starts_with("requirements") || (may_be_listed && (list_has(MANIFESTS, name) || list_has(LISTS, name)))
}

fn paths_in(manifest: &Path, folder: &Path) -> Vec<PathBuf> {
    let text = tree::read_start(manifest, MANIFEST_BYTES);
    let lines = text.lines().filter(|line| line.contains('/') && !line.trim_start().starts_with(['#', '/']));
    let mut paths = Vec::new();
    for line in lines {
        let quoted = line.split(['"', '\'']);
        let words = line.split([' ', '\t', '"', '\'', '=', '<', '>', '(', ')', '[', ',']);
        for word in quoted.chain(words) {
            let schemes = ["file://", "file:", "link:", "portal:", "path:"];
            let path = schemes.iter().find_map(|scheme| word.strip_prefix(scheme)).unwrap_or(word);
            if path.starts_with("../") || path.starts_with("./../") || (path.starts_with('/') && path.len() > 1) {
                paths.push(folder.join(path));
            }
        }
    }
    paths.sort();
    paths.dedup();
    paths
}

/// The links that `npm link` and a `file:` dependency leave. Links that stay within `node_modules` are skipped.
fn linked_packages(modules: &Path) -> Vec<PathBuf> {
    let mut links = Vec::new();
    for entry in std::fs::read_dir(modules).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
            let link = entry.path();
            if link.read_link().is_ok_and(|target| !target.starts_with(".pnpm") && !target.starts_with("../.pnpm")) {
                links.push(link);
            }
        } else if entry.file_name().as_encoded_bytes().starts_with(b"@") {
            links.extend(linked_packages(&entry.path()));
        }
    }
    links
}
