//! A step that has been started, together with its run.

use protocol::{Oid, Problem};
use schedule::{Run, Step, StepWork};

/// The run is a copy, as it was when the job began.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub run: &'a Run,
    pub index: usize,
    pub step: &'a Step,
    pub work: &'a StepWork,
}

impl<'a> Task<'a> {
    pub fn of(run: &'a Run, index: usize) -> Result<Self, Problem> {
        let step = run.steps.get(index).ok_or_else(not_started)?;
        Ok(Self { run, index, step, work: step.work.as_ref().ok_or_else(not_started)? })
    }

    /// The step that was started last.
    pub fn current(run: &'a Run) -> Result<Self, Problem> {
        Self::of(run, run.steps.current().ok_or_else(not_started)?)
    }

    /// What the step's change is judged against.
    pub fn base(self) -> &'a Oid {
        self.run.base_of(self.step, self.work)
    }

    /// The only paths whose changes are kept, if the run is a helper that works in place.
    pub(crate) fn allowed_paths(self) -> Option<&'a [String]> {
        let assignment = &self.run.spec.lineage.as_ref()?.assignment;
        (!assignment.has_branch && self.step.rework.is_none()).then_some(&assignment.paths)
    }
}

fn not_started() -> Problem {
    Problem::fault("the job's step has not been started")
}
