//! What happens next in a run, as a pure function of its events. No I/O, no clock and no async.

mod budget;
mod commands;
mod defect;
mod fold;
mod intervention;
mod next;
pub mod plan;
mod relay;
mod run;
mod step;

pub use budget::{allowance, allowance_within};
pub use commands::obey;
pub use fold::FOLD_ID;
pub use next::{Job, Next, SprintJob, next};
pub use relay::MAX_ATTEMPTS;
pub use run::{Run, Whole, number};
pub use step::{Checkpoint, Outcome, Sprint, Standing, Step, Work};
