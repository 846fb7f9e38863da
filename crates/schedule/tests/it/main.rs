//! Plays runs against the scheduler.

mod referee;
mod table;

mod budget;
mod plans;
mod properties;
mod relay;
mod revisions;
mod set_up;
mod trees;
