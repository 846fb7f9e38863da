//! A scripted model server, forges and temporary repositories, for tests.

mod containers;
mod daemon;
mod gitea;
mod github;
mod phoenix;
mod project;
mod property;
mod scripted;
mod searx;
mod shared_server;
mod site;
mod temporal;

pub use containers::ContainerEngine;
pub use daemon::Daemon;
pub use gitea::{Gitea, GiteaUser};
pub use github::{GitHub, Reply, Request};
pub use phoenix::Phoenix;
pub use project::Project;
pub use property::{property_config, text_of};
pub use scripted::{ScriptedModel, Turn};
pub use searx::Searx;
pub use site::Site;
pub use temporal::{Temporal, free_port};
