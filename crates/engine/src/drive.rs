//! Drives a run: asks the scheduler what is next and does it, until the run stops.

use std::pin::pin;
use std::time::Duration;

use agent::Halt;
use model::Chat;
use protocol::{Event, Stop, StopReason};
use schedule::Next;

use crate::jobs::Worker;
use crate::journal::Journal;

/// Ctrl-C also reaches git, whose death can be noticed just before the signal is.
pub const SIGNAL_DELAY: Duration = Duration::from_millis(30);

/// A client for each of a run's models.
pub struct Chats {
    pub first: Box<dyn Chat>,
    pub stronger: Option<Box<dyn Chat>>,
}

impl Journal<'_> {
    /// An approved run needs no model. When this returns, no process or worktree of the run is left.
    pub async fn drive(&self, chats: Option<&Chats>, interrupt: impl Future<Output = ()>) -> Stop {
        if let Some(stop) = &self.run().stop {
            return stop.clone();
        }
        let mut interrupt = pin!(interrupt);
        let interrupted = || Stop::new(StopReason::Interrupted, "interrupted");
        let stop = tokio::select! {
            biased;
            () = &mut interrupt => interrupted(),
            result = self.work(chats) => match result {
                Ok(stop) => stop,
                Err(Halt::BudgetSpent) => Stop::new(StopReason::BudgetSpent, "the next call could exceed the run's budget"),
                Err(Halt::Problem(problem)) => {
                    tokio::time::timeout(SIGNAL_DELAY, interrupt).await.map_or_else(|_| problem.into(), |()| interrupted())
                }
            },
        };
        // This comes first, because on a full disk it makes room for the last event. `clean` takes what it leaves.
        let _ = sandbox::remove_tree(&self.engine.workspace(&self.id));
        match self.record(Event::Stopped(stop.clone())) {
            Err(problem) if stop.reason != StopReason::Fault => problem.into(),
            _ => stop,
        }
    }

    async fn work(&self, chats: Option<&Chats>) -> Result<Stop, Halt> {
        let mut worker = Worker::new(self, chats);
        loop {
            let next = schedule::next(&self.run());
            match next {
                Next::Stop(stop) => return Ok(stop),
                Next::Job(job) => {
                    self.engine.observer.job(&job);
                    worker.carry_out(job).await?;
                }
            }
        }
    }
}
