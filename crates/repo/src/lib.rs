//! Snapshots, worktrees, merges and byte-exact edits.
//!
//! Only a [`Checkout`] writes the user's files. Nothing here writes their index, stash, HEAD or settings.

mod branches;
mod combine;
mod deadline;
mod delivery;
pub mod diff;
pub mod edit;
mod error;
mod filters;
mod git;
mod known_runs;
mod litter;
mod merge;
mod notes;
mod objects;
mod private;
mod raw_path;
mod remote;
mod replay;
mod repository;
mod settings;
mod snapshot;
mod sparse;
mod sparse_trees;
mod stale;
mod store;
mod transaction;
mod version;
mod worktree;

pub use combine::Combined;
pub use delivery::{Backup, Checkout, Direction, Plan, Presence, Receipt, TransactionLabel, has_markers};
pub use error::{RepoError, Result};
pub use git::Git;
pub use known_runs::KnownRuns;
pub use objects::{Change, ChangeKind};
pub use private::Leak;
pub use remote::{Login, Pushed, RemoteRepo};
pub use replay::{Commit, Replayed};
pub use repository::{Repo, init};
pub use snapshot::{Snapshot, Unshared, in_parallel};
pub use version::GitVersion;
pub use worktree::{LeftOut, Reason, Worktree};
