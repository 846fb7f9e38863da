//! The agent loop, its tools and its roles, and direct mode for models that cannot call tools.

mod brief;
mod builder;
mod conversation;
mod direct;
mod guide;
mod host;
mod locate;
mod planner;
mod reviewer;
mod role;
mod rules;
mod skills;
mod sprint;
mod stuck;
mod tools;

pub use brief::Brief;
pub use builder::Handover;
pub use conversation::Past;
pub use guide::Topic;
pub use host::{Halt, Host};
pub use rules::Rules;
pub use sprint::Sprint;
pub use tools::Kit;
