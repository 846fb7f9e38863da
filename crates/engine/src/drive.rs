//! Drives a run: asks the scheduler what is next and does it, until the run stops.

use std::pin::pin;
use std::time::Duration;

use agent::{Halt, ToolSettings};
use memory::Memory;
use protocol::{Event, Problem, Stop, StopReason};
use schedule::{Job, OwnJob, Standing};

use crate::chats::Chats;
use crate::inbox::Mail;
use crate::jobs::Worker;
use crate::journal::Journal;
use crate::runs::private_refs;
use crate::tracing::Open;

/// Ctrl-C also reaches git, whose death can be noticed just before the signal is.
pub const SIGNAL_DELAY: Duration = Duration::from_millis(30);

/// What the user's settings give a run's agents.
pub struct AgentServices<'a> {
    pub chats: Chats<'a>,
    pub kit: ToolSettings,
    pub memory: Option<Memory>,
}

impl Journal<'_> {
    pub(crate) fn stop_of(&self, halt: Halt) -> Stop {
        match halt {
            Halt::BudgetSpent => self.budget_stop(),
            Halt::Problem(problem) => problem.into(),
        }
    }

    /// When this returns, no process or worktree of the run is left.
    pub async fn drive(&self, crew: &AgentServices<'_>, interrupt: impl Future<Output = ()>) -> Stop {
        let mut interrupt = pin!(interrupt);
        let interrupted = || Stop::new(StopReason::Interrupted, "interrupted");
        if self.was_killed {
            self.engine.repo.free_refs(&[&private_refs(&self.id), &format!("refs/heads/{}", self.id.branch())]);
            let _ = sandbox::remove_tree(&self.engine.workspace(&self.id));
        }
        loop {
            let stopped = self.run().stop.clone();
            if let Some(stop) = stopped {
                let is_at_rest = !matches!(stop.reason, StopReason::Interrupted | StopReason::Fault);
                tokio::select! {
                    () = &mut interrupt => return stop,
                    () = self.notify(if is_at_rest { 3 } else { 1 }) => {}
                }
                if !is_at_rest || self.read_inbox(Mail::All).is_err() || self.run().stop.as_ref() == Some(&stop) {
                    return stop;
                }
                continue;
            }
            let stop = tokio::select! {
                biased;
                () = &mut interrupt => interrupted(),
                () = self.cancellation() => Stop::cancelled(),
                result = Box::pin(self.work(crew)) => match result {
                    // A transfer that the `cancel` has ended comes back as a problem.
                    Err(Halt::Problem(_)) if self.is_cancelled() => Stop::cancelled(),
                    Err(Halt::Problem(problem)) => {
                        let signal = tokio::time::timeout(SIGNAL_DELAY, &mut interrupt).await;
                        signal.map_or_else(|_| problem.into(), |()| interrupted())
                    }
                    result => result.unwrap_or_else(|halt| self.stop_of(halt)),
                },
            };
            // This comes first, because on a full disk it makes room for the last event. `clean` takes what it leaves.
            let _ = sandbox::remove_tree(&self.engine.workspace(&self.id));
            let is_stored = self.run().stop.is_some();
            match if is_stored { Ok(()) } else { self.record(Event::Stopped(stop.clone())) } {
                Err(problem) => return if stop.reason == StopReason::Fault { stop } else { problem.into() },
                Ok(()) if stop.reason == StopReason::Interrupted => {
                    let _ = tokio::time::timeout(Duration::from_secs(2), self.notify(1)).await;
                    return stop;
                }
                Ok(()) => {}
            }
        }
    }

    pub(crate) async fn work(&self, crew: &AgentServices<'_>) -> Result<Stop, Halt> {
        if self.parent.is_none() {
            self.bill_killed_calls()?;
        }
        let span = self.trace_run();
        let ended = tokio::select! {
            biased;
            ended = Box::pin(self.relay(crew)) => ended,
            Err(halt) = self.supervise_children(crew) => Err(halt),
            Err(problem) = self.merge_queue() => Err(problem.into()),
        };
        self.release_slot();
        match &ended {
            Ok(stop) => span.end_at(stop),
            Err(_) => span.end_with(&ended),
        }
        ended
    }

    async fn relay(&self, crew: &AgentServices<'_>) -> Result<Stop, Halt> {
        let mut worker = Worker::new(self, crew);
        let mut step = None::<(usize, Open)>;
        loop {
            self.notify(1).await;
            self.read_inbox(Mail::AllButSteering)?;
            // Between the steps of a plan, it is the planner that hears a person first.
            let is_between_steps = {
                let run = self.run();
                run.has_plan && run.is_between_steps()
            };
            if is_between_steps {
                self.read_inbox(Mail::Steering)?;
            }
            if let Some(memory) = crew.memory.as_ref().filter(|_| self.parent.is_none()) {
                self.remember_preferences(memory).await?;
            }
            let next = schedule::next_own(&self.run());
            let at = if let Some(Job::Own(job)) = &next { job.step() } else { None };
            if let Some((_, span)) = step.take_if(|(open, _)| Some(*open) != at) {
                span.end(None);
            }
            let job = match next {
                Some(Job::Stop(stop)) => return Ok(stop),
                Some(Job::Record(event)) => {
                    self.record(*event)?;
                    continue;
                }
                None => {
                    worker = Worker::new(self, crew);
                    self.release_slot();
                    self.change().await;
                    continue;
                }
                Some(Job::Own(job)) if self.acquire_slot().await => job,
                // The wait for a slot may have been long.
                Some(_) => continue,
            };
            if self.parent.is_none() {
                self.engine.observer.job(&job);
            }
            let is_survey = matches!(job, OwnJob::Survey { .. });
            step = step.or_else(|| at.map(|at| (at, self.trace_step(at))));
            match worker.carry_out(job, step.as_ref().and_then(|(_, span)| span.id())).await {
                Err(Halt::Problem(problem)) => {
                    let text = self.ask(problem)?;
                    // Every other step would ask the same.
                    if is_survey {
                        return Ok(Stop::new(StopReason::NeedsPermission, text));
                    }
                }
                result => result?,
            }
            // Gives signals and the inbox their turn after a job that never waited.
            tokio::task::yield_now().await;
        }
    }

    /// Makes a question of a problem that a person's leave would mend, and returns its text.
    fn ask(&self, problem: Problem) -> Result<String, Problem> {
        let step = {
            let run = self.run();
            run.current
                .filter(|it| run.steps[*it].standing() == Standing::Started)
                .map(|it| (it, run.steps[it].name.clone()))
        };
        let Some((request, (step, name))) = problem.request.clone().zip(step) else { return Err(problem) };
        let mut question = protocol::Question::from(*request);
        if problem.message != question.text {
            question.text = format!("{}\n{}", question.text, problem.message);
        }
        let text = question.text.clone();
        self.record(Event::Asked { step: schedule::number(step), name, question })?;
        Ok(text)
    }
}
