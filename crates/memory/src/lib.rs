//! Keeps what earlier work taught, and recalls it by meaning and by keyword.
//!
//! A `store` keeps entries and finds candidates. `keywords` and `meaning` weigh them, and `rank` decides which are
//! shown, so recall is the same in every store.
#![cfg_attr(feature = "lancedb", recursion_limit = "256")]

mod by_path;
mod entry;
mod error;
mod keywords;
mod meaning;
mod memory;
mod moves;
mod organisations;
mod query;
mod rank;
mod store;
mod vector;

pub use entry::{Entry, Kind, MAX_FILES, MAX_TEXT_BYTES, Scope};
pub use error::MemoryError;
pub use memory::{Ingested, Memory};
pub use moves::{follow_move, scope_of};
pub use organisations::Organisations;
pub use query::{Hit, MAX_HITS, MAX_QUERY_BYTES, Prepay, Query, Recalled};
pub use store::StoreKind;
