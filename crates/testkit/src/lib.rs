//! A scripted model server, forges and temporary repositories, for tests.

mod containers;
mod gitea;
mod github;
mod project;
mod scripted;
mod searx;
mod site;

pub use containers::ContainerEngine;
pub use gitea::{Gitea, GiteaUser};
pub use github::{GitHub, Reply, Request};
pub use project::Project;
pub use scripted::{ScriptedModel, Turn};
pub use searx::Searx;
pub use site::Site;
