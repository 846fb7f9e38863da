//! How each event changes a run.

use protocol::{Cause, Event, Goal, Grant, Judgement, Oid, Role, SprintEnd, Stop, StopReason, Usd, Waiver};

use crate::run::{Run, Whole};
use crate::step::{Checkpoint, Outcome, Sprint, Standing, Step, Work, judged};

/// Differs between builds that might fold the same events to another state, so a stored state is never stale.
pub const FOLD_ID: u32 = {
    let source = concat!(
        env!("CARGO_PKG_VERSION"),
        include_str!("fold.rs"),
        include_str!("run.rs"),
        include_str!("step.rs"),
        include_str!("plan/mod.rs")
    )
    .as_bytes();
    let (mut hash, mut at) = (0_u32, 0);
    while at < source.len() {
        hash = hash.wrapping_mul(31).wrapping_add(source[at] as u32);
        at += 1;
    }
    hash
};

/// The answer that gives a step up.
const SKIP: &str = "skip";

impl Run {
    /// `None` unless the first event starts a run.
    pub fn replay<'a>(events: impl IntoIterator<Item = &'a Event>) -> Option<Self> {
        let mut events = events.into_iter();
        let Event::RunStarted(spec) = events.next()? else { return None };
        let mut run = Self::new((**spec).clone());
        events.for_each(|event| drop(run.apply(event)));
        Some(run)
    }

    /// `None` if the event is about a step or a sprint that the run does not have.
    pub fn apply(&mut self, event: &Event) -> Option<()> {
        match event {
            Event::Resumed { model, max_tokens, max_cost, allow } => {
                let options = &mut self.spec.options;
                (options.max_cost, options.max_tokens) = (max_cost.or(options.max_cost), max_tokens.or(options.max_tokens));
                self.spec.model = model.as_ref().unwrap_or(&self.spec.model).clone();
                self.grants.allow(allow);
                self.resume(!allow.is_empty());
            }
            Event::Noted { text } => self.notes.push(text.clone()),
            Event::ModelReplied { usage, cost, .. } => {
                self.usage += *usage;
                self.cost = Usd(self.cost.0.saturating_add(cost.unwrap_or_default().0));
                self.has_unpriced_calls |= cost.is_none();
            }
            Event::StepStarted { step, base, .. } => self.start(self.index(*step)?, base),
            Event::Asked { step, question, .. } => self.work_on(*step)?.question = Some(question.clone()),
            Event::PostMortem { step, .. } => self.work_on(*step)?.has_post_mortem = true,
            Event::Answered { step, text, grant, .. } => self.answer(self.index(*step)?, text, *grant)?,
            Event::Provisional { step, .. } => self.settle(self.index(*step)?)?,
            Event::Approved { step, by } => self.approve(*step, by)?,
            Event::Checkpointed { step, commit, .. } => self.mark(self.index(*step)?, commit)?,
            Event::RunJudged { judgement, evidence, .. } => {
                let (judgement, evidence) = ((**judgement).clone(), evidence.clone());
                self.whole = Some(Whole { judgement, evidence, approved_by: None, is_proven: false });
            }
            Event::RunProven { .. } => self.whole.as_mut()?.is_proven = true,
            Event::Steered { text } => self.guidance.push(text.clone()),
            Event::Continued { text } => self.follow_up(text),
            Event::Rewound { step, .. } => self.rewind(*step),
            Event::Stopped(stop) => self.stop = Some(stop.clone()),
            Event::Applied { .. } => self.applied = Some(self.checkpoint().unwrap_or(&self.spec.base.snapshot).clone()),
            Event::Undone { .. } => self.applied = None,
            _ => self.apply_to_work(event)?,
        }
        Some(())
    }

    fn apply_to_work(&mut self, event: &Event) -> Option<()> {
        if matches!(event, Event::SprintEnded { end: SprintEnd::NoTools { .. }, .. }) {
            self.toolless.push(self.model(Role::Builder).clone());
        }
        let work = self.steps[self.current?].work.as_mut()?;
        match event {
            Event::Surveyed(survey) => work.survey = Some(survey.clone()),
            &Event::SprintStarted { sprint: number, mode, .. } => {
                (self.sprints, self.speaker) = (number, Some(Role::Builder));
                work.sprints.push(Sprint { number, mode, outcome: None, judgement: None, evidence: None, review: None });
            }
            Event::ToolStarted { .. } => self.grants.use_up(),
            Event::ToolFinished { work: Some(files), .. } => work.files = files.clone(),
            Event::SprintEnded { end, candidate, diff, baton, .. } => {
                (self.speaker, work.files) = (None, candidate.clone());
                let (end, candidate, diff, baton) = (end.clone(), candidate.clone(), diff.clone(), (**baton).clone());
                work.sprints.last_mut()?.outcome = Some(Outcome { end, candidate, diff, baton });
            }
            Event::Judged { judgement, evidence, .. } => {
                let sprint = work.sprints.last_mut()?;
                (sprint.judgement, sprint.evidence) = (Some((**judgement).clone()), evidence.clone());
                self.attempts += 1;
            }
            Event::ReviewStarted { .. } => self.speaker = Some(Role::Reviewer),
            Event::Reviewed { sprint, review } => {
                self.speaker = None;
                work.sprints.iter_mut().rfind(|it| it.number == *sprint)?.review = Some(review.clone());
            }
            Event::ReplanStarted => self.speaker = Some(Role::Planner),
            Event::Replanned(reflection) => {
                (self.speaker, work.reflection) = (None, Some((work.sprints.len(), reflection.clone())));
                if reflection.start_over {
                    work.files = work.base.clone();
                }
            }
            _ => {}
        }
        Some(())
    }

    fn index(&self, step: u32) -> Option<usize> {
        (step as usize).checked_sub(1).filter(|index| *index < self.steps.len())
    }

    fn work_on(&mut self, step: u32) -> Option<&mut Work> {
        let index = self.index(step)?;
        self.steps[index].work.as_deref_mut()
    }

    /// After a crash or a fault, the steps that were waiting for a person still are.
    fn resume(&mut self, has_new_grants: bool) {
        use StopReason as R;
        let was_asking = matches!(self.stop.take().map(|it| it.reason), Some(R::Blocked | R::Stuck | R::NeedsPermission));
        for (step, cause) in self.questions().map(|(step, question)| (step, question.cause)).collect::<Vec<_>>() {
            match cause {
                Cause::Permission if was_asking || has_new_grants => drop(self.go_on(step)),
                _ if was_asking && !has_new_grants => self.steps[step].work.iter_mut().for_each(|work| work.begin_round()),
                _ => {}
            }
        }
    }

    fn start(&mut self, index: usize, base: &Oid) {
        for step in self.chain[..self.checkpoints()].iter().rev() {
            if self.steps[*step].work.take().is_none() {
                break;
            }
        }
        (self.current, self.speaker, self.whole) = (Some(index), None, None);
        let work = self.steps[index].work.get_or_insert_with(|| Box::new(Work::new(base.clone())));
        work.sprints.pop_if(|sprint| sprint.outcome.is_none());
        // Other steps went on while it waited, and its candidates lack their changes.
        if work.base != *base {
            work.begin_round();
            (work.base, work.files, work.survey) = (base.clone(), base.clone(), None);
        }
    }

    fn answer(&mut self, index: usize, text: &str, grant: Option<Grant>) -> Option<()> {
        self.stop = None;
        if let Some(grant) = grant {
            self.grants.add(self.steps[index].question()?.request.clone()?, grant);
            return self.go_on(index);
        }
        if let Some(place) = self.chain.iter().position(|step| *step == index) {
            for later in self.chain.split_off(place).into_iter().skip(1) {
                self.steps[later].work = None;
            }
            (self.current, self.speaker, self.baton) = (None, None, None);
        }
        let step = &mut self.steps[index];
        step.is_skipped = self.has_plan && text.eq_ignore_ascii_case(SKIP);
        let work = step.work.as_mut()?;
        work.begin_round();
        work.answers.push(text.to_owned());
        Some(())
    }

    /// After a question of permission. A candidate that could not be tested without it is finished once more, since
    /// an install may change its lock file.
    fn go_on(&mut self, index: usize) -> Option<()> {
        let work = self.steps[index].work.as_mut()?;
        work.question = None;
        let sprint = work.sprints[work.earlier..].last_mut()?;
        if sprint.judgement.take_if(|judgement| judgement.wants.is_some()).is_some() {
            (sprint.outcome, self.attempts) = (None, self.attempts - 1);
            self.speaker = if self.current == Some(index) { Some(Role::Builder) } else { self.speaker };
        }
        Some(())
    }

    fn settle(&mut self, index: usize) -> Option<()> {
        let work = self.steps[index].work.as_mut()?;
        if !std::mem::replace(&mut work.is_settled, true) {
            self.baton = Some(work.approvable()?.outcome.as_ref()?.baton.clone());
            self.chain.push(index);
        }
        Some(())
    }

    fn approve(&mut self, step: u32, by: &str) -> Option<()> {
        self.stop = None;
        if step == 0 {
            let whole = self.whole.as_mut()?;
            whole.approved_by = Some(by.to_owned());
            waive(&mut whole.judgement, by);
            return Some(());
        }
        let work = self.work_on(step)?;
        let number = work.approvable()?.number;
        (work.approved_by, work.question) = (Some(by.to_owned()), None);
        waive(work.sprints.iter_mut().rfind(|sprint| sprint.number == number)?.judgement.as_mut()?, by);
        self.settle(self.index(step)?)
    }

    fn mark(&mut self, index: usize, commit: &Oid) -> Option<()> {
        self.settle(index)?;
        let work = self.steps[index].work.as_ref()?;
        let sprint = work.approvable()?;
        let alarms = sprint.judgement.iter().flat_map(|judgement| &judgement.alarms);
        self.steps[index].checkpoint = Some(Checkpoint {
            commit: commit.clone(),
            verdict: sprint.verdict()?,
            attempts: judged(&work.sprints),
            approved_by: work.approved_by.clone(),
            waived: alarms.flat_map(|alarm| alarm.tests.clone()).collect(),
            open_issues: sprint.open_issues(),
        });
        Some(())
    }

    fn follow_up(&mut self, text: &str) {
        (self.stop, self.whole) = (None, None);
        // A suite that was green from the start has left its step undone.
        for step in self.steps.iter_mut().filter(|step| step.standing() == Standing::Started) {
            step.is_skipped = true;
        }
        let number = self.steps.iter().filter(|step| step.follows_up).count() + 1;
        let intent = if self.chain.is_empty() { protocol::Intent::Change } else { self.spec.goal.intent };
        let goal = Goal { intent, text: text.to_owned() };
        self.steps.push(Step { follows_up: true, ..Step::new(format!("steer-{number}"), goal) });
    }

    fn rewind(&mut self, step: u32) {
        let kept = self.chain.iter().position(|index| Some(*index) == self.index(step)).map_or(0, |place| place + 1);
        self.chain.truncate(kept);
        let mut is_kept = vec![false; self.steps.len()];
        self.chain.iter().for_each(|index| is_kept[*index] = true);
        for (step, _) in self.steps.iter_mut().zip(&is_kept).filter(|(_, is_kept)| !**is_kept) {
            (step.work, step.checkpoint, step.is_skipped) = (None, None, step.follows_up);
        }
        (self.current, self.speaker, self.whole, self.baton) = (None, None, None, None);
        let to = self.chain.last().map_or("its start".into(), |index| format!("step {}", self.steps[*index].name));
        self.stop = Some(Stop::new(StopReason::Rewound, format!("the run is back at {to}")));
    }
}

fn waive(judgement: &mut Judgement, by: &str) {
    for alarm in &mut judgement.alarms {
        alarm.waiver.get_or_insert_with(|| Waiver { by: by.to_owned(), pattern: None });
    }
}
