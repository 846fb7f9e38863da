//! What happens next in a run, as a pure function of its events. No I/O, no clock and no async.
//!
//! [`Run::apply`] folds an event into the state, [`next`] says which jobs that state wants, and [`command_events`] turns
//! a person's command into events.

mod answers;
mod budget;
mod commands;
pub mod commitments;
mod fold;
mod job;
pub mod merge;
mod misfit;
mod next;
pub mod progress;
mod state;
pub mod tree;

pub use answers::is_consent;
pub use budget::{AMPLE_OUTPUT, DEFAULT_CAP, RiskLimit, Shortfall, affords, allowance, price_advice};
pub use commands::command_events;
pub use fold::{FOLD_ID, revision_diff};
pub use job::{Batch, Job, JobKey, MergeTrial, OwnJob, SprintJob};
pub use misfit::Misfit;
pub use next::{MAX_ATTEMPTS, ManualSprint, manual_sprint, next};
pub use state::{
    Checkpoint, Child, Children, Exchange, FinalCheck, FinalGate, Guidance, MAX_FIXES, Mailbox, OpenFeedback, Pending,
    Phase, Pooling, Preparation, Publication, Requirements, Run, SetUpSearch, Spend, Spent, Sprint, SprintOutcome,
    Stage, Step, StepOrigin, StepStatus, StepWork, Steps, number,
};
