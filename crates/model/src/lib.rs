//! The chat trait, and the Chat Completions client.

mod chat;
mod cutoff;

pub use chat::{Chat, Completion, ModelError, Notice, Notices, Profile, Request, ToolSpec, Until};
pub use cutoff::{Cut, Cutoff};
