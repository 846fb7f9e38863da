//! The part of the fold that a person causes: resuming, answering, approving, continuing and rewinding.

use protocol::{Adjustment, Cause, Goal, Grant, Intent, Judgement, Role, Stop, StopReason, Waiver};

use crate::run::Run;
use crate::step::{Standing, Step, Work};

/// The answer that gives a step up.
const SKIP: &str = "skip";

impl Run {
    /// After a crash or a fault, the steps that were waiting for a person still are.
    pub(crate) fn resume(&mut self, has_new_grants: bool) {
        let reason = self.stop.take().map(|stop| stop.reason);
        if reason == Some(StopReason::Fault) {
            self.forget_failed_search();
        }
        let was_stuck = matches!(reason, Some(StopReason::Blocked | StopReason::Stuck));
        let was_asking = was_stuck || reason == Some(StopReason::NeedsPermission);
        self.resume_children(was_asking || reason == Some(StopReason::NeedsApproval), has_new_grants);
        for (step, cause) in self.questions().map(|(step, question)| (step, question.cause)).collect::<Vec<_>>() {
            match (cause, &mut self.steps[step].work) {
                (Cause::Permission, _) if was_asking || has_new_grants => _ = self.go_on(step),
                (_, Some(work)) if was_stuck => work.begin_round(),
                _ => {}
            }
        }
    }

    pub(crate) fn adjust(&mut self, adjustment: &Adjustment) {
        let Adjustment {
            models,
            stronger_model,
            sprint_seconds,
            accept,
            no_review,
            yes,
            jobs,
            max_agents,
            chosen_by_flag,
        } = adjustment.clone();
        let spec = &mut self.spec;
        if let Some(terms) = &mut spec.options.chosen_by_flag {
            terms.extend(chosen_by_flag);
        }
        spec.models.extend(models);
        spec.stronger_model = stronger_model.or(spec.stronger_model.take());
        spec.options.sprint_seconds = sprint_seconds.or(spec.options.sprint_seconds);
        spec.options.accept = accept.or(spec.options.accept);
        spec.options.no_review |= no_review;
        spec.options.yes |= yes;
        spec.options.jobs = jobs.or(spec.options.jobs);
        spec.options.max_agents = max_agents.or(spec.options.max_agents);
    }

    pub(crate) fn answer(&mut self, index: usize, text: &str, grant: Option<Grant>) -> Option<()> {
        self.stop = None;
        if let Some(grant) = grant {
            let request = self.steps[index].question()?.request.clone()?;
            self.pass_on_grant(index, &request, grant, text);
            self.grants.add(request, grant);
            return self.go_on(index).or(Some(()));
        }
        self.toolless.clear();
        self.steps[index].was_revised = false;
        // The planner's way round this step, or round one that waits for it, is no longer needed.
        if self.proposal.take_if(|it| it.blocked.is_some()).is_some() {
            self.query = None;
        }
        let is_skip = self.has_plan && text.trim().eq_ignore_ascii_case(SKIP);
        if self.steps[index].delegation.is_some() {
            return self.answer_child(index, text, is_skip);
        }
        if let Some(place) = self.chain.iter().position(|step| *step == index) {
            // What was built on it is done again, and all that is kept of that is what a person said.
            for later in self.chain.split_off(place).into_iter().skip(1) {
                let old = self.steps[later].work.take().filter(|old| !old.answers.is_empty());
                self.steps[later].work = old.map(|old| Box::new(Work { answers: old.answers, ..Work::new(old.base) }));
            }
            self.current = None;
            self.speaker = None;
            self.baton = None;
        }
        if is_skip {
            self.dismiss(index);
            self.steps[index].is_skipped = true;
            self.steps[index].work = None;
            self.current.take_if(|current| *current == index);
            return Some(());
        }
        let work = self.steps[index].work.as_mut()?;
        work.begin_round();
        work.answers.push(text.to_owned());
        Some(())
    }

    /// After a question of permission. A candidate that could not be tested without it is finished once more, since
    /// an install may change its lock file.
    fn go_on(&mut self, index: usize) -> Option<()> {
        let work = self.steps[index].work.as_mut()?;
        let request = work.question.take()?.request;
        if let Some(sprint) = work.sprints[work.earlier..].last_mut().filter(|_| !work.is_settled)
            && sprint.judgement.take_if(|judgement| judgement.wants == request).is_some()
        {
            sprint.outcome = None;
            sprint.evidence = None;
            sprint.review = None;
            self.attempts -= 1;
            self.speaker = if self.current == Some(index) { Some(Role::Builder) } else { self.speaker };
        }
        Some(())
    }

    pub(crate) fn approve(&mut self, step: u32, by: &str) -> Option<()> {
        self.stop = None;
        if step == 0 {
            self.keep_approval_of_whole(by);
            let whole = self.whole.as_mut()?;
            whole.approved_by = Some(by.to_owned());
            waive(&mut whole.judgement, by);
            self.refusal = None;
            self.taken_as_whole = Some(self.tip().clone());
            return Some(());
        }
        if self.proposal.take_if(|it| it.blocked == Some(step)).is_some() {
            self.query = None;
        }
        if self.delegate(self.index(step)?).is_some() {
            return self.approve_child(self.index(step)?, by);
        }
        let work = self.work_on(step)?;
        let number = work.approvable()?.number;
        work.approved_by = Some(by.to_owned());
        work.question = None;
        waive(work.sprints.iter_mut().rfind(|sprint| sprint.number == number)?.judgement.as_mut()?, by);
        self.settle(self.index(step)?)
    }

    pub(crate) fn follow_up(&mut self, text: &str) {
        self.stop = None;
        self.whole = None;
        self.heard = self.guidance.len();
        // A suite that was green or empty from the start has left its step undone.
        for step in self.steps.iter_mut().filter(|step| step.standing() == Standing::Started) {
            step.is_skipped = true;
        }
        let number = self.steps.iter().filter(|step| step.follows_up).count() + 1;
        let goal = Goal { intent: Intent::FollowUp, text: text.to_owned() };
        self.steps.push(Step { follows_up: true, ..Step::new(format!("steer-{number}"), goal) });
    }

    pub(crate) fn rewind(&mut self, step: u32) {
        // Steps that were merged as one batch have one commit, and stay together.
        let commit = self.index(step).and_then(|step| self.steps[step].tip());
        let kept = self.chain.iter().rposition(|index| self.steps[*index].tip() == commit).map_or(0, |place| place + 1);
        let checkpoints = self.checkpoints();
        self.refusal.take_if(|_| kept < checkpoints);
        self.chain.truncate(kept);
        let mut is_kept = vec![false; self.steps.len()];
        self.chain.iter().for_each(|index| is_kept[*index] = true);
        let furthest = self.chain.iter().copied().max();
        (0..self.steps.len()).filter(|at| !is_kept[*at]).for_each(|at| self.dismiss(at));
        for (at, step) in self.steps.iter_mut().enumerate().filter(|(at, _)| !is_kept[*at]) {
            // A step that was skipped on the way to the checkpoint stays so.
            step.is_skipped = step.follows_up || (step.is_skipped && Some(at) < furthest);
            step.work = None;
            step.checkpoint = None;
        }
        self.current = None;
        self.speaker = None;
        self.whole = None;
        self.baton = None;
        if self.proposal.take().is_some() {
            self.query = None;
        }
        let to = self.chain.last().map_or("its start".into(), |index| format!("step {}", self.steps[*index].name));
        self.stop = Some(Stop::new(StopReason::Rewound, format!("the run is back at {to}")));
    }
}

fn waive(judgement: &mut Judgement, by: &str) {
    for alarm in &mut judgement.alarms {
        alarm.waiver.get_or_insert_with(|| Waiver { by: by.to_owned(), pattern: None });
    }
}
