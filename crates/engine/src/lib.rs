//! Carries out what the scheduler decides, and what a person commands. It knows no user interface.

mod clean;
mod deliver;
mod drive;
mod jobs;
mod journal;
mod runs;
mod start;

pub use clean::Cleaned;
pub use deliver::Delivery;
pub use journal::{Journal, Observer};
pub use repo::OnConflict;
pub use runs::{Engine, RunView};
pub use start::Order;
