//! Carries out what the scheduler decides, and what a person commands. It knows no user interface.
//!
//! An [`Engine`] is a checkout with its data folder. A [`Driver`] holds one run: its executor starts the jobs that
//! `schedule::next` wants. Each job reaches the run through a [`RunStore`], so it can run here or on a worker.

mod driver;
mod engine;
pub mod grants;
mod hook;
mod jobs;
mod machine;
mod masking;
mod observer;
mod owners;
pub mod proofs;
mod refs;
mod reservations;
mod scratch;
mod services;
mod slots;
mod store;
mod sync;
mod task;
mod telemetry;
mod view;
mod worktrees;

pub use agent::{Research, Rules, ToolSettings};
pub use sandbox::{Piped, ProcessGuard, RELAY_READY, Services, relay};
pub use secrets::Secrets;
pub use workspace::Limits;

pub use self::driver::{Driver, IdleRun, Order, SIGNAL_DELAY, Workers};
pub use self::engine::{Engine, index_folder};
pub use self::hook::Hook;
pub use self::jobs::{
    AgentContext, AgentHost, JobContext, MOST_ATTACHMENTS, StepCache, TreeResources, policy_of_run, route_on,
    run_job_alone,
};
pub use self::machine::{Edits, Machine, latest_files};
pub use self::masking::{masked, masked_blob};
pub use self::observer::Observer;
pub use self::owners::{Owners, mark_as_ours};
pub use self::refs::{private_message, private_refs, tip_ref};
pub use self::scratch::{ScratchWorkspace, judge_in_scratch, sweep_scratch_workspaces};
pub use self::services::{AgentServices, Chats};
pub use self::store::memories::recall;
pub use self::store::{Budget, Caller, Claim, Journal, LocalStore, MESSAGE_SENT, RunStore, Seen, Wait, has_team};
pub use self::sync::locked;
pub use self::task::Task;
pub use self::telemetry::{Telemetry, Tracer};
pub use self::view::{Node, NodeState, RunSummary, RunView, SummaryKind, Whereabouts};
