//! Shows the interpreters and editable installs that a project's Python environments lead to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use protocol::Environment;

use super::python;
use super::toolchains::Toolchains;
use crate::tree::children;

/// The environments in the checkout come with it, but their interpreters and editable installs do not.
pub(super) fn show_for_project(
    toolchains: &mut Toolchains<'_>,
    env: &Environment,
    checkout: &Path,
    ignored: &[PathBuf],
) {
    let mut folders: BTreeSet<PathBuf> = children(checkout).collect();
    folders.extend(ignored.iter().map(|relative| checkout.join(relative)));
    for environment in python::managed_environments(checkout, env) {
        toolchains.show_whole(&environment);
    }
    for folder in folders {
        // An ignored link is laid over as a whole. One that git tracks leads to the parts that are shown.
        if folder.is_symlink() && !ignored.iter().any(|relative| checkout.join(relative) == folder) {
            toolchains.visibility().show(&folder.join("pyvenv.cfg"));
        }
        for environment in python::environments_at(&folder) {
            toolchains.show_interpreter_of(&environment);
        }
    }
}

/// Handles a path that the user or the gate names. A Python environment needs its interpreter, and may hold logins.
pub(super) fn show_if_environment(toolchains: &mut Toolchains<'_>, path: &Path) {
    if python::is_environment(path) {
        toolchains.show_whole(path);
        toolchains.show_interpreter_of(path);
    }
}
