//! The roles. Each has a constant that describes it to the loop, a prompt beside it, and a function that runs it.

pub mod builder;
pub mod dispatcher;
pub mod guide;
pub mod planner;
pub mod researcher;
pub mod reviewer;
pub mod scout;
mod surroundings;
pub mod writer;
