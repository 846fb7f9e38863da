//! Shows what the user's variables and settings give to toolchains: libraries, local registries and certificates.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use protocol::Environment;

use super::places::INPUTS;
use super::programs::is_program;
use super::toolchains::Toolchains;
use super::{python, user_files};
use crate::tree::{self, name_of};
use crate::visibility::real_path_of;

const CERTIFICATE_BYTES: u64 = 4 << 20;

pub(super) fn show_named_by_variables(toolchains: &mut Toolchains<'_>, env: &Environment) {
    let mut paths = BTreeSet::new();
    for list in INPUTS.split(' ').filter_map(|name| env.get(name)) {
        let list = list.replace("file://", "");
        let items = list.split([':', ' ', ',', '|']).chain(list.split(':'));
        // What follows a scheme is the name of a host.
        paths.extend(items.filter(|item| !item.starts_with("//")).map(PathBuf::from));
    }
    for path in paths {
        show_input(toolchains, &path);
    }
    for folder in env.get("PYTHONPATH").into_iter().flat_map(std::env::split_paths) {
        python::show_import_folder(toolchains.visibility(), &folder);
    }
}

/// Shows a path that one of the user's variables or settings gives to a toolchain.
pub(super) fn show_input(toolchains: &mut Toolchains<'_>, path: &Path) {
    let Some(real) = real_path_of(path) else { return };
    if toolchains.visibility().shows(&real) {
        toolchains.visibility().show(path);
    } else if real.is_dir() {
        user_files::show(toolchains.visibility(), path);
    } else if is_program(&real) {
        toolchains.show_program(path);
    } else {
        // Certificates are named like keys, and often kept among them.
        let text = tree::read_start(&real, CERTIFICATE_BYTES);
        if text.contains("PRIVATE KEY-----") {
            return;
        }
        if text.contains("CERTIFICATE-----") {
            toolchains.visibility().stand_in(path, text);
        } else if !secrets::is_named_like_secret(&name_of(&real)) {
            toolchains.visibility().show(path);
        }
    }
}
