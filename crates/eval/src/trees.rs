//! A task's versions, as git trees in a repository that no sandbox sees.

use std::path::{Path, PathBuf};

use protocol::{Environment, Oid, Problem};
use repo::{Change, Git, Repo, RepoError};

use crate::Result;
use crate::harness::Harness;
use crate::scratch::Scratch;
use crate::task::Task;

/// The files that tools and agents leave behind.
const LITTER: &str = "__pycache__/\n*.pyc\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n.coverage\n.aider*\n.venv\n\
                      node_modules\n*.egg-info/\n";
const RUNNER_FILES: [&str; 7] =
    ["conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "sitecustomize.py"];

pub(crate) struct Trees {
    pub repo: Repo,
    /// The tree that the agent starts from.
    pub given: Oid,
    /// The user's repository, if the task is in one.
    pub checkout: Option<Checkout>,
    git: Git,
    env: Environment,
    excluded: String,
    _folder: Scratch,
}

/// The user's checkout. Sandboxes see a tree at the checkout's path, with its installed packages.
pub(crate) struct Checkout {
    pub root: PathBuf,
    pub ignored: Vec<PathBuf>,
}

impl Trees {
    pub fn of(harness: &Harness, task: &Task) -> Result<Self> {
        let folder = harness.scratch()?;
        let env = reproducible_git_env(&harness.config.env);
        let git = Git::new(&folder.0, &env)?.with_variable("GIT_DIR", folder.0.join(".git"));
        let is_root = task.repo.join(".git").exists();
        let source =
            (is_root || task.base.is_some()).then(|| Repo::discover(&task.repo, &harness.config.env)).transpose()?;
        let format = source.as_ref().and_then(|repo| repo.config("extensions.objectformat")).unwrap_or("sha1".into());
        git.run(&["init", "--quiet", "--template=", &format!("--object-format={format}")])?;
        let checkout = source.as_ref().map(|source| Checkout::of(harness, source)).transpose()?;
        let lent = checkout.iter().flat_map(|checkout| &checkout.ignored);
        let excluded = lent.fold(LITTER.to_owned(), |all, path| format!("{all}/{}\n", path.display()));
        write(&folder.0.join(".git/info/exclude"), &excluded)?;
        let given = match &source {
            Some(source) => {
                let objects: Vec<_> = source.object_dirs().iter().map(|folder| folder.display().to_string()).collect();
                write(&folder.0.join(".git/objects/info/alternates"), &objects.join("\n"))?;
                starting_tree(source, task)?
            }
            None => record(&git, &task.repo)?,
        };
        let repo = Repo::discover(&folder.0, &env)?;
        let mut trees = Self { repo, given, checkout, git, env, excluded, _folder: folder };
        if let Some(setup) = &task.setup {
            trees.given = trees.patched("setup", setup)?;
        }
        Ok(trees)
    }

    /// The given tree, with the patch that is in that field of the task.
    pub fn patched(&self, field: &str, patch: &str) -> Result<Oid> {
        self.git.run(&["read-tree", self.given.as_str()])?;
        let patch = if patch.ends_with('\n') { patch.to_owned() } else { format!("{patch}\n") };
        match self.git.feed(&["apply", "--cached", "--whitespace=nowarn"], patch.as_bytes()) {
            Err(RepoError::Git { message, .. }) => {
                Err(Problem::usage(format!("{field}: it does not apply: {message}")))
            }
            other => Ok(other.and_then(|_| self.git.write_tree())?),
        }
    }

    pub fn changes(&self, tree: &Oid) -> Result<Vec<Change>> {
        Ok(self.repo.changes(&self.given, tree)?)
    }

    /// The given tree with the other's code, and none of its changes to the tests.
    pub fn code_of(&self, tree: &Oid) -> Result<Oid> {
        self.graft(&self.given, tree, |path| !is_test_side(path))
    }

    /// `onto`, with those of the other tree's changes whose paths are wanted.
    pub fn graft(&self, onto: &Oid, tree: &Oid, is_wanted: impl Fn(&str) -> bool) -> Result<Oid> {
        let paths: Vec<_> =
            self.changes(tree)?.into_iter().map(|change| change.path).filter(|path| is_wanted(path)).collect();
        Ok(self.repo.graft(onto, tree, &paths)?)
    }

    /// The patch from the given tree, in the form that `git apply` takes.
    pub fn patch(&self, tree: &Oid) -> Result<String> {
        let args = ["diff-tree", "-r", "-p", "--binary", "--no-renames", self.given.as_str(), tree.as_str()];
        Ok(String::from_utf8_lossy(&self.git.run(&args)?).into_owned())
    }

    /// By how many bytes the tree's files are larger than the given ones.
    pub fn growth(&self, tree: &Oid) -> Result<u64> {
        let size = |tree: &Oid| -> Result<u64> {
            let listing = self.git.run(&["ls-tree", "-r", "-l", tree.as_str()])?;
            let of_entry = |line: &str| line.split_whitespace().nth(3)?.parse::<u64>().ok();
            Ok(String::from_utf8_lossy(&listing).lines().filter_map(of_entry).sum())
        };
        Ok(size(tree)?.saturating_sub(size(&self.given)?))
    }

    /// Makes the folder a repository whose one commit is that tree.
    pub fn check_out(&self, tree: &Oid, folder: &Path) -> Result<()> {
        fs_err::create_dir_all(folder).map_err(Problem::fault)?;
        self.git.run(&["read-tree", tree.as_str()])?;
        self.git.clone().with_files_in(folder).run(&["checkout-index", "--all", "--force"])?;
        let own = Git::new(folder, &self.env)?.with_settings([("gc.auto", "0"), ("maintenance.auto", "false")]);
        own.run(&["init", "--quiet", "--template=", "--initial-branch=main"])?;
        write(&folder.join(".git/info/exclude"), &self.excluded)?;
        own.run(&["config", "user.name", "devagent"])?;
        own.run(&["config", "user.email", "devagent@localhost"])?;
        own.run(&["add", "--all", "--force"])?;
        Ok(own.run(&["commit", "--quiet", "--allow-empty", "--message=Start"]).map(drop)?)
    }

    /// The folder's files as a tree. Its own `.git` is not read, since the agent could write that.
    pub fn capture(&self, folder: &Path) -> Result<Oid> {
        self.git.run(&["read-tree", self.given.as_str()])?;
        record(&self.git, folder)
    }
}

impl Checkout {
    fn of(harness: &Harness, source: &Repo) -> Result<Self> {
        let root = source.root().to_owned();
        let inside = || {
            harness
                .hidden
                .iter()
                .filter_map(|hidden| hidden.strip_prefix(&root).ok())
                .filter(|relative| *relative != Path::new(""))
        };
        let mut ignored: Vec<PathBuf> =
            source.ignored()?.iter().map(|path| path.trim_end_matches('/').into()).collect();
        ignored.retain(|path| !inside().any(|hidden| hidden.starts_with(path) || path.starts_with(hidden)));
        Ok(Self { root, ignored })
    }
}

/// Whether the file is a test, serves tests or decides how they run. Grading never takes such a file from an agent.
pub(crate) fn is_test_side(path: &str) -> bool {
    let mut folders = path.split('/').rev().skip(1);
    gate::is_test_file(path)
        || is_runner_file(path)
        || path.starts_with("test/")
        || folders.any(|folder| matches!(folder, "tests" | "__tests__" | "testdata"))
}

pub(crate) fn is_runner_file(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| RUNNER_FILES.contains(&name))
}

fn starting_tree(source: &Repo, task: &Task) -> Result<Oid> {
    let Some(base) = &task.base else { return Ok(source.snapshot()?.tree) };
    let missing = || Problem::usage(format!("base: {} has no commit {base}", task.repo.display()));
    Ok(source.tree_of(&source.resolve(base)?.ok_or_else(missing)?)?)
}

fn record(git: &Git, folder: &Path) -> Result<Oid> {
    git.clone().with_files_in(folder).run(&["add", "--all"])?;
    Ok(git.write_tree()?)
}

/// An environment in which git makes the same commits on every machine, and has none of the user's filters for an
/// agent's attributes to name.
fn reproducible_git_env(env: &Environment) -> Environment {
    let day = "2024-01-01T00:00:00Z";
    let path = env.iter().filter(|(name, _)| *name == "PATH").collect::<Environment>();
    path.with("GIT_CONFIG_NOSYSTEM", "1").with("GIT_AUTHOR_DATE", day).with("GIT_COMMITTER_DATE", day)
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs_err::create_dir_all(crate::files::folder_of(path))
        .and_then(|()| fs_err::write(path, text))
        .map_err(Problem::fault)
}
