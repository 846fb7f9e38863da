//! Finds the toolchains that commands can start, and shows them without the credentials that lie beside them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use protocol::Environment;

use super::places::{INPUTS, INSTALLED, TOPS};
use super::programs::{handed_over_to, is_on_windows_drive, is_program, script_text, stays_in_system};
use super::scripts::{holds_login, sets_secret};
use super::{neighbours, python};
use crate::credentials::listed;
use crate::personal::usual_place;
use crate::settings;
use crate::sight::{Sight, real_path_of};
use crate::tree::{self, children, name_of};

/// Any of these in a folder shows that all of it is one toolchain.
const MARKS: &str = "pyvenv.cfg conda-meta pkg/tool lib/jvm.cfg Cellar bin/cache/dart-sdk";
/// What is shown beside the `bin` of any other folder, which may also hold the user's own files.
const PARTS: &str = "lib lib32 lib64 libexec include share boot conf jre";
/// What is shown beside a `bin` in the home folder or `~/.local`, whose `share` holds the data of every program.
const PARTS_IN_A_HOME: &str = "lib lib64 libexec include";
/// Files within a toolchain in which people put logins.
const SETTINGS_WITHIN: &str = ".git/config etc/npmrc pip.conf .condarc conf/settings.xml";
/// Files within a toolchain that hold the user's variables, or addresses with tokens.
const SECRETS_WITHIN: &str = "vars bin/postactivate conda-meta/state etc/conda/activate.d/env_vars.sh pkgs/urls \
                              pkgs/urls.txt .git/FETCH_HEAD corefx";
/// Each program in a folder that cannot be shown whole is a mount of its own.
const MOST_SINGLE_PROGRAMS: usize = 100;
/// The names of the folders in which people keep their own scripts.
const OWN_FOLDERS: &str = "bin .bin sbin scripts .scripts";
const SCRIPT_BYTES: u64 = 8 << 10;
const OWN_SCRIPT_BYTES: u64 = 64 << 10;
const CERTIFICATE_BYTES: u64 = 4 << 20;

pub(super) struct Toolchains<'a> {
    sight: &'a mut Sight,
    env: &'a Environment,
    checkout: &'a Path,
    /// The real paths of the programs and folders that were looked into, since links and scripts can go in circles.
    seen: BTreeSet<PathBuf>,
    /// The folders on `PATH` that are in a home and part of no toolchain.
    own_folders: BTreeSet<PathBuf>,
}

impl<'a> Toolchains<'a> {
    pub(super) fn new(sight: &'a mut Sight, env: &'a Environment, checkout: &'a Path) -> Self {
        Self { sight, env, checkout, seen: BTreeSet::new(), own_folders: BTreeSet::new() }
    }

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
            python::show_packages(self.sight, &prefix);
        }
        if let Some(home) = self.sight.personal.account_home.clone() {
            self.sight.show(&home.join(".m2/repository"));
        }
    }

    pub(super) fn show_search_path(&mut self) {
        let mut searched = BTreeSet::new();
        for folder in std::env::split_paths(self.env.get("PATH").unwrap_or_default()) {
            let Some(real) = real_path_of(&folder).filter(|real| !is_on_windows_drive(real)) else { continue };
            if self.sight.is_hidden(&real) {
                continue;
            }
            self.sight.follow(&folder);
            if !real.starts_with(self.checkout) && searched.insert(real.clone()) {
                self.show_programs_in(&real);
            }
        }
    }

    pub(super) fn show_inputs(&mut self) {
        let env = self.env;
        let mut paths = BTreeSet::new();
        for list in INPUTS.split(' ').filter_map(|name| env.get(name)) {
            let list = list.replace("file://", "");
            let items = list.split([':', ' ', ',', '|']).chain(list.split(':'));
            // What follows a scheme is the name of a host.
            paths.extend(items.filter(|item| !item.starts_with("//")).map(PathBuf::from));
        }
        for path in paths {
            self.show_input(&path);
        }
        for folder in env.get("PYTHONPATH").into_iter().flat_map(std::env::split_paths) {
            python::show_import_folder(self.sight, &folder);
        }
    }

    /// For a path that one of the user's variables or settings gives to a toolchain.
    pub(super) fn show_input(&mut self, path: &Path) {
        let Some(real) = real_path_of(path) else { return };
        if self.sight.shows(&real) {
            self.sight.show(path);
        } else if real.is_dir() {
            neighbours::show(self.sight, path);
        } else if is_program(&real) {
            self.show_program(path);
        } else {
            // Certificates are named like keys, and often kept among them.
            let text = tree::read_start(&real, CERTIFICATE_BYTES);
            if text.contains("PRIVATE KEY-----") {
                return;
            }
            if text.contains("CERTIFICATE-----") {
                self.sight.stand_in(path, text);
            } else if !secrets::is_named_like_secret(&name_of(&real)) {
                self.sight.show(path);
            }
        }
    }

    /// The environments in the checkout come with it, but their interpreters and editable installs do not.
    pub(super) fn show_project_environments(&mut self, ignored: &[PathBuf]) {
        let mut folders: BTreeSet<PathBuf> = children(self.checkout).collect();
        folders.extend(ignored.iter().map(|relative| self.checkout.join(relative)));
        for environment in python::managed_environments(self.checkout, self.env) {
            self.show_whole(&environment);
        }
        for folder in folders {
            // An ignored link is laid over as a whole. One that git tracks leads to the parts that are shown.
            if folder.is_symlink() && !ignored.iter().any(|relative| self.checkout.join(relative) == folder) {
                self.sight.show(&folder.join("pyvenv.cfg"));
            }
            for environment in python::environments_at(&folder) {
                self.show_interpreter_of(&environment);
            }
        }
    }

    /// For a path that the user or the gate names. A Python environment needs its interpreter, and may hold logins.
    pub(super) fn show_if_environment(&mut self, path: &Path) {
        if python::is_environment(path) {
            self.show_whole(path);
            self.show_interpreter_of(path);
        }
    }

    /// Does nothing unless the folder is a virtual environment or one of conda's.
    fn show_interpreter_of(&mut self, environment: &Path) {
        if python::is_environment(environment) {
            self.show_program(&environment.join("bin/python"));
            if let Some(base) = python::base_interpreter(environment) {
                self.show_program(&base);
            }
            python::show_packages(self.sight, environment);
        }
    }

    fn show_programs_in(&mut self, folder: &Path) {
        if self.sight.is_broad(folder) {
            let programs = children(folder).filter(|path| is_program(path) && !name_of(path).starts_with('.'));
            programs.take(MOST_SINGLE_PROGRAMS).for_each(|program| self.show_program(&program));
            return;
        }
        let is_systems = ["/usr/bin", "/usr/sbin", "/bin", "/sbin"].iter().any(|it| folder == Path::new(it));
        if folder.starts_with("/nix/store") {
            return;
        }
        if !is_systems {
            self.show_installation_around(folder);
        }
        if folder.ends_with("shims") {
            return;
        }
        let is_own = self.is_own(folder);
        if is_own {
            self.own_folders.insert(folder.to_owned());
        }
        if !is_systems && self.sight.show(folder).is_none() {
            return;
        }
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                let link = entry.path();
                if !(is_systems && stays_in_system(&link)) {
                    self.show_program(&link);
                }
            } else if !is_systems {
                self.inspect(entry.path());
            }
        }
        if is_own && listed(OWN_FOLDERS, &name_of(folder)) {
            self.cover_all_but_programs(folder);
        }
    }

    /// Whether the user put this in a home by hand, as far as can be told: no toolchain has brought it into sight.
    fn is_own(&self, real: &Path) -> bool {
        let is_in_home = self.sight.personal.homes().iter().any(|home| real.starts_with(home));
        let is_in_own_folder = real.parent().is_some_and(|folder| self.own_folders.contains(folder));
        is_in_own_folder || (is_in_home && !self.sight.shows(real))
    }

    /// What a script there names stays, unless it holds a login, and so does a toolchain that was unpacked there.
    fn cover_all_but_programs(&mut self, folder: &Path) {
        let entries = children(folder).filter(|path| !path.is_symlink());
        let (programs, others): (Vec<_>, Vec<_>) = entries.partition(|path| is_program(path));
        if others.is_empty() {
            return;
        }
        let scripts: Vec<String> = programs.iter().map(|program| script_text(program, OWN_SCRIPT_BYTES)).collect();
        let shown = scripts.iter().filter(|script| !holds_login(script));
        let words: BTreeSet<&str> =
            shown.flat_map(|script| script.split(|it: char| !it.is_alphanumeric() && !"._-".contains(it))).collect();
        for path in others {
            let name = name_of(&path);
            let is_used = words.contains(name.trim_end_matches(".py"))
                || words.contains(name.as_str())
                || name.split('.').skip(1).any(|extension| listed("so dylib dll jar", extension))
                || ["bin", "lib"].iter().any(|part| path.join(part).is_dir())
                || self.seen.iter().any(|program| program.starts_with(&path))
                || self.env.iter().any(|(_, value)| value.to_string_lossy().contains(&*path.to_string_lossy()));
            if !is_used || holds_login(&script_text(&path, OWN_SCRIPT_BYTES)) {
                self.sight.cover(path);
            }
        }
    }

    /// People keep more than programs in a folder on `PATH`.
    fn inspect(&mut self, real: PathBuf) {
        if is_program(&real) {
            self.show_program(&real);
        } else if neighbours::is_private(&real) || real.ends_with(".git") {
            self.sight.cover(real);
        }
    }

    /// Shows a program with its libraries, and whatever it hands over to if it is a script.
    fn show_program(&mut self, path: &Path) {
        let Some(real) = real_path_of(path).filter(|real| is_program(real)) else { return };
        if real != path {
            self.sight.follow(path);
        }
        if !self.seen.insert(real.clone()) || real.starts_with("/usr/bin") {
            return;
        }
        let is_own = self.is_own(&real);
        let script = script_text(&real, if is_own { OWN_SCRIPT_BYTES } else { SCRIPT_BYTES });
        if script.lines().any(sets_secret) || (is_own && holds_login(&script)) {
            self.sight.cover(real);
            return;
        }
        if !self.sight.shows(&real) && self.sight.show(&real).is_some() {
            self.show_libraries_of(&real);
        }
        for next in handed_over_to(&script, self.env) {
            self.show_program(&next);
            // A link in a virtual environment starts the base interpreter, but with that environment's packages.
            if let Some(environment) = next.ancestors().nth(2).filter(|it| it.join("pyvenv.cfg").is_file()) {
                self.show_whole(environment);
            }
        }
    }

    fn show_libraries_of(&mut self, program: &Path) {
        let Some(folder) = program.parent() else { return };
        if let Some(modules) = folder.ancestors().filter(|it| it.ends_with("node_modules")).last() {
            self.sight.show(modules);
        } else if let Some(package) = folder.ancestors().take(2).find(|it| it.join("package.json").is_file()) {
            neighbours::show_package(self.sight, package);
        } else if folder.ends_with("bin") {
            self.show_installation_around(folder);
        } else {
            self.sight.show(&folder.join("lib"));
        }
    }

    /// Programs find their libraries beside their own folder.
    fn show_installation_around(&mut self, folder: &Path) {
        let Some(top) = folder.parent() else { return };
        let has = |name: &str| top.join(name).exists();
        if folder.ends_with("node_modules/.bin") {
            self.sight.show(top);
        } else if folder.ends_with("shims") {
            self.sight.show(folder);
            if has("versions") || has("installs") {
                self.show_whole(top);
            }
        } else if !listed("bin sbin condabin", &name_of(folder)) {
            self.guard(folder);
        } else if MARKS.split(' ').any(has) {
            self.show_whole(top);
        } else {
            self.show_parts(top, folder);
        }
    }

    fn show_parts(&mut self, top: &Path, programs: &Path) {
        if self.sight.is_broad(top) {
            for part in PARTS_IN_A_HOME.split(' ') {
                self.sight.show(&top.join(part));
            }
            return;
        }
        let is_project = top.join(".git").exists();
        for part in children(top) {
            let name = name_of(&part);
            // A cross compiler has a folder that is named after its target.
            if listed(PARTS, &name) || name.contains("-linux-") || name.contains("-none-") {
                if is_project {
                    neighbours::show(self.sight, &part);
                } else {
                    self.sight.show(&part);
                }
            }
        }
        if top.join("lib").is_dir() && !is_project {
            self.sight.show(programs);
            python::show_packages(self.sight, top);
        }
        self.guard(top);
    }

    fn show_whole(&mut self, top: &Path) {
        let Some(real) = self.sight.show(top) else { return };
        if !self.seen.insert(real.clone()) {
            return;
        }
        for child in children(&real).filter(|child| neighbours::is_private(child)) {
            self.sight.cover(child);
        }
        self.guard(&real);
        for environment in children(&real.join("envs")) {
            self.guard(&environment);
        }
        self.show_interpreter_of(&real);
        for version in python::chosen_versions(&real, self.checkout, self.env) {
            self.sight.show(&version);
            python::show_packages(self.sight, &version);
        }
    }

    /// Takes out the logins that people put within a toolchain.
    fn guard(&mut self, top: &Path) {
        for file in SETTINGS_WITHIN.split(' ').map(|name| top.join(name)).filter(|file| file.is_file()) {
            settings::take_logins_out(self.sight, &file);
        }
        settings::take_lines_out(self.sight, &top.join("bin/activate"), sets_secret);
        for real in SECRETS_WITHIN.split(' ').filter_map(|name| real_path_of(&top.join(name))) {
            self.sight.cover(real);
        }
    }
}
