//! Each kind of job. It ends by recording the event that the scheduler waits for.

mod baton;
mod charge;
mod checkpoint;
mod ground;
mod inspect;
mod merge_queue;
mod message;
mod papers;
mod planning;
mod revise;
mod rooms;
mod set_up;
mod specify;
mod sprints;
mod wish;

use std::sync::atomic::Ordering;

use agent::Halt;
use gate::{GateError, Thoroughness};
use protocol::{BlobId, Event, Failure, FailureKind, Judgement, MissingSetUp, Oid, Problem, Survey, Verdict};
use schedule::{OwnJob, Run, Step, Work};

pub(crate) use self::merge_queue::Trial;
use self::message::Style;
use self::rooms::{Scope, StepWorkspaces};
use crate::drive::AgentServices;
use crate::journal::{Journal, locked};
use crate::pool::RemoteJob;

pub(crate) struct Worker<'a> {
    journal: &'a Journal<'a>,
    crew: &'a AgentServices<'a>,
    /// Made by the first job that needs them, and again for each step.
    rooms: Option<StepWorkspaces>,
    style: Option<Style>,
}

/// The step under way, in the run as it was when the job began.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub run: &'a Run,
    pub index: usize,
    pub step: &'a Step,
    pub work: &'a Work,
}

/// What all of a run's steps together are judged by.
pub fn terms_of_whole(run: &Run, person: String) -> gate::GatePolicy {
    Scope::Whole(run).terms(person, true)
}

impl<'a> Task<'a> {
    pub fn of(run: &'a Run, index: Option<usize>) -> Result<Self, Problem> {
        let task = index.and_then(|index| {
            Some(Self { run, index, step: &run.steps[index], work: run.steps[index].work.as_ref()? })
        });
        task.ok_or_else(|| Problem::fault("the job's step has not been started"))
    }

    /// What its change is judged against.
    pub fn base(self) -> &'a Oid {
        self.run.base_of(self.step, self.work)
    }

    /// The paths that its candidate is cut down to, if it works in place.
    fn confines(self) -> Option<&'a [String]> {
        let assignment = &self.run.spec.lineage.as_ref()?.assignment;
        (!assignment.has_branch && self.step.mend.is_none()).then_some(&assignment.paths)
    }
}

impl<'a> Worker<'a> {
    pub fn new(journal: &'a Journal<'a>, crew: &'a AgentServices<'a>) -> Self {
        Self { journal, crew, rooms: None, style: None }
    }

    /// `step` is the span that the job's own is below.
    pub async fn carry_out(&mut self, job: OwnJob, step: Option<u64>) -> Result<(), Halt> {
        let journal = self.journal;
        let mut span = self.journal.trace_job(&job, step);
        let events = match journal.workers().and(RemoteJob::of(&job)) {
            Some(duty) => Box::pin(journal.delegate_event(&duty, self.crew, span.id())).await.map(|it| vec![it]),
            None => Box::pin(self.events_of(job)).await,
        };
        events.iter().flatten().for_each(|event| span.note(event));
        let done = events.and_then(|events| Ok(journal.record_all(events, None)?));
        self.rest().await;
        span.end_with(&done);
        locked(&journal.parents).job = None;
        done
    }

    /// On a worker, where the event is the driver's to record.
    pub async fn work_on(&mut self, job: OwnJob) -> Result<Event, Halt> {
        if matches!(job, OwnJob::Sprint(_) | OwnJob::Review { .. } | OwnJob::Replan { .. }) {
            // The survey, which installs the base's packages, may have run on another.
            let journal = self.journal;
            let run = self.journal.run().clone();
            let _turn = journal.commons.first_survey.lock().await;
            self.rooms(Scope::Step(Task::of(&run, run.current)?))?.gate.prepare_base().await?;
        }
        let events = Box::pin(self.events_of(job)).await;
        self.rest().await;
        Ok(events?.pop().ok_or_else(|| Problem::fault("the job ended in no event"))?)
    }

    async fn rest(&mut self) {
        if let Some(rooms) = &mut self.rooms {
            tokio::join!(rooms.gate.rest(), rooms.builder.close());
            let parent = locked(&self.journal.parents).job;
            self.journal.engine.trace_checks(&self.journal.trace_id(), parent, rooms.gate.take_timings());
        }
    }

    async fn events_of(&mut self, job: OwnJob) -> Result<Vec<Event>, Halt> {
        let run = &self.journal.run().clone();
        let task = || Task::of(run, run.current);
        if matches!(job, OwnJob::Specify { .. } | OwnJob::Plan)
            && let Some(routed) = self.reroute(run)?
        {
            return Ok(vec![routed]);
        }
        Ok(vec![match job {
            OwnJob::Dispatch => Box::pin(self.dispatch(run)).await?,
            OwnJob::Route => self.route(run)?,
            OwnJob::Reply => Box::pin(self.reply(run)).await?,
            OwnJob::Specify { may_ask } => return Box::pin(self.specify(run, may_ask)).await,
            OwnJob::Plan => Box::pin(self.plan(run)).await?,
            OwnJob::Revise { blocked } => Box::pin(self.revise(run, blocked)).await?,
            OwnJob::Survey { .. } => self.survey(task()?).await?,
            OwnJob::FindSetUp => Box::pin(self.find_set_up(run)).await?,
            OwnJob::KeepSetUp(proposal) => self.keep_set_up(*proposal)?,
            OwnJob::Sprint(job) => self.build(task()?, job).await?,
            OwnJob::Verify { sprint, candidate, .. } => {
                let (judgement, evidence) = self.judge(Scope::Step(task()?), &candidate).await?;
                Event::Judged { sprint, verdict: judgement.verdict(), judgement, evidence }
            }
            OwnJob::Review { sprint, candidate, .. } => self.review(task()?, sprint, &candidate).await?,
            OwnJob::Replan { .. } => self.replan(task()?).await?,
            OwnJob::PostMortem { why, .. } => {
                let text = self.journal.post_mortem(self.crew, task()?, &why).await?;
                Event::PostMortem { step: schedule::number(task()?.index), text }
            }
            OwnJob::Checkpoint { step } => self.checkpoint(Task::of(run, Some(step))?).await?,
            OwnJob::VerifyRun { tip } => {
                let (judgement, evidence) = self.judge(Scope::Whole(run), &tip).await?;
                Event::RunJudged { verdict: judgement.verdict(), judgement, evidence }
            }
            OwnJob::ProveRun { tip } => self.prove_run(run, &tip)?,
        }])
    }

    fn rooms(&mut self, scope: Scope<'_>) -> Result<&mut StepWorkspaces, Problem> {
        let rooms = self.rooms.take().filter(|rooms| rooms.serve(scope));
        Ok(self.rooms.insert(rooms.map_or_else(|| StepWorkspaces::open(self.journal, scope), Ok)?))
    }

    async fn survey(&mut self, task: Task<'_>) -> Result<Event, Problem> {
        let commons = &self.journal.commons;
        // On a worker, each job has a gate of its own.
        let is_child = self.journal.parent.is_some();
        let is_on_worker = self.journal.engine.uplink.is_some();
        let first = Some(commons.first_survey.lock().await).filter(|_| !commons.is_surveyed.load(Ordering::Relaxed));
        let may_have_children = task.run.may_lead(task.index);
        let gate = &mut self.rooms(Scope::Step(task))?.gate;
        let survey = match Box::pin(gate.survey_for_builder()).await {
            Err(GateError::NoSetUp { cause, .. }) if task.run.may_lack_checks() => {
                Survey { output: cause, ..Survey::default() }
            }
            Err(GateError::NoSetUp { cause, remedy }) if task.run.spec.options.set_up.is_none() => {
                return Ok(Event::SetUpMissing(MissingSetUp { cause, remedy }));
            }
            survey => survey?,
        };
        if (first.is_some() && (is_child || may_have_children)) || is_on_worker {
            gate.share_survey();
            commons.is_surveyed.store(true, Ordering::Relaxed);
        }
        Ok(Event::Surveyed(survey))
    }

    async fn judge(&mut self, scope: Scope<'_>, candidate: &Oid) -> Result<(Box<Judgement>, Option<BlobId>), Problem> {
        let engine = self.journal.engine;
        if let Scope::Step(task) = scope
            && let Some(failure) = self.plain_failure(task, candidate)?
        {
            return Ok((Box::new(Judgement { failures: vec![failure], ..Judgement::default() }), None));
        }
        let gate = &mut self.rooms(scope)?.gate;
        let judgement = gate.judge(candidate, Thoroughness::Full).await?;
        let mut evidence = None;
        if judgement.verdict() > Verdict::Rejected {
            evidence = Some(engine.put_json(&gate.evidence().await?)?);
        }
        Ok((Box::new(judgement), evidence))
    }

    /// What no check would find.
    fn plain_failure(&self, Task { step, work, .. }: Task<'_>, candidate: &Oid) -> Result<Option<Failure>, Problem> {
        let repo = &self.journal.engine.repo;
        // The gate compares a change that came back with the snapshot, and so would take the earlier steps' for new.
        let is_as_returned = step.mend.as_ref().is_some_and(|mend| mend.files == work.base);
        if is_as_returned && repo.tree_of(candidate)? == repo.tree_of(&work.base)? {
            return Ok(Some(Failure::new(FailureKind::NoChange, "", "")));
        }
        let marked =
            if work.conflicts.is_empty() { Vec::new() } else { repo.with_markers(candidate, &work.conflicts)? };
        Ok((!marked.is_empty()).then(|| Failure::new(FailureKind::Conflict, "", protocol::text::some_of(&marked, 20))))
    }
}
