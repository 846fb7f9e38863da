//! Finds a project's checks, runs them on the old and the new code, and compares the results test by test.
//!
//! Start at [`Gate`] in `judge`, which decides which runs a change needs. `setup` finds the checks, and `execution` runs
//! them in a workbench through a `runner`. `compare` is a pure function from their results to findings, and `faults`
//! says which tests never started. `evidence` shows that the tests ran the change, `tampering` looks for edits that
//! bend the checks, and `proof` signs what was found.

mod change;
mod check;
mod compare;
mod error;
mod evidence;
mod execution;
mod faults;
mod impact;
mod judge;
pub mod learned;
mod lint;
mod monorepo;
mod pipeline;
mod policy;
pub mod proof;
mod results;
mod runner;
mod setup;
mod tampering;

pub use change::Thoroughness;
pub use change::split::is_test_file;
pub use error::GateError;
pub use execution::Timing;
pub use execution::cache::folder as cache_folder;
pub use judge::{Formatted, Gate};
pub use policy::GatePolicy;
pub use setup::Components;
pub use tampering::special_cases::{ignores_parameters, matched_literals};
