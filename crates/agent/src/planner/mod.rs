//! The planner, which can only read. It plans a component's part of a goal, revises a plan that is under way, and thinks
//! again when a defect comes back.

mod plan;
mod reflect;
mod revise;
mod steps;

pub use revise::Revised;
pub use steps::{Draft, written};

/// Code's look at a result, which it may tidy. An error has the flaws that the model is to mend.
pub type Vet<'a, T> = &'a dyn Fn(T) -> Result<T, String>;
