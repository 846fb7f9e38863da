//! Files outside a project that send its toolchain to other packages: `go.work`, a Cargo workspace, and Cargo's settings.

use std::path::{Path, PathBuf};

use protocol::Environment;

use super::user_files;
use crate::visibility::{Visibility, real_path_of};
use crate::{settings, tree};

/// Cargo wants the targets of a package at the top of a workspace to exist, even if it builds another.
const TARGETS: &str = "src build.rs benches examples tests";

/// Shows the `go.work` that Go would find above the checkout, and returns the paths that it may name.
pub(super) fn show_go_work(visibility: &mut Visibility, checkout: &Path, env: &Environment) -> Vec<PathBuf> {
    let above = || checkout.ancestors().map(|folder| folder.join("go.work")).find(|file| file.is_file());
    let named = env.get("GOWORK").filter(|value| !["", "auto"].contains(value)).map(PathBuf::from);
    let Some(file) = named.or_else(above).filter(|file| file.is_absolute()) else { return Vec::new() };
    let Some(folder) = file.parent() else { return Vec::new() };
    // Go reads the manifest of a module at the top, though that folder is too broad to be shown.
    for path in [&file, &file.with_extension("work.sum"), &folder.join("go.mod"), &folder.join("go.sum")] {
        visibility.show(path);
    }
    if folder.join("vendor/modules.txt").is_file() {
        visibility.show(&folder.join("vendor"));
    }
    let text = settings::read(&file);
    let lines = text.lines().filter_map(|line| line.split("//").next());
    let words = lines.flat_map(|line| line.split('"').chain(line.split([' ', '\t', '(', ')'])));
    words.map(|word| folder.join(word)).filter(|module| module.join("go.mod").is_file()).collect()
}

/// Shows the manifest and the lock file of the Cargo workspace above the checkout, if that has a member in the
/// checkout. Returns its members and the packages that it names by a path, since Cargo reads them all.
pub(super) fn show_cargo_workspace(visibility: &mut Visibility, checkout: &Path) -> Vec<PathBuf> {
    let manifest_at = |folder: &Path| settings::read(&folder.join("Cargo.toml")).parse::<toml::Table>().ok();
    let mut above = checkout.ancestors().skip(1).filter_map(|folder| Some((folder, manifest_at(folder)?)));
    let Some((top, manifest)) = above.find(|(_, manifest)| manifest.contains_key("workspace")) else {
        return Vec::new();
    };
    let members = manifest["workspace"].get("members").and_then(toml::Value::as_array).into_iter().flatten();
    let mut packages: Vec<PathBuf> =
        members.filter_map(toml::Value::as_str).flat_map(|pattern| tree::matching(top, pattern)).collect();
    packages.extend(manifest.values().flat_map(path_values).map(|path| top.join(path)));
    let is_ours = |real: PathBuf| visibility.is_in_checkout(&real) && real.join("Cargo.toml").is_file();
    if !packages.iter().filter_map(|path| real_path_of(path)).any(is_ours) {
        return Vec::new();
    }
    if !visibility.shows(top) {
        let lock = top.join("Cargo.lock");
        // Commands get a copy, because Cargo rewrites it for a change that adds a dependency.
        visibility.stand_in(&lock, fs_err::read_to_string(&lock).unwrap_or_default());
    }
    visibility.show(&top.join("Cargo.toml"));
    if manifest.contains_key("package") {
        let declared = packages.iter().filter(|path| path.is_file()).cloned();
        for target in TARGETS.split(' ').map(|name| top.join(name)).chain(declared) {
            user_files::show_package(visibility, &target);
        }
    }
    visibility.cargo_workspace = Some(top.to_owned());
    packages
}

/// The value of every key called `path`, at any depth.
fn path_values(value: &toml::Value) -> Vec<&str> {
    let own = value.get("path").and_then(toml::Value::as_str);
    let inner = values(value).chain(value.as_array().into_iter().flatten());
    own.into_iter().chain(inner.flat_map(path_values)).collect()
}

/// The packages that the user's Cargo settings put in place of a registry's, under `[patch]` or `paths`.
pub(super) fn cargo_overrides(checkout: &Path, env: &Environment) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for file in settings::files(env, checkout) {
        let is_cargos = |folder: &&Path| {
            folder.ends_with(".cargo") || env.get("CARGO_HOME").is_some_and(|home| *folder == Path::new(home))
        };
        let Some(base) = file.parent().filter(is_cargos).and_then(Path::parent) else { continue };
        let table: toml::Table = settings::read(&file).parse().unwrap_or_default();
        let registries = table.get("patch").into_iter().flat_map(values);
        let patches = registries.flat_map(values).filter_map(|patch| patch.get("path"));
        let overrides = table.get("paths").and_then(toml::Value::as_array).into_iter().flatten();
        paths.extend(patches.chain(overrides).filter_map(toml::Value::as_str).map(|path| base.join(path)));
    }
    paths
}

fn values(table: &toml::Value) -> impl Iterator<Item = &toml::Value> {
    table.as_table().into_iter().flat_map(toml::Table::values)
}
