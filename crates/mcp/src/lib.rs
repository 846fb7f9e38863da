//! A client for the user's own MCP servers, over stdio and streamable HTTP. They run outside the sandbox.

mod connection;
mod server;
mod settings;

pub use server::{Server, Tool};
pub use settings::Settings;
