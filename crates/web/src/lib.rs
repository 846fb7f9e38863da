//! The browser app and its HTTP API.
//!
//! The server renders pages from the ledger, and says when that has changed. Whatever acts on a run is an
//! [`Errand`], which a `devagent` process of its own carries out with the terminal's commands. So a run outlives the
//! server, and no model is ever loaded into it.

mod api;
mod assets;
mod courier;
mod errand;
mod failure;
mod guard;
mod machine;
mod pages;
mod repositories;
mod runs;
mod server;
mod state;
mod text;

pub use errand::{Errand, Order, Reach, Report, Task, Upload};
pub use server::{Config, Server};
