//! The agent loop, its tools and its roles, and direct mode for models that cannot call tools.

mod builder;
mod conversation;
mod direct;
mod host;
mod locate;
mod role;
mod sprint;
mod stuck;
mod tools;

pub use builder::Brief;
pub use conversation::Past;
pub use host::{Halt, Host};
pub use sprint::Sprint;
