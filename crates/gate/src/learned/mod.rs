//! A set-up that a model worked out: the test of whether it really runs the tests, and the file that remembers it.

mod file;
mod sabotage;
mod validation;

pub use file::SetUpFile;
pub use validation::validate;
