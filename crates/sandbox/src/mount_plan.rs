//! Turns the visibility policy into a table of mounts, for bubblewrap or a container.

use std::io;
use std::path::{Path, PathBuf};

use protocol::Environment;

use crate::caches::{CACHES, Cache};
use crate::home::{self, PrivateHomes};
use crate::host_mounts::HostMounts;
use crate::layout::{Layout, Substitute};
use crate::mount_points::{CONTROL, EXCHANGE, HOME, NEW_CACHES, RUNTIME, object_path};
use crate::mounts::{Mount, Mounts};
use crate::provision::Provision;
use crate::state::State;
use crate::user_folders::{self, real_path};
use crate::visibility::{Visibility, real_path_of};
use crate::{settings, system_folders, tree};

const NIX_STATE: &str = "/nix/var/nix";

/// How commands get a private version of a folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layering {
    Overlays,
    Copies,
}

pub(crate) struct MountPlan<'a> {
    pub(crate) layout: &'a Layout,
    pub(crate) state: &'a State,
    pub(crate) env: &'a Environment,
    pub(crate) provision: &'a Provision,
    pub(crate) layering: Layering,
}

impl MountPlan<'_> {
    /// The mounts, and `variables` with those that point into them.
    pub(crate) fn build(
        &self,
        visibility: &mut Visibility,
        variables: Environment,
    ) -> io::Result<(Mounts, Environment)> {
        let homes = PrivateHomes::make(visibility, self.env, self.layout, self.state)?;
        self.complete(visibility);
        let mut mounts = Mounts::default();
        self.reveal(&mut mounts, visibility)?;
        mounts.add("/run", Mount::Empty);
        // These folders are on disk, because a tmpfs would take memory that no process is charged for.
        for (place, name) in [("/tmp", "tmp"), ("/var/tmp", "var-tmp")] {
            if let Ok(place) = Path::new(place).canonicalize() {
                mounts.add(place, Mount::Writable(self.state.session(name)?));
            }
        }
        self.own_folders(&mut mounts)?;
        let variables = self.home(&mut mounts, &homes, variables)?;
        let variables = self.caches(&mut mounts, visibility, &homes, variables)?;
        self.downloads(&mut mounts)?;
        self.cargo_workspace(&mut mounts, visibility)?;
        self.cover(&mut mounts, visibility)?;
        if !self.layout.network {
            self.own_host_name(&mut mounts)?;
        }
        self.layout.services.mount(&mut mounts);
        mounts.add(&self.layout.checkout, Mount::Worktree(self.layout.worktree.clone()));
        self.layers(&mut mounts)?;
        Ok((mounts, variables.with("TMPDIR", "/tmp")))
    }

    /// Builds the mounts of a container, which has the image's files in place of the host's. Every mount is a plain
    /// bind.
    pub(crate) fn build_on_image(&self, mut variables: Environment) -> io::Result<(Mounts, Environment)> {
        let mut mounts = Mounts::default();
        self.own_folders(&mut mounts)?;
        let home = self.state.session("homes/spare")?;
        if self.layout.network {
            for (place, text) in settings::for_image(self.env) {
                tree::write_within(&home, place, &text)?;
            }
        }
        mounts.add(HOME, Mount::Writable(home));
        for cache in CACHES.iter().filter(|cache| !cache.usual.is_empty()) {
            let place = Path::new(HOME).join(cache.usual);
            mounts.add(&place, self.private_cache(cache, &place)?);
        }
        let supplied: Vec<_> = self.layout.downloads.iter().chain(self.layout.outer_substitutes()).collect();
        for cache in &CACHES {
            // The image keeps its caches elsewhere, so its tools have to be sent here.
            if let Some(place) = cache.holding(&supplied, self.env) {
                mounts.add(&place, Mount::Writable(self.state.lasting("caches", &place)?));
                variables = variables.with(cache.variable, place);
            }
        }
        self.downloads(&mut mounts)?;
        self.layout.services.mount_on_image(&mut mounts);
        mounts.add(&self.layout.checkout, Mount::Worktree(self.layout.worktree.clone()));
        self.layers(&mut mounts)?;
        let variables = self.with_git_settings(variables)?;
        Ok((mounts, variables.with("HOME", HOME).with("TMPDIR", "/tmp")))
    }

    /// Sends git to a harmless version of the user's settings.
    fn with_git_settings(&self, variables: Environment) -> io::Result<Environment> {
        fs_err::write(self.state.session("control")?.join(".gitconfig"), settings::for_git(self.env))?;
        Ok(variables.with("GIT_CONFIG_GLOBAL", Path::new(CONTROL).join(".gitconfig")))
    }

    /// Puts the throwaway folders at the paths of the user's own.
    fn home(&self, mounts: &mut Mounts, homes: &PrivateHomes, mut variables: Environment) -> io::Result<Environment> {
        for (users, private) in &homes.folders {
            mounts.add(users, Mount::Writable(private.clone()));
        }
        if homes.is_spare {
            mounts.add(HOME, Mount::Writable(homes.home.clone()));
            variables = variables.with("HOME", HOME);
        }
        if self.env.get("XDG_RUNTIME_DIR").is_some() {
            mounts.add(RUNTIME, Mount::Writable(home::runtime_folder(self.state)?));
            variables = variables.with("XDG_RUNTIME_DIR", RUNTIME);
        }
        if real_path(self.env, "GIT_CONFIG_GLOBAL").is_some_and(|file| file.is_file()) {
            variables = self.with_git_settings(variables)?;
        }
        Ok(variables)
    }

    /// Tests serve on the machine's name, whose usual address the sandbox does not have.
    fn own_host_name(&self, mounts: &mut Mounts) -> io::Result<()> {
        let Ok(name) = fs_err::read_to_string("/proc/sys/kernel/hostname") else { return Ok(()) };
        let Ok(hosts) = Path::new("/etc/hosts").canonicalize() else { return Ok(()) };
        let Ok(known) = fs_err::read_to_string(&hosts) else { return Ok(()) };
        let name = name.trim();
        let is_local = |line: &str| line.starts_with("127.") && line.split_whitespace().any(|word| word == name);
        if !known.lines().any(is_local) {
            let file = self.state.session("stand-ins")?.join("hosts");
            fs_err::write(&file, format!("127.0.1.1 {name}\n{known}"))?;
            mounts.add(hosts, Mount::HideFile(file));
        }
        Ok(())
    }

    fn own_folders(&self, mounts: &mut Mounts) -> io::Result<()> {
        mounts.add(CONTROL, Mount::ReadOnly(self.state.session("control")?));
        mounts.add(EXCHANGE, Mount::Writable(self.state.session("exchange")?));
        for (index, objects) in self.layout.objects.iter().enumerate().filter(|(_, objects)| objects.is_dir()) {
            mounts.add(object_path(index), Mount::ReadOnly(objects.clone()));
        }
        Ok(())
    }

    /// Shows and covers what only this kind of sandbox has to.
    fn complete(&self, visibility: &mut Visibility) {
        for cache in &CACHES {
            cache.show(visibility, self.env, self.has_overlay_for(cache));
            if let Some(place) = cache.place(self.env).filter(|place| place.is_dir()) {
                visibility.follow(&place);
            }
        }
        if self.layout.network {
            // This file is often a link into /run.
            visibility.show(Path::new("/etc/resolv.conf"));
        }
        // The Nix daemon would build and fetch for a command, outside the sandbox. One that restarts makes a new socket.
        for state in [NIX_STATE].into_iter().chain(self.env.get("NIX_STATE_DIR")) {
            if let Some(folder) = real_path_of(&Path::new(state).join("daemon-socket")) {
                visibility.cover(folder);
            }
        }
    }

    fn has_overlay_for(&self, cache: &Cache) -> bool {
        let Some(real) = cache.place(self.env).and_then(|place| real_path_of(&place)) else { return false };
        // An overlay cannot keep its upper layer inside its lower one.
        self.layering == Layering::Overlays && !self.state.root().starts_with(real)
    }

    /// A read-only mount does not stop a connection to a socket that is made later, and an overlay does.
    fn reveal(&self, mounts: &mut Mounts, visibility: &Visibility) -> io::Result<()> {
        let home = real_path(self.env, "HOME").filter(|home| !user_folders::is_common(home));
        let host_mounts = if self.layering == Layering::Overlays { HostMounts::find() } else { HostMounts::default() };
        let empty = self.state.session("empty")?;
        let read_only = |real: &Path| {
            // An overlay cannot have one layer within another.
            let is_sealed = !system_folders::is_system_folder(real)
                && !empty.starts_with(real)
                && host_mounts.accepts_overlay(real);
            if is_sealed { Mount::Sealed(empty.clone()) } else { Mount::Reveal }
        };
        for real in visibility.outermost() {
            // Toolchains in a home expect to write there.
            let is_written =
                home.as_ref().is_some_and(|home| real.starts_with(home)) && host_mounts.accepts_overlay(real);
            mounts.add(real, if is_written { Mount::Throwaway } else { read_only(real) });
        }
        for real in visibility.named() {
            mounts.add(real, read_only(real));
        }
        for (place, target) in visibility.links() {
            mounts.add(place, Mount::Link(target.clone()));
        }
        Ok(())
    }

    /// Cargo writes its lock file and its builds at the top of the workspace that the checkout is a member of.
    fn cargo_workspace(&self, mounts: &mut Mounts, visibility: &Visibility) -> io::Result<()> {
        let Some(top) = visibility.cargo_workspace.as_ref().filter(|top| !visibility.shows(top)) else { return Ok(()) };
        if mounts.private_folder_of(&top.join("Cargo.lock")).is_none() {
            mounts.add(top, Mount::Writable(self.state.fresh("workspaces", top)?));
        }
        let target = top.join("target");
        mounts.add(&target, Mount::Writable(self.state.lasting("caches", &target)?));
        Ok(())
    }

    fn caches(
        &self,
        mounts: &mut Mounts,
        visibility: &Visibility,
        homes: &PrivateHomes,
        mut variables: Environment,
    ) -> io::Result<Environment> {
        let new_caches = self.state.lasting("caches", Path::new(NEW_CACHES))?;
        mounts.add(NEW_CACHES, Mount::Writable(new_caches.clone()));
        for cache in &CACHES {
            let Some(place) = cache.place(self.env).filter(|place| !place.starts_with(&self.layout.checkout)) else {
                continue;
            };
            let is_usable = |real: &PathBuf| {
                real.is_dir() && !visibility.is_hidden(real) && !(cache.is_single() && visibility.is_broad(real))
            };
            let Some(real) = real_path_of(&place).filter(is_usable) else {
                if let Some(usual) = self.room_in_home(cache, homes) {
                    mounts.add(&usual, self.private_cache(cache, &usual)?);
                } else if !cache.variable.is_empty() {
                    // A cache that the tool made for itself would not outlast the sandbox.
                    cache.clear_project_caches(&new_caches.join(cache.variable))?;
                    variables = variables.with(cache.variable, Path::new(NEW_CACHES).join(cache.variable));
                }
                continue;
            };
            // Some people make their home their `GOPATH`. It is private and writable already.
            if user_folders::is_common(&real) || real_path(self.env, "HOME").is_some_and(|home| home.starts_with(&real))
            {
                continue;
            }
            if self.has_overlay_for(cache) {
                cache.clear_project_caches(&self.state.lasting("upper", &real)?)?;
                self.state.white_out_all_but(&real, &visibility.below(&real).collect::<Vec<_>>())?;
                mounts.add(&real, self.overlay(&real)?);
            } else {
                mounts.add(&real, self.private_cache(cache, &real)?);
                cache.copy_records(&real, &self.state.lasting("caches", &real)?)?;
                // A folder around the cache may be visible, and is now covered here.
                for part in cache.essentials(&real).filter(|part| visibility.shows(&real) && !part.is_symlink()) {
                    mounts.add(part, Mount::Reveal);
                }
            }
        }
        Ok(variables)
    }

    /// The place for a `~/.cache` that the user does not have. A variable would mislead tests that set their own `HOME`.
    fn room_in_home(&self, cache: &Cache, homes: &PrivateHomes) -> Option<PathBuf> {
        let place = real_path(self.env, "HOME")?.join(cache.usual);
        let is_vacant =
            cache.is_shared() && self.env.get(cache.variable).is_none() && place.symlink_metadata().is_err();
        (is_vacant && !homes.is_spare).then_some(place)
    }

    fn private_cache(&self, cache: &Cache, place: &Path) -> io::Result<Mount> {
        let private = self.state.lasting("caches", place)?;
        cache.clear_project_caches(&private)?;
        Ok(Mount::Writable(private))
    }

    /// Mounts the folders that installers fill in the toolchains' caches.
    fn downloads(&self, mounts: &mut Mounts) -> io::Result<()> {
        for Substitute { place, source } in &self.layout.downloads {
            mounts.replace(place, Mount::Writable(source.clone()));
        }
        for Substitute { place, source } in self.layout.outer_substitutes() {
            let mount = match self.layering {
                Layering::Overlays => self.overlay(source)?,
                // The installer has unpacked all that a build needs.
                Layering::Copies => Mount::ReadOnly(source.clone()),
            };
            mounts.replace(place, mount);
        }
        Ok(())
    }

    fn cover(&self, mounts: &mut Mounts, visibility: &Visibility) -> io::Result<()> {
        let stand_ins = self.state.session("stand-ins")?;
        let empty = stand_ins.join("empty");
        fs_err::write(&empty, "")?;
        for place in visibility.covered() {
            mounts.add(place, if place.is_dir() { Mount::HideFolder } else { Mount::HideFile(empty.clone()) });
        }
        for (index, stand_in) in visibility.stand_ins().enumerate() {
            // A plain file costs no mount, and its program can change it.
            if let Some((folder, relative)) = mounts.private_folder_of(&stand_in.real) {
                tree::write_within(folder, relative, &stand_in.text)?;
            } else {
                let file = stand_ins.join(index.to_string());
                fs_err::write(&file, &stand_in.text)?;
                mounts.add(&stand_in.real, Mount::StandIn(file));
            }
        }
        Ok(())
    }

    fn layers(&self, mounts: &mut Mounts) -> io::Result<()> {
        let mut laid = Vec::new();
        for layer in &self.provision.layers {
            let entry = self.layout.worktree.join(&layer.relative);
            if layer.place.starts_with(&self.layout.checkout) {
                fs_err::create_dir_all(&entry)?;
            } else if !entry.is_symlink() {
                tree::prepare_path(&entry)?;
                fs_err::os::unix::fs::symlink(&layer.source, &entry)?;
            }
            // Two links can lead to one folder.
            if !laid.contains(&&layer.source) {
                laid.push(&layer.source);
                let mount = match self.layering {
                    Layering::Overlays => {
                        self.state.white_out(&layer.source, &layer.unwanted())?;
                        self.overlay(&layer.source)?
                    }
                    Layering::Copies => Mount::Writable(self.state.copy_of(&layer.source)),
                };
                mounts.add(&layer.place, mount);
            }
        }
        Ok(())
    }

    fn overlay(&self, source: &Path) -> io::Result<Mount> {
        Ok(Mount::Overlay {
            lower: source.to_owned(),
            upper: self.state.lasting("upper", source)?,
            work: self.state.lasting("work", source)?,
        })
    }
}
