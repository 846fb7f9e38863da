//! The one process that may write to a run. It takes a person's commands, and drives the run's tree until it stops.

mod executor;
mod hand_in;
mod merge;
mod notifier;
mod preferences;
mod publishing;
mod rewind;
mod runner;
mod running;
mod start;

use std::pin::{Pin, pin};
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use agent::Halt;
use ledger::{DriverLock, LedgerError, Queue};
use memory::Memory;
use plan::MAX_GOAL_BYTES;
use protocol::{Command, Event, Pool, Problem, RunId, Status, Stop, StopReason};
use publish::{ForgeConnection, PublishOptions, Published, WatchedRun};
use schedule::Run;

use self::notifier::Notifier;
use self::runner::JobRunner;
pub use self::runner::Workers;
pub use self::start::Order;
use crate::engine::Engine;
use crate::jobs::TreeResources;
use crate::masking::masked;
use crate::refs;
use crate::services::AgentServices;
use crate::store::{CommandFilter, Inbox, Journal, LocalStore};
use crate::telemetry::Telemetry;
use crate::view::RunView;

/// Ctrl-C also reaches git, whose death can be noticed just before the signal is.
pub const SIGNAL_DELAY: Duration = Duration::from_millis(30);
/// How long a driver whose run has stopped is given to let go of it.
const WINDING_DOWN: Duration = Duration::from_secs(3);
/// How long a stopped run waits for a checkout of a dropped job, and an interrupted one for its hook.
const GRACE: Duration = Duration::from_secs(2);

pub struct Driver<'a> {
    journal: Arc<Journal<'a>>,
    resources: TreeResources,
    notifier: Notifier,
    follows_crash: bool,
    /// The root's lock is for its whole tree.
    _lock: DriverLock,
}

impl<'a> Driver<'a> {
    /// Starts a new run.
    pub async fn start(engine: &'a Engine, order: Order) -> Result<Self, Problem> {
        let start::NewRun { journal, lock, project } = Box::pin(start::start(engine, order)).await?;
        let driver = Self::new(journal, lock, false);
        driver.resources.offer_project(project, driver.run().grants.clone());
        Ok(driver)
    }

    /// Makes this process the driver of a run that exists.
    pub fn take(engine: &'a Engine, id: &RunId) -> Result<Self, Problem> {
        let lock = engine.ledger().lock(id)?;
        Self::open(engine, id, lock)
    }

    /// Gives the run a command. Returns its driver if that is now this process, and `None` if another has the command.
    pub fn send(engine: &'a Engine, id: &RunId, command: &Command) -> Result<Option<Self>, Problem> {
        if matches!(command, Command::Steer { text } | Command::Answer { text, .. } if text.len() > MAX_GOAL_BYTES) {
            return Err(start::too_long());
        }
        if let Some(driver) = Self::take_if_free(engine, id)? {
            driver.obey(command.clone())?;
            return Ok(Some(driver));
        }
        schedule::command_events(&engine.replay(id)?, command.clone())?;
        let body = serde_json::to_string(&masked(engine.secrets(), command.clone())?).map_err(Problem::fault)?;
        let sent = Queue::Inbox.push(&engine.ledger(), id, &body)?;
        // A driver reads its inbox after it has stored its stop, so only one that has stopped can miss the command.
        let began = Instant::now();
        while engine.replay(id)?.stop.is_some() && began.elapsed() < WINDING_DOWN {
            if Queue::Inbox.items(&engine.ledger(), id)?.iter().all(|item| item.id != sent) {
                break;
            }
            if let Some(driver) = Self::take_if_free(engine, id)? {
                driver.inbox().read(CommandFilter::All)?;
                return Ok(Some(driver));
            }
        }
        Ok(None)
    }

    fn take_if_free(engine: &'a Engine, id: &RunId) -> Result<Option<Self>, Problem> {
        let lock = engine.ledger().lock(id);
        match lock {
            Err(LedgerError::Held { .. }) => Ok(None),
            lock => Self::open(engine, id, lock?).map(Some),
        }
    }

    fn open(engine: &'a Engine, id: &RunId, lock: DriverLock) -> Result<Self, Problem> {
        let run = engine.replay(id)?;
        if let Some(lineage) = &run.spec.lineage {
            return Err(Problem::usage(format!("{id} is a node of run {}, which is driven as a whole", lineage.root))
                .with_remedy(format!("Give the command with --run {}.", lineage.root)));
        }
        let follows_crash = run.stop.is_none();
        Ok(Self::new(Journal::open(engine, id.clone(), run, None), lock, follows_crash))
    }

    fn new(journal: Journal<'a>, lock: DriverLock, follows_crash: bool) -> Self {
        let resources = TreeResources::on_driver(journal.engine().workspace(journal.id()));
        Self { journal: Arc::new(journal), resources, notifier: Notifier::default(), follows_crash, _lock: lock }
    }

    pub fn engine(&self) -> &'a Engine {
        self.journal.engine()
    }

    pub fn journal(&self) -> &Journal<'a> {
        &self.journal
    }

    /// The root's store, through which jobs and agents reach the run.
    pub fn store<'s>(&'s self, memory: Option<&'s Memory>) -> LocalStore<'s> {
        LocalStore::of_root(Arc::clone(&self.journal), memory)
    }

    pub fn id(&self) -> &RunId {
        self.journal.id()
    }

    /// The lock is not re-entrant, so the guard must be gone before the driver is called again.
    pub fn run(&self) -> MutexGuard<'_, Run> {
        self.journal.run()
    }

    pub fn view(&self, status: Status) -> RunView {
        let run = self.run().clone();
        self.engine().view_with_estimate(self.id(), run, status)
    }

    /// Whether the run's last driver ended without storing a stop.
    pub fn follows_crash(&self) -> bool {
        self.follows_crash
    }

    /// Whether a plan has been proposed since this process became the driver.
    pub fn has_new_plan(&self) -> bool {
        self.journal.has_new_plan()
    }

    pub fn obey(&self, command: Command) -> Result<(), Problem> {
        let events = schedule::command_events(&self.run(), command)?;
        self.journal.record_all(events)
    }

    /// Lets a run that is not over go on. The events say on what terms.
    pub fn resume(&self, events: Vec<Event>) -> Result<(), Problem> {
        let is_over = self.run().stop.as_ref().is_some_and(|stop| stop.status().is_final());
        if is_over { Ok(()) } else { self.journal.record_all(events) }
    }

    /// Gives the run those workers, or with `None` none.
    pub fn move_to(&self, pool: Option<Pool>) -> Result<(), Problem> {
        let is_there = self.run().pooling.pool == pool;
        if is_there { Ok(()) } else { self.journal.record(Event::Pooled { pool }) }
    }

    /// Goes back to that step's checkpoint, or with `None` to the snapshot. Returns the ref that keeps what is given up.
    pub async fn rewind(&self, step: Option<usize>, memory: Option<&Memory>) -> Result<String, Problem> {
        rewind::rewind(&self.journal, step, memory).await
    }

    /// Has the edits that a person made in the run's machine judged. `text` says what they changed.
    pub fn hand_in(&self, text: &str) -> Result<(), Problem> {
        hand_in::hand_in(&self.journal, text)
    }

    pub async fn publish(&self, forge: &ForgeConnection, options: PublishOptions<'_>) -> Result<Published, Problem> {
        publishing::publish_root(&self.journal, forge, options).await
    }

    pub async fn file_issues(&self) -> Result<(), Problem> {
        publish::file_issues(self.engine().forge_config(), self.journal()).await
    }

    /// Gives up the step for a pull request's feedback if its builder found nothing to change, and says whether it did.
    pub fn decline_feedback(&self) -> Result<bool, Problem> {
        let Some(reason) = self.run().reason_to_decline().map(str::to_owned) else { return Ok(false) };
        self.journal.record(Event::FeedbackDeclined { reason })?;
        Ok(true)
    }

    /// Takes the commands that came after the run had stopped, and says whether it is to be driven again.
    pub fn read_late_commands(&self) -> Result<bool, Problem> {
        let stop = self.run().stop.clone();
        self.inbox().read(CommandFilter::All)?;
        Ok(self.run().stop != stop)
    }

    /// Drives the run until it stops, and stores the stop. Afterwards no sandbox of the run is left. Its worktrees are
    /// gone too, or else go as soon as a checkout that was under way has ended.
    pub async fn drive(
        &self,
        services: &AgentServices<'_>,
        workers: Option<&dyn Workers>,
        interrupt: impl Future<Output = ()>,
    ) -> Stop {
        let mut interrupt = pin!(interrupt);
        let runner = JobRunner { services, resources: &self.resources, workers };
        let store = self.store(services.memory.as_ref());
        if self.follows_crash {
            refs::remove_stale_locks(&self.engine().repo, self.id());
            self.resources.worktrees().clear().await;
        }
        loop {
            let stored = self.run().stop.clone();
            if let Some(stop) = stored {
                if self.stays_stopped(&stop, interrupt.as_mut()).await {
                    return stop;
                }
                continue;
            }
            let stop = self.work(runner, &store, interrupt.as_mut()).await;
            if let Err(problem) = self.store_stop(&stop).await {
                return if stop.reason == StopReason::Fault { stop } else { problem.into() };
            }
            if stop.reason == StopReason::Interrupted {
                let _ = tokio::time::timeout(GRACE, self.notifier.send_news(&self.journal)).await;
                return stop;
            }
        }
    }

    /// Runs the tree's jobs until the run comes to a stop, is cancelled or is interrupted.
    async fn work(
        &self,
        runner: JobRunner<'_>,
        store: &LocalStore<'_>,
        mut interrupt: Pin<&mut impl Future<Output = ()>>,
    ) -> Stop {
        let interrupted = || Stop::new(StopReason::Interrupted, "interrupted");
        let engine = self.engine();
        let telemetry = Telemetry::of_run(engine.tracer.clone(), &engine.repo, self.id(), self.id(), None);
        let jobs = async {
            store.budget().bill_killed_calls()?;
            executor::run_until_stop(runner, store, Some(&self.notifier), &telemetry).await
        };
        let result = tokio::select! {
            biased;
            () = &mut interrupt => return interrupted(),
            () = self.inbox().until_cancelled() => return Stop::cancelled(),
            result = Box::pin(jobs) => result,
        };
        match result {
            Ok(stop) => stop,
            // A transfer that the `cancel` has ended comes back as a problem.
            Err(Halt::Problem(_)) if self.inbox().has_cancel() => Stop::cancelled(),
            Err(Halt::Problem(_)) if tokio::time::timeout(SIGNAL_DELAY, interrupt).await.is_ok() => interrupted(),
            Err(halt) => executor::stop_of(store, halt),
        }
    }

    async fn store_stop(&self, stop: &Stop) -> Result<(), Problem> {
        let worktrees = self.resources.worktrees();
        // The worktrees go first, because on a full disk that makes room for the last event.
        worktrees.clear().await;
        let is_stored = self.run().stop.is_some();
        if !is_stored {
            self.journal.record(Event::Stopped(stop.clone()))?;
        }
        let _ = tokio::time::timeout(GRACE, worktrees.until_idle()).await;
        Ok(())
    }

    /// Tells the hook of the stop, and says whether no command has set the run going again meanwhile.
    async fn stays_stopped(&self, stop: &Stop, interrupt: Pin<&mut impl Future<Output = ()>>) -> bool {
        let is_at_rest = !matches!(stop.reason, StopReason::Interrupted | StopReason::Fault);
        tokio::select! {
            () = interrupt => return true,
            () = self.notifier.send_last_news(&self.journal), if is_at_rest => {}
            () = self.notifier.send_news(&self.journal), if !is_at_rest => {}
        }
        !is_at_rest || !self.read_late_commands().unwrap_or(false)
    }

    fn inbox(&self) -> Inbox<'_> {
        Inbox::of(&self.journal)
    }
}

/// A run whose pull request is watched while nobody drives it.
pub struct IdleRun<'a> {
    pub engine: &'a Engine,
    pub id: &'a RunId,
}

impl<'a> WatchedRun for IdleRun<'a> {
    type Driver = Box<Driver<'a>>;

    fn state(&self) -> Result<(Run, u64), Problem> {
        let seq = self.engine.last_seq(self.id)?;
        Ok((self.engine.replay(self.id)?, seq))
    }

    fn is_driven(&self) -> bool {
        self.engine.is_driven(self.id)
    }

    fn take(&self) -> Result<Self::Driver, Problem> {
        Driver::take(self.engine, self.id).map(Box::new)
    }

    fn take_with(&self, event: Event, seq: u64) -> Result<Option<Self::Driver>, Problem> {
        let driver = self.take()?;
        if self.engine.last_seq(self.id)? != seq {
            return Ok(None);
        }
        driver.journal.record(event)?;
        Ok(Some(driver))
    }

    fn progress(&self, text: &str) {
        self.engine.observer.step(text);
    }
}
