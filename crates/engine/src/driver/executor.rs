//! Drives one node: it starts the jobs that the scheduler wants, and drops those that it no longer wants.

use std::cell::RefCell;
use std::pin::pin;

use agent::Halt;
use futures_util::future::LocalBoxFuture;
use protocol::{Event, Problem, Question, Stop, StopReason, Target};
use publish::PullOutcome;
use schedule::{Job, JobKey, OwnJob, StepStatus};

use super::notifier::Notifier;
use super::runner::JobRunner;
use super::running::{JobResult, RunningJobs};
use super::{merge, preferences, publishing};
use crate::jobs::StepCache;
use crate::store::{CommandFilter, LocalStore, POLL, RunStore};
use crate::telemetry::{self, OpenSpan, Telemetry};

struct Executor<'a> {
    runner: JobRunner<'a>,
    store: &'a LocalStore<'a>,
    /// Only the root has one.
    notifier: Option<&'a Notifier>,
    /// The place below the node's span.
    telemetry: Telemetry,
    step_cache: StepCache,
    /// The step whose jobs are being run, with its span.
    step_span: RefCell<Option<(usize, OpenSpan)>>,
}

/// What has come of asking the scheduler.
enum Progress {
    Stopped(Stop),
    /// A decision has been stored, so the scheduler must be asked again.
    Recorded,
    /// All the jobs that are wanted are under way.
    Working,
}

/// Drives the node, and all below it, until it comes to a stop. The caller stores that.
pub(super) async fn run_until_stop(
    runner: JobRunner<'_>,
    store: &LocalStore<'_>,
    notifier: Option<&Notifier>,
    telemetry: &Telemetry,
) -> Result<Stop, Halt> {
    let span = telemetry::jobs::run_span(telemetry, &store.run());
    let executor = Executor {
        runner,
        store,
        notifier,
        telemetry: span.below(),
        step_cache: StepCache::default(),
        step_span: RefCell::default(),
    };
    let result = executor.run().await;
    drop(executor);
    store.slot().release();
    match &result {
        Ok(stop) => telemetry::jobs::end_run_span(span, stop),
        Err(_) => span.end_with(&result),
    }
    result
}

/// The stop for a run that cannot go on for now.
pub(super) fn stop_of(store: &LocalStore<'_>, halt: Halt) -> Stop {
    match halt {
        Halt::BudgetSpent => store.budget().stop(),
        Halt::Problem(problem) => problem.into(),
    }
}

impl Executor<'_> {
    async fn run(&self) -> Result<Stop, Halt> {
        let mut running = RunningJobs::default();
        loop {
            if !running.contains(&JobKey::Own) {
                let mut catching_up = pin!(self.catch_up());
                // The other jobs go on while the hook or the memory takes its time.
                loop {
                    tokio::select! {
                        biased;
                        caught_up = &mut catching_up => break caught_up?,
                        result = running.next_result() => {
                            result?;
                        }
                    }
                }
            }
            if !self.store.run().children.is_empty() {
                self.store.inbox().read(CommandFilter::AboutChildren)?;
            }
            let changed = self.store.journal().changed();
            match self.follow_schedule(&mut running)? {
                Progress::Stopped(stop) => return Ok(stop),
                Progress::Recorded => continue,
                Progress::Working => {}
            }
            tokio::select! {
                biased;
                result = running.next_result() => {
                    if let Some(stop) = result? {
                        return Ok(stop);
                    }
                }
                () = changed => {}
                () = tokio::time::sleep(POLL) => {}
            }
        }
    }

    /// Between the node's own jobs, the hook gets its news, and a person's commands take effect.
    async fn catch_up(&self) -> Result<(), Problem> {
        let journal = self.store.journal();
        if let Some(notifier) = self.notifier {
            notifier.send_news(journal).await;
        }
        self.store.inbox().read(CommandFilter::AllButSteering)?;
        // Between the steps of a plan, it is the planner that sees a person's words first.
        let is_between_steps = {
            let run = journal.run();
            run.has_plan() && run.steps.is_between_steps()
        };
        if is_between_steps {
            self.store.read_steering()?;
        }
        if let Some(memory) = &self.runner.services.memory
            && journal.parent().is_none()
        {
            preferences::remember(journal, memory).await?;
        }
        Ok(())
    }

    /// A decision that takes no work is stored at once, before a running job can change the state that it rests on.
    fn follow_schedule<'s>(&'s self, running: &mut RunningJobs<'s>) -> Result<Progress, Problem> {
        let journal = self.store.journal();
        let has_own_job = running.contains(&JobKey::Own);
        let stop = journal.run().stop.clone();
        if let Some(stop) = stop {
            // A job that has stored the stop itself may still be closing its sandboxes.
            return Ok(if has_own_job { Progress::Working } else { Progress::Stopped(stop) });
        }
        let wanted = schedule::next(&journal.run());
        let keys: Vec<JobKey> = wanted.iter().map(Job::key).collect();
        running.drop_unwanted(&keys);
        if !has_own_job && !keys.contains(&JobKey::Own) {
            // The node only waits for its children, who may need its slot and its worktrees.
            self.enter_step(None);
            self.step_cache.clear();
            self.store.slot().release();
        }
        for (key, job) in keys.into_iter().zip(wanted) {
            match job {
                _ if running.contains(&key) => {}
                Job::Stop(stop) => {
                    self.enter_step(None);
                    return Ok(Progress::Stopped(stop));
                }
                Job::Record(event) => {
                    self.enter_step(None);
                    journal.record(*event)?;
                    return Ok(Progress::Recorded);
                }
                Job::TellChild { child, command } => {
                    journal.record(Event::Told { child, command })?;
                    return Ok(Progress::Recorded);
                }
                job => running.start(key, self.execute(job)),
            }
        }
        Ok(Progress::Working)
    }

    /// The future is boxed, because the job that drives a child holds the child's jobs.
    fn execute(&self, job: Job) -> LocalBoxFuture<'_, JobResult> {
        Box::pin(async move {
            match job {
                Job::Own(job) => return self.run_own_job(job).await,
                Job::DriveChild { child } => Box::pin(self.drive_child(&child)).await?,
                Job::Merge(batch) => Box::pin(merge::merge(self.runner, self.store, &self.telemetry, *batch)).await?,
                job => {
                    let _slot = self.store.slot().slots().acquire().await;
                    let record = |events| self.store.journal().record_all(events);
                    self.runner.run(self.store, &StepCache::default(), &self.telemetry, &job, record).await?;
                }
            }
            Ok(None)
        })
    }

    async fn run_own_job(&self, job: OwnJob) -> JobResult {
        if !self.store.slot().is_held() {
            // The wait may be long, so the inbox and the scheduler are asked again afterwards.
            self.store.slot().acquire().await;
            return Ok(None);
        }
        let journal = self.store.journal();
        if journal.parent().is_none() {
            journal.engine().observer.job(&job);
        }
        let telemetry = self.enter_step(job.step());
        let is_survey = matches!(job, OwnJob::Survey { .. });
        let record = |events| journal.record_all(events);
        match self.runner.run(self.store, &self.step_cache, &telemetry, &Job::Own(job), record).await {
            Err(Halt::Problem(problem)) => {
                let question = self.ask_for_permission(problem)?;
                // Every other step would ask the same.
                if is_survey {
                    return Ok(Some(Stop::new(StopReason::NeedsPermission, question)));
                }
            }
            result => result?,
        }
        // Signals and the inbox get their turn, also after a job that never waited.
        tokio::task::yield_now().await;
        Ok(None)
    }

    /// Drives the child until it has stopped and owes nothing more, and stores its report. Nothing is awaited between
    /// the last look at its inbox and the report, so no command is left unread.
    async fn drive_child(&self, name: &str) -> Result<(), Problem> {
        let child = self.store.open_child(name)?;
        let telemetry = self.telemetry.for_node(child.id());
        // No event says that the forge has nothing against a commit, so the scheduler keeps wanting it published.
        let mut cleared_tip = None;
        let stop = loop {
            if child.run().stop.is_some() {
                child.inbox().read(CommandFilter::All)?;
            }
            let Some(stop) = child.run().stop.clone() else {
                let result = Box::pin(run_until_stop(self.runner, &child, None, &telemetry)).await;
                if child.run().stop.is_none() {
                    child.journal().record(Event::Stopped(result.unwrap_or_else(|halt| stop_of(&child, halt))))?;
                }
                continue;
            };
            let owed = schedule::next(&child.run()).into_iter().next();
            match owed {
                Some(Job::Record(event)) => child.journal().record(*event)?,
                Some(Job::PublishNode { tip }) if cleared_tip.as_ref() != Some(&tip) => {
                    let mirror = self.runner.resources.mirror(child.journal().engine()).await?;
                    match Box::pin(publishing::publish_node(mirror, self.store.journal(), child.journal())).await {
                        Ok(PullOutcome::Clear(commit)) => cleared_tip = Some(commit),
                        Ok(PullOutcome::Work) => {}
                        Ok(PullOutcome::Closed) => {
                            return self.store.journal().record(Event::ChildCancelled { child: name.into() });
                        }
                        Ok(PullOutcome::Stuck(stop)) => break stop,
                        Err(problem) => break problem.into(),
                    }
                }
                _ => break stop,
            }
        };
        let report = schedule::tree::report(&child.run(), &stop)
            .ok_or_else(|| Problem::fault(format!("{name} has no parent")))?;
        self.store.journal().record(report)
    }

    /// Ends the span of any other step, and gives the place for the spans of that step's jobs.
    fn enter_step(&self, step: Option<usize>) -> Telemetry {
        let mut open = self.step_span.borrow_mut();
        if let Some((_, span)) = open.take_if(|(open_step, _)| Some(*open_step) != step) {
            span.end(None);
        }
        let Some(step) = step else { return self.telemetry.clone() };
        let open_span = || (step, telemetry::jobs::step_span(&self.telemetry, &self.store.run(), step));
        open.get_or_insert_with(open_span).1.below()
    }

    /// Makes a question of a problem that a person's permission would solve, and returns the question's text.
    fn ask_for_permission(&self, problem: Problem) -> Result<String, Problem> {
        let step = {
            let run = self.store.run();
            let started = run.steps.current().filter(|step| run.steps[*step].status() == StepStatus::Started);
            started.map(|step| (step, run.steps[step].name.clone()))
        };
        let Some((request, (step, name))) = problem.request.clone().zip(step) else { return Err(problem) };
        let mut question = Question::from(*request);
        if problem.message != question.text {
            question.text = format!("{}\n{}", question.text, problem.message);
        }
        let text = question.text.clone();
        self.store.journal().record(Event::Asked { step: Target::Step(step), name, question })?;
        Ok(text)
    }
}
