//! Drives a tree of agents. Each node has three lanes: its own relay, its children, and its merge queue. They all run on
//! the driver's one thread, and wake each other with one bell.

mod budget;
mod commons;
mod nodes;
mod team;
mod tend;

pub(crate) use budget::killed_calls;
pub(crate) use commons::{Lease, Slot, TreeShared};
pub use nodes::{Node, NodeState};
pub(crate) use team::{SENT, TeamTools, Until};
