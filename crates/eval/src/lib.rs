//! Measures an agent on tasks with hidden tests.
//!
//! A [`Harness`] turns each [`Task`] into git trees, and runs commands on a tree in a sandbox that sees nothing else of
//! the dataset. An [`Agent`] leaves a tree, which is graded and measured into [`Results`].

mod access;
mod agent;
mod dataset;
mod effort;
mod figures;
mod files;
mod grade;
mod harness;
mod linked;
mod measure;
mod mine;
mod outcome;
mod packages;
mod patch;
mod predict;
pub mod ratings;
pub mod report;
mod results;
pub mod review;
mod run;
mod scratch;
mod statistics;
mod stats;
mod suite;
mod task;
mod task_sandbox;
mod trees;
mod validate;

pub use access::Access;
pub use agent::{Agent, DevagentConfig};
pub use dataset::{Dataset, Selection};
pub use figures::{Figure, by_key};
pub use files::write_whole;
pub use harness::{Harness, HarnessConfig};
pub use linked::Issues;
pub use mine::{Commit, Mined, TaskMiner};
pub use outcome::Outcome;
pub use packages::prepare;
pub use predict::{Clones, Instance, Prediction, Predictions};
pub use results::Results;
pub use run::ResultsFile;
pub use stats::{Stats, stats};
pub use task::{Expect, Task};
pub use validate::{Validity, validate};

type Result<T, E = protocol::Problem> = std::result::Result<T, E>;
