//! Finding a repository, and its settings, revisions, commits and refs.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use protocol::{Environment, Oid};
use tempfile::TempDir;

use crate::git::{self, Git};
use crate::raw_path::{as_path, lossy};
use crate::settings::Settings;
use crate::sparse::Sparse;
use crate::store::Store;
use crate::{RepoError, Result};

/// The user's checkout. Every function that takes a tree also takes a commit.
#[derive(Clone)]
pub struct Repo {
    pub(crate) git: Git,
    pub(crate) settings: Arc<Settings>,
    pub(crate) git_dir: PathBuf,
    /// This folder differs from `git_dir` in a linked worktree.
    pub(crate) common_dir: PathBuf,
    root: PathBuf,
    /// The tree of each commit or tree that has been asked about. It never changes.
    trees: Arc<Mutex<HashMap<Oid, Oid>>>,
    pub(crate) sparse: Arc<Mutex<Option<Arc<Sparse>>>>,
    pub(crate) env: Environment,
    pub(crate) secrets: Arc<std::sync::OnceLock<secrets::Secrets>>,
}

impl Repo {
    pub fn discover(dir: &Path, env: &Environment) -> Result<Self> {
        let git = Git::new(dir, env)?;
        if !dir.is_dir() {
            return Err(RepoError::NotARepository(dir.to_owned()));
        }
        let args = ["rev-parse", "--is-bare-repository", "--absolute-git-dir", "--git-common-dir", "--show-toplevel"];
        let output = git.attempt(&args, &[])?;
        let lines: Vec<_> = output.stdout.split(|&byte| byte == b'\n').collect();
        let says = |sign| String::from_utf8_lossy(&output.stderr).contains(sign);
        let (git_dir, common_dir, root) = match lines[..] {
            [b"false", git_dir, common_dir, root, b""] => (git_dir, common_dir, root),
            [b"true", ..] => return Err(RepoError::Bare(dir.to_owned())),
            _ if says("safe.directory") => return Err(RepoError::Untrusted(dir.to_owned())),
            _ if says("not a git repository") || says("must be run in a work tree") => {
                return Err(RepoError::NotARepository(dir.to_owned()));
            }
            _ => return Err(git::failure(&args, &output)),
        };
        let git_dir = as_path(git_dir).to_owned();
        let root = as_path(root).to_owned();
        let common_dir = fs_err::canonicalize(dir.join(as_path(common_dir)))?;
        let git = git.with_variable("GIT_DIR", &git_dir).with_files_in(&root);
        let settings = Arc::new(Settings::load(&git, &root, env)?);
        Ok(Self {
            git: settings.with_safe_overrides(git),
            settings,
            git_dir,
            common_dir,
            root,
            trees: Arc::default(),
            sparse: Arc::default(),
            env: env.clone(),
            secrets: Arc::default(),
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The repository's object folder, then those that it borrows from.
    pub fn object_dirs(&self) -> Vec<PathBuf> {
        let mut found = vec![self.common_dir.join("objects")];
        let mut next = 0;
        while let Some(folder) = found.get(next).cloned() {
            let alternates = fs_err::read(folder.join("info/alternates")).unwrap_or_default();
            for line in alternates.split(|&byte| byte == b'\n').filter(|line| !matches!(line, [] | [b'#', ..])) {
                let other = fs_err::canonicalize(folder.join(as_path(line))).ok();
                found.extend(other.filter(|other| !found.contains(other)));
            }
            next += 1;
        }
        found
    }

    /// The repository's settings file, which can hold tokens. In a linked worktree it is outside the checkout.
    pub fn config_file(&self) -> PathBuf {
        self.common_dir.join("config")
    }

    /// Whether git ignores what is in that folder, which need not exist.
    pub fn ignores(&self, folder: &Path) -> bool {
        let file = folder.join("file");
        let args = ["check-ignore".as_ref(), "--quiet".as_ref(), "--".as_ref(), file.as_os_str()];
        self.git.attempt(&args, &[]).is_ok_and(|output| output.status.success())
    }

    /// The hook that `git commit` would run.
    pub fn pre_commit_hook(&self) -> Result<Option<PathBuf>> {
        let folder = match self.settings.get("core.hooksPath") {
            None => self.common_dir.join("hooks"),
            Some(path) => match (path.strip_prefix("~/"), self.env.get("HOME")) {
                (Some(rest), Some(home)) => Path::new(home).join(rest),
                _ => self.root.join(path),
            },
        };
        let hook = folder.join("pre-commit");
        match fs_err::metadata(&hook) {
            Ok(metadata) => Ok((metadata.is_file() && metadata.permissions().mode() & 0o111 != 0).then_some(hook)),
            Err(error) if crate::transaction::is_absent(&error) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// A git setting, as it was when the repository was discovered.
    pub fn config(&self, key: &str) -> Option<String> {
        self.settings.get(key).map(String::from)
    }

    /// The object that a revision names, with tags peeled.
    pub fn resolve(&self, rev: &str) -> Result<Option<Oid>> {
        if rev.is_empty() || rev.starts_with(['-', '^']) || rev.contains('\0') {
            return Ok(None);
        }
        // `Git::query` does not fit here, because some absent revisions, such as a missing upstream, are fatal to git.
        let output = self.git.attempt(&["rev-parse", "--verify", "--quiet", &format!("{rev}^{{}}")], &[])?;
        Ok(output.status.success().then(|| git::oid(&output.stdout)))
    }

    pub fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        let trees = || self.trees.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(tree) = trees().get(commit) {
            return Ok(tree.clone());
        }
        let tree = self
            .resolve(&format!("{commit}^{{tree}}"))?
            .ok_or_else(|| RepoError::UnknownRevision(commit.to_string()))?;
        trees().extend([(commit.clone(), tree.clone()), (tree.clone(), tree.clone())]);
        Ok(tree)
    }

    /// Makes a commit, unsigned and on no branch, in the user's name if git knows it.
    pub fn commit(&self, tree: &Oid, parent: Option<&Oid>, message: &str) -> Result<Oid> {
        self.commit_on(tree, parent.as_slice(), message)
    }

    /// As [`Self::commit`], with any number of parents.
    pub fn commit_on(&self, tree: &Oid, parents: &[&Oid], message: &str) -> Result<Oid> {
        let tree = format!("{tree}^{{tree}}");
        let mut args = vec!["commit-tree", "--no-gpg-sign", &tree];
        args.extend(parents.iter().flat_map(|parent| ["-p", parent.as_str()]));
        let message = format!("{}\n", message.replace('\0', "").trim_end());
        Ok(git::oid(&self.author().feed(&args, message.as_bytes())?))
    }

    /// Git with an identity, even if the user has none.
    pub(crate) fn author(&self) -> Git {
        let email = self.env.get("EMAIL").unwrap_or("devagent@localhost");
        let fallback = [("user.name", "devagent"), ("user.email", email)];
        let missing = fallback.into_iter().filter(|(key, _)| self.settings.get(key).is_none_or(str::is_empty));
        self.git.clone().with_settings(missing)
    }

    /// Creates or moves a ref, named in full (`refs/...`).
    pub fn set_ref(&self, name: &str, target: &Oid) -> Result<()> {
        if self.checked_out(name)? {
            let message = format!("{name} is checked out; switch to another branch first");
            return Err(RepoError::Git { command: "update-ref".into(), message });
        }
        self.git.run(&["update-ref", "--no-deref", "--", name, target.as_str()]).map(drop)
    }

    /// Deletes the ref of that full name and all below it, except a branch that is checked out. Returns how many.
    pub fn delete_refs(&self, prefix: &str) -> Result<usize> {
        let format = "--format=%(if)%(worktreepath)%(then)%(else)delete %(refname)%(end)";
        let listing = lossy(&self.git.run(&["for-each-ref", format, "--", prefix])?);
        let commands: Vec<_> = listing.split_inclusive('\n').filter(|line| *line != "\n").collect();
        if !commands.is_empty() {
            self.git.feed(&["update-ref", "--no-deref", "--stdin"], commands.concat().as_bytes())?;
        }
        Ok(commands.len())
    }

    /// Moving such a branch would move the user's HEAD from under their files.
    fn checked_out(&self, name: &str) -> Result<bool> {
        if !name.starts_with("refs/heads/") {
            return Ok(name == "HEAD");
        }
        Ok(!self.git.run(&["for-each-ref", "--format=%(worktreepath)", "--", name])?.trim_ascii().is_empty())
    }

    /// The submodule at that path, if the user has initialised it.
    pub(crate) fn submodule(&self, path: &[u8]) -> Option<Self> {
        let folder = self.root.join(as_path(path));
        folder.join(".git").exists().then(|| Self::discover(&folder, &self.env).ok())?.filter(|sub| sub.root == folder)
    }

    pub(crate) fn store(&self) -> Store {
        Store::new(&self.git_dir)
    }

    pub(crate) fn scratch(&self) -> Result<TempDir> {
        let parent = self.env.get("TMPDIR").filter(|folder| Path::new(folder).is_dir()).unwrap_or("/tmp");
        Ok(tempfile::Builder::new().prefix("devagent-").tempdir_in(parent)?)
    }
}

pub fn init(folder: &Path, env: &Environment) -> Result<()> {
    Git::new(folder, env)?.run(&["init", "--quiet"]).map(drop)
}
