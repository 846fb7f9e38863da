//! Finding, installing and running the checks of projects as people have them.

mod cheap_verdicts;
mod checks;
mod components;
mod environments;
mod linters;
pub mod packages;
mod progress;
mod prose;
mod reports;
mod runners;
mod services;
mod set_up;
mod slow_suites;
mod sparse;
