//! A set-up that a model worked out: the test of whether it really runs the tests, and the file that remembers it.

mod file;
mod sabotage;
mod validation;

pub use self::file::SetUpFile;
pub use self::validation::{Validation, validate};
