//! Carries out what the scheduler decides, and what a person commands. It knows no user interface.

mod clean;
mod deliver;
mod drive;
pub mod health;
mod jobs;
mod journal;
mod proofs;
mod runs;
mod start;
mod verify;

pub use clean::Cleaned;
pub use deliver::Delivery;
pub use drive::{Chats, SIGNAL_DELAY};
pub use journal::{Journal, Observer};
pub use proofs::{Opened, Subject};
pub use repo::OnConflict;
pub use runs::{Engine, RunView};
pub use sandbox::{RELAY_READY, Services, relay};
pub use start::Order;
pub use verify::Verification;
