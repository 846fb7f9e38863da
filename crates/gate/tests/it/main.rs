//! The gate on real repositories, sandboxes, installers and debuggers. Verdicts are tested through the command line.

mod containers;
mod crashes;
mod formatters;
mod fresh_clones;
mod learned;
mod own_commands;
mod packages;
mod pins;
mod registry;
mod runners;
mod secrets;
mod setup;
mod sparse;
mod statuses;
mod thresholds;
mod user;
