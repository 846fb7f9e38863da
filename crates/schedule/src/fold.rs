//! How each event changes a run.

use protocol::{BilledFor, Event, Oid, Role, SprintEnd};

use crate::run::{FinalCheck, Run};
use crate::step::{Checkpoint, Outcome, Sprint, Step, Work, judged};
use crate::tracking::is_named;

const MOST_FINDINGS: usize = 4;

/// Differs between builds that might fold the same events to another state, so a stored state is never stale.
pub const FOLD_ID: u32 = match u32::from_str_radix(env!("FOLD_ID"), 10) {
    Ok(hash) => hash,
    Err(_) => panic!("build.rs gives a number"),
};

impl Run {
    /// `None` unless the first event starts a run.
    pub fn replay<'a>(events: impl IntoIterator<Item = &'a Event>) -> Option<Self> {
        let mut events = events.into_iter();
        let Event::RunStarted(spec) = events.next()? else { return None };
        let mut run = Self::new((**spec).clone());
        events.for_each(|event| _ = run.apply(event));
        Some(run)
    }

    /// `None` if the event is about a step or a sprint that the run does not have.
    pub fn apply(&mut self, event: &Event) -> Option<()> {
        match event {
            _ if self.apply_to_set_up(event).is_some() => {}
            Event::Resumed { model, max_tokens, max_cost, allow } => {
                let options = &mut self.spec.options;
                options.max_cost = max_cost.or(options.max_cost);
                options.max_tokens = max_tokens.or(options.max_tokens);
                self.spec.model = model.as_ref().unwrap_or(&self.spec.model).clone();
                self.grants.allow(allow);
                self.resume(!allow.is_empty());
            }
            Event::Adjusted(adjustment) => self.adjust(adjustment),
            Event::Pooled { pool } => self.move_to(pool.as_ref()),
            Event::Placed(it) => _ = self.pooling.placements.insert(it.lane.clone(), it.clone()),
            Event::Noted { text } => self.notes.push(text.clone()),
            Event::ModelReplied { usage, cost, .. } => {
                self.spend(*usage, *cost);
                self.cut_at = None;
                if self.speaker == Some(Role::Builder) {
                    self.heard = self.guidance.len();
                }
            }
            Event::Billed { reason, usage, cost } => {
                self.spend(*usage, Some(*cost));
                if *reason == BilledFor::CutReply {
                    self.cut_at = Some(usage.output_tokens);
                    self.stake = crate::Stake::All;
                }
            }
            Event::FoundPaid { model } => self.mark_paid(model),
            Event::Attached(attachment) => self.attachments.push(attachment.clone()),
            Event::Researched(finding) => {
                self.findings.retain(|it| it.question != finding.question);
                self.findings.push(finding.clone());
                self.findings.drain(..self.findings.len().saturating_sub(MOST_FINDINGS));
            }
            Event::Dispatched { .. }
            | Event::Routed { .. }
            | Event::Replied { .. }
            | Event::SpecDrafted { .. }
            | Event::PartPlanned(_)
            | Event::PlanProposed { .. } => self.prepare(event),
            Event::Revised(revision) => self.revise(revision),
            Event::Asked { step: 0, question, .. } => self.ask_about_run(question),
            Event::Answered { step: 0, text, by, .. } => self.hear(text, by),
            Event::StepStarted { step, base, .. } => self.start(self.index(*step)?, base),
            Event::Asked { step, question, .. } => self.work_on(*step)?.question = Some(question.clone()),
            Event::PostMortem { step, .. } => self.work_on(*step)?.has_post_mortem = true,
            Event::Answered { step, text, grant, .. } => self.answer(self.index(*step)?, text, *grant)?,
            Event::Provisional { step, .. } => self.settle(self.index(*step)?)?,
            Event::Approved { step: 0, .. } if self.approve_upload().is_some() => {}
            Event::Approved { step: 0, is_automatic, .. } if self.approve_run(*is_automatic).is_some() => {}
            Event::Approved { step, by, .. } => self.approve(*step, by)?,
            Event::Checkpointed { step, commit, .. } => self.mark(self.index(*step)?, commit)?,
            Event::RunJudged { verdict, judgement, evidence } => {
                let judgement = (**judgement).clone();
                let evidence = evidence.clone();
                self.whole = Some(FinalCheck { judgement, evidence, approved_by: None, is_proven: false });
                self.refusal = self.objection_to_whole().map(|why| (*verdict, why));
                if self.refusal.is_none() {
                    self.taken_as_whole = Some(self.tip().clone());
                }
            }
            Event::RunProven { .. } => self.whole.as_mut()?.is_proven = true,
            Event::Steered { text } => self.guidance.push(text.clone()),
            Event::Continued { text } => self.follow_up(text),
            Event::Rewound { step, .. } => self.rewind(*step),
            Event::Stopped(stop) => {
                self.stop = Some(stop.clone());
                self.pooling.placements.clear();
            }
            Event::Applied { conflicts, .. } => self.mark_applied(conflicts),
            Event::Undone { conflicts, .. } => {
                self.applied = None;
                self.conflicts.clone_from(conflicts);
            }
            Event::Replayed(_)
            | Event::Published(_)
            | Event::FeedbackTaken(_)
            | Event::FeedbackDeclined { .. }
            | Event::FeedbackAnswered
            | Event::IssueFiled { .. } => self.publish(event)?,
            _ => self.apply_to_tree(event).or_else(|| self.apply_to_work(event))?,
        }
        Some(())
    }

    fn mark_paid(&mut self, model: &str) {
        self.paid_models.push(model.to_owned());
        self.spec.options.max_cost.get_or_insert(crate::DEFAULT_CAP);
    }

    fn mark_applied(&mut self, conflicts: &[String]) {
        let tip = self.branch_tip().clone();
        // An `apply` that brings only the later steps settles no earlier conflict.
        if self.applied.as_ref().is_none_or(|applied| *applied == tip) {
            self.conflicts.clear();
        }
        self.conflicts.retain(|path| !conflicts.contains(path));
        self.conflicts.extend_from_slice(conflicts);
        self.applied = Some(tip);
    }

    fn apply_to_work(&mut self, event: &Event) -> Option<()> {
        if matches!(event, Event::SprintEnded { end: SprintEnd::NoTools { .. }, .. }) {
            self.toolless.push(self.model(Role::Builder).clone());
        }
        // Mail counts as read only once the call that showed it is stored.
        if matches!(event, Event::ToolFinished { .. }) {
            self.mail.drain(..std::mem::take(&mut self.mail_shown));
        }
        let step = &mut self.steps[self.current?];
        let first_files = step.mend.as_ref().map(|mend| mend.files.clone());
        let work = step.work.as_mut()?;
        match event {
            Event::Surveyed(survey) => work.survey = Some(survey.clone()),
            &Event::SprintStarted { sprint: number, mode, .. } => {
                self.sprints = number;
                self.speaker = Some(Role::Builder);
                work.sprints.pop_if(|sprint| sprint.outcome.is_none());
                work.sprints.push(Sprint {
                    number,
                    mode,
                    outcome: None,
                    judgement: None,
                    evidence: None,
                    review: None,
                });
            }
            Event::ToolStarted { granted: Some(request), .. } => self.grants.use_up(request),
            Event::ToolFinished { work: Some(files), .. } => work.files = files.clone(),
            Event::SprintEnded { end, candidate, diff, baton, .. } => {
                self.speaker = None;
                work.files = candidate.clone();
                let end = end.clone();
                let candidate = candidate.clone();
                let diff = diff.clone();
                let baton = (**baton).clone();
                work.sprints.last_mut()?.outcome = Some(Outcome { end, candidate, diff, baton });
            }
            Event::Judged { judgement, evidence, .. } => {
                let sprint = work.sprints.last_mut()?;
                self.attempts += u32::from(sprint.judgement.is_none());
                sprint.judgement = Some((**judgement).clone());
                sprint.evidence.clone_from(evidence);
            }
            Event::ReviewStarted { .. } => self.speaker = Some(Role::Reviewer),
            Event::Reviewed { sprint, review } => {
                self.speaker = None;
                work.sprints.iter_mut().rfind(|it| it.number == *sprint)?.review = Some(review.clone());
            }
            Event::ReplanStarted => self.speaker = Some(Role::Planner),
            Event::Replanned(reflection) => {
                self.speaker = None;
                work.reflection = Some((work.sprints.len(), reflection.clone()));
                if reflection.start_over {
                    work.files = first_files.unwrap_or_else(|| work.base.clone());
                }
            }
            _ => {}
        }
        Some(())
    }

    pub(crate) fn index(&self, step: u32) -> Option<usize> {
        (step as usize).checked_sub(1).filter(|index| *index < self.steps.len())
    }

    pub(crate) fn work_on(&mut self, step: u32) -> Option<&mut Work> {
        let index = self.index(step)?;
        self.steps[index].work.as_deref_mut()
    }

    fn start(&mut self, index: usize, base: &Oid) {
        for step in self.chain[..self.checkpoints()].iter().rev() {
            if self.steps[*step].work.take().is_none() {
                break;
            }
        }
        if self.current.is_some_and(|current| current != index) {
            self.mail = Vec::new();
            self.mail_shown = 0;
        }
        self.current = Some(index);
        self.speaker = None;
        self.whole = None;
        self.toolless.clear();
        if self.steps[index].work.as_ref().is_some_and(|work| work.base != *base) {
            self.dismiss(index);
        }
        let Step { work, mend, .. } = &mut self.steps[index];
        let work = work.get_or_insert_with(|| {
            let (files, conflicts) = mend.as_ref().map_or((base, &[][..]), |it| (&it.files, &it.conflicts));
            Box::new(Work { files: files.clone(), conflicts: conflicts.to_vec(), ..Work::new(base.clone()) })
        });
        work.sprints.pop_if(|sprint| sprint.outcome.is_none());
        // Other steps went on while it waited, and its candidates lack their changes.
        if work.base != *base {
            let unheard = work.reflection.take().filter(|_| work.round().is_empty());
            work.begin_round();
            work.reflection = unheard;
            work.base = base.clone();
            work.files = base.clone();
            work.survey = None;
            (work.helpers, work.folded, work.of_helpers) = Default::default();
        }
    }

    pub(crate) fn settle(&mut self, index: usize) -> Option<()> {
        let work = self.steps[index].work.as_mut()?;
        if !work.is_settled {
            self.baton = Some(work.approvable()?.outcome.as_ref()?.baton.clone());
            work.is_settled = true;
            self.speaker.take_if(|_| self.current == Some(index));
            self.chain.push(index);
            self.dismiss(index);
        }
        Some(())
    }

    fn mark(&mut self, index: usize, commit: &Oid) -> Option<()> {
        // A provisional candidate and its checkpoint have the same files, so what was built on it still stands.
        if self.steps[index].work.as_ref()?.is_settled {
            let candidate = self.steps[index].tip()?.clone();
            for work in self.steps.iter_mut().filter_map(|step| step.work.as_mut()).filter(|it| it.base == candidate) {
                work.base = commit.clone();
            }
        }
        self.settle(index)?;
        self.refusal = None;
        let commitments = self.commitments_at(&self.steps[index], commit)?;
        let work = self.steps[index].work.as_ref()?;
        let sprint = work.approvable()?;
        let step = &self.steps[index];
        let synopsis = &sprint.outcome.as_ref()?.baton.state_synopsis;
        let witnesses = sprint.judgement.iter().flat_map(|judgement| &judgement.witnesses).map(|it| it.test.clone());
        let is_planned = |id: &String| step.details.tests.iter().any(|test| is_named(id, &test.name));
        self.steps[index].checkpoint = Some(Checkpoint {
            witnesses: witnesses.filter(is_planned).take(100).collect(),
            changed: if step.paths.is_empty() { Vec::new() } else { synopsis.key_files.clone() },
            commit: commit.clone(),
            verdict: sprint.verdict()?,
            attempts: judged(&work.sprints),
            approved_by: work.approved_by.clone(),
            commitments,
            open_issues: sprint.open_issues(),
        });
        Some(())
    }
}
