//! A node's children, and how each goes from one phase to the next.

use std::collections::HashSet;
use std::ops::Deref;

use protocol::text::{clip, words};
use protocol::{
    Actor, Assignment, ChildResult, ChildStop, Command, Defect, ErrorType, Opinion, Review, Rework, Severity, Stop,
    Usage, Usd,
};
use serde::{Deserialize, Serialize};

use super::child::{Child, Phase};
use super::mailbox::Mailbox;
use super::step::Spent;
use crate::misfit::Misfit;

/// A person is asked once a change has been sent back this often.
const MAX_FAILED_MERGES: u32 = 5;
const MAX_VETOES: u32 = 2;
/// The merge commit has all of a batch as its parents.
const MAX_BATCH: usize = 32;
const MAX_NAME_BYTES: u32 = 40;
/// The names of all levels share this room, so that a run's name still fits a file's.
const MAX_PATH_BYTES: u32 = 140;

/// Reads as a slice of all the children that the node has ever had, oldest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Children {
    list: Vec<Child>,
    /// The merged children, in the order of their merges.
    merged: Vec<usize>,
    helpers_spawned: u32,
}

impl Deref for Children {
    type Target = [Child];

    fn deref(&self) -> &[Child] {
        &self.list
    }
}

/// Reading.
impl Children {
    /// How many agents leads have spawned, in this node and below it.
    pub fn helpers_spawned(&self) -> u32 {
        self.helpers_spawned
    }

    pub fn has_busy(&self) -> bool {
        self.list.iter().any(Child::is_busy)
    }

    pub(crate) fn index_of(&self, name: &str) -> Option<usize> {
        self.list.iter().rposition(|child| child.name() == name)
    }

    /// The stops of the children that ask nothing, and only need resuming.
    pub(crate) fn resumable_stops(&self) -> impl Iterator<Item = &Stop> {
        let reports = self.list.iter().filter(|child| !child.is_helper()).filter_map(Child::stopped);
        reports.filter(|report| report.question.is_none()).map(|report| &report.stop)
    }

    /// The children to merge next, if any. With `one_at_a_time`, no batch has more than one.
    pub(crate) fn next_to_merge(&self, one_at_a_time: bool) -> Vec<&Child> {
        let mut queued = self.list.iter().filter(|child| child.phase == Phase::Queued);
        let Some(first) = queued.next() else {
            let is_quiet = !self.list.iter().any(Child::is_reworking_merge);
            return Vec::from_iter(self.list.iter().find(|child| is_quiet && child.phase == Phase::Deferred));
        };
        let size = if one_at_a_time { 1 } else { first.batch_limit.unwrap_or(MAX_BATCH) };
        let fits = |child: &&Child| child.batch_limit == first.batch_limit && child.is_helper() == first.is_helper();
        [first].into_iter().chain(queued.filter(fits)).take(size).collect()
    }

    /// The merged siblings whose changes the child's base lacks, latest first.
    pub(crate) fn merged_since_base_of(&self, child: &Child) -> impl Iterator<Item = &Child> {
        self.merged[child.siblings_in_base..].iter().rev().map(|index| &self.list[*index])
    }

    /// A name that no child has. It is fit for a branch and for a folder, also where those ignore case.
    pub(crate) fn free_name(&self, wanted: &str, depth_limit: u32) -> String {
        let ascii: Vec<String> = words(wanted).map(|word| word.chars().filter(char::is_ascii).collect()).collect();
        let mut name = ascii.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
        name.truncate(MAX_NAME_BYTES.min(MAX_PATH_BYTES / depth_limit.max(1)) as usize);
        let name = Some(name.trim_end_matches('-')).filter(|name| !name.is_empty()).unwrap_or("part");
        let mut taken: HashSet<String> = self.list.iter().map(|child| child.name().to_lowercase()).collect();
        taken.extend(["lock".into(), "parent".into()]);
        format!("{name}{}", &plan::unique_name(&name.to_lowercase(), &mut taken)[name.len()..])
    }
}

/// Changing phases. A helper that fails is reported in its lead's mailbox.
impl Children {
    pub(crate) fn spawn(&mut self, assignment: &Assignment, step: &str) {
        if assignment.call.is_some() {
            self.count_helper();
        }
        self.list.push(Child {
            assignment: assignment.clone(),
            step: step.to_owned(),
            phase: Phase::Running,
            result: None,
            spent: Spent::default(),
            base: assignment.base.clone(),
            failed_merges: 0,
            vetoes: 0,
            batch_limit: None,
            siblings_in_base: self.merged.len(),
        });
    }

    pub(crate) fn count_helper(&mut self) {
        self.helpers_spawned += 1;
    }

    pub(crate) fn queue_command(&mut self, index: usize, command: Command) {
        self.list[index].phase = Phase::ToBeTold(command);
    }

    pub(crate) fn mark_told(&mut self, index: usize) {
        self.list[index].phase = Phase::Running;
    }

    pub(crate) fn stop(&mut self, index: usize, report: &ChildStop) {
        self.list[index].phase = Phase::Stopped(Box::new(report.clone()));
    }

    /// Returns how many attempts the child has made since it last finished.
    pub(crate) fn finish(&mut self, index: usize, result: &ChildResult) -> u32 {
        let child = &mut self.list[index];
        child.phase = if result.needs_review { Phase::Finished } else { Phase::Queued };
        let earlier = child.result.replace(Box::new(result.clone()));
        result.attempts.saturating_sub(earlier.map_or(0, |earlier| earlier.attempts))
    }

    /// A helper is dropped, because its lead deals with its failure. Any other child enters `phase`.
    pub(crate) fn give_up(&mut self, index: usize, phase: Phase, why: &str, mailbox: &mut Mailbox) {
        let child = &mut self.list[index];
        if child.is_helper() {
            mailbox.add_result(format!("{} failed, and nothing of it is merged: {}", child.name(), clip(why, 2000)));
            child.phase = Phase::Dropped;
        } else {
            child.phase = phase;
        }
    }

    pub(crate) fn drop_unmerged(&mut self, indices: &[usize]) {
        for index in indices {
            if self.list[*index].phase != Phase::Merged {
                self.list[*index].phase = Phase::Dropped;
            }
        }
    }

    pub(crate) fn review(&mut self, index: usize, review: &Review, mailbox: &mut Mailbox) -> Result<(), Misfit> {
        let base = self.list[index].base.clone();
        let result = self.result_mut(index)?;
        let (minor, serious): (Vec<_>, Vec<_>) =
            review.defects.iter().partition(|defect| defect.defect_severity == Severity::Minor);
        if matches!(review.opinion, Opinion::NoObjection | Opinion::NotRun) {
            result.open_issues.extend(minor.into_iter().map(ToString::to_string));
            result.needs_review = false;
            self.list[index].phase = Phase::Queued;
            return Ok(());
        }
        let rework = Rework {
            defect: combined_defect(&serious, review),
            base,
            files: result.commit.clone(),
            conflicts: Vec::new(),
            checks: Vec::new(),
            obligations: Vec::new(),
        };
        self.list[index].vetoes += 1;
        let may_retry = review.opinion == Opinion::Veto && self.list[index].vetoes <= MAX_VETOES;
        self.send_back(index, rework, may_retry, mailbox);
        Ok(())
    }

    pub(crate) fn approve(&mut self, index: usize, by: &Actor) -> Result<(), Misfit> {
        if let Some(report) = self.list[index].stopped() {
            self.queue_command(index, Command::Approve { step: report.step, by: by.clone() });
            return Ok(());
        }
        let result = self.result_mut(index)?;
        result.approved_by = Some(by.to_string());
        result.needs_review = false;
        self.list[index].phase = Phase::Queued;
        Ok(())
    }

    /// The children of a batch that failed are tried in halves.
    pub(crate) fn halve_batch(&mut self, indices: &[usize]) {
        for index in indices {
            self.list[*index].batch_limit = Some(indices.len().div_ceil(2));
        }
    }

    pub(crate) fn refuse_merge(&mut self, index: usize, rework: &Rework, mailbox: &mut Mailbox) {
        if self.list.iter().enumerate().any(|(other, child)| other != index && child.is_reworking_merge()) {
            self.list[index].phase = Phase::Deferred;
            return;
        }
        let child = &mut self.list[index];
        child.failed_merges += 1;
        child.batch_limit = None;
        child.base = rework.base.clone();
        child.siblings_in_base = self.merged.len();
        let may_retry = child.failed_merges <= MAX_FAILED_MERGES;
        self.send_back(index, rework.clone(), may_retry, mailbox);
    }

    fn send_back(&mut self, index: usize, rework: Rework, may_retry: bool, mailbox: &mut Mailbox) {
        if may_retry {
            self.queue_command(index, Command::Rework(Box::new(rework)));
        } else {
            let why = rework.defect.to_string();
            self.give_up(index, Phase::Refused(Box::new(rework)), &why, mailbox);
        }
    }

    /// Returns the child's result. The child keeps none of its long lists, so that a large tree's state stays small.
    pub(crate) fn merge(&mut self, index: usize) -> Result<ChildResult, Misfit> {
        let is_helper = self.list[index].is_helper();
        let kept = self.result_mut(index)?;
        let result = kept.clone();
        kept.witnesses = Vec::new();
        kept.commitments = protocol::Commitments::default();
        if !is_helper {
            kept.checks = Vec::new();
        }
        self.list[index].phase = Phase::Merged;
        self.merged.push(index);
        Ok(result)
    }

    /// As with a run's own steps, children that wait for a person are tried again only if the run had stopped for that.
    pub(crate) fn resume(&mut self, was_asking: bool, has_new_grants: bool) {
        for child in &mut self.list {
            let Some(report) = child.stopped() else { continue };
            let can_go_on = match &report.question {
                Some(question) => was_asking || (has_new_grants && question.request.is_some()),
                None => true,
            };
            if can_go_on {
                child.phase = Phase::ToBeTold(Command::Resume);
            }
        }
    }

    pub(crate) fn charge(&mut self, index: usize, usage: Usage, cost: Option<Usd>) {
        self.list[index].spent.add(usage, cost);
    }

    pub(crate) fn pass_time(&mut self, millis: u64) {
        for child in self.list.iter_mut().filter(|child| child.is_busy()) {
            child.spent.millis += millis;
        }
    }

    fn result_mut(&mut self, index: usize) -> Result<&mut ChildResult, Misfit> {
        let Child { result, assignment, .. } = &mut self.list[index];
        result.as_deref_mut().ok_or_else(|| Misfit::ChildNotFinished(assignment.name.clone()))
    }
}

/// A child is sent back with one defect, so the first carries the others in its text.
fn combined_defect(defects: &[&Defect], review: &Review) -> Defect {
    let Some((first, others)) = defects.split_first() else {
        return Defect {
            defect_id: "I1".into(),
            defect_severity: Severity::Major,
            defect_location: String::new(),
            error_type: ErrorType::Unfinished,
            root_cause_analysis: format!("it gave no verdict: {}", review.summary),
            remediation_steps: Vec::new(),
            repro_script: String::new(),
        };
    };
    let mut defect = (*first).clone();
    for other in others {
        defect.root_cause_analysis += &format!("\n{other}");
    }
    defect
}
