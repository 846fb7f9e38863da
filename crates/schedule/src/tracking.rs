//! What each step took, what is left, whether the plan worked, and which test shows each requirement.

use std::collections::BTreeSet;

use protocol::text::words;
use protocol::{Event, Record, Requirement, Usd};
use serde::Serialize;

use crate::run::Run;
use crate::step::{Origin, Spent, Standing, Step};

/// A longer silence is a driver that was killed, or a machine that slept.
const LONGEST_SILENCE: u64 = 60 * 60 * 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Estimate {
    pub steps_left: usize,
    pub seconds: u64,
    pub tokens: u64,
    /// `None` if no past step had a price.
    pub cost: Option<Usd>,
    /// How many past steps it rests on.
    pub from_steps: usize,
}

/// Whether the plan worked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Score {
    pub steps: usize,
    pub held: usize,
    pub held_at_once: usize,
    pub detours: usize,
    pub replans: u32,
    /// Of the steps that named their paths.
    pub files_changed: usize,
    pub files_foreseen: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Shown {
    #[serde(flatten)]
    pub requirement: Requirement,
    pub steps: Vec<String>,
    /// Those that were planned for it, and that the gate saw fail before and pass after.
    pub tests: Vec<String>,
}

impl Run {
    /// Like `apply`, and the time since the event before goes to the step under way.
    pub fn absorb(&mut self, record: &Record) {
        let passed = record.at.saturating_sub(std::mem::replace(&mut self.clock, record.at));
        let is_wakening = matches!(record.event, Event::Resumed { .. } | Event::Adjusted(_) | Event::Pooled { .. });
        if self.stop.is_none() && !is_wakening && passed < LONGEST_SILENCE {
            self.step_under_way().into_iter().for_each(|step| step.spent.millis += passed);
            self.pass_time_in_children(passed);
            self.millis += passed;
        }
        match &record.event {
            Event::ModelReplied { usage, cost, .. } if record.agent.is_some() => self.spend(*usage, *cost),
            Event::ToolStarted { .. } | Event::ToolFinished { .. } if record.agent.is_some() => {}
            event => _ = self.apply(event),
        }
    }

    pub(crate) fn spend(&mut self, usage: protocol::Usage, cost: Option<Usd>) {
        self.usage += usage;
        self.cost = Usd(self.cost.0.saturating_add(cost.unwrap_or_default().0));
        self.has_unpriced_calls |= cost.is_none();
        self.step_under_way().into_iter().for_each(|step| step.spent.add(usage, cost));
    }

    fn step_under_way(&mut self) -> Option<&mut Step> {
        self.steps.get_mut(self.current?).filter(|step| step.standing() == Standing::Started)
    }

    pub fn finished_steps(&self) -> impl DoubleEndedIterator<Item = Spent> {
        self.chain.iter().map(|step| self.steps[*step].spent)
    }

    /// Those of a plan that still waits for approval included.
    pub fn steps_left(&self) -> usize {
        let proposed = self.preparation.plan.iter().flat_map(|plan| &plan.steps).flat_map(protocol::PlanStep::leaves);
        self.steps.iter().filter(|step| step.is_open()).count() + proposed.count()
    }

    /// Each step is taken to be like the mean of the past ones, and one under way to be at most nine tenths done.
    pub fn estimate(&self, past: &[Spent]) -> Option<Estimate> {
        let steps_left = Some(self.steps_left()).filter(|left| *left > 0 && !past.is_empty())?;
        let left = |of: fn(&Spent) -> Option<u64>| {
            let known: Vec<u64> = past.iter().filter_map(of).collect();
            let mean = known.iter().fold(0, |sum: u64, it| sum.saturating_add(*it)).checked_div(known.len() as u64)?;
            let open = self.steps.iter().filter(|step| step.is_open());
            let used: u64 = open.map(|step| of(&step.spent).unwrap_or(0).min(mean - mean / 10)).sum();
            Some(mean.saturating_mul(steps_left as u64).saturating_sub(used))
        };
        Some(Estimate {
            steps_left,
            seconds: left(|it| Some(it.millis))?.div_ceil(1000),
            tokens: left(|it| Some(it.tokens))?,
            cost: left(|it| Some(it.cost?.0)).map(Usd),
            from_steps: past.len(),
        })
    }

    pub fn score(&self) -> Option<Score> {
        let mut score = Score { steps: self.steps.len(), replans: self.replans, ..Score::default() };
        for step in &self.steps {
            score.detours += usize::from(step.origin == Origin::Detour);
            let Some(checkpoint) = &step.checkpoint else { continue };
            score.held += 1;
            score.held_at_once += usize::from(checkpoint.attempts == 1);
            let is_foreseen = |file: &&String| step.paths.iter().any(|it| std::path::Path::new(file).starts_with(it));
            score.files_changed += checkpoint.changed.len();
            score.files_foreseen += checkpoint.changed.iter().filter(is_foreseen).count();
        }
        self.has_plan.then_some(score)
    }

    pub fn shown(&self) -> Vec<Shown> {
        // A later step may have taken the test away again.
        let stands = |test: &&String| {
            let whole = self.whole.as_ref().map(|whole| &whole.judgement.witnesses);
            whole.is_none_or(|witnesses| witnesses.iter().any(|it| it.test == **test))
        };
        let shown = |requirement: &Requirement| {
            let mut steps = Vec::new();
            let mut tests = BTreeSet::new();
            for step in &self.steps {
                let planned = step.details.tests.iter().filter(|it| it.shows.contains(&requirement.number));
                let witnesses = step.checkpoint.iter().flat_map(|it| &it.witnesses).filter(stands);
                tests.extend(witnesses.filter(|it| planned.clone().any(|test| is_named(it, &test.name))).cloned());
                let parts = step.parts.iter().flat_map(protocol::PlanStep::leaves).map(|it| &it.details);
                let meets = parts.chain([&step.details]).any(|it| it.requirements.contains(&requirement.number));
                if meets {
                    steps.push(step.name.clone());
                }
            }
            Shown { requirement: requirement.clone(), steps, tests: tests.into_iter().collect() }
        };
        self.requirements.iter().map(shown).collect()
    }
}

/// Whether the runner's id is of the test that a planner called so. Runners spell files and classes in their own ways,
/// so only the last part of the name counts.
pub(crate) fn is_named(id: &str, planned: &str) -> bool {
    let last = planned.rsplit("::").next().and_then(|it| it.rsplit(" > ").next()).unwrap_or_default();
    let is_dotted = !last.contains([' ', '/']) && last.rsplit('.').next().is_some_and(|it| it.len() > 4);
    let name: Vec<&str> = words(if is_dotted { last.rsplit('.').next().unwrap_or(last) } else { last }).collect();
    !name.is_empty() && words(id).collect::<Vec<_>>().windows(name.len()).any(|window| window == name)
}
