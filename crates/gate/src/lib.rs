//! Finds a project's checks, runs them on the old and the new code, and compares the results test by test.
//!
//! `judge` decides which runs are needed, `trials` makes them on a workbench through a `runner`, and `compare`
//! is a pure function from their results to findings. `reach` finds out what ran of each changed file, `witness` whether
//! a proving test depends on behaviour, and `excuses` which tests never started. `proof` signs what was found.

mod cache;
mod canary;
mod check;
mod compare;
mod crash;
mod edits;
mod environment;
mod error;
mod excuses;
mod extra_checks;
mod file_kind;
mod fit;
mod flaky;
mod hook;
mod inputs;
mod judge;
mod junit;
pub mod learned;
mod lint;
mod notice;
mod parts;
mod pipeline;
pub mod proof;
mod reach;
mod related;
mod results;
mod runner;
mod setup;
mod shortage;
mod sides;
mod skips;
mod steps;
mod suite;
mod tasks;
mod terms;
mod thresholds;
mod timing;
mod trials;
mod waiver;
mod witness;

pub use cache::folder as cache_folder;
pub use error::GateError;
pub use inputs::special_cases::{ignores_parameters, matched_literals};
pub use judge::{Formatted, Gate, Thoroughness};
pub use parts::Components;
pub use sides::is_test_file;
pub use terms::GatePolicy;
pub use timing::Timing;
