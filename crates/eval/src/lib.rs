//! Measures an agent on tasks with hidden tests.
//!
//! A [`Lab`] turns each [`Task`] into git trees, and runs commands on a tree in a sandbox that sees nothing else of
//! the dataset.

mod dataset;
mod files;
mod grade;
mod lab;
mod packages;
mod room;
mod suite;
mod task;
mod trees;
mod validate;

pub use dataset::{Dataset, Selection};
pub use lab::{Lab, Premises};
pub use task::{Expect, Task};
pub use validate::{Validity, validate};

type Result<T, E = protocol::Problem> = std::result::Result<T, E>;
