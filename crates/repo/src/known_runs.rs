//! The marks and refs that runs leave in a checkout, by which the checkout is recognised after it has been moved.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::time::UNIX_EPOCH;

use protocol::RunId;

use crate::raw_path::lossy;
use crate::{Repo, Result, store};

const MARKS: &str = "runs";

pub struct KnownRuns {
    /// The runs that were started in this very checkout.
    pub marked: BTreeSet<RunId>,
    /// The runs that have a branch or a ref. All worktrees of a repository share those.
    pub with_refs: BTreeSet<RunId>,
    pub identity: String,
}

impl KnownRuns {
    pub fn of(repo: &Repo) -> Result<Self> {
        let listing = lossy(&repo.git.run(&["for-each-ref", "--format=%(refname)", "refs/heads", "refs/devagent"])?);
        let run_of = |name: &str| match name.strip_prefix("refs/heads/") {
            Some(branch) => RunId::of_branch(branch),
            None => name.split('/').nth(2).map(RunId::new),
        };
        let with_refs = listing.lines().filter_map(run_of).collect();
        Ok(Self { marked: Self::marks(repo), with_refs, identity: Self::identity(repo)? })
    }

    /// The inode and the birth time of the git folder. A rename keeps them, and no copy or clone has them.
    pub fn identity(repo: &Repo) -> Result<String> {
        let metadata = fs_err::metadata(&repo.git_dir)?;
        let birth = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        Ok(format!("{}-{}", metadata.ino(), birth.as_nanos()))
    }

    /// The identity, if the disk records birth times. An inode alone is soon given to another folder.
    pub fn lasting_identity(repo: &Repo) -> Option<String> {
        repo.git_dir.metadata().ok()?.created().ok()?;
        Self::identity(repo).ok()
    }

    /// The runs that were started in this checkout. Reading them starts no process.
    pub fn marks(repo: &Repo) -> BTreeSet<RunId> {
        let entries = fs_err::read_dir(repo.store().path(MARKS)).into_iter().flatten().flatten();
        entries.map(|entry| RunId::new(entry.file_name().to_string_lossy())).collect()
    }

    pub fn mark(repo: &Repo, run: &RunId) -> Result<()> {
        let path = repo.store().path(MARKS).join(run.as_str());
        store::make_room(&path)?;
        Ok(fs_err::write(path, "")?)
    }
}
