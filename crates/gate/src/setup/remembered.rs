//! The guess that worked for a suite, kept so that the ones before it are not tried each time.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use workspace::ProjectEnv;
use workspace::commands::folder_of;
use workspace::python::package_folders;

use super::Suite;

/// The files whose edit may make an earlier guess work.
const SETTINGS: &[&str] = &[
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "pytest.ini",
    "conftest.py",
    "package.json",
    "Cargo.toml",
    "CMakeLists.txt",
    "meson.build",
    "Makefile",
    "Gemfile",
    "composer.json",
];

#[derive(Serialize, Deserialize)]
struct Entry {
    command: String,
    /// The guesses, the settings and the installed packages with which it was chosen.
    circumstances: String,
    /// The only base for which it holds, if that base's code may be what kept an earlier guess from working.
    base: Option<String>,
}

pub(super) fn recall(site: &ProjectEnv, suite: &Suite) -> Option<String> {
    let entry: Entry = serde_json::from_slice(&fs_err::read(path(site, suite)).ok()?).ok()?;
    let holds = entry.circumstances == circumstances(site, suite)
        && entry.base.is_none_or(|base| base == site.base.id.to_string())
        && suite.guesses.contains(&entry.command);
    holds.then_some(entry.command)
}

/// A failure only costs time later.
pub(super) fn keep(site: &ProjectEnv, suite: &Suite, command: &str, holds_for_any_base: bool) {
    let base = (!holds_for_any_base).then(|| site.base.id.to_string());
    let entry = Entry { command: command.to_owned(), circumstances: circumstances(site, suite), base };
    let write = || -> std::io::Result<()> {
        fs_err::create_dir_all(folder(site))?;
        fs_err::write(path(site, suite), serde_json::to_vec(&entry)?)
    };
    let _ = write();
}

fn folder(site: &ProjectEnv) -> PathBuf {
    site.premises.home.join("commands")
}

fn path(site: &ProjectEnv, suite: &Suite) -> PathBuf {
    folder(site).join(digest(&(site.repo.root(), &suite.guesses[0])))
}

fn circumstances(site: &ProjectEnv, suite: &Suite) -> String {
    let top = folder_of(&suite.guesses[0]);
    let settings: Vec<String> =
        SETTINGS.iter().map(|name| format!("{top}{name}")).filter(|it| site.base.has(it)).collect();
    // Installing or removing a package or a program changes the time of its folder.
    let root = site.repo.root();
    let mut folders: Vec<PathBuf> = site.premises.env.get("PATH").iter().flat_map(std::env::split_paths).collect();
    folders.extend(["node_modules", "vendor"].map(|name| root.join(&top).join(name)));
    folders.extend(site.environments.iter().flat_map(|it| package_folders(&root.join(&it.prefix))));
    let times: Vec<_> = folders.iter().map(|folder| folder.metadata().and_then(|it| it.modified()).ok()).collect();
    let layers: Vec<String> = site.layers().iter().map(|layer| layer.command.clone()).collect();
    digest(&(&suite.guesses, site.base.texts(&settings).ok(), times, layers, site.backend.name()))
}

fn digest(facts: &impl std::fmt::Debug) -> String {
    hex::encode(&Sha256::digest(format!("{facts:?}"))[..16])
}
