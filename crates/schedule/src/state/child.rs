//! One child of a node in a tree.
//!
//! A child either does a step of the plan, and is merged into the run's branch, or helps the lead of a step, and is merged
//! into that step's own line of commits.

use protocol::{Assignment, Cause, ChildResult, ChildStop, Command, Oid, Question, Rework};
use serde::{Deserialize, Serialize};

use super::step::Spent;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Child {
    pub assignment: Assignment,
    /// The name of the step that the child does or helps with.
    pub step: String,
    pub phase: Phase,
    /// What the child handed in when it last finished.
    pub result: Option<Box<ChildResult>>,
    pub spent: Spent,
    /// The commit that the child's change is judged against.
    pub base: Oid,
    /// How often the change has been sent back because it could not be merged.
    pub failed_merges: u32,
    /// How often the parent's reviewer has sent the change back.
    pub vetoes: u32,
    /// The size of the largest batch that the child may be in, once one has failed.
    pub(super) batch_limit: Option<usize>,
    /// How many siblings had been merged when the child got its base.
    pub(super) siblings_in_base: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    Running,
    /// The child runs again once it has been given this command.
    ToBeTold(Command),
    Stopped(Box<ChildStop>),
    /// The change waits for the parent's reviewer.
    Finished,
    /// The change waits to be merged.
    Queued,
    /// The merge failed while a sibling was reworking its own, which would move the branch under this one again.
    Deferred,
    /// The change has been sent back as often as it may be, and waits for a person.
    Refused(Box<Rework>),
    Merged,
    /// A person cancelled the child, and its step waits for them.
    Cancelled,
    /// Nothing waits for the child any more.
    Dropped,
}

impl Child {
    pub fn name(&self) -> &str {
        &self.assignment.name
    }

    pub fn is_helper(&self) -> bool {
        self.assignment.call.is_some()
    }

    /// Whether the child goes on without a person.
    pub fn is_busy(&self) -> bool {
        matches!(self.phase, Phase::Running | Phase::ToBeTold(_) | Phase::Finished | Phase::Queued | Phase::Deferred)
    }

    pub fn is_over(&self) -> bool {
        matches!(self.phase, Phase::Merged | Phase::Cancelled | Phase::Dropped)
    }

    /// Why the child has stopped, if it has.
    pub fn stopped(&self) -> Option<&ChildStop> {
        if let Phase::Stopped(report) = &self.phase { Some(report) } else { None }
    }

    pub fn question(&self) -> Option<Question> {
        match &self.phase {
            Phase::Stopped(report) => report.question.clone(),
            Phase::Refused(rework) if self.is_vetoed() => {
                Some(Question::new(Cause::Approval, format!("its parent's reviewer objects: {}", rework.defect)))
            }
            Phase::Refused(rework) => {
                Some(Question::new(Cause::Stuck, format!("it still cannot be merged: {}", rework.defect)))
            }
            Phase::Cancelled => Some(Question::new(Cause::Blocked, "a person cancelled it")),
            _ => None,
        }
    }

    /// Whether a person can have the change merged, as far as the gate lets it be.
    pub fn is_approvable(&self) -> bool {
        self.stopped().is_some_and(|report| report.is_approvable) || self.is_vetoed()
    }

    fn is_vetoed(&self) -> bool {
        matches!(self.phase, Phase::Refused(_)) && self.result.as_ref().is_some_and(|result| result.needs_review)
    }

    pub(super) fn is_reworking_merge(&self) -> bool {
        self.failed_merges > 0 && self.is_busy() && self.phase != Phase::Deferred
    }
}
