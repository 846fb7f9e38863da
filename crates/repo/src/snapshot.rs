//! The user's files as they are now, stored as a commit without touching their index or HEAD.

use std::collections::{BTreeSet, HashMap};

use protocol::Oid;
use protocol::text::some_of;
use secrets::Secrets;

use crate::filters::Filter;
use crate::objects::{Entries, parse_entries};
use crate::raw_path::{self, RawPath, as_path, file_name, folders, lossy};
use crate::{Leak, Repo, RepoError, Result, git, litter};

/// A larger untracked file is data, and storing it would bloat the user's repository.
const MAX_UNTRACKED_MB: u64 = 100;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Snapshot {
    /// HEAD itself if nothing differs from it; otherwise a child of HEAD on no branch.
    pub commit: Oid,
    pub tree: Oid,
    /// HEAD's commit, or `None` before the first commit.
    pub head: Option<Oid>,
    /// The checked-out branch, or `None` when HEAD is detached.
    pub branch: Option<String>,
    /// Notes for the user on what the snapshot lacks.
    pub notes: Vec<String>,
}

/// The files of the checkout that no snapshot has.
pub struct Unshared {
    /// The top-most paths that are ignored or litter. Folders end in `/`.
    pub ignored: Vec<String>,
    /// The untracked files that hold secrets.
    pub private: Vec<String>,
}

#[derive(Default)]
struct Status {
    head: Option<Oid>,
    branch: Option<String>,
    /// Whether any tracked path differs, in the index or on disk.
    is_dirty: bool,
    modified: Vec<RawPath>,
    deleted: Vec<RawPath>,
    unmerged: Vec<String>,
    dirty_submodules: Vec<String>,
    untracked: Vec<RawPath>,
    ignored: Vec<RawPath>,
}

impl Status {
    fn parse(output: &[u8]) -> Self {
        let mut status = Self::default();
        for record in raw_path::split(output) {
            let columns = |count| record.splitn(count, |&byte| byte == b' ').collect::<Vec<_>>();
            match record {
                [b'?', b' ', path @ ..] => status.untracked.push(path.to_vec()),
                [b'!', b' ', path @ ..] => status.ignored.push(path.to_vec()),
                [b'u', ..] => status.unmerged.extend(columns(11).last().map(|path| lossy(path))),
                [b'1', ..] => {
                    let [_, &[_, on_disk], submodule, .., path] = columns(9)[..] else { continue };
                    status.is_dirty = true;
                    match on_disk {
                        b'.' => {}
                        b'D' => status.deleted.push(path.to_vec()),
                        _ => status.modified.push(path.to_vec()),
                    }
                    if matches!(submodule, [b'S', _, b'M', _] | [b'S', _, _, b'U']) {
                        status.dirty_submodules.push(lossy(path));
                    }
                }
                _ => match columns(3)[..] {
                    [_, b"branch.oid", oid] if oid != b"(initial)" => status.head = Some(git::oid(oid)),
                    [_, b"branch.head", name] if name != b"(detached)" => status.branch = Some(lossy(name)),
                    _ => {}
                },
            }
        }
        status
    }
}

impl Repo {
    /// Stores the working files, with uncommitted changes and with untracked files that are neither ignored nor litter.
    /// Anything that would put a secret or a filtered file's clear text into the repository is left out.
    pub fn snapshot(&self) -> Result<Snapshot> {
        self.snapshot_without(|_| Ok(false))
    }

    /// As [`Self::snapshot`], but a file that gains a known secret stays as it is staged, so that git never stores the
    /// secret.
    pub fn snapshot_without_leaks(&self) -> Result<(Snapshot, Vec<Leak>)> {
        let mut leaks = Vec::new();
        let snapshot = self.snapshot_without(|path| {
            let leak = self.leak_in_checkout(path)?;
            let is_leak = leak.is_some();
            leaks.extend(leak);
            Ok(is_leak)
        })?;
        Ok((snapshot, leaks))
    }

    fn snapshot_without(&self, mut is_held_back: impl FnMut(&[u8]) -> Result<bool>) -> Result<Snapshot> {
        let options = ["--branch", "--no-ahead-behind", "--ignore-submodules=none"];
        let (scan, assumed_unchanged) = in_parallel(|| self.scan(&options), || self.assumed_unchanged());
        let (mut status, tracked) = scan?;
        let mut assumed_unchanged = assumed_unchanged?;
        if !status.unmerged.is_empty() {
            return Err(RepoError::Unmerged(status.unmerged));
        }
        let mut notes = self.filter_notes(&tracked);
        if !self.refresh_sparse()?.is_empty() {
            notes.push(format!(
                "The checks do not see what this sparse checkout leaves out: {}. To widen it, `git sparse-checkout add`.",
                some_of(&self.left_out_by_sparse_checkout()?, 5)
            ));
        }
        notes.extend(self.submodule_notes(&tracked, &status.dirty_submodules));
        self.hold_back_filtered([&mut status.modified, &mut assumed_unchanged, &mut status.untracked], &mut notes)?;
        self.hold_back_secret_edits([&mut status.modified, &mut assumed_unchanged], &tracked, &mut notes)?;
        let untracked = self.worth_storing(&status.untracked, &tracked, &mut notes);
        let Status { head, branch, .. } = status;
        let head_tree = head.as_ref().map(|head| self.tree_of(head)).transpose()?;
        let tree = match &head_tree {
            Some(tree) if !status.is_dirty && untracked.is_empty() && assumed_unchanged.is_empty() => tree.clone(),
            _ => {
                let scratch = self.scratch()?;
                let index = self.git_dir.join("index");
                let copy = scratch.path().join("index");
                if index.exists() {
                    git::copy_index(&index, &copy)?;
                }
                let deleted: Vec<_> = status.deleted.iter().map(Vec::as_slice).collect();
                let updated = status.modified.iter().chain(&assumed_unchanged).map(Vec::as_slice);
                let mut stored = Vec::new();
                for path in updated.chain(untracked) {
                    if !is_held_back(path)? {
                        stored.push(path);
                    }
                }
                for flag in
                    ["--no-assume-unchanged", "--no-skip-worktree"].iter().filter(|_| !assumed_unchanged.is_empty())
                {
                    self.git
                        .with_index(&copy)
                        .feed(&["update-index", flag, "-z", "--stdin"], &raw_path::join(&assumed_unchanged))?;
                }
                self.git.with_index(&copy).record(&deleted, &stored)?
            }
        };
        let commit = match &head {
            Some(head) if head_tree.as_ref() == Some(&tree) => head.clone(),
            _ => self.commit(&tree, head.as_ref(), "Snapshot of uncommitted work")?,
        };
        Ok(Snapshot { commit, tree, head, branch, notes })
    }

    /// The top-most paths that are ignored or litter. Folders end in `/`.
    pub fn ignored(&self) -> Result<Vec<String>> {
        Ok(self.unshared()?.ignored)
    }

    /// Lists what no snapshot has, and adds the secrets in it to [`Self::secrets`].
    pub fn unshared(&self) -> Result<Unshared> {
        let mut first = None;
        let secrets = self.secrets.get_or_init(|| {
            let secrets = Secrets::default();
            first = Some(self.scan_unshared(&secrets));
            secrets
        });
        first.unwrap_or_else(|| self.scan_unshared(secrets))
    }

    pub(crate) fn scan_unshared(&self, secrets: &Secrets) -> Result<Unshared> {
        self.learn_variables_and_settings(secrets);
        let options = ["--ignored=matching", "--ignore-submodules=all"];
        let (scan, keys) = in_parallel(|| self.scan(&options), || self.learn_tracked_keys(secrets));
        let (status, tracked) = scan?;
        keys?;
        self.learn_names(secrets, &tracked);
        let mut litter = Litter::new(self, &tracked);
        let mut ignored: BTreeSet<_> = status.untracked.iter().filter_map(|path| litter.around(path)).collect();
        ignored.extend(status.ignored.iter().map(|path| litter.around(path).unwrap_or(path)));
        let ignored: Vec<String> = ignored.into_iter().map(lossy).collect();

        let untracked = status.untracked.iter().map(Vec::as_slice).filter(|path| litter.around(path).is_none());
        let untracked: Vec<&[u8]> = untracked.collect();
        let all: Vec<&[u8]> = tracked.keys().map(Vec::as_slice).chain(untracked.iter().copied()).collect();
        let encrypted = self.encrypted(&all)?;
        let mut private = Vec::new();
        let mut new = Vec::new();
        for path in untracked.iter().filter(|path| !encrypted.contains_key(**path)) {
            let list = if self.is_private(path) { &mut private } else { &mut new };
            list.push(lossy(path));
        }

        for path in encrypted.keys() {
            self.learn_secret_file(secrets, path);
        }
        let mut sources = [&private[..], &ignored].concat();
        for path in &status.modified {
            if self.gains_secret(path, tracked.get(path))? {
                sources.push(lossy(path));
            }
        }
        self.learn_unshared(secrets, &sources);
        self.learn_new_files(secrets, new);
        Ok(Unshared { ignored, private })
    }

    /// Takes the files whose filter is not run out of these lists. They stay as the user's index has them.
    fn hold_back_filtered(&self, lists: [&mut Vec<RawPath>; 3], notes: &mut Vec<String>) -> Result<()> {
        let paths: Vec<&[u8]> = lists.iter().flat_map(|list| list.iter().map(Vec::as_slice)).collect();
        let filters = self.encrypted(&paths)?;
        let mut held = Vec::new();
        for list in lists {
            held.extend(
                list.extract_if(.., |path| filters.get(path) == Some(&Filter::Skipped)).map(|path| lossy(&path)),
            );
        }
        notes.extend(note("Uncommitted work behind a git filter that may encrypt it is left out", &held));
        Ok(())
    }

    /// Takes out the edits that put a secret into a tracked file for secrets.
    fn hold_back_secret_edits(
        &self,
        lists: [&mut Vec<RawPath>; 2],
        tracked: &Entries,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        let mut held = Vec::new();
        for list in lists {
            for path in std::mem::take(list) {
                if self.gains_secret(&path, tracked.get(&path))? {
                    held.push(lossy(&path));
                } else {
                    list.push(path);
                }
            }
        }
        notes.extend(note("Uncommitted edits that add a secret are left out", &held));
        Ok(())
    }

    /// The files that are there, but whose edits the user has told git not to look for.
    fn assumed_unchanged(&self) -> Result<Vec<RawPath>> {
        let listing = self.git.run(&["ls-files", "-v", "-z"])?;
        let flagged = raw_path::split(&listing).filter_map(|record| match record {
            [b'h' | b's' | b'S', b' ', path @ ..] => Some(path.to_vec()),
            _ => None,
        });
        Ok(flagged.filter(|path| self.root().join(as_path(path)).is_file()).collect())
    }

    fn scan(&self, options: &[&str]) -> Result<(Status, Entries)> {
        let args = ["status", "--porcelain=v2", "-z", "--no-renames", "--untracked-files=all"];
        let (status, files) =
            in_parallel(|| self.git.run(&[&args, options].concat()), || self.git.run(&["ls-files", "--stage", "-z"]));
        Ok((Status::parse(&status?), parse_entries(&files?, 1)))
    }

    fn worth_storing<'a>(&self, untracked: &'a [RawPath], tracked: &Entries, notes: &mut Vec<String>) -> Vec<&'a [u8]> {
        let mut litter = Litter::new(self, tracked);
        let mut kept = Vec::new();
        let mut private = Vec::new();
        for path in untracked.iter().filter(|path| litter.around(path).is_none()) {
            let size = self.root().join(as_path(path)).symlink_metadata().map_or(0, |metadata| metadata.len());
            if path.ends_with(b"/") {
                notes.push(format!("{} is left out: it is a repository of its own, and not a submodule.", lossy(path)));
            } else if size > MAX_UNTRACKED_MB << 20 {
                notes.push(format!(
                    "{} is left out: it is untracked and over {MAX_UNTRACKED_MB} MB. To include it, `git add` it.",
                    lossy(path)
                ));
            } else if self.is_private(path) {
                private.push(lossy(path));
            } else {
                kept.push(path.as_slice());
            }
        }
        notes.extend(note("Untracked files that hold secrets are there for the checks, but in no commit", &private));
        kept
    }

    fn submodule_notes(&self, tracked: &Entries, dirty: &[String]) -> Vec<String> {
        let is_empty = |path: &[u8]| !self.root().join(as_path(path)).join(".git").exists();
        let empty = tracked.iter().filter(|(path, entry)| entry.is_gitlink() && is_empty(path));
        let empty: Vec<_> = empty.map(|(path, _)| lossy(path)).collect();
        let cases = [
            (&empty[..], "Submodules that are not initialised stay empty", "Run `git submodule update --init`."),
            (dirty, "Uncommitted work in submodules is left out", "Commit it there first."),
        ];
        let cases = cases.into_iter().filter(|(paths, ..)| !paths.is_empty());
        cases.map(|(paths, what, remedy)| format!("{what}: {}. {remedy}", some_of(paths, 5))).collect()
    }

    fn filter_notes(&self, tracked: &Entries) -> Vec<String> {
        let mut names = BTreeSet::new();
        for path in tracked.keys().filter(|path| file_name(path) == b".gitattributes") {
            let text = lossy(&fs_err::read(self.root().join(as_path(path))).unwrap_or_default());
            let words = text.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
            names.extend(words.filter_map(|word| word.strip_prefix("filter=")).map(String::from));
        }
        let note = |name: String| match (name.as_str(), self.settings.runs_filter(&name)) {
            (_, Some(true)) => None,
            ("lfs", _) => Some(
                "This repository uses Git LFS, which is not set up, so checks see pointers in place of those files. \
                 Install git-lfs, then run `git lfs install` and `git lfs pull`."
                    .to_owned(),
            ),
            (_, Some(false)) => Some(format!(
                "The git filter `{name}` is not run, as it could run the project's code outside the sandbox. \
                 Checks see its files as git stores them."
            )),
            (_, None) => None,
        };
        names.into_iter().filter_map(note).collect()
    }
}

/// Tells the user of files that the snapshot lacks, if there are any.
fn note(what: &str, paths: &[String]) -> Option<String> {
    (!paths.is_empty()).then(|| format!("{what}: {}. To include one, `git add` it.", some_of(paths, 5)))
}

/// Finds litter among many paths, looking at each folder once.
struct Litter<'a> {
    repo: &'a Repo,
    tracked: &'a Entries,
    folders: HashMap<RawPath, bool>,
}

impl<'a> Litter<'a> {
    fn new(repo: &'a Repo, tracked: &'a Entries) -> Self {
        Self { repo, tracked, folders: HashMap::new() }
    }

    /// The outermost litter that is or holds this path.
    fn around<'p>(&mut self, path: &'p [u8]) -> Option<&'p [u8]> {
        let found = folders(path).map(|folder| &path[..=folder.len()]).find(|prefix| {
            *self.folders.entry(prefix.to_vec()).or_insert_with(|| {
                let next = self.tracked.range(prefix.to_vec()..).next();
                next.is_none_or(|(path, _)| !path.starts_with(prefix))
                    && litter::is_folder(self.repo.root(), &prefix[..prefix.len() - 1])
            })
        });
        found.or_else(|| litter::is_file(path).then_some(path))
    }
}

/// Runs two jobs on two threads. It pays because starting git takes longer than most of what git is asked.
pub fn in_parallel<A, B: Send>(one: impl FnOnce() -> A, other: impl FnOnce() -> B + Send) -> (A, B) {
    std::thread::scope(|scope| {
        let other = scope.spawn(other);
        (one(), other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
