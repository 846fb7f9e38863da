//! A run whose jobs go to workers: who has which job, and a person's leave to send uncommitted work.

use std::collections::{BTreeMap, BTreeSet};

use protocol::{Cause, Event, Placement, Pool, Question, Stop, StopReason};
use serde::{Deserialize, Serialize};

use crate::job::Job;
use crate::run::Run;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pooling {
    /// Only a root has one.
    pub pool: Option<Pool>,
    /// All that have been named, for `clean`.
    pub remotes: BTreeSet<String>,
    /// The latest in each lane, since the run last stopped.
    pub placements: BTreeMap<String, Placement>,
    /// Whether a person has kept it here, rather than have uncommitted work pushed.
    pub is_declined: bool,
    /// The remote that a person lets the snapshot go to.
    approved: Option<String>,
}

impl Run {
    /// The pool, once its workers may have the snapshot.
    pub fn cleared_pool(&self) -> Option<&Pool> {
        let base = &self.spec.base;
        let pooling = &self.pooling;
        let is_committed = base.head.as_ref() == Some(&base.snapshot);
        pooling.pool.as_ref().filter(|pool| is_committed || pooling.approved.as_ref() == Some(&pool.remote))
    }

    pub(crate) fn move_to(&mut self, pool: Option<&Pool>) {
        self.pooling.pool = pool.cloned();
        self.pooling.remotes.extend(pool.map(|it| it.remote.clone()));
        let was_asking = self.query.take_if(|question| question.cause == Cause::Upload).is_some();
        self.pooling.is_declined = was_asking && pool.is_none();
        if was_asking {
            self.stop.take_if(|stop| stop.reason == StopReason::NeedsAnswer);
        }
    }

    pub(crate) fn approve_upload(&mut self) -> Option<()> {
        self.query.take_if(|question| question.cause == Cause::Upload)?;
        self.pooling.approved = self.pooling.pool.as_ref().map(|it| it.remote.clone());
        self.stop = None;
        Some(())
    }
}

/// `--yes` does not answer this: what has been pushed cannot be taken back.
pub(crate) fn next(run: &Run) -> Option<Job> {
    let Pool { remote, .. } = run.pooling.pool.as_ref().filter(|_| run.cleared_pool().is_none())?;
    match &run.query {
        None => {
            let text = format!(
                "The workers need your uncommitted work too, untracked files included. May it be pushed to {remote}, \
                 under refs/devagent/? Whoever can read that repository can then read it."
            );
            Some(Job::record(Event::Asked {
                step: 0,
                name: String::new(),
                question: Question::new(Cause::Upload, text),
            }))
        }
        Some(Question { cause: Cause::Upload, text, .. }) => Some(Job::Stop(Stop::new(StopReason::NeedsAnswer, text))),
        Some(_) => None,
    }
}
