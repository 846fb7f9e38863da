//! The caches that toolchains keep outside the project, and expect to write.

use std::io;
use std::path::{Path, PathBuf};

use protocol::Environment;

use crate::layout::Substitute;
use crate::tree::{self, Copier};
use crate::visibility::Visibility;

/// The folders in `~/.cache` that build tools fill, and that are worth keeping from one sandbox to the next.
const TOOLS: &str = "go-build gopls golangci-lint staticcheck pip pip-tools pipenv pypoetry pdm hatch uv virtualenv \
                     pre-commit pyright-python node node-gyp yarn pnpm deno typescript ms-playwright puppeteer Cypress \
                     ccache sccache bazel bazelisk zig nix composer coursier huggingface/hub torch matplotlib fontconfig";

pub(crate) struct Cache {
    /// The variable that moves the cache, or "" if there is none.
    pub(crate) variable: &'static str,
    /// The cache's usual place in the home folder, or "" if it has none.
    pub(crate) usual: &'static str,
    /// Without overlays a cache starts empty, but for these parts, which cannot be remade offline.
    essentials: &'static str,
    /// The small records of those parts, which the tool must be able to write. Without overlays they are copied.
    records: &'static str,
    /// The other parts that commands see under an overlay. The rest may be logins, logs or other programs' data.
    warm: &'static str,
}

const fn cache(variable: &'static str, usual: &'static str, essentials: &'static str, warm: &'static str) -> Cache {
    Cache { variable, usual, essentials, records: "", warm }
}

pub(crate) const CACHES: [Cache; 14] = [
    // Cargo unpacks what a build needs from `registry/cache` and `git/db`, and that takes no network.
    cache("CARGO_HOME", ".cargo", "bin env registry/index registry/cache git/db", "registry git"),
    cache(
        "XDG_CACHE_HOME",
        ".cache",
        "pypoetry/virtualenvs uv/archive-v0 node/corepack ms-playwright puppeteer Cypress huggingface/hub torch \
         pyright-python pre-commit/repo*",
        TOOLS,
    )
    .with_records("pre-commit/db.db"),
    cache("npm_config_cache", ".npm", "_npx", "_cacache _prebuilds"),
    cache("GOPATH", "go", "bin pkg/mod", "pkg"),
    // Gradle and its wrapper keep their locks beside the downloads, so the folders around those must be writable.
    cache("GRADLE_USER_HOME", ".gradle", "jdks wrapper/dists/*/*/*/ caches/modules-*/files-*", "caches wrapper native")
        .with_records("wrapper/dists/*/*/*.ok caches/modules-*/metadata-* caches/modules-*/resources-*"),
    cache("", ".bun/install", "global", "cache"),
    cache("", ".m2", "repository wrapper", ""),
    cache("CARGO_TARGET_DIR", "", "", ""),
    cache("GOCACHE", "", "", ""),
    cache("PIP_CACHE_DIR", "", "", ""),
    cache("UV_CACHE_DIR", "", "", ""),
    cache("YARN_CACHE_FOLDER", "", "", ""),
    cache("CCACHE_DIR", "", "", ""),
    cache("SCCACHE_DIR", "", "", ""),
];

impl Cache {
    const fn with_records(self, records: &'static str) -> Self {
        Self { records, ..self }
    }

    /// The folder in which the tool will look for the cache, which need not exist.
    pub(crate) fn place(&self, env: &Environment) -> Option<PathBuf> {
        let named = env.get(self.variable).and_then(|value| std::env::split_paths(value).next());
        let usual = || Some(Path::new(env.get("HOME")?).join(self.usual)).filter(|_| !self.usual.is_empty());
        named.or_else(usual).filter(|place| place.is_absolute())
    }

    /// The cache's [`cache_path`], if one of these folders belongs in it and a variable can move it.
    pub(crate) fn holding(&self, supplied: &[&Substitute], env: &Environment) -> Option<PathBuf> {
        let place = cache_path(self.variable, env).filter(|_| !self.variable.is_empty())?;
        supplied.iter().any(|substitute| substitute.place.starts_with(&place)).then_some(place)
    }

    /// Whether any program may write in the cache, including the project's own.
    pub(crate) fn is_shared(&self) -> bool {
        self.variable == "XDG_CACHE_HOME"
    }

    /// Clears a private version of the cache of all but the tools' folders. What the base's code cached could
    /// otherwise answer for the candidate's.
    pub(crate) fn clear_project_caches(&self, private: &Path) -> io::Result<()> {
        // Commands may have left a link to the user's own files there.
        if !self.is_shared() || private.is_symlink() {
            return Ok(());
        }
        for entry in fs_err::read_dir(private).into_iter().flatten().flatten() {
            if TOOLS.split(' ').any(|tool| Path::new(tool).starts_with(entry.file_name())) {
                continue;
            }
            if entry.file_type()?.is_dir() {
                tree::remove_tree(&entry.path())?;
            } else {
                fs_err::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    /// Whether the folder holds one tool's cache and nothing else, so that all of it may be shown.
    pub(crate) fn is_single(&self) -> bool {
        self.usual.is_empty()
    }

    /// Shows the parts that cannot be remade offline, and with `is_warm` those that only save time.
    pub(crate) fn show(&self, visibility: &mut Visibility, env: &Environment, is_warm: bool) {
        let Some(place) = self.place(env) else { return };
        if is_warm && self.is_single() {
            visibility.show(&place);
        }
        let warm = self.warm.split_whitespace().filter(|_| is_warm).map(|part| place.join(part));
        for part in self.essentials(&place).chain(warm.filter(|part| part.exists())) {
            visibility.show(&part);
        }
    }

    pub(crate) fn essentials(&self, place: &Path) -> impl Iterator<Item = PathBuf> {
        self.essentials.split_whitespace().flat_map(move |pattern| tree::matching(place, pattern))
    }

    /// Gives a private version of the cache the records that it lacks.
    pub(crate) fn copy_records(&self, place: &Path, private: &Path) -> io::Result<()> {
        for record in self.records.split_whitespace().flat_map(|pattern| tree::matching(place, pattern)) {
            let Ok(below) = record.strip_prefix(place) else { continue };
            let copy = private.join(below);
            // Commands may have left a link to the user's own files there.
            if tree::crosses_link(private, below) || copy.exists() {
                continue;
            }
            // A copy that was cut short must never pass for a whole one.
            let draft = tempfile::tempdir_in(private.parent().unwrap_or(private))?;
            let partial = draft.path().join("record");
            let is_copied = Copier { leave_out: &Path::is_symlink, rewriter: None }.copy(&record, &partial)?;
            if is_copied && copy.parent().is_some_and(|folder| fs_err::create_dir_all(folder).is_ok()) {
                fs_err::rename(partial, copy)?;
            }
        }
        Ok(())
    }
}

/// Where commands find the cache that `variable` moves. The sandbox moves one that does not exist yet.
pub fn cache_path(variable: &str, env: &Environment) -> Option<PathBuf> {
    let place = CACHES.iter().find(|cache| cache.variable == variable)?.place(env)?;
    Some(place.canonicalize().unwrap_or_else(|_| Path::new(crate::mount_points::NEW_CACHES).join(variable)))
}
