//! Finds the files that git ignores in another package of the user's, apart from its dependencies and what its build
//! made.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use protocol::Environment;

use crate::ignored;
use crate::tree::{self, children, name_of};
use crate::word_list::list_has;

const OUTPUT_FOLDERS: &str = "dist lib libs out bin obj pkg es esm cjs umd types typings gen generated __generated__ \
                              include classes prebuilds __pycache__";
const OUTPUT_EXTENSIONS: &str = "so pyd dylib dll node a o d wasm jar class map css mo pyc whl tgz egg-info dist-info \
                                 lock sum";
/// Code with one of these words in its name is more likely written for one machine than generated.
const SETTINGS_WORDS: &str = "local private settings config conf env secret secrets credentials keys";
/// How far an ignored folder is searched for generated code.
const ENTRIES_SEARCHED: u64 = 200;
/// Each of these takes a mount, and bubblewrap accepts only so many arguments.
const MAX_HIDDEN: usize = 500;

#[derive(Clone)]
pub(crate) struct LocalFiles {
    env: Environment,
    checkout: PathBuf,
}

impl LocalFiles {
    pub(crate) fn new(env: &Environment, checkout: &Path) -> Self {
        Self { env: env.clone(), checkout: checkout.to_owned() }
    }

    /// The real paths below a package's real path, the shallowest first.
    pub(crate) fn of(&self, package: &Path) -> Vec<PathBuf> {
        let all = self.ignored_in(package);
        // Git may list a folder's files as well as the folder.
        let is_topmost = |path: &&PathBuf| !path.ancestors().skip(1).any(|folder| all.contains(folder));
        let mut pending: Vec<PathBuf> = all.iter().filter(is_topmost).cloned().collect();
        let mut local = Vec::new();
        while let Some(path) = pending.pop() {
            if path.is_symlink() || is_output_folder(&path) || is_built(&path) {
                continue;
            }
            let has_code = || !tree::find(&path, ENTRIES_SEARCHED, &is_built).is_empty();
            if path.is_dir() && !is_named_like_settings(&path) && has_code() {
                pending.extend(children(&path));
                continue;
            }
            if path.extension().is_some_and(|extension| extension == "py") {
                // The bytecode has the same strings.
                let cache = path.with_file_name("__pycache__");
                if cache.is_dir() {
                    local.push(cache);
                }
            }
            local.push(path);
        }
        local.sort_by_key(|path| path.components().count());
        local.truncate(MAX_HIDDEN);
        local
    }

    fn ignored_in(&self, package: &Path) -> BTreeSet<PathBuf> {
        if !package.is_dir() || package.ancestors().any(|folder| folder.ends_with("node_modules")) {
            return BTreeSet::new();
        }
        let in_repository = self.git(package).and_then(|git| list(git, package, "--exclude-standard"));
        // A package outside any repository may still say what it ignores. Git only reads that for some repository.
        let by_itself = || {
            let mut git = self.git(package)?;
            git.env("GIT_DIR", self.checkout.join(".git")).env("GIT_WORK_TREE", package);
            git.env("GIT_INDEX_FILE", self.checkout.with_extension("no-such-index"));
            list(git, package, "--exclude-per-directory=.gitignore")
        };
        in_repository.or_else(by_itself).unwrap_or_default()
    }

    fn git(&self, folder: &Path) -> Option<Command> {
        let mut git = Command::new(self.env.find_program("git")?);
        let names = ["HOME", "PATH", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"];
        git.env_clear().envs(names.iter().filter_map(|name| Some((name, self.env.get(name)?))));
        git.current_dir(folder).stdin(Stdio::null()).args(["-c", "core.fsmonitor=false"]);
        Some(git)
    }
}

/// The paths that git ignores. `None` if git fails, or ignores the package as a whole, as a repository of the home
/// folder's dotfiles does.
fn list(mut git: Command, package: &Path, rules: &str) -> Option<BTreeSet<PathBuf>> {
    git.args(["ls-files", "-z", "--others", "--ignored", "--directory", rules]);
    let output = git.output().ok().filter(|output| output.status.success())?;
    let names = output.stdout.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    let paths: BTreeSet<PathBuf> =
        names.map(|name| package.join(OsStr::from_bytes(name)).components().collect()).collect();
    (!paths.contains(package)).then_some(paths)
}

fn is_output_folder(path: &Path) -> bool {
    (path.is_dir() && list_has(OUTPUT_FOLDERS, &name_of(path))) || ignored::holds_dependencies(path)
}

fn is_built(path: &Path) -> bool {
    let name = name_of(path);
    let is_generated = secrets::is_program(&name) && !is_named_like_settings(path);
    is_generated || has_output_extension(path) || name.contains(".so.") || list_has("package.json py.typed", &name)
}

fn has_output_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| list_has(OUTPUT_EXTENSIONS, &extension.to_string_lossy()))
}

fn is_named_like_settings(path: &Path) -> bool {
    let name = name_of(path).to_lowercase();
    // A build writes `config.h`, and a compiler writes `config.js` beside its `config.ts`.
    let is_made = path
        .extension()
        .is_some_and(|extension| extension == "h" || (extension == "js" && path.with_extension("ts").exists()));
    !is_made && name.split(['.', '_', '-']).any(|word| list_has(SETTINGS_WORDS, word))
}
