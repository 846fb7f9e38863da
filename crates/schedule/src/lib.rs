//! What happens next in a run, as a pure function of its events. No I/O, no clock and no async.

mod budget;
mod defect;
mod next;
mod state;

pub use budget::allowance;
pub use next::{Job, MAX_ATTEMPTS, Next, SprintJob, next};
pub use state::{Outcome, Run, Sprint};
