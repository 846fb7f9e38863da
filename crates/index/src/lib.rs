//! An [`Index`] of a tree's symbols, imports and text, and ranked search over it.

mod build;
mod catalog;
mod entry;
mod graph;
mod index;
mod listing;
mod paths;
mod rank;
mod resolve;
mod search;
mod store;
mod terms;

pub use build::Progress;
pub use catalog::File;
pub use index::{Call, Index, Reference, tests_reaching};
pub use listing::root_of;
pub use paths::{folder, name as file_name};
#[cfg(feature = "semantic")]
pub use rank::SemanticResults;
pub use rank::{Found, MAX_QUERY_BYTES};
pub use search::{Hit, search, search_among};
