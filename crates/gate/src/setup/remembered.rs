//! The guess that worked for a suite, kept so that the ones before it are not tried each time.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use workspace::ProjectEnv;
use workspace::commands::folder_of;
use workspace::python::package_folders;

use crate::check::Suite;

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

pub(super) fn recall(project_env: &ProjectEnv, suite: &Suite) -> Option<String> {
    let entry: Entry = serde_json::from_slice(&fs_err::read(path(project_env, suite)).ok()?).ok()?;
    let holds = entry.circumstances == circumstances(project_env, suite)
        && entry.base.is_none_or(|base| base == project_env.base.id.to_string())
        && suite.guesses.contains(&entry.command);
    holds.then_some(entry.command)
}

/// A failure only costs time later.
pub(super) fn keep(project_env: &ProjectEnv, suite: &Suite, command: &str, holds_for_any_base: bool) {
    let base = (!holds_for_any_base).then(|| project_env.base.id.to_string());
    let entry = Entry { command: command.to_owned(), circumstances: circumstances(project_env, suite), base };
    let write = || -> std::io::Result<()> {
        fs_err::create_dir_all(folder(project_env))?;
        fs_err::write(path(project_env, suite), serde_json::to_vec(&entry)?)
    };
    let _ = write();
}

fn folder(project_env: &ProjectEnv) -> PathBuf {
    project_env.machine.home.join("commands")
}

fn path(project_env: &ProjectEnv, suite: &Suite) -> PathBuf {
    folder(project_env).join(digest(&(project_env.repo.root(), &suite.guesses[0])))
}

fn circumstances(project_env: &ProjectEnv, suite: &Suite) -> String {
    let top = folder_of(&suite.guesses[0]);
    let settings: Vec<String> =
        SETTINGS.iter().map(|name| format!("{top}{name}")).filter(|path| project_env.base.has(path)).collect();
    // Installing or removing a package or a program changes the time of its folder.
    let root = project_env.repo.root();
    let mut folders: Vec<PathBuf> =
        project_env.machine.env.get("PATH").iter().flat_map(std::env::split_paths).collect();
    folders.extend(["node_modules", "vendor"].map(|name| root.join(&top).join(name)));
    folders.extend(
        project_env.environments.iter().flat_map(|environment| package_folders(&root.join(&environment.prefix))),
    );
    let times: Vec<_> =
        folders.iter().map(|folder| folder.metadata().and_then(|metadata| metadata.modified()).ok()).collect();
    let layers: Vec<String> = project_env.layers().iter().map(|layer| layer.command.clone()).collect();
    digest(&(&suite.guesses, project_env.base.texts(&settings).ok(), times, layers, project_env.backend.name()))
}

fn digest(facts: &impl std::fmt::Debug) -> String {
    hex::encode(&Sha256::digest(format!("{facts:?}"))[..16])
}
