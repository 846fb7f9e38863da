//! A private checkout in which commands run. The user's repository does not know of it.
//!
//! Whatever is in the folder may have been written by a model. So git is never asked to look around in it, where it
//! would enter nested repositories: this module walks the files, and hands git exact paths.

mod bytecode;
mod capture;
mod filter;
mod quick_switch;
mod scratch_git;
mod walk;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use protocol::Oid;

pub use self::filter::{LeftOut, Reason};
use self::quick_switch::QuickSwitch;
use self::walk::{Kind, Stamp, Stamps};
use crate::git::{self, Git};
use crate::objects::{Entries, Entry};
use crate::raw_path::{RawPath, as_path, folders};
use crate::{Repo, Result};

pub struct Worktree {
    repo: Repo,
    git: Git,
    /// Holds the index and whatever else commands must not reach.
    private: PathBuf,
    path: PathBuf,
    excluded: HashSet<RawPath>,
    /// The checkout's untracked files with secrets. Commands get a copy, which is never captured.
    private_files: HashSet<RawPath>,
    /// Whether known secrets and large files are kept out of what is captured.
    is_filtered: bool,
    has_scratch_git: bool,
    /// `None` until the first switch or capture.
    state: Option<State>,
}

struct State {
    /// The commit or tree that was last switched to. Ignore rules do not apply to its files.
    base: Oid,
    /// The base's entries, less those that a sparse checkout leaves out.
    entries: Entries,
    folders: HashSet<RawPath>,
    /// The tree in the index. `None` stands for that of `base`, which takes a process to look up.
    tree: Option<Oid>,
    /// Whether a capture has found a file touched since the last switch.
    was_edited: bool,
    /// The paths in the index.
    indexed: HashSet<RawPath>,
    /// Folders that git is known to ignore, which need no walking until the rules change.
    ignored: HashSet<RawPath>,
    stamps: Stamps,
    /// The files that are not stored as they are now, and need no second look until they change.
    refused: HashSet<RawPath>,
    /// The changes that captures have left out, and that nobody has been told of yet.
    left_out: Vec<LeftOut>,
}

impl State {
    fn new(repo: &Repo, base: &Oid) -> Result<Self> {
        let entries = repo.visible_entries(base)?;
        Ok(Self {
            base: base.clone(),
            folders: folders_of(&entries),
            indexed: entries.keys().cloned().collect(),
            entries,
            tree: None,
            was_edited: false,
            ignored: HashSet::new(),
            stamps: Stamps::new(),
            refused: HashSet::new(),
            left_out: Vec::new(),
        })
    }

    fn stamp_again(&mut self, root: &Path, path: &RawPath) {
        let now = SystemTime::now();
        match root.join(as_path(path)).symlink_metadata() {
            Ok(metadata) if !metadata.is_dir() => {
                self.stamps.insert(path.clone(), Stamp::take(root, path, &metadata, None, now).0);
            }
            _ => drop(self.stamps.remove(path)),
        }
    }
}

fn folders_of(entries: &Entries) -> HashSet<RawPath> {
    let all: HashSet<&[u8]> = entries.keys().flat_map(|path| folders(path)).collect();
    all.into_iter().map(<[u8]>::to_vec).collect()
}

impl Worktree {
    /// Creates or reuses `dir`, which one process at a time may use.
    pub fn open(repo: &Repo, dir: &Path) -> Result<Self> {
        fs_err::create_dir_all(dir)?;
        let dir = fs_err::canonicalize(dir)?;
        Self::at(repo, &dir, dir.join("tree"))
    }

    fn at(repo: &Repo, private: &Path, path: PathBuf) -> Result<Self> {
        fs_err::create_dir_all(private)?;
        fs_err::create_dir_all(&path)?;
        // A process that was killed may have left this lock.
        walk::remove(&private.join("index.lock"))?;
        let git = repo.git.with_index(&private.join("index")).with_files_in(&path).dense().with_settings([
            ("core.fileMode", "true"),
            ("core.symlinks", "true"),
            ("core.trustctime", "true"),
            ("core.checkStat", "default"),
        ]);
        Ok(Self {
            repo: repo.clone(),
            git,
            private: private.to_owned(),
            path,
            excluded: HashSet::new(),
            private_files: HashSet::new(),
            is_filtered: true,
            has_scratch_git: false,
            state: None,
        })
    }

    /// Whether a name in the folder that was given to [`Self::open`] is part of the checkout.
    pub fn is_own_entry(name: &OsStr) -> bool {
        ["tree", "index", "submodules"].iter().any(|own| name == *own)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Adds paths that are never captured or walked. A trailing `/` makes no difference.
    pub fn exclude(&mut self, paths: &[String]) {
        self.excluded.extend(paths.iter().map(|path| path.trim_end_matches('/').as_bytes().to_vec()));
    }

    /// Has each switch copy these files from the checkout, since tests may need them.
    pub fn share_private_files(&mut self, paths: &[String]) {
        self.private_files.extend(paths.iter().map(|path| path.as_bytes().to_vec()));
    }

    /// Turns off the checks for secrets and size. A person's own edits must not be lost, whatever they hold or weigh.
    pub fn capture_everything(&mut self) {
        self.is_filtered = false;
    }

    /// The changes that captures have left out since this was last called, or since the last switch.
    pub fn take_left_out(&mut self) -> Vec<LeftOut> {
        self.state.as_mut().map(|state| std::mem::take(&mut state.left_out)).unwrap_or_default()
    }

    /// Gives the tree a fresh `.git` whose HEAD is that commit, so that `git diff`, `log` and `status` work in it.
    /// `objects` are [`crate::Repo::object_dirs`] as the sandbox shows them.
    pub fn add_scratch_git(&mut self, head: &Oid, objects: &[PathBuf]) -> Result<()> {
        self.add_scratch_git_with_staged(head, head, objects)
    }

    /// As [`Self::add_scratch_git`], with that tree in the index, as if it were about to be committed.
    pub fn add_scratch_git_with_staged(&mut self, head: &Oid, staged: &Oid, objects: &[PathBuf]) -> Result<()> {
        // The folder is built where commands cannot reach, so that no link of theirs can redirect a write.
        let draft = self.private.join("lent");
        walk::remove(&draft)?;
        scratch_git::write(&self.repo, &draft, head, objects, &self.excluded)?;
        if self.state.as_ref().is_some_and(|state| state.base == *staged && state.tree.is_none()) {
            git::copy_index(&self.private.join("index"), &draft.join("index"))?;
        } else {
            self.repo.fill_index(&self.git.with_index(&draft.join("index")), staged)?;
        }
        walk::remove(&self.path.join(".git"))?;
        fs_err::rename(&draft, self.path.join(".git"))?;
        self.has_scratch_git = true;
        Ok(())
    }

    /// Makes the files exactly that tree, touching only what differs. A scratch `.git` stays. Excluded paths go,
    /// because what is in them was made from another tree. Only the bytecode of unchanged Python files is kept.
    pub fn switch(&mut self, tree: &Oid) -> Result<()> {
        let mut previous = self.state.take();
        if let Some(state) = &mut previous
            && QuickSwitch::of(self).try_to(state, tree)?
        {
            self.copy_private_files(state)?;
            for path in &self.private_files {
                state.stamp_again(&self.path, path);
            }
            self.state = previous;
            return Ok(());
        }
        let mut state = State::new(&self.repo, tree)?;
        let submodules = self.submodules(&state);
        self.remove_extra_files(&state, previous.as_ref(), &submodules)?;
        submodules.iter().try_for_each(|submodule| self.switch_submodule(submodule))?;
        let visible = self.repo.visible_tree(tree)?;
        let args = ["read-tree", "--reset", "-u", "--no-recurse-submodules", visible.as_str()];
        if self.git.run(&args).is_err() {
            // The index is only a cache, and a crash may have damaged it.
            walk::remove(&self.private.join("index"))?;
            self.git.run(&args)?;
        }
        self.repo.add_hidden_entries(&self.git, tree)?;
        self.copy_private_files(&state)?;
        state.stamps = self.stamp(&state)?.0;
        self.state = Some(state);
        Ok(())
    }

    /// The tree's own files stay, and no link in it is followed.
    fn copy_private_files(&self, state: &State) -> Result<()> {
        for path in &self.private_files {
            let is_taken = folders(path).chain([&path[..]]).any(|part| state.entries.contains_key(part));
            let source = self.repo.root().join(as_path(path));
            if is_taken || state.folders.contains(path) || !source.is_file() {
                continue;
            }
            let copy = self.path.join(as_path(path));
            copy.parent().map_or(Ok(()), fs_err::create_dir_all)?;
            fs_err::copy(source, copy)?;
        }
        Ok(())
    }

    fn remove_extra_files(&self, state: &State, previous: Option<&State>, submodules: &[Submodule]) -> Result<()> {
        let previous = previous.filter(|previous| !previous.was_edited);
        let is_unchanged = |source: RawPath| {
            let versions = state.entries.get(&source).zip(previous.and_then(|previous| previous.entries.get(&source)));
            versions.is_some_and(|(new, old)| new.oid == old.oid && new.mode == old.mode && new.is_file())
        };
        fs_err::create_dir_all(&self.path)?;
        walk::walk(&self.path, |path, kind, _| {
            if self.has_scratch_git && path == b".git" {
                return Ok(false);
            }
            let entry = state.entries.get(path);
            let belongs = match kind {
                Kind::Folder if submodules.iter().any(|submodule| submodule.path == path) => return Ok(false),
                Kind::Folder if bytecode::is_folder(path) && previous.is_some() && entry.is_none() => true,
                Kind::Folder => state.folders.contains(path) || entry.is_some_and(Entry::is_gitlink),
                Kind::File if entry.is_none() => bytecode::source_of(path).is_some_and(is_unchanged),
                Kind::File => entry.is_some_and(|entry| !entry.is_gitlink()),
                Kind::ReadOnlyFile | Kind::Special => false,
            };
            if !belongs {
                walk::remove(&self.path.join(as_path(path)))?;
            }
            Ok(belongs)
        })
    }

    /// The submodules that the user has initialised, and that have the commit asked for. The others stay empty.
    fn submodules(&self, state: &State) -> Vec<Submodule> {
        let available = |(path, entry): (&RawPath, &Entry)| {
            let repo = self.repo.submodule(path)?;
            Some(Submodule { path: path.clone(), tree: repo.tree_of(&entry.oid).ok()?, repo })
        };
        state.entries.iter().filter(|(_, entry)| entry.is_gitlink()).filter_map(available).collect()
    }

    fn switch_submodule(&self, Submodule { path, repo, tree }: &Submodule) -> Result<()> {
        let private = self.private.join("submodules").join(as_path(path));
        let mut nested = Self::at(repo, &private, self.path.join(as_path(path)))?;
        let inside = self.excluded.iter().filter_map(|excluded| excluded.strip_prefix(&path[..])?.strip_prefix(b"/"));
        nested.excluded = inside.map(<[u8]>::to_vec).collect();
        nested.switch(tree)
    }
}

struct Submodule {
    path: RawPath,
    repo: Repo,
    tree: Oid,
}
