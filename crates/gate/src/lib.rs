//! Finds a project's checks, runs them on the old and the new code, and compares the results test by test.
//!
//! `judge` decides which runs are needed, `trials` makes them on a [`Workbench`] through a `runner`, and `compare`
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
pub mod isolation;
mod judge;
mod junit;
pub mod learned;
mod limits;
mod lint;
mod node;
mod notice;
mod packages;
mod parts;
mod pins;
mod pipeline;
pub mod proof;
mod python;
mod reach;
mod related;
mod results;
mod runner;
mod secrets;
mod settings;
mod setup;
mod sides;
mod site;
mod skips;
mod steps;
mod suite;
mod tasks;
mod terms;
mod thresholds;
mod timing;
mod tree;
mod trials;
mod waiver;
mod witness;
mod workbench;

pub use cache::folder as cache_folder;
pub use error::GateError;
pub use hook::Hook;
pub use inputs::special_cases::{ignores_parameters, matched_literals};
pub use judge::{Formatted, Gate, Rigour};
pub use limits::Limits;
pub use packages::{Supply, layer_folder};
pub use parts::Components;
pub use sides::is_test_file;
pub use site::{MachineConfig, ProjectEnv};
pub use terms::Terms;
pub use timing::Timing;
pub use workbench::Workbench;
