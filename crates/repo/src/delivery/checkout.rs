//! The journalled transaction that changes the user's files.
//!
//! 1. The journal is stored, and the new files are written to the stage. A full disk stops the work here.
//! 2. The journal is renamed, to say that files may have changed. Each file swaps places with its slot.
//! 3. The old files are checked once more, in the stage, where no later save can reach them.
//! 4. The caller records the outcome in its ledger. That decides between [`Checkout::finish`] and [`Checkout::roll_back`].
//!
//! Both functions go by what the files hold, so they can be cut short and run again, even after more edits.

use std::fs::TryLockError;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use protocol::RunId;
use serde::{Deserialize, Serialize};

use super::attributes::Attributes;
use super::edit::{self, Edit, Folders};
use super::stage::StagingArea;
use super::{Plan, Receipt, disk, mounts};
use crate::merge::Merged;
use crate::raw_path::{RawPath, as_path, lossy};
use crate::store::{self, Store};
use crate::transaction::{Content, naming, with_executable};
use crate::{Repo, RepoError, Result};

/// The journal's name while the stage holds nothing of the user's that is needed.
const STAGING: &str = "staging.json";
/// The journal's name while the user's files may be partly changed.
const SWAPPING: &str = "trading.json";
const NEXT_RECEIPT: &str = "next-receipt.json";
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// How often a rollback merges a file that the user keeps saving.
const MAX_MERGES: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Apply,
    Undo,
}

impl Direction {
    pub fn command(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Undo => "undo",
        }
    }
}

/// Tells the caller where in its ledger to look for a transaction's outcome.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TransactionLabel {
    pub direction: Direction,
    pub run: RunId,
    /// The number of the run's last event before the transaction.
    pub seq: u64,
}

/// A copy of a file that would otherwise exist nowhere.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Backup {
    pub path: String,
    pub copy: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct TransactionJournal {
    label: TransactionLabel,
    stage: String,
    #[serde(default)]
    mounts: Vec<RawPath>,
    edits: Vec<Edit>,
    /// The folders that a rollback leaves or makes again.
    old_folders: Folders,
    /// The folders that a finished transaction leaves or makes.
    new_folders: Folders,
}

/// The right to change the files of a checkout, which one process has at a time.
pub struct Checkout<'a> {
    repo: &'a Repo,
    store: Store,
    _lock: std::fs::File,
}

impl<'a> Checkout<'a> {
    /// Whether a transaction is under way, or was cut short.
    pub fn has_journal(repo: &Repo) -> bool {
        // A journal moves between its two names, so the first is looked at again.
        [STAGING, SWAPPING, STAGING].iter().any(|name| repo.store().path(name).exists())
    }

    /// Waits for a transaction that is under way.
    pub fn lock(repo: &'a Repo) -> Result<Self> {
        let store = repo.store();
        let file = store.lock_file()?;
        let began = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self { repo, store, _lock: file }),
                Err(TryLockError::WouldBlock) if began.elapsed() > LONGEST_WAIT => return Err(RepoError::Busy),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
    }

    /// The transaction that may have changed files, and is neither finished nor rolled back.
    pub fn pending(&self) -> Result<Option<TransactionLabel>> {
        Ok(self.journal(SWAPPING)?.map(|journal| journal.label))
    }

    pub fn save_receipt(&self, run: &RunId, receipt: &Receipt) -> Result<()> {
        Ok(self.store.write(&self.store.receipt(run), receipt)?)
    }

    /// Changes the files. Whether or not that succeeds, the caller must then finish or roll back.
    pub fn begin(&self, label: TransactionLabel, plan: &Plan) -> Result<Vec<Backup>> {
        let root = self.repo.root();
        let journal = TransactionJournal {
            label,
            stage: format!(".devagent-{:016x}", RandomState::new().hash_one(())),
            mounts: mounts::above(root, &plan.edits),
            edits: plan.edits.clone(),
            old_folders: Folders::above(root, &plan.edits),
            new_folders: plan.folders.clone(),
        };
        self.store.write(&self.store.path(STAGING), &journal)?;
        if let Some(receipt) = &plan.receipt {
            self.store.write(&self.store.path(NEXT_RECEIPT), receipt)?;
            store::make_room(&self.store.receipt(&journal.label.run))?;
        }
        let stage = StagingArea::open(root, &journal.stage, &journal.mounts).map_err(|error| naming(root, &error))?;
        for (number, edit) in journal.edits.iter().enumerate() {
            let slot = stage.slot(&edit.path, number);
            let filled = stage.fill(&slot, edit.after.as_ref(), edit.new_mode, edit.new_attributes.as_ref());
            filled.map_err(|error| naming(as_path(&edit.path), &error))?;
        }
        let mut kept = Vec::new();
        for (path, content) in &plan.only_copies {
            kept.push(self.keep(&journal.label, path, content)?);
        }

        self.store.rename(STAGING, SWAPPING)?;
        for (number, edit) in journal.edits.iter().enumerate() {
            self.expect_unchanged(&edit.path, edit)?;
            let traded = stage.swap(&stage.slot(&edit.path, number), &edit.path, &journal.new_folders);
            if !traded.map_err(|error| naming(as_path(&edit.path), &error))? {
                return Err(RepoError::Saved(lossy(&edit.path)));
            }
        }
        stage.sync();
        for (number, edit) in journal.edits.iter().enumerate() {
            let slot = stage.slot(&edit.path, number);
            stage.await_writers(&slot, &edit.path)?;
            self.expect_unchanged(&slot, edit)?;
            if stage.holds_folder(&slot) {
                return Err(RepoError::Saved(lossy(&edit.path)));
            }
        }
        Ok(kept)
    }

    /// Lets the change stand. Returns the copies of old files that were written to after their last check.
    pub fn finish(&self) -> Result<Vec<Backup>> {
        let mut kept = Vec::new();
        if let Some(journal) = self.journal(SWAPPING)? {
            let stage = StagingArea::open(self.repo.root(), &journal.stage, &journal.mounts)?;
            for (number, edit) in journal.edits.iter().enumerate() {
                let old = stage.read(&stage.slot(&edit.path, number))?;
                if let Some(old) = old.filter(|old| Some(old) != edit.before.as_ref()) {
                    kept.push(self.keep(&journal.label, &edit.path, &old)?);
                }
                if edit.after.is_none() {
                    stage.prune(&edit.path, &journal.new_folders);
                }
            }
            let receipt = self.store.receipt(&journal.label.run);
            let next = self.store.path(NEXT_RECEIPT);
            if next.exists() {
                fs_err::rename(next, &receipt)?;
            }
            if journal.label.direction == Direction::Undo
                && store::read::<Receipt>(&receipt)?.is_some_and(|left| left.is_empty())
            {
                store::remove(&receipt)?;
            }
            self.store.rename(SWAPPING, STAGING)?;
        }
        self.tidy()?;
        Ok(kept)
    }

    /// Takes out what was written, and keeps what the user has saved meanwhile. Where the two cannot be merged, the
    /// file stays as it is, and a copy of its other version is returned.
    pub fn roll_back(&self) -> Result<Vec<Backup>> {
        let mut kept = Vec::new();
        if let Some(journal) = self.journal(SWAPPING)? {
            let stage = StagingArea::open(self.repo.root(), &journal.stage, &journal.mounts)?;
            for (number, edit) in journal.edits.iter().enumerate().rev() {
                if let Some(unmerged) = self.restore(&stage, number, edit, &journal.old_folders)? {
                    kept.push(self.keep(&journal.label, &edit.path, &unmerged)?);
                }
                if edit.before.is_none() {
                    stage.prune(&edit.path, &journal.old_folders);
                }
            }
            stage.sync();
            self.store.rename(SWAPPING, STAGING)?;
        }
        self.tidy()?;
        Ok(kept)
    }

    fn journal(&self, name: &str) -> io::Result<Option<TransactionJournal>> {
        store::read(&self.store.path(name))
    }

    fn tidy(&self) -> io::Result<()> {
        if let Some(journal) = self.journal(STAGING)? {
            StagingArea::remove(self.repo.root(), &journal.stage, &journal.mounts)?;
        }
        store::remove(&self.store.path(NEXT_RECEIPT))?;
        store::remove(&self.store.path(STAGING))
    }

    /// Fails unless `place` holds the file that the edit was planned for.
    fn expect_unchanged(&self, place: &[u8], edit: &Edit) -> Result<()> {
        let root = self.repo.root();
        if disk::read(root, place)? != edit.before || disk::mode(root, place) != edit.old_mode {
            return Err(RepoError::Saved(lossy(&edit.path)));
        }
        Ok(())
    }

    /// Rolls one file back, and returns the version of it that could not be merged in, if there is one.
    fn restore(&self, stage: &StagingArea, number: usize, edit: &Edit, folders: &Folders) -> Result<Option<Content>> {
        let slot = stage.slot(&edit.path, number);
        let merge_slot = stage.slot(&edit.path, format_args!("{number}.merged"));
        stage.repair(&slot, &edit.path, edit.after.as_ref())?;
        stage.repair(&merge_slot, &edit.path, None)?;
        if stage.holds_folder(&slot) {
            // The user put a folder in the file's place, between its check and its swap.
            stage.swap(&slot, &edit.path, folders)?;
        }
        let current = stage.read(&edit.path)?;
        if stage.read(&slot)?.is_none() && (edit.after.is_some() || current.is_none()) {
            // The stage was deleted, for example by `git clean -x`.
            stage.fill(&slot, edit.before.as_ref(), edit.old_mode, edit.old_attributes.as_ref())?;
        }
        if current == edit.after && stage.read(&slot)? != edit.after {
            stage.swap(&slot, &edit.path, folders)?;
        }
        stage.await_writers(&slot, &edit.path)?;
        let mut base = edit.after.clone();
        let mut other = stage.read(&slot)?;
        if other == base {
            return Ok(None);
        }
        // Neither version is just what was written, so the user has saved one of them, or both.
        for _ in 0..MAX_MERGES {
            let current = stage.read(&edit.path)?;
            let Merged::Clean(merged) = self.repo.merge(base.as_ref(), current.as_ref(), other.as_ref())? else {
                break;
            };
            if merged == current {
                return Ok(None);
            }
            let is_executable = matches!(merged, Some(Content::File { executable: true, .. }));
            let mode = disk::mode(self.repo.root(), &edit.path).map(|mode| with_executable(mode, is_executable));
            let attributes = Attributes::of(self.repo.root(), &edit.path);
            stage.fill(&merge_slot, merged.as_ref(), mode, attributes.as_ref())?;
            if stage.swap(&merge_slot, &edit.path, folders)? {
                stage.await_writers(&merge_slot, &edit.path)?;
                other = stage.read(&merge_slot)?;
                base = current;
                if other == base {
                    return Ok(None);
                }
            }
        }
        Ok(other)
    }

    fn keep(&self, label: &TransactionLabel, path: &[u8], content: &Content) -> io::Result<Backup> {
        // A linked worktree's own git folder is deleted with it.
        let copies = Store::new(&self.repo.common_dir).path("kept").join(label.run.as_str());
        let mut number = 1;
        loop {
            let folder = copies.join(number.to_string());
            let kept = Backup { path: lossy(path), copy: folder.join(as_path(path)) };
            if disk::read(&folder, path)?.as_ref() == Some(content) {
                return Ok(kept);
            }
            if super::plan::is_vacant(&folder, path) {
                store::make_room(&kept.copy)?;
                let is_executable = matches!(content, Content::File { executable: true, .. });
                edit::create(&kept.copy, content, Some(with_executable(0o600, is_executable)), None)?;
                return Ok(kept);
            }
            number += 1;
        }
    }
}
