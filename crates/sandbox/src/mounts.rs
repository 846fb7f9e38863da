//! A table of mounts. They are given in any order, and come out nested properly with the needless ones dropped.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::tree;

#[derive(Clone)]
pub(crate) enum Mount {
    /// A private, empty folder in memory.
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
    /// Shows the host's own path, read-only, unless it is visible already.
    Reveal,
    /// Like `Reveal`, with writes kept in memory. No socket or pipe leads out through it.
    Throwaway,
    /// Like `Reveal`, through an overlay on this empty folder, so that no socket or pipe leads out either.
    Sealed(PathBuf),
    /// One of the host's links, with this target, unless it is visible already.
    Link(PathBuf),
    /// Covers the host's folder, if it is visible.
    HideFolder,
    /// Covers the host's file with this one, if it is visible.
    HideFile(PathBuf),
    /// A file of devagent's making, at a place that may be visible or not.
    StandIn(PathBuf),
}

#[derive(Clone, Default)]
pub(crate) struct Mounts(Vec<(PathBuf, Mount)>);

impl Mounts {
    /// Of two mounts at one place, the later lies on top.
    pub(crate) fn add(&mut self, place: impl Into<PathBuf>, mount: Mount) {
        self.0.push((place.into(), mount));
    }

    /// Adds a mount, and removes those that were to be made below it.
    pub(crate) fn replace(&mut self, place: &Path, mount: Mount) {
        self.0.retain(|(other, _)| !other.starts_with(place));
        self.add(place, mount);
    }

    /// The private folder in which commands would find this place, and the way to it there.
    pub(crate) fn private_folder_of<'a>(&'a self, place: &'a Path) -> Option<(&'a Path, &'a Path)> {
        let around = self.0.iter().filter(|(outer, _)| place.starts_with(outer));
        match around.max_by_key(|(outer, _)| outer.as_os_str().len())? {
            (outer, Mount::Writable(source)) if outer != place => Some((source, place.strip_prefix(outer).ok()?)),
            _ => None,
        }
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
        sorted.dedup_by(|upper, lower| {
            let is_needless =
                upper.0 == lower.0 && matches!(lower.1, Mount::Reveal | Mount::Throwaway | Mount::Sealed(_));
            if is_needless {
                *lower = *upper;
            }
            is_needless
        });
        let mut around: Vec<&(PathBuf, Mount)> = Vec::new();
        sorted.retain(|&entry @ (place, mount)| {
            around.retain(|(outer, _)| place.starts_with(outer));
            let is_made = match around.last() {
                Some(outer) => fits(place, mount, outer),
                None => !matches!(mount, Mount::HideFolder | Mount::HideFile(_)),
            };
            if is_made {
                around.push(entry);
            }
            is_made
        });
        sorted
    }
}

fn fits(place: &Path, mount: &Mount, (outer_place, outer): &(PathBuf, Mount)) -> bool {
    let below = place.strip_prefix(outer_place).unwrap_or(place);
    match (mount, outer) {
        (_, Mount::Link(_)) | (Mount::Overlay { .. }, Mount::HideFolder) => false,
        // Commands can write here, and bubblewrap would follow their link to make the mount point.
        (_, Mount::Writable(source) | Mount::Worktree(source)) if tree::crosses_link(source, below) => false,
        (Mount::Link(_), Mount::Writable(source)) => !source.join(below).exists(),
        (Mount::Reveal | Mount::Throwaway | Mount::Sealed(_) | Mount::Link(_), _) => {
            matches!(outer, Mount::Empty | Mount::Writable(_) | Mount::HideFolder) && place != outer_place
        }
        (Mount::HideFolder | Mount::HideFile(_), _) => {
            matches!(outer, Mount::Reveal | Mount::Overlay { .. } | Mount::Throwaway | Mount::Sealed(_))
        }
        _ => true,
    }
}

fn arguments<'a>(place: &'a Path, mount: &'a Mount) -> Vec<&'a OsStr> {
    let flag = OsStr::new;
    match mount {
        Mount::Empty | Mount::HideFolder => vec![flag("--tmpfs")],
        Mount::Link(target) => vec![flag("--symlink"), target.as_ref()],
        Mount::Reveal => vec![flag("--ro-bind"), place.as_ref()],
        Mount::ReadOnly(source) | Mount::HideFile(source) | Mount::StandIn(source) => {
            vec![flag("--ro-bind"), source.as_ref()]
        }
        Mount::Writable(source) | Mount::Worktree(source) => vec![flag("--bind"), source.as_ref()],
        Mount::Throwaway => vec![flag("--overlay-src"), place.as_ref(), flag("--tmp-overlay")],
        Mount::Sealed(empty) => {
            vec![flag("--overlay-src"), empty.as_ref(), flag("--overlay-src"), place.as_ref(), flag("--ro-overlay")]
        }
        Mount::Overlay { lower, upper, work } => {
            vec![flag("--overlay-src"), lower.as_ref(), flag("--overlay"), upper.as_ref(), work.as_ref()]
        }
    }
}
