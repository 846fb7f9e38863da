//! Changes to the plan of a run that is under way. Finished steps always stay.

use std::collections::HashSet;

use plan::spec;
use protocol::text::headline;
use protocol::{Cause, Question, Reflection, Requirement, Revision, RevisionKind, StopReason};

use crate::job::{Job, OwnJob};
use crate::preparation;
use crate::run::Run;
use crate::step::{Origin, Standing, Step};

/// Detours may be blocked in their turn, which must not go on all night.
const MOST_UNASKED: u32 = 5;

/// It opens guidance whose rest is the planner's words, and no person's.
pub const DECLINED: &str = "I declined this change of plan, so leave it out: ";

/// Between steps, a person's words go to the planner before anything else is started.
pub(crate) fn after_steering(run: &Run) -> Option<Job> {
    match &run.proposal {
        Some(revision) if revision.blocked.is_none() => Some(approval(run, revision, run.approver())),
        _ => (run.has_plan && run.spec.lineage.is_none() && run.triaged < run.guidance.len() && run.is_between_steps())
            .then_some(Job::Own(OwnJob::Revise { blocked: None })),
    }
}

/// A child that is one builder has no plan that could be changed, so its parent's is.
pub(crate) fn for_blocked_child(run: &Run) -> Option<Job> {
    let is_blocked = |step: &usize| {
        let standstill = run.delegate(*step).and_then(|child| child.standstill());
        standstill.is_some_and(|it| it.stop.reason == StopReason::Blocked)
            && run.steps[*step].parts.is_empty()
            && run.may_revise(&run.steps[*step])
    };
    let step = run.questions().map(|(step, _)| step).find(is_blocked)?;
    Some(Job::Own(OwnJob::Revise { blocked: Some(step) }))
}

/// Only a person lets a builder's trouble change what was agreed, and is asked once all else is done.
pub(crate) fn after_block(run: &Run) -> Option<Job> {
    Some(approval(run, run.proposal.as_ref()?, None))
}

fn approval(run: &Run, revision: &Revision, by: Option<&str>) -> Job {
    let text = format!("May the plan change like this? {}", revision.reason);
    preparation::approval(run, Question::new(Cause::Scope, text.trim()), by)
}

impl Run {
    /// Whether no builder has begun on a step that is still open.
    pub fn is_between_steps(&self) -> bool {
        let current = self.current.filter(|step| self.steps[*step].standing() == Standing::Started);
        current.is_none() || self.work().is_none_or(|work| work.round().is_empty())
    }

    pub(crate) fn may_revise(&self, step: &Step) -> bool {
        self.has_plan && !step.was_revised && self.proposal.is_none() && self.unasked_revisions < MOST_UNASKED
    }

    /// The steps that a replan would replace: the blocked one and those that wait for it, or else all that are open
    /// and that no child has.
    pub fn remaining(&self, blocked: Option<usize>) -> Vec<usize> {
        let mut remaining: Vec<usize> = Vec::new();
        for (at, step) in self.steps.iter().enumerate().filter(|(_, step)| step.is_open()) {
            let has_one = |range: &std::ops::Range<usize>| {
                remaining.get(remaining.partition_point(|it| *it < range.start)).is_some_and(|it| range.contains(it))
            };
            if blocked.map_or(step.delegation.is_none(), |blocked| at == blocked || step.waits.iter().any(has_one)) {
                remaining.push(at);
            }
        }
        remaining
    }

    /// How the requirements and the open steps would change.
    pub fn diff_after(&self, revision: &Revision) -> String {
        let mut after = self.clone();
        after.enact(revision, true);
        spec::diff(&self.outlook(), &after.outlook())
    }

    fn outlook(&self) -> String {
        let requirements = self.requirements.iter().map(|it| format!("{it}\n"));
        let steps = self.steps.iter().filter(|step| step.is_open()).map(|step| {
            let goal = headline(&step.goal.text.replace('\n', " "), 600);
            let waived = step.details.accept_tests.iter().map(|it| format!("  it may change the tests {it}\n"));
            let checks = step.checks.iter().map(|it| format!("  `{}` must pass\n", headline(it, 300)));
            let terms: String = waived.chain(checks).collect();
            format!("step {} (must be {}): {goal}\n{terms}", step.name, step.goal.intent.due())
        });
        requirements.chain(steps).collect()
    }

    pub(crate) fn revise(&mut self, revision: &Revision) {
        self.round += 1;
        match revision.blocked.and_then(|step| self.index(step)) {
            Some(step) => {
                self.steps[step].was_revised = true;
                self.unasked_revisions += 1;
            }
            None => {
                self.triaged = self.guidance.len();
                self.unasked_revisions = 0;
            }
        }
        // One for a blocked step has gone stale.
        if revision.kind != RevisionKind::Keep || revision.needs_approval() {
            self.proposal = None;
            self.query = None;
        }
        if revision.needs_approval() { self.proposal = Some(revision.clone()) } else { self.enact(revision, false) }
    }

    pub(crate) fn decline(&mut self) {
        if let Some(revision) = self.proposal.take().filter(|it| it.blocked.is_none()) {
            self.guidance.push(format!("{DECLINED}{}", revision.reason));
            self.triaged = self.guidance.len();
            self.heard = self.guidance.len();
        }
    }

    pub(crate) fn enact(&mut self, revision: &Revision, is_by_hand: bool) {
        let blocked = revision.blocked.and_then(|step| self.index(step));
        self.requirements.retain(|it| !revision.dropped_requirements.contains(&it.number));
        for added in Requirement::numbered(&revision.new_requirements, self.last_requirement + 1) {
            self.last_requirement = added.number;
            self.requirements.push(added);
        }
        if let Some(work) = blocked.and_then(|step| self.steps[step].work.as_mut())
            && revision.kind != RevisionKind::Keep
        {
            work.begin_round();
            let advice = Reflection { approach: revision.reason.clone(), ..Reflection::default() };
            work.reflection = Some((work.sprints.len(), advice));
        }
        if let Some(step) = blocked.filter(|step| revision.kind != RevisionKind::Keep && self.delegate(*step).is_some())
        {
            self.dismiss(step);
            self.steps[step].advice =
                Some(format!("A builder was blocked on this. The planner says: {}", revision.reason));
        }
        let remaining = self.remaining(blocked);
        match revision.kind {
            RevisionKind::Keep | RevisionKind::Note => return,
            RevisionKind::Detour => {
                let at = remaining.first().copied().unwrap_or(self.steps.len());
                let added = self.insert(at, revision, Origin::Detour, is_by_hand, &[]);
                for step in remaining {
                    self.steps[step + added].waits.push(at..at + added);
                }
            }
            RevisionKind::Replan => {
                for step in &remaining {
                    self.dismiss(*step);
                }
                let checks: Vec<String> = remaining.iter().flat_map(|step| self.steps[*step].checks.clone()).collect();
                self.renumber(|old| old - remaining.partition_point(|it| *it < old));
                let mut places = 0..;
                self.steps.retain(|_| places.next().is_none_or(|at| remaining.binary_search(&at).is_err()));
                self.replans += 1;
                let first = self.steps.len();
                // A planner cannot drop a person's checks by replacing the steps that had them.
                self.insert(first, revision, Origin::Replan, is_by_hand, &checks);
            }
        }
        self.current = None;
        self.speaker = None;
        self.whole = None;
        if blocked.is_none() {
            self.heard = self.guidance.len();
        }
    }

    /// Says how many leaves that made.
    fn insert(&mut self, at: usize, revision: &Revision, origin: Origin, is_by_hand: bool, checks: &[String]) -> usize {
        let steps = if is_by_hand { revision.steps.clone() } else { plan::without_accepted_tests(&revision.steps) };
        let mut leaves = plan::leaves(&steps);
        plan::add_final_checks(&mut leaves, 0, checks);
        let mut leaves: Vec<Step> = leaves.into_iter().map(Step::from).collect();
        let mut names: HashSet<String> = self.steps.iter().map(|step| step.name.clone()).collect();
        // A detour stands in the place of the step that it is for, and a replan comes after all that stays.
        let waits = self.steps.get(at).map_or_else(|| std::iter::once(0..at).collect(), |step| step.waits.clone());
        for leaf in &mut leaves {
            let own = leaf.waits.iter().map(|range| range.start + at..range.end + at);
            leaf.waits = own.chain(waits.iter().cloned()).collect();
            leaf.origin = origin;
            leaf.name = plan::unique_name(&leaf.name, &mut names);
        }
        let added = leaves.len();
        self.renumber(|old| if old < at { old } else { old + added });
        self.steps.splice(at..at, leaves);
        added
    }

    /// `new` keeps the order.
    fn renumber(&mut self, new: impl Fn(usize) -> usize) {
        self.chain.iter_mut().for_each(|step| *step = new(*step));
        for range in self.steps.iter_mut().flat_map(|step| &mut step.waits) {
            *range = new(range.start)..new(range.end);
        }
    }
}
