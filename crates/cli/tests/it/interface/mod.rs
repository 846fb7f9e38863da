//! The commands, the chat and the browser app, as people use them.

mod bad_input;
mod chat;
mod log;
mod manual;
mod results;
mod search;
pub mod serve;
mod understand;
