//! Turns a plan's nested steps into a list, in which each step comes after those that it waits for.

use std::collections::HashMap;
use std::ops::Range;

use protocol::text::headline;
use protocol::{Details, Goal, Intent, PlanStep};

/// A step, with all that it inherits from the steps that it is part of.
#[derive(Debug, Clone, PartialEq)]
pub struct FlatStep {
    pub name: String,
    pub goal: Goal,
    /// The goals of the steps that this one is part of, outermost first.
    pub within: Vec<String>,
    pub paths: Vec<String>,
    pub checks: Vec<String>,
    pub component: Option<String>,
    pub details: Details,
    /// The places in the list of the steps that must come first.
    pub waits: Vec<Range<usize>>,
    /// A step has parts only at [`Granularity::Outermost`].
    pub parts: Vec<PlanStep>,
}

impl FlatStep {
    pub fn new(name: String, goal: Goal) -> Self {
        Self {
            name,
            goal,
            within: Vec::new(),
            paths: Vec::new(),
            checks: Vec::new(),
            component: None,
            details: Details::default(),
            waits: Vec::new(),
            parts: Vec::new(),
        }
    }

    /// The parent of a whole plan's outermost steps, which passes nothing on to them.
    pub fn root() -> Self {
        Self::new(String::new(), Goal { intent: Intent::Change, text: String::new() })
    }
}

/// How far a plan is taken apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Granularity {
    Leaves,
    /// Each outermost step keeps its parts.
    Outermost,
}

/// Removes the permission to change tests, which only a plan that a person has approved by hand can give.
pub fn without_accepted_tests(steps: &[PlanStep]) -> Vec<PlanStep> {
    let strip = |step: &PlanStep| {
        let mut step = PlanStep { steps: without_accepted_tests(&step.steps), ..step.clone() };
        step.details.accept_tests.clear();
        step
    };
    steps.iter().map(strip).collect()
}

/// The steps of a whole plan that have no parts.
pub fn leaves(steps: &[PlanStep]) -> Vec<FlatStep> {
    flatten(steps, &FlatStep::root(), Granularity::Leaves)
}

pub fn flatten(parts: &[PlanStep], parent: &FlatStep, granularity: Granularity) -> Vec<FlatStep> {
    let mut steps = Vec::new();
    append(parts, parent, granularity, &mut steps);
    steps
}

/// Whether any two of the steps could run at the same time.
pub fn has_concurrency(steps: &[FlatStep]) -> bool {
    steps.iter().skip(1).enumerate().any(|(before, step)| !step.waits.iter().any(|range| range.contains(&before)))
}

/// A step's leaves lie side by side in the list, so waiting for a step is waiting for a range.
fn append(siblings: &[PlanStep], parent: &FlatStep, granularity: Granularity, list: &mut Vec<FlatStep>) {
    let mut ranges: HashMap<&str, Range<usize>> = HashMap::new();
    for sibling in siblings {
        let mut step = inherit(sibling, parent);
        let waits = sibling.after.iter().filter_map(|name| ranges.get(name.as_str()));
        step.waits = merge_ranges(parent.waits.iter().chain(waits).cloned().collect());
        let first = list.len();
        if sibling.steps.is_empty() {
            list.push(step);
        } else if granularity == Granularity::Outermost {
            // Reports say which test shows each requirement.
            step.details.tests = sibling.leaves().iter().flat_map(|leaf| leaf.details.tests.clone()).collect();
            list.push(FlatStep { parts: sibling.steps.clone(), ..step });
        } else {
            step.within.push(headline(&sibling.goal.replace('\n', " "), 600));
            append(&sibling.steps, &step, granularity, list);
        }
        add_final_checks(list, first, &sibling.checks);
        ranges.insert(&sibling.name, first..list.len());
    }
}

fn inherit(part: &PlanStep, parent: &FlatStep) -> FlatStep {
    let intent = part.kind.map_or(parent.goal.intent, Intent::from);
    let name = if parent.name.is_empty() { part.name.clone() } else { format!("{}.{}", parent.name, part.name) };
    let mut details = part.details.clone();
    details.requirements.extend(&parent.details.requirements);
    details.requirements.sort_unstable();
    details.requirements.dedup();
    FlatStep {
        within: parent.within.clone(),
        paths: if part.paths.is_empty() { parent.paths.clone() } else { part.paths.clone() },
        component: part.component.clone().or(parent.component.clone()),
        details,
        ..FlatStep::new(name, Goal { intent, text: part.goal.clone() })
    }
}

/// Adds checks that must hold once all the steps from `first` on are done. The last step runs them, and waits for the others.
pub fn add_final_checks(steps: &mut [FlatStep], first: usize, checks: &[String]) {
    if let Some((last, others)) = steps[first..].split_last_mut().filter(|_| !checks.is_empty()) {
        last.checks.extend_from_slice(checks);
        last.waits.push(first..first + others.len());
    }
}

/// Every leaf has a copy of what its ancestors wait for, so ranges that touch are merged to keep that short.
fn merge_ranges(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        if touches {
            last.end = last.end.max(next.end);
        }
        touches
    });
    ranges.shrink_to_fit();
    ranges
}
