//! The test runners and linters that `scripts/test` installs.

use std::path::{Path, PathBuf};

use testkit::Project;

use crate::support::driver::{Driver, Ran};

pub fn installed(part: &str) -> PathBuf {
    let path = Path::new(&std::env::var_os("HOME").unwrap()).join(".cache/devagent-tests").join(part);
    assert!(path.exists(), "{} is missing: scripts/test installs it", path.display());
    path
}

pub fn need(program: &str) {
    let path = std::env::var_os("PATH").unwrap();
    let is_there = std::env::split_paths(&path).any(|folder| folder.join(program).exists());
    assert!(is_there, "{program} is missing: scripts/test installs it");
}

/// Gives that folder of the project Jest, Vitest, TypeScript and eslint.
pub fn link_node_modules(project: &Project, folder: &str) {
    std::os::unix::fs::symlink(installed("node/node_modules"), project.path().join(folder).join("node_modules"))
        .unwrap();
}

/// Gives the project a virtual environment with pytest, Django, coverage.py and the linters.
pub fn link_venv(project: &Project) {
    std::os::unix::fs::symlink(installed("python"), project.path().join(".venv")).unwrap();
}

/// `verify`, with one more folder of programs on `PATH`.
pub fn verify_with(project: &Project, programs: &str, args: &[&str]) -> Ran {
    let path = format!("{}:{}", std::env::var("PATH").unwrap(), installed(programs).display());
    Ran::of(project.command(&[&["verify", "--json"], args].concat()).env("PATH", path))
}
