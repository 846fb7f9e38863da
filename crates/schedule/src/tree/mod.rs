//! A node and its children: which to start, what each is doing, and how they are merged.
//!
//! A child either does a step of the plan, and is merged into the run's branch, or helps the lead of a step, and is merged
//! into that step's own line of commits.

mod descent;
mod fold;
mod merge_queue;
mod unfold;

use protocol::{Assignment, Cause, ChildResult, ChildStop, Command, Oid, Question, Rework, Stop, StopReason};
use serde::{Deserialize, Serialize};

pub(crate) use self::unfold::spawning;
use crate::job::Job;
use crate::run::Run;
use crate::step::Spent;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Child {
    pub assignment: Assignment,
    /// The name of the step that it does or helps with.
    pub step: String,
    pub phase: Phase,
    /// From when it last finished.
    pub harvest: Option<Box<ChildResult>>,
    pub spent: Spent,
    /// The commit that it is judged against.
    pub base: Oid,
    /// How often it has been sent back, for a merge and by a reviewer.
    pub clashes: u32,
    pub vetoes: u32,
    /// The size of the largest batch that it may be in, once one has failed.
    batch_limit: Option<usize>,
    /// How many siblings had been merged when it got its base.
    since: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    Running,
    /// It runs again once it has been given that.
    Due(Command),
    Stopped(Box<ChildStop>),
    /// It waits for its parent's reviewer.
    Finished,
    Queued,
    /// It clashed while a sibling was mending a clash, which would move the branch under it again.
    Deferred,
    /// It has been sent back as often as may be, and waits for a person.
    Refused(Box<Rework>),
    Merged,
    /// A person did, and its step waits for them.
    Cancelled,
    /// Nothing waits for it any more.
    Dropped,
}

/// A step's tie to the child that does it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delegation {
    pub child: usize,
    pub(crate) question: Option<Question>,
}

impl Child {
    pub fn name(&self) -> &str {
        &self.assignment.name
    }

    pub fn is_helper(&self) -> bool {
        self.assignment.call.is_some()
    }

    /// Whether it goes on without a person.
    pub fn is_busy(&self) -> bool {
        matches!(self.phase, Phase::Running | Phase::Due(_) | Phase::Finished | Phase::Queued | Phase::Deferred)
    }

    pub fn is_over(&self) -> bool {
        matches!(self.phase, Phase::Merged | Phase::Cancelled | Phase::Dropped)
    }

    pub fn standstill(&self) -> Option<&ChildStop> {
        if let Phase::Stopped(standstill) = &self.phase { Some(standstill) } else { None }
    }

    /// What the parent has to do for the child now.
    pub(crate) fn job(&self) -> Option<Job> {
        let child = || self.name().to_owned();
        match &self.phase {
            Phase::Running => Some(Job::DriveChild { child: child() }),
            Phase::Due(command) => Some(Job::TellChild { child: child(), command: command.clone() }),
            Phase::Finished => Some(Job::ReviewChild { child: child(), commit: self.harvest.as_ref()?.commit.clone() }),
            _ => None,
        }
    }

    pub fn question(&self) -> Option<Question> {
        match &self.phase {
            Phase::Stopped(standstill) => standstill.question.clone(),
            Phase::Refused(mend) if self.is_vetoed() => {
                Some(Question::new(Cause::Approval, format!("its parent's reviewer objects: {}", mend.defect)))
            }
            Phase::Refused(mend) => {
                Some(Question::new(Cause::Stuck, format!("it still cannot be merged: {}", mend.defect)))
            }
            Phase::Cancelled => Some(Question::new(Cause::Blocked, "a person cancelled it")),
            _ => None,
        }
    }

    /// Whether a person can have its change merged, as far as the gate lets it be.
    pub fn is_approvable(&self) -> bool {
        self.standstill().is_some_and(|it| it.is_approvable) || self.is_vetoed()
    }

    fn is_vetoed(&self) -> bool {
        matches!(self.phase, Phase::Refused(_)) && self.harvest.as_ref().is_some_and(|it| it.needs_inspection)
    }
}

impl Run {
    pub fn child(&self, name: &str) -> Option<&Child> {
        self.children.iter().rfind(|child| child.name() == name)
    }

    pub fn has_busy_children(&self) -> bool {
        self.children.iter().any(Child::is_busy)
    }

    /// Those of the step under way.
    pub fn helpers(&self) -> impl Iterator<Item = &Child> {
        self.work().into_iter().flat_map(|work| &work.helpers).map(|at| &self.children[*at])
    }

    /// The step that the child does or helps with, while there is one.
    pub fn step_of(&self, name: &str) -> Option<usize> {
        let at = self.children.iter().rposition(|child| child.name() == name)?;
        self.steps.iter().position(|step| {
            step.delegation.as_ref().is_some_and(|it| it.child == at)
                || step.work.as_ref().is_some_and(|work| work.helpers.contains(&at))
        })
    }

    /// The child that does that step.
    pub fn delegate(&self, step: usize) -> Option<&Child> {
        Some(&self.children[self.steps.get(step)?.delegation.as_ref()?.child])
    }

    /// Why those children have stopped that only need resuming.
    pub(crate) fn setbacks(&self) -> impl Iterator<Item = &Stop> {
        let standstills = self.children.iter().filter(|child| !child.is_helper()).filter_map(Child::standstill);
        standstills.filter(|it| it.question.is_none()).map(|it| &it.stop)
    }

    /// A provider that is down, or a budget that is spent, would only stop every new child too.
    fn is_worth_spawning(&self) -> bool {
        self.setbacks().count() < 3 && self.setbacks().all(|stop| stop.reason != StopReason::BudgetSpent)
    }
}
