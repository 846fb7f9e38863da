//! The gate on real repositories, sandboxes, installers and debuggers. Verdicts are tested through the command line.

mod containers;
mod crashes;
mod packages;
mod pins;
mod registry;
mod secrets;
mod sparse;
mod user;
