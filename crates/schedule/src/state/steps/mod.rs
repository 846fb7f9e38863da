//! A run's steps, and the order in which their changes were built on each other.

mod planning;

use std::collections::HashSet;
use std::ops::{Deref, Range};

use protocol::{Baton, BlobId, ChildResult, Commitments, Judgement, Mode, Oid, Reflection, Usage, Usd, Verdict};
use serde::{Deserialize, Serialize};

use super::child::Child;
use super::step::{Checkpoint, Delegation, Step, StepStatus, number};
use super::work::{Sprint, StepWork};
use crate::misfit::Misfit;

/// Reads as a slice, in which each step comes after those that it waits for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Steps {
    list: Vec<Step>,
    layout: Layout,
    current: Option<usize>,
    settled: Vec<usize>,
    baton: Option<Baton>,
    sprints: u32,
    attempts: u32,
    replans: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Layout {
    /// The goal is the only step, but for follow-ups.
    #[default]
    Goal,
    /// The run builds a plan's steps one on the other.
    Plan,
    /// Children do a plan's steps.
    Tree,
}

impl Deref for Steps {
    type Target = [Step];

    fn deref(&self) -> &[Step] {
        &self.list
    }
}

impl<'a> IntoIterator for &'a Steps {
    type Item = &'a Step;
    type IntoIter = std::slice::Iter<'a, Step>;

    fn into_iter(self) -> Self::IntoIter {
        self.list.iter()
    }
}

/// Reading.
impl Steps {
    pub(super) fn has_plan(&self) -> bool {
        self.layout != Layout::Goal
    }

    /// Whether children do the plan's steps.
    pub fn is_tree(&self) -> bool {
        self.layout == Layout::Tree
    }

    /// The step that was started last.
    pub fn current(&self) -> Option<usize> {
        self.current
    }

    /// The current step, unless it is over or waits for a person.
    pub fn under_way(&self) -> Option<usize> {
        self.current.filter(|step| self.list[*step].status() == StepStatus::Started)
    }

    /// Whether no builder has begun on a step that is still open.
    pub fn is_between_steps(&self) -> bool {
        let work = self.under_way().and_then(|step| self.list[step].work.as_ref());
        work.is_none_or(|work| work.round().is_empty())
    }

    /// The steps whose changes stand, each built on the one before: first those on the branch, then the provisional ones.
    pub fn settled(&self) -> &[usize] {
        &self.settled
    }

    pub fn settled_steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.settled.iter().map(|step| &self.list[*step])
    }

    /// The settled steps that have a checkpoint.
    pub fn on_branch(&self) -> &[usize] {
        &self.settled[..self.settled.partition_point(|step| self.list[*step].checkpoint.is_some())]
    }

    pub(crate) fn provisional(&self) -> &[usize] {
        &self.settled[self.on_branch().len()..]
    }

    /// The baton of the step that was settled last.
    pub fn baton(&self) -> Option<&Baton> {
        self.baton.as_ref()
    }

    /// How many candidates the gate has judged, those of children included.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    pub(crate) fn next_sprint_number(&self) -> u32 {
        self.sprints + 1
    }

    pub(crate) fn replans(&self) -> u32 {
        self.replans
    }

    /// The verdict of each checkpoint.
    pub(super) fn verdicts(&self) -> impl Iterator<Item = Verdict> {
        self.list.iter().filter_map(|step| Some(step.checkpoint.as_ref()?.verdict))
    }

    /// The plan's own commands, of the steps that are settled.
    pub fn checks_so_far(&self) -> Vec<String> {
        let mut known = HashSet::new();
        let checks = self.settled_steps().flat_map(|step| &step.checks);
        checks.filter(|check| known.insert(*check)).cloned().collect()
    }

    /// The step that the child at that index does or helps with.
    pub(crate) fn of_child(&self, child: usize) -> Option<usize> {
        self.list.iter().position(|step| {
            step.delegation.as_ref().is_some_and(|delegation| delegation.child == child)
                || step.work.as_ref().is_some_and(|work| work.helpers.contains(&child))
        })
    }

    /// The index of the child that does the step.
    pub(crate) fn child_of(&self, step: usize) -> Option<usize> {
        Some(self.list.get(step)?.delegation.as_ref()?.child)
    }

    /// The first step that is open, and that waits for nothing which is.
    pub(crate) fn first_ready(&self) -> Option<usize> {
        // For each place, this counts the steps before it that hold others up.
        let mut blockers_before = Vec::with_capacity(self.list.len() + 1);
        blockers_before.push(0);
        for (index, step) in self.list.iter().enumerate() {
            let is_free = || step.waits.iter().all(|range| blockers_before[range.start] == blockers_before[range.end]);
            let is_blocker = match step.status() {
                StepStatus::Done | StepStatus::Provisional => false,
                // A skipped step holds others up while it would itself be held up.
                StepStatus::Skipped => !is_free(),
                StepStatus::Pending | StepStatus::Started if step.delegation.is_none() && is_free() => {
                    return Some(index);
                }
                _ => true,
            };
            blockers_before.push(blockers_before[index] + usize::from(is_blocker));
        }
        None
    }

    /// The steps that a replan would replace: the blocked one and those that wait for it, or else all that are open
    /// and that no child has.
    pub fn remaining(&self, blocked: Option<usize>) -> Vec<usize> {
        let mut remaining: Vec<usize> = Vec::new();
        for (index, step) in self.list.iter().enumerate().filter(|(_, step)| step.is_open()) {
            let has_remaining = |range: &Range<usize>| {
                let first = remaining.partition_point(|other| *other < range.start);
                remaining.get(first).is_some_and(|other| range.contains(other))
            };
            let is_replaced = match blocked {
                Some(blocked) => index == blocked || step.waits.iter().any(has_remaining),
                None => step.delegation.is_none(),
            };
            if is_replaced {
                remaining.push(index);
            }
        }
        remaining
    }
}

/// Finding what an event is about.
impl Steps {
    /// The index of the step that an event gives by its number.
    pub(crate) fn index_of(&self, number: u32) -> Result<usize, Misfit> {
        let index = (number as usize).checked_sub(1).filter(|index| *index < self.list.len());
        index.ok_or(Misfit::UnknownStep(number))
    }

    pub(crate) fn step_mut(&mut self, index: usize) -> &mut Step {
        &mut self.list[index]
    }

    pub(crate) fn work(&self, index: usize) -> Result<&StepWork, Misfit> {
        let step = self.list.get(index).ok_or(Misfit::UnknownStep(number(index)))?;
        step.work.as_deref().ok_or(Misfit::StepNotStarted(number(index)))
    }

    pub(crate) fn work_mut(&mut self, index: usize) -> Result<&mut StepWork, Misfit> {
        let step = self.list.get_mut(index).ok_or(Misfit::UnknownStep(number(index)))?;
        step.work.as_deref_mut().ok_or(Misfit::StepNotStarted(number(index)))
    }

    pub(crate) fn current_work_mut(&mut self) -> Result<&mut StepWork, Misfit> {
        self.work_mut(self.current.ok_or(Misfit::NoCurrentStep)?)
    }

    /// The sprint whose candidate the step would be settled with.
    pub(crate) fn candidate(&self, index: usize) -> Result<&Sprint, Misfit> {
        self.work(index)?.approvable().ok_or(Misfit::NoCandidate(number(index)))
    }
}

/// Building a step.
impl Steps {
    pub(crate) fn start(&mut self, index: usize, base: &Oid) {
        // The work of the steps on the branch is dropped, back to the first that has lost it already.
        for place in (0..self.on_branch().len()).rev() {
            if self.list[self.settled[place]].work.take().is_none() {
                break;
            }
        }
        self.current = Some(index);
        let step = &mut self.list[index];
        if let Some(work) = &mut step.work {
            work.drop_unfinished_sprint();
            if work.base != *base {
                work.move_to(base);
            }
            return;
        }
        let mut work = StepWork::new(base.clone());
        work.files = step.first_files(base).clone();
        work.conflicts = step.rework.iter().flat_map(|rework| rework.conflicts.clone()).collect();
        step.work = Some(Box::new(work));
    }

    pub(crate) fn start_sprint(&mut self, sprint: u32, mode: Mode) -> Result<(), Misfit> {
        self.current_work_mut()?.start_sprint(sprint, mode);
        self.sprints = sprint;
        Ok(())
    }

    /// A second judgement of one candidate replaces the first, and is no new attempt.
    pub(crate) fn judge(
        &mut self,
        sprint: u32,
        judgement: &Judgement,
        evidence: Option<&BlobId>,
    ) -> Result<(), Misfit> {
        let sprint = self.current_work_mut()?.last_sprint_mut(sprint)?;
        sprint.evidence = evidence.cloned();
        if sprint.judgement.replace(judgement.clone()).is_none() {
            self.attempts += 1;
        }
        Ok(())
    }

    pub(crate) fn replan_current(&mut self, reflection: &Reflection) -> Result<(), Misfit> {
        let index = self.current.ok_or(Misfit::NoCurrentStep)?;
        let first_files = self.list[index].first_files(&self.work(index)?.base).clone();
        let work = self.work_mut(index)?;
        work.advise(reflection.clone());
        if reflection.start_over {
            work.files = first_files;
        }
        Ok(())
    }

    /// Says whether that reopens the step's last sprint, which then no longer counts as an attempt.
    pub(crate) fn close_permission_question(&mut self, index: usize) -> bool {
        let is_reopened = self.list[index].work.as_mut().is_some_and(|work| work.close_permission_question());
        if is_reopened {
            self.attempts -= 1;
        }
        is_reopened
    }

    /// Lets later steps build on the step's candidate, and says whether they could not before.
    pub(crate) fn settle(&mut self, index: usize) -> Result<bool, Misfit> {
        let baton = self.candidate(index)?.outcome.as_ref().map(|outcome| outcome.baton.clone());
        let work = self.work_mut(index)?;
        if work.is_settled {
            return Ok(false);
        }
        work.is_settled = true;
        self.baton = baton;
        self.settled.push(index);
        Ok(true)
    }

    /// A provisional candidate and its checkpoint have the same files, so what was built on the one stands on the other.
    pub(crate) fn rebase_on_checkpoint(&mut self, index: usize, commit: &Oid) {
        let step = &self.list[index];
        let is_settled = step.work.as_ref().is_some_and(|work| work.is_settled);
        let Some(candidate) = step.tip().filter(|_| is_settled).cloned() else { return };
        for work in self.list.iter_mut().filter_map(|step| step.work.as_mut()).filter(|work| work.base == candidate) {
            work.base = commit.clone();
        }
    }

    pub(crate) fn checkpoint(&mut self, index: usize, commit: &Oid, commitments: Commitments) -> Result<(), Misfit> {
        let work = self.work(index)?;
        let sprint = self.candidate(index)?;
        let (judgement, outcome) =
            sprint.judgement.as_ref().zip(sprint.outcome.as_ref()).ok_or(Misfit::NoCandidate(number(index)))?;
        let checkpoint = Checkpoint {
            commit: commit.clone(),
            verdict: judgement.verdict(),
            attempts: work.attempts_in_all_rounds(),
            approved_by: work.approved_by.clone(),
            commitments,
            open_issues: sprint.open_issues(),
            witnesses: judgement.witnesses.iter().map(|witness| witness.test.clone()).collect(),
            changed: outcome.baton.state_synopsis.key_files.clone(),
        };
        self.list[index].set_checkpoint(checkpoint);
        Ok(())
    }

    /// Takes a provisional step back, and says whether it was one. The steps that were built on it are done again, and
    /// keep only what a person said of them.
    pub(crate) fn unsettle(&mut self, index: usize) -> bool {
        let Some(place) = self.settled.iter().position(|step| *step == index) else { return false };
        for later in self.settled.split_off(place).into_iter().skip(1) {
            if let Some(old) = self.list[later].work.take().filter(|old| !old.answers.is_empty()) {
                let mut work = StepWork::new(old.base);
                work.answers = old.answers;
                self.list[later].work = Some(Box::new(work));
            }
        }
        self.current = None;
        self.baton = None;
        true
    }

    pub(crate) fn skip(&mut self, index: usize) {
        self.list[index].is_skipped = true;
        self.list[index].work = None;
        self.current.take_if(|current| *current == index);
    }

    pub(super) fn drop_provisional(&mut self) {
        self.settled.truncate(self.on_branch().len());
    }

    pub(crate) fn clear_current(&mut self) {
        self.current = None;
    }

    /// Goes back to a step's checkpoint, or with `None` to the start, and returns the children that this leaves without
    /// a step.
    pub(crate) fn rewind(&mut self, to: Option<usize>) -> Vec<usize> {
        // Steps that were merged as one batch have one commit, and stay together.
        let commit = to.and_then(|step| self.list[step].tip());
        let last_kept = self.settled.iter().rposition(|step| self.list[*step].tip() == commit);
        self.settled.truncate(last_kept.map_or(0, |place| place + 1));
        let kept: HashSet<usize> = self.settled.iter().copied().collect();
        let furthest = self.settled.iter().copied().max();
        let mut orphans = Vec::new();
        for index in (0..self.list.len()).filter(|index| !kept.contains(index)) {
            orphans.extend(self.detach_children(index));
            let step = &mut self.list[index];
            // A step that was skipped on the way to the checkpoint stays so.
            step.is_skipped = step.follows_up || (step.is_skipped && Some(index) < furthest);
            step.work = None;
            step.checkpoint = None;
        }
        self.current = None;
        self.baton = None;
        orphans
    }

    pub(crate) fn charge(&mut self, usage: Usage, cost: Option<Usd>) {
        if let Some(step) = self.under_way() {
            self.list[step].spent.add(usage, cost);
        }
    }

    /// The time goes to the step under way, and to each step whose child is busy.
    pub(crate) fn pass_time(&mut self, millis: u64, children: &[Child]) {
        if let Some(step) = self.under_way() {
            self.list[step].spent.millis += millis;
        }
        if children.is_empty() {
            return;
        }
        for step in &mut self.list {
            if step.delegation.as_ref().is_some_and(|delegation| children[delegation.child].is_busy()) {
                step.spent.millis += millis;
            }
        }
    }
}

/// Steps that children do.
impl Steps {
    pub(crate) fn delegate(&mut self, index: usize, child: usize) {
        self.list[index].delegation = Some(Delegation { child, question: None });
    }

    /// Frees the step to be started afresh, and returns the children that did it or helped with it.
    pub(crate) fn detach_children(&mut self, index: usize) -> Vec<usize> {
        let step = &mut self.list[index];
        let helpers = step.work.iter().flat_map(|work| work.helpers.clone());
        helpers.chain(step.delegation.take().map(|delegation| delegation.child)).collect()
    }

    pub(crate) fn copy_questions(&mut self, children: &[Child]) {
        for delegation in self.list.iter_mut().filter_map(|step| step.delegation.as_mut()) {
            delegation.question = children[delegation.child].question();
        }
    }

    pub(crate) fn charge_delegated(&mut self, child: usize, usage: Usage, cost: Option<Usd>) {
        let is_its_step = |step: &&mut Step| step.delegation.as_ref().is_some_and(|tie| tie.child == child);
        if let Some(step) = self.list.iter_mut().find(is_its_step) {
            step.spent.add(usage, cost);
        }
    }

    pub(crate) fn add_attempts(&mut self, attempts: u32) {
        self.attempts += attempts;
    }

    /// Puts the step that a child has done on the branch.
    pub(crate) fn merge(&mut self, index: usize, commit: &Oid, result: ChildResult) {
        let step = &mut self.list[index];
        step.set_checkpoint(Checkpoint {
            commit: commit.clone(),
            verdict: result.verdict,
            attempts: result.attempts,
            approved_by: result.approved_by,
            commitments: result.commitments,
            open_issues: result.open_issues,
            witnesses: result.witnesses,
            changed: result.baton.state_synopsis.key_files.clone(),
        });
        step.checks = result.checks;
        self.baton = Some(result.baton);
        self.settled.push(index);
    }
}
