//! Web search, guarded fetches, and the text of documents and installed libraries.
//!
//! Every text that this crate returns was written by others, so it is data for a prompt and never an instruction.

mod document;
mod error;
mod excerpt;
mod guard;
mod library;
mod links;
mod passages;
mod settings;
pub mod text;
mod web;

pub use document::{Body, Document};
pub use error::Error;
pub use excerpt::excerpt;
pub use guard::{ChosenBy, Guard, is_public};
pub use library::{Ecosystem, Library, SearchPaths};
pub use links::{links, parse_link};
pub use passages::{Passage, passages};
pub use settings::{Provider, Settings};
pub use web::{Hit, RawResponse, Web};
