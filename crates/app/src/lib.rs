//! What each request does, for every front end. This crate neither prints, exits nor reads the environment.
//!
//! A front end opens an [`App`] on a checkout and gives it a [`Request`]. The app answers with [`Update`]s, through the
//! front end's [`Frontend`], and ends with an [`Exit`]. The rules of each request are in `handlers`. The other modules
//! are the operations that those use, which need only an engine.

mod application;
pub mod attachments;
pub mod chat;
pub mod checkout;
pub mod clean;
pub mod components;
pub mod config;
pub mod conversations;
mod core_file;
pub mod deliver;
pub mod doctor;
mod exit;
mod files;
mod frontend;
pub mod guide;
mod handlers;
pub mod health;
pub mod indexing;
mod ingest;
mod interrupt;
mod json;
pub mod proofs;
pub mod recovery;
mod relocation;
mod request;
pub mod result;
pub mod runs;
mod selection;
mod steps;
mod update;
pub mod verify;
mod whereabouts;

pub use application::App;
pub use exit::Exit;
pub use files::read_plan;
pub use frontend::{BackgroundDriver, Frontend, Prompt, observer};
pub use handlers::require_temporal;
pub use interrupt::{Abort, Interrupt};
pub use request::{Envelope, MemoryRequest, MemoryScope, NewRun, PullRequestOptions, Request, RunCommand, Upload};
pub use update::{Phase, PullNews, Report, Update};
