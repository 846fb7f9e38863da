//! A scripted model server and temporary repositories, for tests.

mod project;
mod scripted;

pub use project::Project;
pub use scripted::{ScriptedModel, Turn};
