//! The browser app and its HTTP API.
//!
//! The server renders pages from the ledger, and says when that has changed. Whatever acts on a run is an
//! [`app::Request`], which a `devagent` process of its own carries out. So a run outlives the server, and no model is
//! ever loaded into the server.

mod api;
mod assets;
mod child;
mod failure;
mod guard;
mod live;
mod machine;
mod pages;
mod repositories;
mod runs;
mod server;
mod state;
mod store;
mod text;
mod threads;
mod uploads;

pub use server::Server;
pub use state::Config;
