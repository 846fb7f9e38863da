//! What each request does, for every front end. This crate neither prints, exits nor reads the environment.

pub mod attachments;
pub mod checkout;
pub mod clean;
pub mod components;
pub mod conversations;
pub mod core_file;
pub mod deliver;
pub mod guide;
pub mod health;
pub mod ingest;
pub mod proofs;
pub mod recovery;
mod relocation;
pub mod runs;
pub mod verify;
mod whereabouts;
