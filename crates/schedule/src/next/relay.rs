//! The relay of one step: build, gate, review, and try again with the defect.

use protocol::{
    Cause, Defect, ErrorType, Event, Intent, Mode, Opinion, Question, Reach, Role, SprintEnd, Stop, StopReason, Target,
    Verdict,
};

use super::revision::may_revise;
use crate::job::{Job, OwnJob, SprintJob};
use crate::state::{Bar, Run, Sprint, Step, StepWork, number};

pub const MAX_ATTEMPTS: u32 = 5;
/// A handover is no attempt, so there are limits on those too.
const MAX_SPRINTS: usize = 24;
const MAX_WITHOUT_PROGRESS: usize = 3;

struct Relay<'a> {
    run: &'a Run,
    index: usize,
    step: &'a Step,
    work: &'a StepWork,
}

pub(super) fn next(run: &Run, index: usize, work: &StepWork) -> Job {
    let relay = Relay { run, index, step: &run.steps[index], work };
    let Some(survey) = &work.survey else { return Job::Own(OwnJob::Survey { step: index, base: work.base.clone() }) };
    if needs_failing_test(relay.step) && survey.failing.is_empty() {
        return Job::Stop(if survey.is_empty() {
            Stop::new(StopReason::NothingToRun, "no tests ran, so there are none to fix")
        } else {
            Stop::new(StopReason::AlreadyGreen, "the tests already pass, so there is nothing to fix")
        });
    }
    after_survey(&relay)
}

/// `None` if the survey's result would decide what comes next.
pub(super) fn next_without_survey(run: &Run, index: usize, work: &StepWork) -> Option<Job> {
    let step = &run.steps[index];
    (!needs_failing_test(step)).then(|| after_survey(&Relay { run, index, step, work }))
}

fn needs_failing_test(step: &Step) -> bool {
    step.goal.intent == Intent::FixTests && !step.follows_up
}

fn after_survey(relay: &Relay<'_>) -> Job {
    let Relay { run, index, work, .. } = *relay;
    let Some((last, outcome)) = work.round().last().and_then(|last| Some((last, last.outcome.as_ref()?))) else {
        return relay.build();
    };
    match &outcome.end {
        SprintEnd::NoTools { .. } if last.mode == Mode::Tools => relay.build(),
        SprintEnd::Blocked { .. } if may_revise(run, relay.step) && !relay.holds() => {
            Job::Own(OwnJob::Revise { blocked: Some(index) })
        }
        SprintEnd::Blocked { reason } => relay.give_up(Cause::Blocked, reason),
        SprintEnd::Stuck { reason } | SprintEnd::NoTools { reason } => relay.give_up(Cause::Stuck, reason),
        SprintEnd::Partial { reason } if last.mode == Mode::Tools => relay.hand_over(reason),
        _ if last.judgement.is_none() => {
            Job::Own(OwnJob::Verify { step: index, sprint: last.number, candidate: outcome.candidate.clone() })
        }
        _ => relay.after_judgement(last),
    }
}

impl Relay<'_> {
    fn build(&self) -> Job {
        let started = self.work.round().last().filter(|last| last.outcome.is_none());
        let lacks_tools = self.run.lacks_tools(Role::Builder);
        Job::Own(OwnJob::Sprint(SprintJob {
            step: self.index,
            sprint: started.map_or(self.run.steps.next_sprint_number(), |sprint| sprint.number),
            attempt: self.work.attempts() + 1,
            mode: started.map(|sprint| sprint.mode).or(lacks_tools.then_some(Mode::Direct)),
            from: self.work.files.clone(),
            // Why the change came back, with the other side's goal, stays in view until it is fixed.
            defects: [self.defects(), self.run.publication.failed_checks(&self.step.name)]
                .into_iter()
                .flatten()
                .chain(self.step.rework.as_ref().map(|rework| rework.defect.clone()))
                .collect(),
        }))
    }

    /// A builder who is asked for a test that its kind of step would not need is told why.
    fn defects(&self) -> Vec<Defect> {
        let mut defects = self.work.defects();
        let judged = self.work.sprints.iter().rfind(|sprint| sprint.judgement.is_some());
        let wrong_kind = judged.filter(|sprint| sprint.review.is_none()).and_then(|sprint| self.wrong_kind(sprint));
        if let Some(wrong_kind) = wrong_kind
            && let Some(defect) = defects.iter_mut().find(|defect| defect.error_type == ErrorType::MissingTest)
        {
            defect.root_cause_analysis = format!("{wrong_kind}, so it must be proven\n{}", defect.root_cause_analysis);
            defect.remediation_steps.push("Or, if the goal does not need that part, take it out.".into());
        }
        defects
    }

    fn wrong_kind(&self, sprint: &Sprint) -> Option<String> {
        Bar::of(self.run, self.step, sprint).wrong_kind.filter(|_| sprint.verdict() == Some(Verdict::Passed))
    }

    fn hand_over(&self, reason: &str) -> Job {
        let outcomes: Vec<_> = self.work.round().iter().filter_map(|sprint| sprint.outcome.as_ref()).collect();
        let is_without_progress = |at: &usize| {
            let outcome = outcomes[*at];
            let before = &outcomes[..*at];
            matches!(outcome.end, SprintEnd::Partial { .. })
                && before.iter().any(|earlier| earlier.diff == outcome.diff)
        };
        // The first of them is what the others are compared with.
        if (0..outcomes.len()).rev().take_while(is_without_progress).count() + 1 >= MAX_WITHOUT_PROGRESS {
            self.give_up(Cause::Stuck, &format!("{MAX_WITHOUT_PROGRESS} sprints running gained nothing: {reason}"))
        } else if outcomes.len() >= MAX_SPRINTS {
            self.give_up(Cause::Stuck, &format!("after {MAX_SPRINTS} sprints the step is not finished: {reason}"))
        } else {
            self.build()
        }
    }

    fn after_judgement(&self, last: &Sprint) -> Job {
        let falls_short = last.verdict() < Some(self.run.spec.options.accept.unwrap_or(Verdict::Passed));
        if let Some(request) =
            last.judgement.as_ref().and_then(|judgement| judgement.wants.clone()).filter(|_| falls_short)
        {
            return self.ask(request.into());
        }
        if self.work.attempts() >= MAX_ATTEMPTS || !self.is_worth_another(last) {
            return self.conclude(Cause::AttemptsSpent, &format!("after {MAX_ATTEMPTS} attempts"));
        }
        match &self.work.reflection {
            _ if !self.work.defect_recurs() => self.build(),
            None if self.has_tools(Role::Planner, last) => Job::Own(OwnJob::Replan { step: self.index }),
            Some((before, _)) if *before == self.work.sprints.len() => self.build(),
            // A person who asked for one fix is better served by the remaining attempts than by a question.
            Some(_) if self.run.is_part_of_plan() => {
                self.conclude(Cause::Stuck, "the same defect came back after a replan")
            }
            _ => self.build(),
        }
    }

    fn is_worth_another(&self, last: &Sprint) -> bool {
        let Some(judgement) = &last.judgement else { return false };
        let round = self.work.round();
        let is_first = |fits: &dyn Fn(&Sprint) -> bool| {
            round.iter().find(|sprint| fits(sprint)).is_some_and(|first| first.number == last.number)
        };
        let has_unnoticed =
            |sprint: &Sprint| sprint.judgement.as_ref().is_some_and(|judgement| !judgement.unnoticed().is_empty());
        match judgement.verdict() {
            _ if last.report().is_none() || last.opinion() == Some(Opinion::Veto) => true,
            // If advice came to nothing, the change before it still holds.
            Verdict::Rejected => !self.holds(),
            _ if last.mode == Mode::Direct || last.review.is_some() => false,
            // A builder hears once of the hunks that no test misses.
            _ if self.holds() => is_first(&has_unnoticed),
            // Ask once for the missing test, if a check could show it or a smaller diff would need none.
            Verdict::Passed => {
                let is_read = judgement.files.iter().any(|file| matches!(file.reach, Reach::Run | Reach::Loaded));
                (is_read || judgement.checks.iter().any(|check| check.by_test) || self.wrong_kind(last).is_some())
                    && is_first(&|earlier| earlier.verdict() == Some(Verdict::Passed))
            }
            _ => false,
        }
    }

    /// Whether the step has a change that needs nobody's approval.
    fn holds(&self) -> bool {
        self.work.approvable().is_some() && self.run.objection(self.step).is_none()
    }

    /// No more attempts are made: the best candidate is reviewed and settled, if there is one.
    fn conclude(&self, cause: Cause, when: &str) -> Job {
        let best = self.work.approvable().filter(|sprint| sprint.opinion() != Some(Opinion::Veto));
        let Some((best, outcome)) = best.and_then(|best| Some((best, best.outcome.as_ref()?))) else {
            let why = self.work.defects().first().map(ToString::to_string).unwrap_or_default();
            return self.give_up(cause, &format!("{when}, {why}"));
        };
        if best.review.is_none() && !self.run.spec.options.no_review && self.has_tools(Role::Reviewer, best) {
            return Job::Own(OwnJob::Review {
                step: self.index,
                sprint: best.number,
                candidate: outcome.candidate.clone(),
            });
        }
        match self.run.objection(self.step) {
            None if self.run.steps.provisional().is_empty() => Job::Own(OwnJob::Checkpoint { step: self.index }),
            reason => {
                Job::record(Event::Provisional { step: number(self.index), name: self.step.name.clone(), reason })
            }
        }
    }

    /// A model that could only work in direct mode can play no other role.
    fn has_tools(&self, role: Role, sprint: &Sprint) -> bool {
        let is_direct = sprint.mode == Mode::Direct && !self.run.spec.models.contains_key(&role);
        !is_direct && !self.run.lacks_tools(role)
    }

    fn give_up(&self, cause: Cause, why: &str) -> Job {
        if self.holds() {
            return self.conclude(cause, why);
        }
        if !self.work.has_post_mortem {
            return Job::Own(OwnJob::PostMortem { step: self.index, why: why.to_owned() });
        }
        self.ask(Question { trail: self.work.trail(), ..Question::new(cause, why) })
    }

    fn ask(&self, question: Question) -> Job {
        Job::record(Event::Asked { step: Target::Step(self.index), name: self.step.name.clone(), question })
    }
}
