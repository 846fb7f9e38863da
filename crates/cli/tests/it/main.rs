//! The `devagent` command as a user runs it: real git, sandbox and test runners, and a scripted model.

mod agents;
mod eval;
mod interface;
mod models;
mod planning;
mod projects;
mod pulls;
mod runs;
mod safety;
mod support;
mod trees;
mod verdicts;
#[cfg(feature = "temporal")]
mod workers;
