//! The parts of the machine that commands may read. Nothing is visible until it is shown.
//!
//! This is the policy for every kind of sandbox that uses the machine's own programs. Bubblewrap turns it into mounts,
//! and Seatbelt into rules.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use protocol::Environment;

use crate::layout::Layout;
use crate::local_files::LocalFiles;
use crate::user_folders::UserFolders;

/// A file of which commands get a harmless version.
#[derive(Clone)]
pub(crate) struct StandIn {
    /// The path by which its program opens it.
    pub(crate) named: PathBuf,
    pub(crate) real: PathBuf,
    pub(crate) text: String,
}

/// All paths here are real ones, with no links in them, unless a field says otherwise.
#[derive(Clone)]
pub(crate) struct Visibility {
    pub(crate) user_folders: UserFolders,
    pub(crate) local_files: LocalFiles,
    /// The top of the Cargo workspace that the checkout is a member of.
    pub(crate) cargo_workspace: Option<PathBuf>,
    checkout: PathBuf,
    /// Known credentials and devagent's own data, in which nothing is shown unless the user names it.
    hidden: Vec<PathBuf>,
    shown: BTreeSet<PathBuf>,
    /// The paths that the user's settings name.
    named: BTreeSet<PathBuf>,
    /// The paths that are hidden again within something that is shown.
    covered: BTreeSet<PathBuf>,
    /// The links on the way to what is shown, each with its target as written.
    links: BTreeMap<PathBuf, PathBuf>,
    stand_ins: Vec<StandIn>,
}

impl Visibility {
    pub(crate) fn empty(layout: &Layout, env: &Environment, hidden: &[PathBuf]) -> Self {
        Self {
            user_folders: UserFolders::find(env),
            local_files: LocalFiles::new(env, &layout.checkout),
            cargo_workspace: None,
            checkout: layout.checkout.clone(),
            hidden: hidden.to_vec(),
            shown: BTreeSet::new(),
            named: BTreeSet::new(),
            covered: BTreeSet::new(),
            links: BTreeMap::new(),
            stand_ins: Vec::new(),
        }
    }

    /// Shows a file or folder unless it is too broad, hidden or in the checkout, and gives its real path if so.
    pub(crate) fn show(&mut self, path: &Path) -> Option<PathBuf> {
        let real = real_path_of(path)?;
        if self.is_in_checkout(&real) {
            self.follow(path);
            return None;
        }
        if self.is_broad(&real) || self.is_hidden(&real) {
            return None;
        }
        if real != path {
            self.follow(path);
        }
        self.shown.insert(real.clone());
        Some(real)
    }

    /// Shows what the user's settings name, wherever it is.
    pub(crate) fn show_named(&mut self, path: &Path) {
        if let Some(real) = real_path_of(path) {
            self.follow(path);
            self.named.insert(real.clone());
            self.shown.insert(real);
        }
    }

    /// Keeps the links on the way to a path, so that it leads to the same place for commands.
    pub(crate) fn follow(&mut self, path: &Path) {
        let path: PathBuf = path.components().collect();
        for step in path.ancestors() {
            let Ok(target) = step.read_link() else { continue };
            let Some(folder) = step.parent().and_then(real_path_of) else { continue };
            let place = folder.join(step.file_name().unwrap_or_default());
            if self.links.insert(place, target.clone()).is_none() {
                self.follow(&folder.join(target));
            }
        }
    }

    pub(crate) fn cover(&mut self, real: PathBuf) {
        self.covered.insert(real);
    }

    /// Gives commands this text in place of a file, which need not be visible.
    pub(crate) fn stand_in(&mut self, file: &Path, text: String) {
        if let Some(real) = real_path_of(file).filter(|real| !self.is_in_checkout(real)) {
            self.follow(file);
            self.stand_ins.push(StandIn { named: file.to_owned(), real, text });
        }
    }

    /// Whether every path here still exists. Bubblewrap cannot start otherwise.
    pub(crate) fn still_exists(&self) -> bool {
        let stand_ins = self.stand_ins.iter().map(|stand_in| &stand_in.real);
        self.shown.iter().chain(&self.covered).chain(stand_ins).all(|real| real.exists())
    }

    pub(crate) fn is_broad(&self, real: &Path) -> bool {
        self.checkout.starts_with(real) || self.user_folders.is_broad(real)
    }

    pub(crate) fn is_hidden(&self, real: &Path) -> bool {
        self.hidden.iter().any(|place| real.starts_with(place))
    }

    /// Whether the path lies in something that is shown. It may still be covered.
    pub(crate) fn shows(&self, real: &Path) -> bool {
        // A home is not shown by a folder around it, such as `/usr`.
        let decides = |folder: &&Path| {
            self.shown.contains(*folder) || self.user_folders.homes().iter().any(|home| home == folder)
        };
        real.ancestors().find(decides).is_some_and(|folder| self.shown.contains(folder))
    }

    pub(crate) fn is_in_checkout(&self, real: &Path) -> bool {
        real.starts_with(&self.checkout)
    }

    /// Whether commands would find this path if the user named it, and do not now. Credentials are not offered.
    pub(crate) fn lacks(&self, real: &Path) -> bool {
        let is_covered = real.ancestors().skip(1).any(|folder| self.covered.contains(folder));
        if is_covered && !self.named.iter().any(|named| real.starts_with(named)) {
            return !self.is_hidden(real) && !secrets::is_named_like_secret(&real.to_string_lossy());
        }
        let is_there = self.shows(real) || self.is_in_checkout(real) || self.below(real).next().is_some();
        !is_there && !self.is_broad(real) && !self.is_hidden(real)
    }

    /// The shown paths that lie in no other.
    pub(crate) fn outermost(&self) -> impl Iterator<Item = &PathBuf> {
        self.shown.iter().filter(|real| !real.parent().is_some_and(|parent| self.shows(parent)))
    }

    pub(crate) fn named(&self) -> impl Iterator<Item = &PathBuf> {
        self.named.iter()
    }

    /// The paths that must exist at or below a folder: shown paths, links, and files with a stand-in.
    pub(crate) fn below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        let stand_ins = self.stand_ins().map(|stand_in| &stand_in.real);
        self.shown.iter().chain(self.links.keys()).chain(stand_ins).filter(move |real| real.starts_with(folder))
    }

    /// The paths that would be visible through a folder around them, and must not be.
    pub(crate) fn covered(&self) -> BTreeSet<&PathBuf> {
        let is_wanted =
            |real: &PathBuf| self.named.contains(real) || self.stand_ins.iter().any(|stand_in| stand_in.real == *real);
        let candidates = self.hidden.iter().chain(&self.covered).chain(self.user_folders.homes());
        let is_visible = |real: &PathBuf| self.shows(real) || real.parent().is_some_and(|folder| self.shows(folder));
        candidates.filter(|real| is_visible(real) && !is_wanted(real)).collect()
    }

    pub(crate) fn links(&self) -> impl Iterator<Item = (&PathBuf, &PathBuf)> {
        self.links.iter()
    }

    pub(crate) fn stand_ins(&self) -> impl Iterator<Item = &StandIn> {
        self.stand_ins.iter().filter(|stand_in| !self.named.contains(&stand_in.real))
    }
}

/// The real path of something on a disk. A sandbox has devices and processes of its own.
pub(crate) fn real_path_of(path: &Path) -> Option<PathBuf> {
    // Most of the paths that are tried do not exist, which one call tells.
    if !path.is_absolute() || !path.exists() {
        return None;
    }
    let real = path.canonicalize().ok()?;
    let is_kernels = real.starts_with("/proc") || (real.starts_with("/dev") && !real.starts_with("/dev/shm"));
    (!is_kernels).then_some(real)
}
