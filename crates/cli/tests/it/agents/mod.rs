//! What the agents are sent, and the tools that they use.

mod attachments;
mod browsing;
pub mod direct;
mod direct_tests;
mod mcp;
mod memory;
pub mod prompts;
mod research;
mod stuck;
