//! Looks at a pull request until there is something to fix, or nothing more to wait for.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use forge::{Ci, CiState, Error, PullState};
use protocol::text::count;
use protocol::{Event, Feedback, Oid, Problem, ProblemKind, PullRequest, Stop, StopReason};
use schedule::Run;

use crate::connection::ForgeConnection;
use crate::feedback::collect_feedback;
use crate::run_log::RunLog;

/// CI may take this many polls to show up, and so may a push.
const POLLS_FOR_START: u32 = 4;
const POLLS_FOR_BOT: u32 = 60;
const POLLS_FOR_CI: u32 = 480;
/// A bot may find something in every fix, so one watch makes only so many.
const MOST_ROUNDS: usize = 10;
const MOST_FAULTS: u32 = 20;

/// A run that nobody need be driving. The watcher becomes its driver only once there is work.
pub trait WatchedRun {
    /// The right to drive the run.
    type Driver;

    /// The state, and the number of an event that is not newer than that state.
    fn state(&self) -> Result<(Run, u64), Problem>;

    fn is_driven(&self) -> bool;

    fn take(&self) -> Result<Self::Driver, Problem>;

    /// Takes the run and records the event. The result is `None` if the run has had events after number `seq`.
    fn take_with(&self, event: Event, seq: u64) -> Result<Option<Self::Driver>, Problem>;

    /// Shows progress, which is not stored.
    fn progress(&self, text: &str);
}

pub enum WatchEvent<Driver> {
    /// The run has something to build or to push.
    Work(Driver),
    Merged,
    /// Nothing has happened for as long as was asked, and CI is in this state.
    Quiet(CiState),
    /// The run waits for a person.
    Halted,
}

/// Watches the pull request of a whole run.
pub struct PullWatcher<'a> {
    connection: &'a ForgeConnection,
    /// How long nothing must happen before the watch ends.
    idle: Duration,
    head: Option<SeenHead>,
    quiet_since: Option<Instant>,
    /// The user is told only once of each author whose comments are not heeded.
    ignored_authors: BTreeSet<String>,
    rounds: usize,
}

/// The pull request's last commit, and when that was first seen.
struct SeenHead {
    commit: String,
    since: Instant,
}

impl<'a> PullWatcher<'a> {
    pub fn new(connection: &'a ForgeConnection, idle: Duration) -> Self {
        Self { connection, idle, head: None, quiet_since: None, ignored_authors: BTreeSet::new(), rounds: 0 }
    }

    pub async fn next<R: WatchedRun>(&mut self, watched: &R) -> Result<WatchEvent<R::Driver>, Problem> {
        let mut faults = 0;
        self.quiet_since = None;
        loop {
            match self.poll(watched).await {
                Ok(Some(event)) => return Ok(event),
                Ok(None) => faults = 0,
                Err(problem) if problem.kind == ProblemKind::Fault && faults < MOST_FAULTS => {
                    watched.progress(&problem.message);
                    faults += 1;
                }
                Err(problem) => return Err(problem),
            }
            tokio::time::sleep(self.connection.poll_interval() * (1 + faults)).await;
        }
    }

    async fn poll<R: WatchedRun>(&mut self, watched: &R) -> Result<Option<WatchEvent<R::Driver>>, Problem> {
        let (run, seq) = watched.state()?;
        let Some(pull) = run.publication.pull() else { return Ok(Some(WatchEvent::Halted)) };
        let found = self.connection.forge().pull(pull.number).await?;
        match found.state {
            PullState::Merged { .. } => return Ok(Some(WatchEvent::Merged)),
            PullState::Closed => return Err(Error::ClosedByHand { url: found.url }.into()),
            PullState::Open if watched.is_driven() => return Ok(None),
            PullState::Open => {}
        }
        let replays = run.publication.replays();
        let is_pushed = replays.iter().any(|replay| replay.head == pull.head && replay.source == *run.branch_tip());
        if run.publication.open_feedback().is_some() || (run.is_achieved() && !is_pushed) {
            return Ok(Some(WatchEvent::Work(watched.take()?)));
        }
        if !run.is_achieved() {
            return Ok(Some(WatchEvent::Halted));
        }

        let head = found.head_commit.as_str();
        let waited = self.age_of(head);
        // A forge takes a moment to show a push.
        let is_earlier = head != pull.head.as_str() && replays.iter().any(|replay| replay.head.as_str() == head);
        if is_earlier && waited < self.connection.poll_interval() * POLLS_FOR_START {
            return Ok(None);
        }
        let ci = settled_ci(self.connection, pull.number, head, waited).await?;
        let collected = collect_feedback(self.connection, &run, pull, ci.as_ref()).await?;
        for author in collected.ignored_authors {
            if self.ignored_authors.insert(author.clone()) {
                watched.progress(&format!("{author} is not known to have write access, and is not heeded"));
            }
        }
        if let Some(feedback) = collected.feedback {
            return Ok(self.start_round(watched, feedback, seq)?.map(WatchEvent::Work));
        }
        let Some(ci) = ci else {
            self.quiet_since = None;
            return Ok(None);
        };
        let is_idle = self.quiet_since.get_or_insert_with(Instant::now).elapsed() >= self.idle;
        Ok(is_idle.then(|| WatchEvent::Quiet(ci.state())))
    }

    /// How long the commit has been the pull request's last.
    fn age_of(&mut self, commit: &str) -> Duration {
        if let Some(seen) = self.head.as_ref().filter(|seen| seen.commit == commit) {
            return seen.since.elapsed();
        }
        self.head = Some(SeenHead { commit: commit.to_owned(), since: Instant::now() });
        self.quiet_since = None;
        Duration::ZERO
    }

    fn start_round<R: WatchedRun>(
        &mut self,
        watched: &R,
        feedback: Feedback,
        seq: u64,
    ) -> Result<Option<R::Driver>, Problem> {
        if self.rounds == MOST_ROUNDS {
            let message = format!("after {} of fixes there is still more", count(MOST_ROUNDS, "round"));
            return Err(Problem::new(ProblemKind::Waiting, message).with_remedy("Have a look at the pull request."));
        }
        let driver = watched.take_with(Event::FeedbackTaken(feedback), seq)?;
        if driver.is_some() {
            self.rounds += 1;
        }
        Ok(driver)
    }
}

/// How a child's pull request has fared.
pub enum PullOutcome {
    /// Nothing stands in the way of merging that commit.
    Clear(Oid),
    /// The child has more to build.
    Work,
    /// A person has closed the pull request.
    Closed,
    Stuck(Stop),
}

/// Waits for the checks of a child's pull request, and records what they find as the child's next step.
/// `read_inbox` is called after each pause, because a command may give the child more work meanwhile.
pub async fn watch_child_pull(
    connection: &ForgeConnection,
    child: &dyn RunLog,
    pull: &PullRequest,
    read_inbox: impl Fn() -> Result<(), Problem>,
) -> Result<PullOutcome, Problem> {
    let since = Instant::now();
    let ci = loop {
        match connection.forge().pull(pull.number).await?.state {
            PullState::Closed => return Ok(PullOutcome::Closed),
            PullState::Merged { .. } => return Ok(PullOutcome::Clear(pull.head.clone())),
            PullState::Open => {}
        }
        if let Some(ci) = settled_ci(connection, pull.number, pull.head.as_str(), since.elapsed()).await? {
            break ci;
        }
        tokio::time::sleep(connection.poll_interval()).await;
        read_inbox()?;
        if !child.state().is_achieved() {
            return Ok(PullOutcome::Work);
        }
    };
    let run = child.state();
    let why_stuck = match (collect_feedback(connection, &run, pull, Some(&ci)).await?.feedback, ci.state()) {
        (Some(_), _) if !run.publication.has_fixes_left() => {
            format!("after {} of fixes, {} still has findings", count(schedule::MAX_FIXES, "round"), pull.url)
        }
        (Some(feedback), _) => {
            child.record(Event::FeedbackTaken(feedback))?;
            return Ok(PullOutcome::Work);
        }
        (None, CiState::Passed | CiState::Absent) => return Ok(PullOutcome::Clear(pull.head.clone())),
        (None, CiState::Failed) => format!("CI fails on {}, and no fix was made for that", pull.url),
        (None, CiState::Pending) => format!("CI has not finished on {}", pull.url),
    };
    Ok(PullOutcome::Stuck(Stop::new(StopReason::Stuck, why_stuck)))
}

/// CI's results for a commit that was pushed `waited` ago, or `None` while CI or the review bot is worth waiting for.
async fn settled_ci(
    connection: &ForgeConnection,
    number: u64,
    commit: &str,
    waited: Duration,
) -> Result<Option<Ci>, Problem> {
    let ci = connection.forge().ci(commit).await?;
    let is_within = |polls: u32| waited < connection.poll_interval() * polls;
    let may_start = ci.checks.is_empty() && is_within(POLLS_FOR_START);
    let may_finish = ci.checks.iter().any(|check| check.state == CiState::Pending) && is_within(POLLS_FOR_CI);
    if may_start || may_finish {
        return Ok(None);
    }
    let may_review = connection.has_review_bot() && ci.state() != CiState::Failed && is_within(POLLS_FOR_BOT);
    if may_review && !connection.forge().bot_has_reviewed(number, commit).await? {
        return Ok(None);
    }
    Ok(Some(ci))
}
