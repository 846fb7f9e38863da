//! Brings a change into the user's working files, and takes it back. No other code writes them.
//!
//! A [`Plan`] says what each file holds now and what it will hold. A [`Checkout`] carries it out as a journalled
//! transaction. A [`Receipt`] remembers what was written, so that exactly that can be taken back.

mod attributes;
mod changes;
mod checkout;
mod disk;
mod edit;
mod markers;
mod mounts;
mod plan;
mod presence;
mod receipt;
mod stage;
mod writers;

pub use checkout::{Backup, Checkout, Direction, TransactionLabel};
pub use plan::Plan;
pub use presence::{Presence, has_markers};
pub use receipt::Receipt;
