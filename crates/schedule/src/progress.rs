//! What is left of a run, whether its plan worked, and which test shows each requirement.

use std::collections::BTreeSet;
use std::path::Path;

use protocol::{PlanStep, Requirement, Usd};
use schemars::JsonSchema;
use serde::Serialize;

use crate::state::{Run, Spent, StepOrigin, is_same_test};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Estimate {
    pub steps_left: usize,
    pub seconds: u64,
    pub tokens: u64,
    /// `None` if no past step had a price.
    pub cost: Option<Usd>,
    /// How many past steps the estimate rests on.
    pub from_steps: usize,
}

/// How well the plan worked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct PlanScore {
    pub steps: usize,
    pub held: usize,
    pub held_at_once: usize,
    pub detours: usize,
    pub replans: u32,
    /// Only the steps that named their paths count here and in `files_foreseen`.
    pub files_changed: usize,
    pub files_foreseen: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct RequirementCoverage {
    #[serde(flatten)]
    pub requirement: Requirement,
    pub steps: Vec<String>,
    /// The tests that were planned for the requirement, and that the gate saw fail before and pass after.
    pub tests: Vec<String>,
}

/// Each step is taken to be like the mean of the past ones, and one under way to be at most nine tenths done.
pub fn estimate(run: &Run, past: &[Spent]) -> Option<Estimate> {
    let steps_left = Some(run.steps_left()).filter(|left| *left > 0 && !past.is_empty())?;
    let left = |amount: fn(&Spent) -> Option<u64>| {
        let known: Vec<u64> = past.iter().filter_map(amount).collect();
        let mean = known.iter().copied().fold(0, u64::saturating_add).checked_div(known.len() as u64)?;
        let open = run.steps.iter().filter(|step| step.is_open());
        let used: u64 = open.map(|step| amount(&step.spent).unwrap_or(0).min(mean - mean / 10)).sum();
        Some(mean.saturating_mul(steps_left as u64).saturating_sub(used))
    };
    Some(Estimate {
        steps_left,
        seconds: left(|spent| Some(spent.millis))?.div_ceil(1000),
        tokens: left(|spent| Some(spent.tokens))?,
        cost: left(|spent| Some(spent.cost?.0)).map(Usd),
        from_steps: past.len(),
    })
}

/// `None` for a run without a plan.
pub fn score(run: &Run) -> Option<PlanScore> {
    let mut score = PlanScore { steps: run.steps.len(), replans: run.steps.replans(), ..PlanScore::default() };
    for step in &run.steps {
        score.detours += usize::from(step.origin == StepOrigin::Detour);
        let Some(checkpoint) = &step.checkpoint else { continue };
        score.held += 1;
        score.held_at_once += usize::from(checkpoint.attempts == 1);
        let is_foreseen = |file: &&String| step.paths.iter().any(|path| Path::new(file).starts_with(path));
        score.files_changed += checkpoint.changed.len();
        score.files_foreseen += checkpoint.changed.iter().filter(is_foreseen).count();
    }
    run.has_plan().then_some(score)
}

pub fn requirement_coverage(run: &Run) -> Vec<RequirementCoverage> {
    run.requirements.iter().map(|requirement| coverage_of(run, requirement)).collect()
}

fn coverage_of(run: &Run, requirement: &Requirement) -> RequirementCoverage {
    // A later step may have taken the test away again.
    let final_witnesses = run.final_gate.check().map(|check| &check.judgement.witnesses);
    let still_stands =
        |id: &&String| final_witnesses.is_none_or(|witnesses| witnesses.iter().any(|witness| witness.test == **id));
    let mut steps = Vec::new();
    let mut tests = BTreeSet::new();
    for step in &run.steps {
        let planned = step.details.tests.iter().filter(|test| test.shows.contains(&requirement.number));
        let witnesses = step.checkpoint.iter().flat_map(|checkpoint| &checkpoint.witnesses).filter(still_stands);
        tests.extend(witnesses.filter(|id| planned.clone().any(|test| is_same_test(id, &test.name))).cloned());
        let of_parts = step.parts.iter().flat_map(PlanStep::leaves).map(|leaf| &leaf.details);
        if of_parts.chain([&step.details]).any(|details| details.requirements.contains(&requirement.number)) {
            steps.push(step.name.clone());
        }
    }
    RequirementCoverage { requirement: requirement.clone(), steps, tests: tests.into_iter().collect() }
}
