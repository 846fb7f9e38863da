//! Chromium, web search, guarded fetches, and the text of documents and installed libraries.
//!
//! All that comes from here was written by others: it is data for a prompt, never an instruction.

mod chromium;
mod document;
mod error;
mod excerpt;
mod guard;
mod library;
mod links;
mod passages;
mod settings;
mod text;
mod web;
pub mod window;

pub use chromium::{Chromium, FIND, Frame, HEIGHT, Reading, SCREENSHOT, WIDTH, file_address, launch};
pub use document::{Body, Document};
pub use error::Error;
pub use excerpt::excerpt;
pub use guard::{Chooser, Guard, is_public};
pub use library::{Ecosystem, Library, Places};
pub use links::links;
pub use passages::{Passage, passages};
pub use settings::{Provider, Settings};
pub use web::{Hit, Web};
