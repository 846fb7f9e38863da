//! A scripted model server and temporary repositories, for tests.

mod containers;
mod project;
mod scripted;

pub use containers::ContainerEngine;
pub use project::Project;
pub use scripted::{ScriptedModel, Turn};
