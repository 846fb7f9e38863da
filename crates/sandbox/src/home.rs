//! The throwaway home folder. Commands may write in it, and what they write ends with the sandbox.
//!
//! Where no overlay can lie over the user's home, a private folder stands in for it. [`Replica::fill`] is the one
//! place that decides what of the user's files that folder shows.

use std::cmp::Reverse;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use protocol::Environment;

use crate::caches::CACHES;
use crate::layout::Layout;
use crate::secrets;
use crate::state::State;
use crate::tree::{self, Copier, Size};

/// The variables that name a folder of the user's in which programs keep their files.
const VARIABLES: [&str; 4] = ["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"];
/// The folders in which each program makes one of its own.
const SHARED: [&str; 7] = [
    ".config",
    ".local/share",
    ".local/state",
    "Library/Application Support",
    "Library/Caches",
    "Library/Logs",
    "Library/Preferences",
];
/// Copies are made at every start, so they must stay few.
const ONE_COPY: Size = Size { bytes: 1 << 20, entries: 100 };
const ALL_COPIES: Size = Size { bytes: 8 << 20, entries: 600 };
/// Each may be a mount, and bubblewrap takes only so many arguments.
const MOST_UNCOPIED: usize = 1000;

/// The real paths of the user's home, and of the XDG folders that lie outside it.
pub(crate) fn folders(env: &Environment, layout: &Layout, hidden: &[PathBuf]) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = Vec::new();
    for folder in VARIABLES.iter().filter_map(|name| real_path(env, name)) {
        let is_covered = hidden.iter().chain(&folders).chain([&layout.checkout]).any(|it| folder.starts_with(it));
        let is_systems = ["/", "/tmp", "/var/tmp", "/run"].iter().any(|place| folder == Path::new(place));
        if folder.is_dir() && !is_covered && !is_systems {
            folders.push(folder);
        }
    }
    folders
}

pub(crate) fn real_path(env: &Environment, variable: &str) -> Option<PathBuf> {
    Path::new(env.get(variable)?).canonicalize().ok()
}

/// A private `XDG_RUNTIME_DIR`, which programs refuse if others can read it.
pub(crate) fn runtime_folder(state: &State) -> io::Result<PathBuf> {
    let folder = state.session("homes/runtime")?;
    fs_err::set_permissions(&folder, std::fs::Permissions::from_mode(0o700))?;
    Ok(folder)
}

/// A private folder that looks like one of the user's.
pub(crate) struct Replica {
    pub(crate) real: PathBuf,
    pub(crate) path: PathBuf,
    /// The user's folders that were made anew, so that commands can add to them.
    pub(crate) opened: Vec<PathBuf>,
    /// What was too large to copy, such as a toolchain. The backend shows it by a mount or a link.
    pub(crate) uncopied: Vec<PathBuf>,
}

impl Replica {
    /// `shared` has the real paths of more folders that commands must be able to add to.
    pub(crate) fn make(
        real: &Path,
        mut shared: Vec<PathBuf>,
        env: &Environment,
        layout: &Layout,
        state: &State,
        hidden: &[PathBuf],
    ) -> io::Result<Self> {
        let path = state.fresh("homes", real)?;
        let mut this = Self { real: real.to_owned(), path, opened: Vec::new(), uncopied: Vec::new() };
        let named = VARIABLES.iter().filter_map(|name| real_path(env, name));
        shared.extend(SHARED.iter().filter_map(|it| real.join(it).canonicalize().ok()).chain(named));
        let is_left_out = |path: &Path| hidden.iter().chain([&layout.checkout]).any(|place| path.starts_with(place));
        let entries = this.open(&shared, &is_left_out)?;
        this.fill(entries, &is_left_out)?;
        this.add_stand_ins(hidden, &is_left_out)?;
        Ok(this)
    }

    /// Where the replica has one of the user's paths.
    pub(crate) fn place_of(&self, real: &Path) -> Option<PathBuf> {
        let below = real.strip_prefix(&self.real).ok()?;
        Some(self.path.components().chain(below.components()).collect())
    }

    /// Makes the folders that lead to the shared ones, and lists all else that they hold.
    fn open(&mut self, shared: &[PathBuf], is_left_out: &dyn Fn(&Path) -> bool) -> io::Result<Vec<PathBuf>> {
        let mut entries = Vec::new();
        let mut pending = vec![self.real.clone()];
        while let Some(folder) = pending.pop() {
            self.place_of(&folder).map_or(Ok(()), fs_err::create_dir_all)?;
            for path in fs_err::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
                if is_left_out(&path) {
                    continue;
                }
                if shared.iter().any(|place| place.starts_with(&path)) && path.is_dir() {
                    pending.push(path);
                } else {
                    entries.push(path);
                }
            }
            self.opened.push(folder);
        }
        Ok(entries)
    }

    /// Copies what is small. The newest comes first, since that is what the user's own runs of the tests wrote.
    fn fill(&mut self, mut entries: Vec<PathBuf>, is_left_out: &dyn Fn(&Path) -> bool) -> io::Result<()> {
        entries.sort_by_cached_key(|path| Reverse(path.symlink_metadata().and_then(|it| it.modified()).ok()));
        let copier = Copier { leave_out: is_left_out, repoint: None };
        let mut room = ALL_COPIES;
        for entry in entries {
            let Some(place) = self.place_of(&entry) else { continue };
            let limit = Size { bytes: room.bytes.min(ONE_COPY.bytes), entries: room.entries.min(ONE_COPY.entries) };
            if entry.is_symlink() {
                copier.copy(&entry, &place)?;
            } else if let Some(size) = tree::measure(&entry, limit) {
                room = Size { bytes: room.bytes - size.bytes, entries: room.entries - size.entries };
                copier.copy(&entry, &place)?;
            } else {
                self.uncopied.push(entry);
            }
        }
        // Toolchains are folders, so single files give way first.
        self.uncopied.sort_by_cached_key(|path| !path.is_dir());
        self.uncopied.truncate(MOST_UNCOPIED);
        Ok(())
    }

    /// What is hidden is there but empty, as it is under a mount.
    fn add_stand_ins(&self, hidden: &[PathBuf], is_left_out: &dyn Fn(&Path) -> bool) -> io::Result<()> {
        for secret in hidden.iter().filter(|secret| !secret.parent().is_some_and(is_left_out)) {
            let is_shown_otherwise = self.uncopied.iter().any(|entry| secret.starts_with(entry));
            let Some(place) = self.place_of(secret).filter(|_| !is_shown_otherwise) else { continue };
            if secret.is_dir() {
                fs_err::create_dir_all(place)?;
            } else {
                place.parent().map_or(Ok(()), fs_err::create_dir_all)?;
                fs_err::write(place, secrets::stand_in(secret))?;
            }
        }
        Ok(())
    }

    /// Without mounts, links lead to what was not copied, and the user's own links are kept within the replica.
    fn link(&self) -> io::Result<()> {
        for folder in self.opened.iter().filter_map(|folder| self.place_of(folder)) {
            for link in fs_err::read_dir(folder)?.flatten().map(|entry| entry.path()).filter(|it| it.is_symlink()) {
                let original = self.real.join(link.strip_prefix(&self.path).unwrap_or(&link));
                let Ok(target) = original.canonicalize() else { continue };
                fs_err::remove_file(&link)?;
                fs_err::os::unix::fs::symlink(self.place_of(&target).unwrap_or(target), link)?;
            }
        }
        for entry in &self.uncopied {
            self.place_of(entry).map_or(Ok(()), |place| fs_err::os::unix::fs::symlink(entry, place))?;
        }
        Ok(())
    }
}

/// For a backend that cannot mount: makes the replicas, and gives the variables that send programs to them.
pub(crate) fn in_place(
    variables: &Environment,
    layout: &Layout,
    state: &State,
    hidden: &[PathBuf],
) -> io::Result<Vec<(&'static str, PathBuf)>> {
    let mut moved = vec![("HOME", state.session("homes/spare")?)];
    for folder in folders(variables, layout, hidden) {
        // No mount gives the shared cache a private version here.
        let caches = CACHES.iter().filter(|cache| cache.is_shared());
        let shared = caches.filter_map(|cache| cache.place(variables)?.canonicalize().ok()).collect();
        let replica = Replica::make(&folder, shared, variables, layout, state, hidden)?;
        replica.link()?;
        for name in VARIABLES.into_iter().chain(["XDG_CACHE_HOME"]) {
            let real = real_path(variables, name).or_else(|| variables.get(name).map(PathBuf::from));
            let visible = real.filter(|real| !real.starts_with(state.root()));
            moved.extend(visible.and_then(|real| replica.place_of(&real)).map(|place| (name, place)));
        }
    }
    // Compilers know their packages by path, and would build them all again under another.
    for cache in CACHES.iter().filter(|cache| !cache.variable.is_empty() && !cache.is_shared()) {
        moved.extend(cache.place(variables).filter(|place| place.is_dir()).map(|place| (cache.variable, place)));
    }
    Ok(moved)
}

/// Whether another file system is mounted below the folder. The kernel then refuses an overlay on it.
pub(crate) fn holds_mounts(folder: &Path) -> bool {
    let Ok(table) = fs_err::read_to_string("/proc/self/mountinfo") else { return true };
    let mut points = table.lines().filter_map(|line| line.split(' ').nth(4)).map(|point| point.replace("\\040", " "));
    points.any(|point| Path::new(&point).starts_with(folder) && Path::new(&point) != folder)
}
