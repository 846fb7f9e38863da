//! The engine's jobs on Temporal, which queues them, notices a lost worker and tries again.
//!
//! Each job is a workflow with one activity. Its only payload is a ticket, with which a worker calls the driver's
//! endpoint for all else.
#![cfg(feature = "temporal")]

mod dispatch;
mod endpoint;
mod job;
mod line;
mod server;
mod watch;
mod worker;

pub use dispatch::Dispatcher;
pub use server::Server;
pub use worker::{News, Terms, serve};
