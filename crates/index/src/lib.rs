//! Reads source code: its syntax, its functions, and where a text occurs.

mod function;
mod inline;
mod language;
mod search;
pub mod shell;
mod source;

pub use function::Function;
pub use language::Language;
pub use search::{Hit, search, search_among};
pub use source::{Source, SyntaxError};
