//! Gives a bare worktree what git ignores in the checkout: dependencies, build caches and generated files.

use std::collections::BTreeSet;
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::ignored::{self, Ignored};
use crate::layout::{Layout, Substitute};
use crate::rewrite::PathRewriter;
use crate::state::State;
use crate::tree::{self, Copier, Size};

const GENERATED_FILE_BYTES: u64 = 128 << 20;
const ALL_GENERATED: Size = Size { bytes: 512 << 20, entries: 20_000 };
const COPIED_DEPENDENCIES: Size = Size { bytes: 8 << 30, entries: 1_000_000 };
const COPIED_BULK: Size = Size { bytes: 256 << 20, entries: 20_000 };
/// Each of these takes a mount, and bubblewrap accepts only so many arguments.
const MAX_LAYERS: usize = 1000;
const NAMES_IN_A_NOTE: usize = 8;

/// A folder of which commands get a private version that lasts from one sandbox to the next.
pub(crate) struct Layer {
    pub(crate) relative: PathBuf,
    /// The path at which commands see the folder. It is outside the checkout if `relative` is a link.
    pub(crate) place: PathBuf,
    /// The folder whose content they see: `place` itself, or a substitute for it.
    pub(crate) source: PathBuf,
    dependencies: bool,
}

#[derive(Default)]
pub(crate) struct Provision {
    pub(crate) layers: Vec<Layer>,
    /// The ignored links that lead outside the checkout.
    pub(crate) linked: Vec<PathBuf>,
    generated: Vec<PathBuf>,
    too_large: Vec<PathBuf>,
    blocked: Vec<PathBuf>,
    secret: Vec<PathBuf>,
}

impl Provision {
    /// Copies generated files in, and finds the layers, which each backend lays in its own way.
    pub(crate) fn begin(layout: &Layout, hidden: &[PathBuf], rewriter: Option<&PathRewriter>) -> io::Result<Self> {
        let mut this = Self::default();
        let mut room = ALL_GENERATED;
        let entries = topmost(&layout.ignored);
        for Substitute { place, source } in layout.substitutes.iter().cloned() {
            let relative =
                place.strip_prefix(&layout.checkout).ok().filter(|relative| is_free(&layout.worktree, relative));
            if let Some(relative) = relative.map(Path::to_owned) {
                this.layers.push(Layer { relative, place, source, dependencies: true });
            }
        }
        for relative in &entries {
            let source = layout.checkout.join(relative);
            let kind = ignored::classify(&layout.checkout, relative, hidden);
            if matches!(kind, Ignored::Unwanted)
                || layout.substitutes.iter().any(|substitute| source.starts_with(&substitute.place))
                || layout.services.files.contains(relative)
                || was_deleted(layout, relative, &entries)
            {
                continue;
            }
            if !is_free(&layout.worktree, relative) {
                this.blocked.push(relative.clone());
                continue;
            }
            let relative = relative.clone();
            match kind {
                Ignored::Dependencies(source) => this.layers.push(Layer::own(relative, source, true)),
                Ignored::Secret => this.secret.push(relative),
                Ignored::Bulk => this.layers.push(Layer::own(relative, source, false)),
                Ignored::LinkOut => {
                    this.copy_in(layout, relative, rewriter, &mut room)?;
                    this.linked.push(source);
                }
                _ => this.copy_in(layout, relative, rewriter, &mut room)?,
            }
        }
        this.layers.sort_by_key(|layer| !layer.dependencies);
        let excess = this.layers.split_off(this.layers.len().min(MAX_LAYERS));
        this.too_large.extend(excess.into_iter().map(|layer| layer.relative));
        Ok(this)
    }

    fn copy_in(
        &mut self,
        layout: &Layout,
        path: PathBuf,
        rewriter: Option<&PathRewriter>,
        room: &mut Size,
    ) -> io::Result<()> {
        let from = layout.checkout.join(&path);
        let to = layout.worktree.join(&path);
        let Some(size) = tree::measure(&from, Size { bytes: room.bytes.min(GENERATED_FILE_BYTES), ..*room }) else {
            self.too_large.push(path);
            return Ok(());
        };
        *room = Size { bytes: room.bytes - size.bytes, entries: room.entries - size.entries };
        tree::prepare_path(&to)?;
        if (Copier { leave_out: &ignored::is_unwanted, rewriter }).copy(&from, &to)? && !to.is_symlink() {
            self.generated.push(path);
        }
        Ok(())
    }

    /// Makes sure that `state` has a copy of each layer, and gives up the layers that are too large for that.
    pub(crate) fn copy_layers(&mut self, state: &State, rewriter: Option<&PathRewriter>) -> io::Result<()> {
        for layer in std::mem::take(&mut self.layers) {
            if layer.copy_once(&state.copy_of(&layer.source), rewriter)? {
                self.layers.push(layer);
            } else {
                self.too_large.push(layer.relative);
            }
        }
        Ok(())
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        let bulk = self.layers.iter().filter(|layer| !layer.dependencies).map(|layer| layer.relative.clone());
        let taken: Vec<_> = self.generated.iter().cloned().chain(bulk).collect();
        [
            ("Ignored files taken from the checkout, stale unless a build step remakes them", &taken),
            ("Ignored files left out because their names suggest secrets", &self.secret),
            ("Ignored files left out for their size or number", &self.too_large),
            ("Ignored files left out because the tree has something else at their path", &self.blocked),
        ]
        .into_iter()
        .filter(|(_, paths)| !paths.is_empty())
        .map(|(what, paths)| format!("{what}: {}", some_of(paths)))
        .collect()
    }
}

impl Layer {
    fn own(relative: PathBuf, source: PathBuf, dependencies: bool) -> Self {
        Self { relative, place: source.clone(), source, dependencies }
    }

    /// The secrets and caches that a copy would leave out, but an overlay would show.
    pub(crate) fn unwanted(&self) -> Vec<PathBuf> {
        if self.dependencies {
            return Vec::new();
        }
        tree::find(&self.source, COPIED_BULK.entries, &ignored::is_unwanted)
    }

    fn copy_once(&self, copy: &Path, rewriter: Option<&PathRewriter>) -> io::Result<bool> {
        let rewriter = rewriter.map(|rewriter| rewriter.for_folder(&self.source, &self.place));
        let rewriter = rewriter.as_ref();
        if copy.is_dir() {
            return Ok(true);
        }
        if tree::measure(&self.source, if self.dependencies { COPIED_DEPENDENCIES } else { COPIED_BULK }).is_none() {
            return Ok(false);
        }
        // A copy that was cut short must never pass for a whole one.
        let partial = copy.with_extension("partial");
        tree::remove_tree(&partial)?;
        let leave_out = |path: &Path| !self.dependencies && ignored::is_unwanted(path);
        Copier { leave_out: &leave_out, rewriter }.copy(&self.source, &partial)?;
        fs_err::create_dir_all(&partial)?;
        fs_err::rename(&partial, copy)?;
        Ok(true)
    }
}

/// The entries that stay inside the checkout and are not within one another.
fn topmost(ignored: &[PathBuf]) -> BTreeSet<PathBuf> {
    let all: BTreeSet<PathBuf> = ignored
        .iter()
        .filter(|path| path.file_name().is_some() && path.components().all(|part| matches!(part, Component::Normal(_))))
        .map(|path| path.components().collect())
        .collect();
    all.iter().filter(|path| !path.ancestors().skip(1).any(|parent| all.contains(parent))).cloned().collect()
}

/// Whether the entry's folder has sources in the checkout but is gone from this tree. Its products go with it.
fn was_deleted(layout: &Layout, relative: &Path, ignored: &BTreeSet<PathBuf>) -> bool {
    let Some(parent) = relative.parent() else { return false };
    layout.worktree.join(parent).symlink_metadata().is_err()
        && fs_err::read_dir(layout.checkout.join(parent))
            .into_iter()
            .flatten()
            .flatten()
            .any(|entry| entry.path().is_file() && !ignored.contains(&parent.join(entry.file_name())))
}

/// Whether something can be put at `relative` without passing a link or covering the tree's own files.
fn is_free(worktree: &Path, relative: &Path) -> bool {
    !tree::crosses_link(worktree, relative)
        && match fs_err::read_dir(worktree.join(relative)) {
            Ok(mut entries) => entries.next().is_none(),
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        }
}

fn some_of(paths: &[PathBuf]) -> String {
    let names = paths.iter().take(NAMES_IN_A_NOTE).map(|path| path.to_string_lossy().replace(char::is_control, "?"));
    let names = names.collect::<Vec<_>>().join(", ");
    match paths.len().saturating_sub(NAMES_IN_A_NOTE) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}

/// Copies in the ignored files that the user names. The tree's own files stay, and no link in it is followed.
pub(crate) fn copy_named_files(layout: &Layout) -> io::Result<()> {
    for file in &layout.services.files {
        let from = layout.checkout.join(file);
        let to = layout.worktree.join(file);
        if from.is_file() && !tree::crosses_link(&layout.worktree, file) && to.symlink_metadata().is_err() {
            tree::prepare_path(&to)?;
            fs_err::copy(from, to)?;
        }
    }
    Ok(())
}
