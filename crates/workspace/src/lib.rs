//! A project's environment, and the sandboxed worktrees in which its commands run.
//!
//! A [`ProjectEnv`] is what is known of one base commit on this machine: its settings, toolchains, Python environments,
//! builds and packages. A [`Workbench`] is a worktree with a sandbox, set up from it. Agents, language servers and the
//! gate each have their own. Packages that the checkout lacks go into layers (see [`install`]).

mod builds;
pub mod commands;
mod error;
pub mod fault;
pub mod graph;
mod hook;
pub mod install;
pub mod interpreters;
pub mod isolation;
mod layers;
mod limits;
mod machine;
pub mod node;
pub mod paths;
mod pins;
mod project_env;
pub mod projects;
pub mod python;
pub mod settings;
mod tree;
mod workbench;

pub use builds::Build;
pub use error::WorkspaceError;
pub use fault::{Fault, FaultKind};
pub use hook::Hook;
pub use layers::{Layer, layer_folder};
pub use limits::Limits;
pub use machine::{ImportGraph, MachineConfig};
pub use project_env::ProjectEnv;
pub use tree::{Tree, loose_pattern};
pub use workbench::Workbench;
