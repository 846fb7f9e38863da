//! How steps are added to a run, and replaced.

use std::collections::HashSet;

use plan::FlatStep;
use protocol::{Baton, Goal, Intent, Oid, Rework};

use super::{Layout, Steps};
use crate::state::step::{Step, StepOrigin, StepStatus};
use crate::state::work::StepWork;

impl Steps {
    /// Makes that the only step, and starts it.
    pub(crate) fn set_single(&mut self, step: FlatStep, base: &Oid) {
        self.list = vec![Step { work: Some(Box::new(StepWork::new(base.clone()))), ..step.into() }];
        self.current = Some(0);
    }

    pub(crate) fn set_plan(&mut self, steps: Vec<FlatStep>, is_tree: bool) {
        self.list = steps.into_iter().map(Step::from).collect();
        self.layout = if is_tree { Layout::Tree } else { Layout::Plan };
    }

    pub(crate) fn inherit_baton(&mut self, baton: Option<Baton>) {
        self.baton = baton;
    }

    /// Adds a step for a person's words to a finished run, and returns it.
    pub(crate) fn add_follow_up(&mut self, text: &str) -> &mut Step {
        // A suite that was green or empty from the start has left its step undone.
        for step in self.list.iter_mut().filter(|step| step.status() == StepStatus::Started) {
            step.is_skipped = true;
        }
        let name = format!("steer-{}", self.list.iter().filter(|step| step.follows_up).count() + 1);
        let index = self.list.len();
        self.list.push(Step::follow_up(name, Goal { intent: Intent::FollowUp, text: text.to_owned() }));
        &mut self.list[index]
    }

    pub(crate) fn add_rework(&mut self, goal: Goal, rework: &Rework) {
        let name = format!("mend-{}", self.list.iter().filter(|step| step.rework.is_some()).count() + 1);
        self.list.push(Step {
            rework: Some(Box::new(rework.clone())),
            checks: rework.checks.clone(),
            ..Step::follow_up(name, goal)
        });
    }

    /// Puts new steps before the `remaining` ones, which then wait for them.
    pub(crate) fn add_detour(&mut self, steps: Vec<FlatStep>, remaining: &[usize]) {
        let at = remaining.first().copied().unwrap_or(self.list.len());
        let added = steps.len();
        self.insert(at, steps, StepOrigin::Detour);
        for step in remaining {
            self.list[step + added].waits.push(at..at + added);
        }
        self.current = None;
    }

    /// A planner cannot drop a person's checks by replacing the steps that had them, so the new steps take those over.
    pub(crate) fn replace(&mut self, remaining: &[usize], mut steps: Vec<FlatStep>) {
        let checks: Vec<String> = remaining.iter().flat_map(|step| self.list[*step].checks.clone()).collect();
        plan::add_final_checks(&mut steps, 0, &checks);
        self.renumber(|old| old - remaining.partition_point(|removed| *removed < old));
        let old = std::mem::take(&mut self.list).into_iter().enumerate();
        self.list = old.filter(|(index, _)| remaining.binary_search(index).is_err()).map(|(_, step)| step).collect();
        self.insert(self.list.len(), steps, StepOrigin::Replan);
        self.replans += 1;
        self.current = None;
    }

    fn insert(&mut self, at: usize, steps: Vec<FlatStep>, origin: StepOrigin) {
        let mut names: HashSet<String> = self.list.iter().map(|step| step.name.clone()).collect();
        // A detour stands in the place of the step that it is for, and a replan comes after all that stays.
        let shared_waits = match self.list.get(at) {
            Some(step) => step.waits.clone(),
            None => std::iter::once(0..at).collect(),
        };
        let mut added = Vec::new();
        for step in steps {
            let own_waits = step.waits.iter().map(|range| range.start + at..range.end + at);
            let waits = own_waits.chain(shared_waits.iter().cloned()).collect();
            let name = plan::unique_name(&step.name, &mut names);
            added.push(Step { name, origin, waits, ..step.into() });
        }
        self.renumber(|old| if old < at { old } else { old + added.len() });
        self.list.splice(at..at, added);
    }

    /// `new_index` must keep the order.
    fn renumber(&mut self, new_index: impl Fn(usize) -> usize) {
        for step in &mut self.settled {
            *step = new_index(*step);
        }
        for range in self.list.iter_mut().flat_map(|step| &mut step.waits) {
            *range = new_index(range.start)..new_index(range.end);
        }
    }
}
