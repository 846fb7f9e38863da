//! Shows the programs on `PATH`, and covers whatever else people keep in those folders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use protocol::Environment;

use super::programs::{OWN_SCRIPT_BYTES, is_on_windows_drive, is_program, script_text, stays_in_system};
use super::scripts::holds_login;
use super::toolchains::Toolchains;
use super::user_files;
use crate::tree::{children, name_of};
use crate::visibility::real_path_of;
use crate::word_list::list_has;

/// Each program in a folder that cannot be shown whole is a mount of its own.
const MAX_SINGLE_PROGRAMS: usize = 100;
/// The names of the folders in which people keep their own scripts.
const OWN_FOLDERS: &str = "bin .bin sbin scripts .scripts";

pub(super) fn show(toolchains: &mut Toolchains<'_>, env: &Environment, checkout: &Path) {
    let mut searched = BTreeSet::new();
    for folder in std::env::split_paths(env.get("PATH").unwrap_or_default()) {
        let Some(real) = real_path_of(&folder).filter(|real| !is_on_windows_drive(real)) else { continue };
        if toolchains.visibility().is_hidden(&real) {
            continue;
        }
        toolchains.visibility().follow(&folder);
        if !real.starts_with(checkout) && searched.insert(real.clone()) {
            show_programs_in(toolchains, env, &real);
        }
    }
}

fn show_programs_in(toolchains: &mut Toolchains<'_>, env: &Environment, folder: &Path) {
    if toolchains.visibility().is_broad(folder) {
        let programs = children(folder).filter(|path| is_program(path) && !name_of(path).starts_with('.'));
        programs.take(MAX_SINGLE_PROGRAMS).for_each(|program| toolchains.show_program(&program));
        return;
    }
    let is_systems = ["/usr/bin", "/usr/sbin", "/bin", "/sbin"].iter().any(|system| folder == Path::new(system));
    if folder.starts_with("/nix/store") {
        return;
    }
    if !is_systems {
        toolchains.show_installation_around(folder);
    }
    if folder.ends_with("shims") {
        return;
    }
    let is_own = toolchains.is_own(folder);
    if is_own {
        toolchains.add_own_folder(folder);
    }
    if !is_systems && toolchains.visibility().show(folder).is_none() {
        return;
    }
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
            let link = entry.path();
            if !(is_systems && stays_in_system(&link)) {
                toolchains.show_program(&link);
            }
        } else if !is_systems {
            inspect(toolchains, entry.path());
        }
    }
    if is_own && list_has(OWN_FOLDERS, &name_of(folder)) {
        cover_all_but_programs(toolchains, env, folder);
    }
}

/// Covers the other files in a folder of scripts. A file that a script names stays unless it holds a login, and so does
/// an unpacked toolchain.
fn cover_all_but_programs(toolchains: &mut Toolchains<'_>, env: &Environment, folder: &Path) {
    let entries = children(folder).filter(|path| !path.is_symlink());
    let (programs, others): (Vec<_>, Vec<_>) = entries.partition(|path| is_program(path));
    if others.is_empty() {
        return;
    }
    let scripts: Vec<String> = programs.iter().map(|program| script_text(program, OWN_SCRIPT_BYTES)).collect();
    let shown = scripts.iter().filter(|script| !holds_login(script));
    let words: BTreeSet<&str> = shown
        .flat_map(|script| script.split(|character: char| !character.is_alphanumeric() && !"._-".contains(character)))
        .collect();
    for path in others {
        let name = name_of(&path);
        let is_used = words.contains(name.trim_end_matches(".py"))
            || words.contains(name.as_str())
            || name.split('.').skip(1).any(|extension| list_has("so dylib dll jar", extension))
            || ["bin", "lib"].iter().any(|part| path.join(part).is_dir())
            || toolchains.has_seen_below(&path)
            || env.iter().any(|(_, value)| value.to_string_lossy().contains(&*path.to_string_lossy()));
        if !is_used || holds_login(&script_text(&path, OWN_SCRIPT_BYTES)) {
            toolchains.visibility().cover(path);
        }
    }
}

/// People keep more than programs in a folder on `PATH`.
fn inspect(toolchains: &mut Toolchains<'_>, real: PathBuf) {
    if is_program(&real) {
        toolchains.show_program(&real);
    } else if user_files::is_private(&real) || real.ends_with(".git") {
        toolchains.visibility().cover(real);
    }
}
