//! The append-only event log of every run, in one SQLite file, and the lock that gives a run one driver.

mod browse;
mod error;
mod lock;
mod log;
mod schema;
mod trays;
mod upkeep;

pub use error::LedgerError;
pub use lock::DriverLock;
pub use log::Ledger;
pub use trays::{Letter, Tray};
