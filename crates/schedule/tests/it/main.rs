//! Plays runs against the scheduler, and reads plans as people write them.

mod referee;
mod table;

mod budget;
mod json;
mod plans;
mod properties;
mod relay;
mod revisions;
mod roadmap;
mod set_up;
mod specs;
mod trees;
