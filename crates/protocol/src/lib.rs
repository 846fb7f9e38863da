//! The data that every part shares. No I/O happens here.

mod chat;
mod environment;
mod id;

pub use chat::{Ending, Message, Reply, ToolCall, Usage};
pub use environment::Environment;
pub use id::{BlobId, Oid, RunId};
