//! What commands see under bubblewrap or in a container: the policy, as a table of mounts.

use std::io;
use std::path::{Path, PathBuf};

use protocol::Environment;

use crate::caches::{CACHES, Cache};
use crate::furnish::{self, Furnishing};
use crate::home::{self, Replica};
use crate::layout::{Layout, Substitute};
use crate::mounts::{Mount, Mounts};
use crate::secrets;
use crate::state::State;

// These lie directly in /run because a mount point cannot be renamed, while a folder above it could be.
pub(crate) const CONTROL: &str = "/run/devagent-control";
pub(crate) const EXCHANGE: &str = "/run/devagent-exchange";
pub(crate) const NEW_CACHES: &str = "/run/devagent-caches";
const HOME: &str = "/run/devagent-home";
const RUNTIME: &str = "/run/devagent-runtime";
const NIX_STATE: &str = "/nix/var/nix";

/// Variables that name folders which toolchains need.
const TOOLCHAINS: &str = "PATH HOME VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYTHONPATH RUSTUP_HOME NVM_DIR NODE_PATH \
                          JAVA_HOME GOROOT GOMODCACHE LD_LIBRARY_PATH";

pub(crate) fn object_path(index: usize) -> PathBuf {
    format!("/run/devagent-objects-{index}").into()
}

/// How commands get a private version of a folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layering {
    Overlays,
    Copies,
}

pub(crate) struct View<'a> {
    pub(crate) layout: &'a Layout,
    pub(crate) state: &'a State,
    pub(crate) env: &'a Environment,
    pub(crate) hidden: &'a [PathBuf],
    pub(crate) furnishing: &'a Furnishing,
    pub(crate) layering: Layering,
}

impl View<'_> {
    /// The mounts, and `variables` with those that point into them.
    pub(crate) fn build(&self, variables: Environment) -> io::Result<(Mounts, Environment)> {
        let mut mounts = Mounts::default();
        mounts.add("/run", Mount::Empty);
        // On disk, because a tmpfs would take memory that no process answers for.
        for (place, name) in [("/tmp", "tmp"), ("/var/tmp", "var-tmp")] {
            if let Ok(place) = Path::new(place).canonicalize() {
                mounts.add(place, Mount::Writable(self.state.session(name)?));
            }
        }
        self.own_folders(&mut mounts)?;
        self.toolchains(&mut mounts);
        let variables = self.home(&mut mounts, variables)?;
        let variables = self.caches(&mut mounts, variables)?;
        self.downloads(&mut mounts)?;
        self.hide(&mut mounts)?;
        self.hide_nix_daemon(&mut mounts);
        if self.layout.network {
            // It often links into /run.
            self.reveal(&mut mounts, Path::new("/etc/resolv.conf"));
        } else {
            self.own_host_name(&mut mounts)?;
        }
        self.layout.services.mount(&mut mounts);
        mounts.add(&self.layout.checkout, Mount::Worktree(self.layout.worktree.clone()));
        self.layers(&mut mounts)?;
        Ok((mounts, variables.with("TMPDIR", "/tmp")))
    }

    /// The same for a container, which has the image's files in place of the host's. Every mount is a plain bind.
    pub(crate) fn build_on_image(&self, mut variables: Environment) -> io::Result<(Mounts, Environment)> {
        let mut mounts = Mounts::default();
        self.own_folders(&mut mounts)?;
        mounts.add(HOME, Mount::Writable(self.state.session("homes/spare")?));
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
        Ok((mounts, variables.with("HOME", HOME)))
    }

    /// Sends git to a harmless version of the user's settings.
    fn with_git_settings(&self, variables: Environment) -> io::Result<Environment> {
        fs_err::write(self.state.session("control")?.join(".gitconfig"), secrets::global_git_settings(self.env))?;
        Ok(variables.with("GIT_CONFIG_GLOBAL", Path::new(CONTROL).join(".gitconfig")))
    }

    /// Lets commands write in the user's folders, at their usual paths, for as long as the sandbox lasts.
    fn home(&self, mounts: &mut Mounts, mut variables: Environment) -> io::Result<Environment> {
        for folder in home::folders(self.env, self.layout, self.hidden) {
            if self.layering == Layering::Overlays && !home::holds_mounts(&folder) {
                mounts.add(folder, Mount::Throwaway);
                continue;
            }
            let replica = Replica::make(&folder, Vec::new(), self.env, self.layout, self.state, self.hidden)?;
            for opened in &replica.opened {
                mounts.keep_private(opened);
            }
            for entry in &replica.uncopied {
                self.reveal(mounts, entry);
            }
            mounts.add(folder, Mount::Writable(replica.path));
        }
        if home::real_path(self.env, "HOME").is_none_or(|real| real.parent().is_none()) {
            mounts.add(HOME, Mount::Writable(self.state.session("homes/spare")?));
            variables = variables.with("HOME", HOME);
        }
        if self.env.get("XDG_RUNTIME_DIR").is_some() {
            mounts.add(RUNTIME, Mount::Writable(home::runtime_folder(self.state)?));
            variables = variables.with("XDG_RUNTIME_DIR", RUNTIME);
        }
        if home::real_path(self.env, "GIT_CONFIG_GLOBAL").is_some_and(|file| file.is_file()) {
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

    fn toolchains(&self, mounts: &mut Mounts) {
        let named = TOOLCHAINS.split(' ').filter_map(|name| self.env.get(name)).flat_map(std::env::split_paths);
        let environments = self.furnishing.layers.iter().map(|layer| layer.source.clone());
        let pythons = environments
            .chain(self.env.get("VIRTUAL_ENV").map(PathBuf::from))
            .filter_map(|venv| Some(venv.join("bin/python").canonicalize().ok()?.parent()?.to_owned()));
        for folder in named.chain(pythons).chain(self.furnishing.linked.iter().cloned()) {
            // Programs find their libraries beside their own folder.
            if let Some(prefix) = folder.parent().filter(|_| folder.ends_with("bin") || folder.ends_with("shims")) {
                self.reveal(mounts, prefix);
            }
            self.reveal(mounts, &folder);
        }
    }

    fn reveal(&self, mounts: &mut Mounts, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        // The runtime folder holds the sockets of the user's session.
        let is_runtime = real.parent() == Some(Path::new("/run/user"));
        if is_runtime || self.is_hidden(&real) || real.starts_with(&self.layout.checkout) {
            return;
        }
        if path != real && path.is_absolute() && !path.iter().any(|part| part == "..") {
            mounts.add(path.components().collect::<PathBuf>(), Mount::Reveal(real.clone()));
        }
        mounts.add(real.clone(), Mount::Reveal(real));
    }

    fn is_hidden(&self, real: &Path) -> bool {
        self.hidden.iter().any(|place| real.starts_with(place))
    }

    fn caches(&self, mounts: &mut Mounts, mut variables: Environment) -> io::Result<Environment> {
        let new_caches = self.state.lasting("caches", Path::new(NEW_CACHES))?;
        mounts.add(NEW_CACHES, Mount::Writable(new_caches.clone()));
        for cache in &CACHES {
            let Some(place) = cache.place(self.env).filter(|it| !it.starts_with(&self.layout.checkout)) else {
                continue;
            };
            let Some(real) = place.canonicalize().ok().filter(|real| real.is_dir() && !self.is_hidden(real)) else {
                if let Some(usual) = self.room_in_home(cache) {
                    mounts.add(&usual, self.private_cache(cache, &usual)?);
                } else if !cache.variable.is_empty() {
                    // A cache that the tool made for itself would not outlast the sandbox.
                    cache.forget_projects(&new_caches.join(cache.variable))?;
                    variables = variables.with(cache.variable, Path::new(NEW_CACHES).join(cache.variable));
                }
                continue;
            };
            self.reveal(mounts, &place);
            // An overlay cannot keep its upper layer inside its lower one.
            if self.layering == Layering::Overlays && !self.state.root().starts_with(&real) {
                cache.forget_projects(&self.state.lasting("upper", &real)?)?;
                mounts.add(&real, self.overlay(&real)?);
            } else {
                mounts.add(&real, self.private_cache(cache, &real)?);
                cache.essentials(&real).for_each(|part| self.reveal(mounts, &part));
            }
        }
        Ok(variables)
    }

    /// The place for a `~/.cache` that the user does not have. A variable would mislead tests that set their own `HOME`.
    fn room_in_home(&self, cache: &Cache) -> Option<PathBuf> {
        let home = home::real_path(self.env, "HOME")?;
        let place = home.join(cache.usual);
        let is_vacant =
            cache.is_shared() && self.env.get(cache.variable).is_none() && place.symlink_metadata().is_err();
        (is_vacant && home::folders(self.env, self.layout, self.hidden).contains(&home)).then_some(place)
    }

    fn private_cache(&self, cache: &Cache, place: &Path) -> io::Result<Mount> {
        let private = self.state.lasting("caches", place)?;
        cache.forget_projects(&private)?;
        Ok(Mount::Writable(private))
    }

    /// What installers fetch into the toolchains' caches.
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

    fn hide(&self, mounts: &mut Mounts) -> io::Result<()> {
        let stand_ins = self.state.session("stand-ins")?;
        for (index, place) in self.hidden.iter().enumerate() {
            if place.is_dir() {
                mounts.add(place, Mount::HideFolder);
                continue;
            }
            let text = secrets::stand_in(place);
            let file = stand_ins.join(if text.is_empty() { "empty".into() } else { index.to_string() });
            fs_err::write(&file, text)?;
            mounts.add(place, Mount::HideFile(file));
        }
        Ok(())
    }

    /// It would build and fetch for a command, outside the sandbox. A socket among the services is mounted on top.
    fn hide_nix_daemon(&self, mounts: &mut Mounts) {
        // The folder, because a daemon that restarts makes a new socket.
        let states = [Path::new(NIX_STATE)].into_iter().chain(self.env.get("NIX_STATE_DIR").map(Path::new));
        for folder in states.filter_map(|state| state.join("daemon-socket").canonicalize().ok()) {
            if folder.is_dir() {
                mounts.add(folder, Mount::HideFolder);
            }
        }
    }

    fn layers(&self, mounts: &mut Mounts) -> io::Result<()> {
        let mut laid = Vec::new();
        for layer in &self.furnishing.layers {
            let entry = self.layout.worktree.join(&layer.relative);
            if layer.place.starts_with(&self.layout.checkout) {
                fs_err::create_dir_all(&entry)?;
            } else if !entry.is_symlink() {
                furnish::make_way(&entry)?;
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
