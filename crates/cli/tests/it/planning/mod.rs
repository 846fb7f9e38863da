//! From a request to a spec and a plan.

mod dispatch;
mod planners;
mod plans;
mod revisions;
mod specs;
