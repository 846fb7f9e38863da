//! A scripted model server and temporary repositories, for tests.

mod containers;
mod project;
mod scripted;
mod searx;
mod site;

pub use containers::ContainerEngine;
pub use project::Project;
pub use scripted::{ScriptedModel, Turn};
pub use searx::Searx;
pub use site::Site;
