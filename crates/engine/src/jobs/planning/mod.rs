//! The jobs that come before any code is written, or that change the plan afterwards: the spec, the plan and its revision.

mod context;
mod planners;
mod prompts;
mod revise;
mod specify;

use protocol::{Event, Stop, StopReason};

pub(super) use self::context::PlanningContext;
pub(super) use self::planners::plan;
pub(super) use self::revise::revise;
pub(super) use self::specify::specify;

/// The stop for a model that has given no spec or plan that can be used.
fn no_plan(what: &str, why: &str) -> Event {
    let message = format!("the model gave no {what} that can be used: {why}");
    let remedy = "Planning takes a model that can call tools. `devagent fix` and `devagent add` need no plan.";
    Event::Stopped(Stop { remedy: Some(remedy.into()), ..Stop::new(StopReason::NoPlan, message) })
}
