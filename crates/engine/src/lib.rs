//! Carries out what the scheduler decides, and what a person commands. It knows no user interface.

mod chats;
mod clean;
mod components;
mod core_file;
mod deliver;
mod drive;
mod grants;
mod guide;
pub mod health;
mod inbox;
mod jobs;
mod journal;
mod notify;
mod proofs;
mod remember;
mod rewind;
mod runs;
mod start;
mod verify;
mod view;

pub use agent::{Kit, Rules};
pub use chats::Chats;
pub use clean::Cleaned;
pub use deliver::Delivery;
pub use drive::{Crew, SIGNAL_DELAY};
pub use gate::{Components, Limits};
pub use journal::{Journal, Observer};
pub use notify::Hook;
pub use proofs::{Opened, Subject};
pub use repo::OnConflict;
pub use runs::Engine;
pub use sandbox::{RELAY_READY, Services, relay};
pub use start::Order;
pub use verify::Verification;
pub use view::RunView;
