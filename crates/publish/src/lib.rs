//! Publishes a run on a forge, and brings back what CI and reviewers find there.
//!
//! Each entry point is one job, and is safe to repeat at whatever point its last try ended:
//!
//! - [`Publisher::publish`] replays a run's commits on the real base, has them gated there, and opens the pull request.
//! - [`PullWatcher::next`] waits until that pull request has something to fix, or nothing more to wait for.
//! - Under `--pr-per-step`, [`Mirror::publish_child`] opens a child's pull request, [`watch_child_pull`] waits for its
//!   checks, and [`Mirror::merge_child`] has the forge merge it.
//! - [`read_issue`] and [`file_issues`] deal with issues.
//!
//! The crate reaches a run only through [`RunLog`] and [`WatchedRun`]. Fetches, pushes and replays run on the blocking
//! pool, so a stalled one stops no agent.

mod connection;
mod feedback;
mod issues;
mod mirror;
mod prose;
mod publisher;
mod redact;
mod replay;
mod run_log;
mod settings;
mod transfer;
mod watch;

pub use connection::ForgeConnection;
pub use issues::{IssueGoal, file_issues, read_issue};
pub use mirror::{ChildMerge, Mirror};
pub use prose::{Description, merge_approval};
pub use publisher::{GateResult, PublishOptions, Published, Publisher};
pub use redact::Redactor;
pub use replay::{Rebased, RemoteBranches, Replayer};
pub use run_log::RunLog;
pub use settings::{ForgeConfig, ForgeSettings};
pub use watch::{PullOutcome, PullWatcher, WatchEvent, WatchedRun, watch_child_pull};
