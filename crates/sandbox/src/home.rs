//! The throwaway home folder. It starts empty, commands may write in it, and what they write ends with the sandbox.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use protocol::Environment;

use crate::caches::CACHES;
use crate::layout::Layout;
use crate::needs::INSTALLED;
use crate::state::State;
use crate::tree::{self, Copier, Size};
use crate::user_folders::{self, XDG_FOLDERS, real_path, usual_place};
use crate::visibility::{Visibility, real_path_of};
use crate::{settings, system_folders};

/// The variables by which tools still find their folders in the user's `~/.cache` once `HOME` has moved.
const IN_CACHE: [(&str, &str); 9] = [
    ("GOCACHE", ".cache/go-build"),
    ("UV_CACHE_DIR", ".cache/uv"),
    ("POETRY_VIRTUALENVS_PATH", ".cache/pypoetry/virtualenvs"),
    ("PRE_COMMIT_HOME", ".cache/pre-commit"),
    ("COREPACK_HOME", ".cache/node/corepack"),
    ("PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright"),
    ("PUPPETEER_CACHE_DIR", ".cache/puppeteer"),
    ("CYPRESS_CACHE_FOLDER", ".cache/Cypress"),
    ("HF_HUB_CACHE", ".cache/huggingface/hub"),
];
/// The limit on a path that the user names and that is copied at every start.
const ONE_COPY: Size = Size { bytes: 64 << 20, entries: 2000 };

/// Private folders that take the place of the user's home, and of those XDG folders that lie outside it.
pub(crate) struct PrivateHomes {
    /// The real path of each of the user's folders, and the private one.
    pub(crate) folders: Vec<(PathBuf, PathBuf)>,
    /// The private home. It replaces no folder if the user has no home of their own.
    pub(crate) home: PathBuf,
    pub(crate) is_spare: bool,
}

impl PrivateHomes {
    pub(crate) fn make(
        visibility: &mut Visibility,
        env: &Environment,
        layout: &Layout,
        state: &State,
    ) -> io::Result<Self> {
        let mut this = Self { folders: Vec::new(), home: state.session("homes/spare")?, is_spare: true };
        let shared = XDG_FOLDERS.iter().filter_map(|(_, usual)| usual_place(env, usual));
        for folder in env.get("HOME").map(PathBuf::from).into_iter().chain(shared) {
            let Some(real) = real_path_of(&folder).filter(|real| real.is_dir()) else { continue };
            let is_systems = user_folders::is_common(&real) || system_folders::is_system_folder(&real);
            if is_systems || visibility.is_hidden(&real) || real.starts_with(&layout.checkout) {
                continue;
            }
            visibility.follow(&folder);
            match this.place_of(&real) {
                Some(place) => fs_err::create_dir_all(place)?,
                None => this.folders.push((real.clone(), state.fresh("homes", &real)?)),
            }
        }
        if let Some(home) = real_path(env, "HOME").and_then(|real| this.place_of(&real)) {
            this.home = home;
            this.is_spare = false;
        }
        if settings::git_file(env).is_some() {
            fs_err::write(this.home.join(".gitconfig"), settings::for_git(env))?;
        }
        Ok(this)
    }

    /// Where the private folders have one of the user's real paths.
    fn place_of(&self, real: &Path) -> Option<PathBuf> {
        self.folders.iter().find_map(|(users, private)| {
            let below = real.strip_prefix(users).ok()?;
            Some(private.components().chain(below.components()).collect())
        })
    }

    /// Where a program that is sent here by variables looks for a path, which is given as the user's programs name it.
    fn moved(&self, named: &Path, env: &Environment) -> Option<PathBuf> {
        let variables = XDG_FOLDERS.iter().map(|(variable, _)| *variable).chain(["HOME"]);
        let mut places = variables.filter_map(|variable| {
            let below = named.strip_prefix(env.get(variable)?).ok()?;
            Some(self.place_of(&real_path(env, variable)?)?.join(below))
        });
        places.next().or_else(|| self.place_of(named))
    }

    /// For a backend that cannot mount, puts in the user's settings and the paths that the user names.
    ///
    /// A link leads to the user's own files only where the sandbox refuses to write through it.
    pub(crate) fn fill(&self, visibility: &Visibility, env: &Environment, may_link: bool) -> io::Result<()> {
        for stand_in in visibility.stand_ins() {
            if let Some(place) = self.moved(&stand_in.named, env) {
                tree::prepare_path(&place)?;
                fs_err::write(place, &stand_in.text)?;
            }
        }
        let wanted: Vec<&PathBuf> =
            if may_link { visibility.outermost().collect() } else { visibility.named().collect() };
        for real in wanted {
            let Some(place) = self.place_of(real).filter(|place| place.symlink_metadata().is_err()) else { continue };
            tree::prepare_path(&place)?;
            if may_link {
                fs_err::os::unix::fs::symlink(real, place)?;
            } else if tree::measure(real, ONE_COPY).is_some() {
                Copier { leave_out: &Path::is_symlink, rewriter: None }.copy(real, &place)?;
            }
        }
        Ok(())
    }

    /// For a backend that cannot mount, the variables that send programs here and toolchains to their own folders.
    pub(crate) fn variables(&self, variables: &Environment, state: &State) -> Vec<(&'static str, PathBuf)> {
        let mut moved = vec![("HOME", self.home.clone())];
        for (name, usual) in XDG_FOLDERS {
            let Some(value) = variables.get(name).filter(|value| !Path::new(value).starts_with(state.root())) else {
                continue;
            };
            let private = real_path_of(Path::new(value)).and_then(|real| self.place_of(&real));
            moved.push((name, private.unwrap_or_else(|| self.home.join(usual))));
        }
        let kept = INSTALLED.iter().chain(&IN_CACHE).chain(&[("PYTHONUSERBASE", ".local")]);
        for (name, usual) in kept.filter(|(name, _)| !name.is_empty() && variables.get(name).is_none()) {
            moved.extend(usual_place(variables, usual).filter(|place| place.is_dir()).map(|place| (*name, place)));
        }
        moved.extend(gem_path(variables).map(|list| ("GEM_PATH", list)));
        // Compilers know their packages by path, and would build them all again under another.
        for cache in CACHES.iter().filter(|cache| !cache.variable.is_empty() && !cache.is_shared()) {
            moved.extend(cache.place(variables).filter(|place| place.is_dir()).map(|place| (cache.variable, place)));
        }
        moved
    }
}

/// Lists the gems that the user installed in the home, unless `GEM_PATH` does.
fn gem_path(variables: &Environment) -> Option<PathBuf> {
    let tops = [".gem/ruby", ".local/share/gem/ruby"].into_iter().filter_map(|usual| usual_place(variables, usual));
    let mut folders: Vec<PathBuf> = tops.flat_map(|top| tree::children(&top)).collect();
    if folders.is_empty() || variables.get("GEM_PATH").is_some() {
        return None;
    }
    // An empty entry at the end stands for Ruby's own folders.
    folders.push(PathBuf::new());
    std::env::join_paths(folders).ok().map(PathBuf::from)
}

/// A private `XDG_RUNTIME_DIR`, which programs refuse if others can read it.
pub(crate) fn runtime_folder(state: &State) -> io::Result<PathBuf> {
    let folder = state.session("homes/runtime")?;
    fs_err::set_permissions(&folder, std::fs::Permissions::from_mode(0o700))?;
    Ok(folder)
}
