//! Runs commands under a policy, for as long as a worktree lives.
//!
//! A [`Backend`] provisions the worktree with what git ignores in the checkout, and starts a small shell, the
//! supervisor, under its kind of isolation. The [`Sandbox`] hands commands to that shell while a watchdog keeps the
//! limits. In a container the shell keeps them itself.

mod addresses;
mod backend;
mod blocking;
mod bubblewrap;
mod caches;
mod capture;
mod colour;
mod command;
mod container;
mod credentials;
mod error;
mod exchange;
mod hint;
mod home;
mod host_mounts;
mod ignored;
mod image;
mod in_place;
mod install;
mod layout;
mod local_files;
mod logins;
mod mount_plan;
mod mount_points;
mod mounts;
mod needs;
#[cfg(target_os = "linux")]
mod network_card;
mod piped;
mod ports;
mod processes;
mod provision;
mod reaper;
mod registries;
mod request;
mod rewrite;
mod sandbox;
mod seatbelt;
mod services;
mod settings;
mod shell;
mod state;
mod supervisor;
mod syscalls;
mod system;
mod system_folders;
mod tools;
mod tree;
mod user_folders;
mod variables;
mod visibility;
mod watchdog;
mod withheld;
mod word_list;

pub use backend::{Backend, Kind};
pub use blocking::unblock;
pub use caches::cache_path;
pub use colour::without_colour;
pub use command::{Command, End, Output};
pub use error::SandboxError;
pub use exchange::Exchange;
pub use hint::{HOW_TO_SHOW, hidden_paths};
pub use image::{DEV_CONTAINER_FILES, Image};
pub use layout::{Layout, Limits, Substitute};
pub use piped::{Piped, ProcessGuard};
pub use ports::{RELAY_READY, relay};
pub use registries::LockedRegistry;
pub use sandbox::Sandbox;
pub use services::Services;
pub use settings::text_without_logins;
pub use system::is_system_path;
pub use tools::Tools;
pub use tree::{matching, remove_tree};
pub use withheld::{is_withheld, withheld_variables};
