//! Decides what a worktree gets of each thing that git ignores in the checkout.

use std::path::{Path, PathBuf};

use crate::tree::{self, Size, name_of};
use crate::word_list::list_has;

const DEPENDENCIES: &str = "node_modules bower_components .yarn .pnpm-store .venv venv .tox .nox .pixi .eggs \
                            __pypackages__ vendor deps target build _build .build .gradle";
const MARKS_OF_DEPENDENCIES: [&str; 3] = ["pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"];

/// Caches of the project's own code, which tools could wrongly reuse for another tree.
const CACHES: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache .pytype .pyre .hypothesis .testmondata \
                      .coverage .nyc_output .eslintcache .stylelintcache .parcel-cache .turbo .cache .DS_Store .git";
const CACHE_EXTENSIONS: &str = "pyc pyo tsbuildinfo swp";

/// Up to this size a folder is copied at each start, which lets us leave out the caches and secrets in it.
const SMALL_FOLDER: Size = Size { bytes: 8 << 20, entries: 300 };

pub(crate) enum Ignored {
    Unwanted,
    Secret,
    /// Installed packages or a build cache, at this real path. Commands get a private, lasting version.
    Dependencies(PathBuf),
    /// Any other folder that is too large to copy at each start.
    Bulk,
    /// A file or a small folder.
    Generated,
    /// A link that leads outside the checkout, but not to dependencies.
    LinkOut,
}

pub(crate) fn classify(checkout: &Path, relative: &Path, hidden: &[PathBuf]) -> Ignored {
    let path = checkout.join(relative);
    let real = path.canonicalize().unwrap_or_else(|_| path.clone());
    let is_hidden =
        |place: &PathBuf| place.starts_with(&real) || (real.starts_with(place) && !checkout.starts_with(place));
    let in_unwanted = relative.ancestors().skip(1).any(|folder| is_cache(&name_of(folder)));
    if in_unwanted || is_cache(&name_of(&path)) || hidden.iter().any(is_hidden) {
        return Ignored::Unwanted;
    }
    let is_inner_link = path.is_symlink() && real.starts_with(checkout);
    // This comes before the names of secrets, because a virtual environment may be called `.env`.
    if holds_dependencies(&path) && !is_inner_link && !checkout.starts_with(&real) {
        Ignored::Dependencies(real)
    } else if secrets::is_named_like_secret(&name_of(&path)) {
        Ignored::Secret
    } else if path.is_symlink() && !is_inner_link {
        Ignored::LinkOut
    } else if !is_inner_link && path.is_dir() && tree::measure(&path, SMALL_FOLDER).is_none() {
        Ignored::Bulk
    } else {
        Ignored::Generated
    }
}

/// Whether this is a folder of installed packages or a build cache.
pub(crate) fn holds_dependencies(path: &Path) -> bool {
    let is_marked = || MARKS_OF_DEPENDENCIES.iter().any(|mark| path.join(mark).exists());
    path.is_dir() && (is_named_like_dependencies(&name_of(path)) || is_marked())
}

pub(crate) fn is_named_like_dependencies(name: &str) -> bool {
    list_has(DEPENDENCIES, name)
}

/// Whether this is a cache of the project's own code, or a secret.
pub(crate) fn is_unwanted(path: &Path) -> bool {
    let name = name_of(path);
    is_cache(&name) || secrets::is_named_like_secret(&name)
}

fn is_cache(name: &str) -> bool {
    list_has(CACHES, name) || name.rsplit_once('.').is_some_and(|(_, extension)| list_has(CACHE_EXTENSIONS, extension))
}
