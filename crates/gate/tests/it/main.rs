//! The gate on real repositories, sandboxes, installers and debuggers. Verdicts are tested through the command line.

mod containers;
mod crashes;
mod formatters;
mod packages;
mod registry;
mod secrets;
mod statuses;
mod thresholds;
mod user;
