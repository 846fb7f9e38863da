//! Reads a plan from JSON or from a Markdown roadmap, and puts its leaves in order.

mod check;
mod join;
mod json;
mod outline;
mod roadmap;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use protocol::text::{decode, headline, line_at};
use protocol::{Goal, Intent, Plan, PlanStep};

pub use self::check::{RepoFacts, flaws, is_plain, tidy, unmet};
pub use self::join::{after, join};
pub use self::outline::outline;
use crate::step::Step;

pub const MAX_BYTES: usize = 16 << 20;
pub const MAX_GOAL_BYTES: usize = 64 << 10;
const MAX_STEPS: usize = 10_000;
const MAX_DEPTH: usize = 8;

/// Why a plan is refused.
#[derive(Debug, PartialEq, Eq)]
pub struct Flaw {
    /// Counted from 1.
    pub line: usize,
    pub what: String,
}

/// A plan may have no steps: a roadmap's can all be ticked.
pub fn read(bytes: &[u8]) -> Result<Plan, Flaw> {
    if bytes.len() > MAX_BYTES {
        return Err(Flaw { line: 1, what: "it is over 16 MiB".into() });
    }
    let text = decode(bytes);
    let is_garbled = || !matches!(bytes, [0xFE | 0xFF, ..]) && str::from_utf8(bytes).is_err();
    if let Some(at) = text.find(char::REPLACEMENT_CHARACTER).filter(|_| is_garbled()) {
        return Err(Flaw { line: line_at(&text, at), what: "it is not text in UTF-8; save it as that".into() });
    }
    if let Some(at) = text.find(['\0', '\x1b']) {
        return Err(Flaw {
            line: line_at(&text, at),
            what: "it has a NUL or a colour code; save it as plain UTF-8".into(),
        });
    }
    if text.trim_start().starts_with('{') { json::read(&text) } else { roadmap::read(&text) }
}

/// What is wrong with the size of the step that is the `count`th, at that depth from 1.
fn excess(count: usize, depth: usize, goal: &str) -> Option<String> {
    let excesses = [
        (count > MAX_STEPS, "there are more than 10,000 steps"),
        (depth > MAX_DEPTH, "steps are nested more than 8 deep"),
        (goal.len() > MAX_GOAL_BYTES, "the goal is over 64 KiB"),
    ];
    excesses.into_iter().find(|(is_so, _)| *is_so).map(|(_, what)| what.to_owned())
}

/// That name, or if it is taken, the first free one with a number after it.
pub(crate) fn unique(name: &str, taken: &mut HashSet<String>) -> String {
    let numbered = (2..=u32::MAX).map(|number| format!("{name}-{number}"));
    [name.to_owned()].into_iter().chain(numbered).find(|it| taken.insert(it.clone())).unwrap_or_default()
}

/// Only a plan that a person has approved by hand can let tests be changed.
pub(crate) fn vetted(steps: &[PlanStep], is_by_hand: bool) -> Vec<PlanStep> {
    let vet = |step: &PlanStep| {
        let mut step = PlanStep { steps: vetted(&step.steps, is_by_hand), ..step.clone() };
        step.details.accept_tests.retain(|_| is_by_hand);
        step
    };
    steps.iter().map(vet).collect()
}

/// What the steps of a whole plan are part of.
pub(crate) fn top() -> Step {
    Step::new(String::new(), Goal { intent: Intent::Change, text: String::new() })
}

pub(crate) fn leaves(plan: &Plan, is_by_hand: bool) -> Vec<Step> {
    steps_of(&vetted(&plan.steps, is_by_hand), &top(), Cut::Leaves)
}

/// How far a plan is taken apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cut {
    Leaves,
    /// A step keeps its parts.
    Outermost,
}

pub(crate) fn steps_of(parts: &[PlanStep], whole: &Step, cut: Cut) -> Vec<Step> {
    let mut steps = Vec::new();
    gather(parts, whole, cut, &mut steps);
    steps
}

/// Whether any two of them could run together.
pub(crate) fn has_concurrency(steps: &[Step]) -> bool {
    steps.iter().skip(1).enumerate().any(|(before, step)| !step.waits.iter().any(|range| range.contains(&before)))
}

/// A step's leaves lie side by side, so waiting for it is waiting for a range.
fn gather(siblings: &[PlanStep], parent: &Step, cut: Cut, leaves: &mut Vec<Step>) {
    let mut ranges: HashMap<&str, Range<usize>> = HashMap::new();
    for sibling in siblings {
        let intent = sibling.kind.map_or(parent.goal.intent, Intent::from);
        let name =
            if parent.name.is_empty() { sibling.name.clone() } else { format!("{}.{}", parent.name, sibling.name) };
        let mut step = Step::new(name, Goal { intent, text: sibling.goal.clone() });
        let waits = sibling.after.iter().filter_map(|name| ranges.get(name.as_str()));
        step.waits = joined(parent.waits.iter().chain(waits).cloned().collect());
        step.within.clone_from(&parent.within);
        step.paths = if sibling.paths.is_empty() { parent.paths.clone() } else { sibling.paths.clone() };
        step.component = sibling.component.clone().or(parent.component.clone());
        step.details.clone_from(&sibling.details);
        step.details.requirements.extend(&parent.details.requirements);
        step.details.requirements.sort_unstable();
        step.details.requirements.dedup();
        let first = leaves.len();
        if sibling.steps.is_empty() {
            leaves.push(step);
        } else if cut == Cut::Outermost {
            // Reports say which test shows each requirement.
            step.details.tests = sibling.leaves().iter().flat_map(|leaf| leaf.details.tests.clone()).collect();
            leaves.push(Step { parts: sibling.steps.clone(), ..step });
        } else {
            step.within.push(headline(&sibling.goal.replace('\n', " "), 600));
            gather(&sibling.steps, &step, cut, leaves);
        }
        check_at_end(leaves, first, &sibling.checks);
        ranges.insert(&sibling.name, first..leaves.len());
    }
}

/// The checks must hold once all the steps from `first` on are done, so the last has them, and waits for the others.
pub(crate) fn check_at_end(steps: &mut [Step], first: usize, checks: &[String]) {
    if let Some((last, others)) = steps[first..].split_last_mut().filter(|_| !checks.is_empty()) {
        last.checks.extend_from_slice(checks);
        last.waits.push(first..first + others.len());
    }
}

/// Every leaf has a copy of what its ancestors wait for, so that is kept short.
fn joined(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        last.end = if touches { last.end.max(next.end) } else { last.end };
        touches
    });
    ranges.shrink_to_fit();
    ranges
}
