//! The chat trait, and the Chat Completions client.

mod chat;
mod compat;
mod cutoff;
mod endpoint;
mod failure;
mod prose;
mod retry;
mod sse;
mod transport;

pub use chat::{Chat, Completion, ModelError, Notice, Notices, Profile, Request, ToolSpec, Until};
pub use compat::Compat;
pub use cutoff::{Cut, Cutoff};
pub use retry::Patience;
