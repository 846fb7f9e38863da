//! A table of mounts. They are given in any order, and come out nested properly with the needless ones dropped.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::tree;

#[derive(Clone)]
pub(crate) enum Mount {
    /// Private and empty, in memory.
    Empty,
    ReadOnly(PathBuf),
    Writable(PathBuf),
    /// Like `Writable`, and nothing of the host is revealed below it.
    Worktree(PathBuf),
    /// The host's folder `lower`, with writes going to `upper`.
    Overlay {
        lower: PathBuf,
        upper: PathBuf,
        work: PathBuf,
    },
    /// The host's own folder, with writes kept in memory.
    Throwaway,
    /// Shows the host's own path, read-only, if a private folder covers it. This is its real path.
    Reveal(PathBuf),
    /// Covers the host's folder, if it is visible.
    HideFolder,
    /// Covers the host's file with this one, if it is visible.
    HideFile(PathBuf),
}

#[derive(Clone, Default)]
pub(crate) struct Mounts(Vec<(PathBuf, Mount)>);

impl Mounts {
    /// Of two mounts at one place, the later lies on top.
    pub(crate) fn add(&mut self, place: impl Into<PathBuf>, mount: Mount) {
        self.0.push((place.into(), mount));
    }

    /// Also takes away what was to be mounted below it.
    pub(crate) fn replace(&mut self, place: &Path, mount: Mount) {
        self.0.retain(|(other, _)| !other.starts_with(place));
        self.add(place, mount);
    }

    /// Takes away what would show the host's own folder at exactly that place.
    pub(crate) fn keep_private(&mut self, place: &Path) {
        self.0.retain(|(other, mount)| other != place || !matches!(mount, Mount::Reveal(_)));
    }

    /// Adds bubblewrap's arguments.
    pub(crate) fn apply(&self, bwrap: &mut Command) {
        for (place, mount) in self.nested() {
            bwrap.args(arguments(place, mount)).arg(place);
        }
    }

    /// The mounts to make, outermost first. This looks at the disk, so it is done again for each launch.
    pub(crate) fn nested(&self) -> Vec<&(PathBuf, Mount)> {
        let mut sorted: Vec<_> = self.0.iter().collect();
        sorted.sort_by_key(|(place, _)| place);
        let mut around: Vec<&(PathBuf, Mount)> = Vec::new();
        sorted.retain(|&entry @ (place, mount)| {
            around.retain(|(outer, _)| place.starts_with(outer));
            let is_made = around.last().map_or(!matches!(mount, Mount::Reveal(_)), |outer| fits(place, mount, outer));
            around.extend(is_made.then_some(entry));
            is_made
        });
        sorted
    }
}

fn fits(place: &Path, mount: &Mount, (outer_place, outer): &(PathBuf, Mount)) -> bool {
    let below = place.strip_prefix(outer_place).unwrap_or(place);
    match (mount, outer) {
        (_, Mount::Reveal(real)) if real != outer_place => false,
        // Commands can write here, and bubblewrap would follow their link to make the mount point.
        (_, Mount::Writable(source) | Mount::Worktree(source)) if tree::crosses_link(source, below) => false,
        (Mount::Reveal(_), _) => matches!(outer, Mount::Empty | Mount::Writable(_)) && place != outer_place,
        (Mount::HideFolder | Mount::HideFile(_), _) => {
            matches!(outer, Mount::Reveal(_) | Mount::Overlay { .. } | Mount::Throwaway)
        }
        (Mount::Overlay { .. }, Mount::HideFolder) => false,
        _ => true,
    }
}

fn arguments<'a>(place: &'a Path, mount: &'a Mount) -> Vec<&'a OsStr> {
    let flag = OsStr::new;
    match mount {
        Mount::Empty | Mount::HideFolder => vec![flag("--tmpfs")],
        Mount::Reveal(real) if real != place => vec![flag("--symlink"), real.as_ref()],
        Mount::ReadOnly(source) | Mount::Reveal(source) | Mount::HideFile(source) => {
            vec![flag("--ro-bind"), source.as_ref()]
        }
        Mount::Writable(source) | Mount::Worktree(source) => vec![flag("--bind"), source.as_ref()],
        Mount::Throwaway => vec![flag("--overlay-src"), place.as_ref(), flag("--tmp-overlay")],
        Mount::Overlay { lower, upper, work } => {
            vec![flag("--overlay-src"), lower.as_ref(), flag("--overlay"), upper.as_ref(), work.as_ref()]
        }
    }
}
