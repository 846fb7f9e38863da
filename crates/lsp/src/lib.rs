//! Exact definitions, references and diagnostics, from language servers that run in a workbench's sandbox.
//!
//! [`Servers`] starts a `server` for a `language` when it is first asked, and decides when to give one up. Before each
//! question the server is told of the `sources` that changed. A `connection` carries the messages, within limits.

mod answer;
mod connection;
mod frames;
mod language;
mod position;
mod server;
mod servers;
mod sources;
mod state;
mod unavailable;

pub use answer::{Diagnostic, Location, Severity};
pub use servers::Servers;
pub use unavailable::{Fault, Unavailable};
