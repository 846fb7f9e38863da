//! Shows a program or a toolchain with all that it needs to run: its libraries, and what its scripts start.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use protocol::Environment;

use super::places::{INSTALLED, TOPS};
use super::programs::{OWN_SCRIPT_BYTES, handed_over_to, is_program, script_text};
use super::scripts::{holds_login, sets_secret};
use super::{python, toolchain_logins, user_files};
use crate::tree::{children, name_of};
use crate::user_folders::usual_place;
use crate::visibility::{Visibility, real_path_of};
use crate::word_list::list_has;

/// A folder that has any of these is one toolchain as a whole.
const MARKS: &str = "pyvenv.cfg conda-meta pkg/tool lib/jvm.cfg Cellar bin/cache/dart-sdk";
/// The folders that are shown beside any other `bin`, whose parent may also hold the user's own files.
const PARTS: &str = "lib lib32 lib64 libexec include share boot conf jre";
/// The folders that are shown beside a `bin` in the home folder or `~/.local`, whose `share` holds the data of every
/// program.
const PARTS_IN_A_HOME: &str = "lib lib64 libexec include";
const SCRIPT_BYTES: u64 = 8 << 10;

pub(super) struct Toolchains<'a> {
    visibility: &'a mut Visibility,
    env: &'a Environment,
    checkout: &'a Path,
    /// The real paths of the programs and folders that were looked into, since links and scripts can go in circles.
    seen: BTreeSet<PathBuf>,
    /// The folders on `PATH` that are in a home and part of no toolchain.
    own_folders: BTreeSet<PathBuf>,
}

impl<'a> Toolchains<'a> {
    pub(super) fn new(visibility: &'a mut Visibility, env: &'a Environment, checkout: &'a Path) -> Self {
        Self { visibility, env, checkout, seen: BTreeSet::new(), own_folders: BTreeSet::new() }
    }

    pub(super) fn visibility(&mut self) -> &mut Visibility {
        self.visibility
    }

    pub(super) fn add_own_folder(&mut self, folder: &Path) {
        self.own_folders.insert(folder.to_owned());
    }

    /// Whether a program or a toolchain at or below this real path was looked into.
    pub(super) fn has_seen_below(&self, real: &Path) -> bool {
        self.seen.iter().any(|seen| seen.starts_with(real))
    }

    /// Shows what version managers have installed, and the toolchains that variables name.
    pub(super) fn show_installed(&mut self) {
        for (variable, usual) in INSTALLED {
            if let Some(top) = self.env.get(variable).map(PathBuf::from).or_else(|| usual_place(self.env, usual)) {
                self.show_whole(&top);
            }
        }
        let env = self.env;
        for top in TOPS.split(' ').filter_map(|name| env.get(name)) {
            self.show_whole(Path::new(top));
        }
        let user_base = self.env.get("PYTHONUSERBASE").map(PathBuf::from).or_else(|| usual_place(self.env, ".local"));
        for prefix in user_base.into_iter().chain(["/usr/local".into()]) {
            python::show_packages(self.visibility, &prefix);
        }
        if let Some(home) = self.visibility.user_folders.account_home.clone() {
            self.visibility.show(&home.join(".m2/repository"));
        }
    }

    /// Does nothing unless the folder is a virtual environment or one of conda's.
    pub(super) fn show_interpreter_of(&mut self, environment: &Path) {
        if python::is_environment(environment) {
            self.show_program(&environment.join("bin/python"));
            if let Some(base) = python::base_interpreter(environment) {
                self.show_program(&base);
            }
            python::show_packages(self.visibility, environment);
        }
    }

    /// Whether the user seems to have put this path in a home by hand: no toolchain has made it visible.
    pub(super) fn is_own(&self, real: &Path) -> bool {
        let is_in_home = self.visibility.user_folders.homes().iter().any(|home| real.starts_with(home));
        let is_in_own_folder = real.parent().is_some_and(|folder| self.own_folders.contains(folder));
        is_in_own_folder || (is_in_home && !self.visibility.shows(real))
    }

    /// Shows a program with its libraries, and whatever it hands over to if it is a script.
    pub(super) fn show_program(&mut self, path: &Path) {
        let Some(real) = real_path_of(path).filter(|real| is_program(real)) else { return };
        if real != path {
            self.visibility.follow(path);
        }
        if !self.seen.insert(real.clone()) || real.starts_with("/usr/bin") {
            return;
        }
        let is_own = self.is_own(&real);
        let script = script_text(&real, if is_own { OWN_SCRIPT_BYTES } else { SCRIPT_BYTES });
        if script.lines().any(sets_secret) || (is_own && holds_login(&script)) {
            self.visibility.cover(real);
            return;
        }
        if !self.visibility.shows(&real) && self.visibility.show(&real).is_some() {
            self.show_libraries_of(&real);
        }
        for next in handed_over_to(&script, self.env) {
            self.show_program(&next);
            // A link in a virtual environment starts the base interpreter, but with that environment's packages.
            if let Some(environment) = next.ancestors().nth(2).filter(|above| above.join("pyvenv.cfg").is_file()) {
                self.show_whole(environment);
            }
        }
    }

    fn show_libraries_of(&mut self, program: &Path) {
        let Some(folder) = program.parent() else { return };
        if let Some(modules) = folder.ancestors().filter(|above| above.ends_with("node_modules")).last() {
            self.visibility.show(modules);
        } else if let Some(package) = folder.ancestors().take(2).find(|above| above.join("package.json").is_file()) {
            user_files::show_package(self.visibility, package);
        } else if folder.ends_with("bin") {
            self.show_installation_around(folder);
        } else {
            self.visibility.show(&folder.join("lib"));
        }
    }

    /// Programs find their libraries beside their own folder.
    pub(super) fn show_installation_around(&mut self, folder: &Path) {
        let Some(top) = folder.parent() else { return };
        let has = |name: &str| top.join(name).exists();
        if folder.ends_with("node_modules/.bin") {
            self.visibility.show(top);
        } else if folder.ends_with("shims") {
            self.visibility.show(folder);
            if has("versions") || has("installs") {
                self.show_whole(top);
            }
        } else if !list_has("bin sbin condabin", &name_of(folder)) {
            toolchain_logins::hide(self.visibility, folder);
        } else if MARKS.split(' ').any(has) {
            self.show_whole(top);
        } else {
            self.show_parts(top, folder);
        }
    }

    fn show_parts(&mut self, top: &Path, programs: &Path) {
        if self.visibility.is_broad(top) {
            for part in PARTS_IN_A_HOME.split(' ') {
                self.visibility.show(&top.join(part));
            }
            return;
        }
        let is_project = top.join(".git").exists();
        for part in children(top) {
            let name = name_of(&part);
            // A cross compiler has a folder that is named after its target.
            if list_has(PARTS, &name) || name.contains("-linux-") || name.contains("-none-") {
                if is_project {
                    user_files::show(self.visibility, &part);
                } else {
                    self.visibility.show(&part);
                }
            }
        }
        if top.join("lib").is_dir() && !is_project {
            self.visibility.show(programs);
            python::show_packages(self.visibility, top);
        }
        toolchain_logins::hide(self.visibility, top);
    }

    pub(super) fn show_whole(&mut self, top: &Path) {
        let Some(real) = self.visibility.show(top) else { return };
        if !self.seen.insert(real.clone()) {
            return;
        }
        for child in children(&real).filter(|child| user_files::is_private(child)) {
            self.visibility.cover(child);
        }
        toolchain_logins::hide(self.visibility, &real);
        for environment in children(&real.join("envs")) {
            toolchain_logins::hide(self.visibility, &environment);
        }
        self.show_interpreter_of(&real);
        for version in python::chosen_versions(&real, self.checkout, self.env) {
            self.visibility.show(&version);
            python::show_packages(self.visibility, &version);
        }
    }
}
