//! The gate on real repositories, sandboxes, installers and debuggers. Verdicts are tested through the command line.

mod containers;
mod crashes;
mod fresh_clones;
mod packages;
mod registry;
mod secrets;
mod user;
