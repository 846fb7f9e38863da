//! Looks at a pull request until there is something to mend, or nothing more to wait for. Meanwhile the run is free.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use forge::{Ci, CiState, Error, PullState};
use protocol::text::count;
use protocol::{Event, Feedback, Oid, Problem, ProblemKind, PullRequest, RunId};
use schedule::Run;

use super::feedback::feedback;
use super::link::Link;
use crate::journal::Journal;
use crate::runs::Engine;

/// In pauses between looks: how long CI may take to show up, the review bot to review, and CI to finish.
const PATIENCE: (u32, u32, u32) = (4, 60, 480);
/// In one watch, since a bot may find something in every fix.
const MOST_ROUNDS: usize = 10;
const MOST_FAULTS: u32 = 20;

pub enum WatchEvent<'a> {
    /// The run has something to build or to push.
    Work(Box<Journal<'a>>),
    Merged,
    /// Nothing has happened for as long as was asked, and CI stands so.
    Quiet(CiState),
    /// The run waits for a person.
    Halted,
}

pub struct PullWatcher<'a> {
    engine: &'a Engine,
    link: &'a Link,
    id: RunId,
    idle: Duration,
    /// The pull request's last commit, and when that was first seen.
    head: (String, Instant),
    quiet_since: Option<Instant>,
    ignored: BTreeSet<String>,
    rounds: usize,
}

impl Link {
    /// What CI says of a commit that was pushed so long ago. `None` while that, or the bot's review, is to be waited for.
    pub async fn outcome(&self, number: u64, commit: &str, waited: Duration) -> Result<Option<Ci>, Problem> {
        let ci = self.forge.ci(commit).await?;
        let is_within = |pauses: u32| waited < self.poll * pauses;
        let is_due = (ci.checks.is_empty() && is_within(PATIENCE.0))
            || (ci.checks.iter().any(|check| check.state == CiState::Pending) && is_within(PATIENCE.2))
            || (self.has_bot
                && ci.state() != CiState::Failed
                && is_within(PATIENCE.1)
                && !self.forge.bot_has_reviewed(number, commit).await?);
        Ok((!is_due).then_some(ci))
    }

    /// What is to be mended, and the authors who are not heeded. A commit's failed checks count once, and only if the
    /// commit is the run's.
    pub(super) async fn findings(
        &self,
        run: &Run,
        pull: &PullRequest,
        ci: Option<&Ci>,
    ) -> Result<(Option<Feedback>, Vec<String>), Problem> {
        let is_new = run.publication.failed_commit.as_ref() != Some(&pull.head);
        let failed = match ci.filter(|ci| is_new && ci.state() == CiState::Failed && ci.commit == pull.head.as_str()) {
            Some(ci) => Some((Oid::new(&ci.commit), self.forge.failed_jobs(ci).await?)),
            None => None,
        };
        let said = self.forge.feedback(pull.number).await?;
        Ok((feedback(self, failed, &said.remarks), said.ignored.into_keys().collect()))
    }
}

impl<'a> PullWatcher<'a> {
    pub fn new(engine: &'a Engine, link: &'a Link, id: RunId, idle: Duration) -> Self {
        let head = (String::new(), Instant::now());
        Self { engine, link, id, idle, head, quiet_since: None, ignored: BTreeSet::new(), rounds: 0 }
    }

    pub async fn next(&mut self) -> Result<WatchEvent<'a>, Problem> {
        let mut faults = 0;
        self.quiet_since = None;
        loop {
            match self.look().await {
                Ok(Some(sight)) => return Ok(sight),
                Ok(None) => faults = 0,
                Err(problem) if problem.kind == ProblemKind::Fault && faults < MOST_FAULTS => {
                    self.engine.observer.step(&problem.message);
                    faults += 1;
                }
                Err(problem) => return Err(problem),
            }
            tokio::time::sleep(self.link.poll * (1 + faults)).await;
        }
    }

    async fn look(&mut self) -> Result<Option<WatchEvent<'a>>, Problem> {
        let engine = self.engine;
        let seq = self.engine.last_seq(&self.id)?;
        let run = engine.replay(&self.id)?;
        let Some(pull) = &run.publication.pull else { return Ok(Some(WatchEvent::Halted)) };
        let found = self.link.forge.pull(pull.number).await?;
        match found.state {
            PullState::Merged { .. } => return Ok(Some(WatchEvent::Merged)),
            PullState::Closed => return Err(Error::ClosedByHand { url: found.url }.into()),
            PullState::Open if engine.is_driven(&self.id) => return Ok(None),
            PullState::Open => {}
        }
        let replays = &run.publication.replays;
        let is_pushed = replays.iter().any(|it| it.head == pull.head && it.source == *run.branch_tip());
        if run.publication.mending.is_some() || (run.is_achieved() && !is_pushed) {
            return Ok(Some(WatchEvent::Work(Box::new(engine.take(&self.id)?))));
        }
        if !run.is_achieved() {
            return Ok(Some(WatchEvent::Halted));
        }
        if self.head.0 != found.head_commit {
            self.head = (found.head_commit, Instant::now());
            self.quiet_since = None;
        }
        // A forge takes a moment to show a push.
        let head = self.head.0.as_str();
        let waited = self.head.1.elapsed();
        let is_earlier = head != pull.head.as_str() && replays.iter().any(|it| it.head.as_str() == head);
        if is_earlier && waited < self.link.poll * PATIENCE.0 {
            return Ok(None);
        }
        let ci = self.link.outcome(pull.number, head, waited).await?;
        let (feedback, ignored) = self.link.findings(&run, pull, ci.as_ref()).await?;
        for author in ignored.into_iter().filter(|author| self.ignored.insert(author.clone())) {
            engine.observer.step(&format!("{author} is not known to have write access, and is not heeded"));
        }
        if let Some(feedback) = feedback {
            return self.take(feedback, seq);
        }
        let Some(ci) = ci else {
            self.quiet_since = None;
            return Ok(None);
        };
        Ok((self.quiet_since.get_or_insert_with(Instant::now).elapsed() >= self.idle)
            .then(|| WatchEvent::Quiet(ci.state())))
    }

    /// `seq` is where the run was when the look began.
    fn take(&mut self, feedback: Feedback, seq: u64) -> Result<Option<WatchEvent<'a>>, Problem> {
        if self.rounds == MOST_ROUNDS {
            let message = format!("after {} of fixes there is still more", count(MOST_ROUNDS, "round"));
            return Err(Problem::new(ProblemKind::Waiting, message).with_remedy("Have a look at the pull request."));
        }
        let journal = self.engine.take(&self.id)?;
        if self.engine.last_seq(&self.id)? != seq {
            return Ok(None);
        }
        journal.record(Event::FeedbackTaken(feedback))?;
        self.rounds += 1;
        Ok(Some(WatchEvent::Work(Box::new(journal))))
    }
}
