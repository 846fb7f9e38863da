//! How a front end learns what the engine is doing.

use model::Notice;
use protocol::{GateProgress, Record};
use schedule::OwnJob;

use crate::view::RunView;

pub trait Observer: Send + Sync {
    /// An event has been stored.
    fn event(&self, record: &Record);

    /// One of the root's own jobs is about to start. Like a notice, this is not stored.
    fn job(&self, job: &OwnJob);

    fn notice(&self, notice: Notice);

    /// A piece of slow work begins, such as a step of `verify`.
    fn step(&self, what: &str);

    /// The gate is at work, or has just finished.
    fn progress(&self, _progress: GateProgress) {}

    /// A line of the answer to a question has been written.
    fn prose(&self, line: &str);

    /// The run has come to another step. Only an observer that draws the plan need call `view`.
    fn plan(&self, view: &dyn Fn() -> RunView);
}
