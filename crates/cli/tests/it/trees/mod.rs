//! Steps that run side by side, and their merges.

pub mod leads;
mod merges;
pub mod nodes;
