//! What happens next in a run, as a pure function of its events. No I/O, no clock and no async.

mod bar;
mod budget;
mod commands;
mod commitments;
mod consultation;
mod defect;
mod fold;
mod intervention;
mod job;
mod next;
mod pooling;
mod preparation;
mod publication;
mod relay;
mod revision;
mod run;
mod set_up;
mod step;
mod tracking;
mod tree;

pub use budget::{AMPLE_OUTPUT, DEFAULT_CAP, Shortfall, Stake, affords, allowance, price_advice};
pub use commands::obey;
pub use consultation::is_consent;
pub use fold::FOLD_ID;
pub use job::{Batch, Job, JobKey, MergeTrial, OwnJob, SprintJob};
pub use next::{ManualSprint, manual_sprint, next};
pub use preparation::{Exchange, Preparation, Stage};
pub use publication::{MAX_FIXES, OpenFeedback, Publication};
pub use relay::MAX_ATTEMPTS;
pub use revision::DECLINED;
pub use run::{FinalCheck, Run, number};
pub use set_up::SetUpSearch;
pub use step::{Checkpoint, Origin, Outcome, Spent, Sprint, Standing, Step, Work};
pub use tracking::{Estimate, Score, Shown};
pub use tree::{Child, Phase};
