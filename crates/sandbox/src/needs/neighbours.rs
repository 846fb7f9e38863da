//! Other folders of the user's that a project builds on: path dependencies, linked packages and editable installs.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use protocol::Environment;

use super::workspaces;
use crate::credentials::listed;
use crate::ignored;
use crate::layout::Layout;
use crate::sight::{Sight, real_path_of};
use crate::tree::{self, children, name_of};

/// The files that make a folder a package.
const MANIFESTS: &str = "Cargo.toml package.json go.mod pyproject.toml setup.py setup.cfg pom.xml build.gradle \
                         build.gradle.kts settings.gradle settings.gradle.kts Gemfile composer.json mix.exs \
                         pubspec.yaml Package.swift CMakeLists.txt flake.nix";
/// More files that can name a package by its path.
const LISTS: &str = "go.work pnpm-workspace.yaml Pipfile tox.ini tsconfig.json";
const ARCHIVES: &str = "whl tgz crate jar gem";
/// The search for manifests is made at every start, so it is kept to where packages usually lie.
const MANIFEST_DEPTH: usize = 4;
const MOST_FOLDERS: usize = 400;
const MOST_ENTRIES: usize = 50_000;
const MANIFEST_BYTES: u64 = 256 << 10;

/// Shows a folder of the user's, less its git data, its sockets and the files that are named like secrets.
pub(super) fn show(sight: &mut Sight, path: &Path) {
    let was_in_sight = real_path_of(path).is_some_and(|real| sight.shows(&real));
    let Some(real) = sight.show(path).filter(|_| !was_in_sight) else { return };
    if real.is_file() && is_private(&real) {
        sight.cover(real);
        return;
    }
    let mut pending = VecDeque::from([(real, false)]);
    let mut seen = 0;
    while let Some((folder, holds_secrets)) = pending.pop_front().filter(|_| seen < MOST_ENTRIES) {
        for child in children(&folder).filter(|child| !child.is_symlink()) {
            seen += 1;
            let is_folder = child.is_dir();
            let is_data = !is_folder && !secrets::is_program(&name_of(&child));
            if child.ends_with(".git") || is_private(&child) || (holds_secrets && is_data) {
                sight.cover(child);
            } else if is_folder && !ignored::holds_dependencies(&child) {
                let holds_secrets = holds_secrets || secrets::is_named_like_secret(&name_of(&child));
                pending.push_back((child, holds_secrets));
            }
        }
    }
}

/// The same for a folder of code, which also comes without the local files that its git ignores.
pub(super) fn show_package(sight: &mut Sight, path: &Path) {
    let new = real_path_of(path).filter(|real| !sight.shows(real));
    show(sight, path);
    if let Some(real) = new.filter(|real| sight.shows(real)) {
        for local in sight.local_files.of(&real) {
            sight.cover(local);
        }
    }
}

/// Whether this is a socket, a pipe, or named like a secret. A folder with such a name may hold code.
pub(super) fn is_private(path: &Path) -> bool {
    let Ok(kind) = path.symlink_metadata().map(|it| it.file_type()) else { return false };
    let name = name_of(path);
    if kind.is_file() {
        // Code may be named like local settings, as `credentials.py` is, so there its text decides.
        let holds_secret = || fs_err::read_to_string(path).is_ok_and(|text| secrets::is_private_file(&name, &text));
        secrets::is_secret_file(&name) || (secrets::is_local_settings(&name) && holds_secret())
    } else if kind.is_dir() {
        name.starts_with('.') && secrets::is_named_like_secret(&name)
    } else {
        !kind.is_symlink()
    }
}

/// Shows the packages outside the checkout that it depends on, and those that they depend on.
pub(super) fn show_dependencies(sight: &mut Sight, layout: &Layout, env: &Environment) {
    let mut pending = named_by_manifests(&layout.checkout);
    pending.extend(workspaces::show_go_work(sight, &layout.checkout, env));
    pending.extend(workspaces::show_cargo_workspace(sight, &layout.checkout));
    pending.extend(workspaces::cargo_overrides(&layout.checkout, env));
    pending.extend(show_hoisted(sight, &layout.checkout));
    for relative in layout.ignored.iter().filter(|relative| relative.ends_with("node_modules")) {
        pending.extend(linked_packages(&layout.checkout.join(relative)));
    }
    let mut seen = BTreeSet::new();
    while let Some(path) = pending.pop() {
        let Some(real) = real_path_of(&path).filter(|real| !real.starts_with(&layout.checkout)) else { continue };
        if !is_package(&real) || sight.is_broad(&real) || sight.is_hidden(&real) {
            continue;
        }
        show_package(sight, &path);
        if seen.insert(real.clone()) {
            pending.extend(named_by_manifests(&real));
            pending.extend(linked_packages(&real.join("node_modules")));
            pending.extend(show_hoisted(sight, &real));
            pending.extend(cargo_workspace_of(&real));
        }
    }
}

/// Node looks for a package's dependencies in every folder above it. Returns the packages that are linked there.
fn show_hoisted(sight: &mut Sight, package: &Path) -> Vec<PathBuf> {
    let mut linked = Vec::new();
    if package.join("package.json").is_file() {
        for modules in package.ancestors().skip(1).map(|folder| folder.join("node_modules")) {
            let is_new = real_path_of(&modules).is_some_and(|real| !sight.shows(&real));
            if is_new && sight.show(&modules).is_some() {
                linked.extend(linked_packages(&modules));
            }
        }
    }
    linked
}

fn is_package(real: &Path) -> bool {
    let is_archive = real.extension().is_some_and(|extension| listed(ARCHIVES, &extension.to_string_lossy()));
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
    for _ in 0..MOST_FOLDERS {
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
    name.starts_with("requirements") || (may_be_listed && (listed(MANIFESTS, name) || listed(LISTS, name)))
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

/// What `npm link` and a `file:` dependency leave. Links that stay within `node_modules` are passed over.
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
