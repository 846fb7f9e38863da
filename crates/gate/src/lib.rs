//! Finds a project's checks, runs them on the old and the new code, and compares the results test by test.
//!
//! `judge` decides which runs are needed, `trials` makes them on a [`Workbench`] through a `runner`, and `compare`
//! is a pure function from their results to findings.

mod check;
mod compare;
mod edits;
mod environment;
mod error;
mod flaky;
mod hook;
mod judge;
mod junit;
mod python;
mod results;
mod runner;
mod settings;
mod sides;
mod tree;
mod trials;
mod waiver;
mod workbench;

pub use error::GateError;
pub use judge::{Gate, Rigour, Terms};
pub use sides::is_test_file;
pub use workbench::{Site, Workbench};
