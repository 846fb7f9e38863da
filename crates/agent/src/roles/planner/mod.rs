//! The planner can only read. It plans a component's part of a goal, revises a plan that is under way, and thinks
//! again when a defect comes back.

mod plan;
mod reflect;
mod revise;
mod steps;

pub use plan::plan;
pub use reflect::reflect;
pub use revise::{Revised, revise};
pub use steps::{PlanDraft, steps_to_json};
