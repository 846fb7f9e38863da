//! A run's jobs on other machines.
//!
//! A [`RemoteWorker`] runs the engine's own job code, on a copy of the run's state. Its store sends every call to the
//! driver, where the [`WorkerPool`] answers it. Commits travel through the run's git remote. Queues, leases and retries
//! are the business of whoever implements [`JobQueue`] and [`Transport`], as the module `temporal` does.

mod job_rules;
mod job_server;
mod membership;
mod pool;
mod portability;
mod queue;
mod sharing;
mod store;
#[cfg(feature = "temporal")]
pub mod temporal;
mod transfer;
mod transport;
mod wire;
mod worker;

pub use membership::{Members, Rendezvous};
pub use pool::WorkerPool;
pub use portability::refuse_unportable;
pub use queue::{Incoming, JobQueue, PostedJob, Queue};
pub use transfer::{reach_remote, withdraw};
pub use transport::Transport;
pub use wire::{Answer, Envelope, VERSION};
pub use worker::{RemoteWorker, WorkerConfig};
