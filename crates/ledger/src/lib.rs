//! The append-only event log of every run, in one SQLite file, and the lock that gives a run one driver.

mod error;
mod lock;
mod log;
mod queues;
mod schema;
mod upkeep;

pub use error::LedgerError;
pub use lock::DriverLock;
pub use log::Ledger;
pub use queues::{Queue, QueueItem};
