//! Plays runs against the scheduler.

mod choices;
mod referee;
mod table;

mod budget;
mod fold;
mod nodes;
mod plans;
mod properties;
mod relay;
mod revisions;
mod set_up;
mod stored_form;
mod trees;
