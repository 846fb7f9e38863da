//! A parent's care of its children: it starts them, passes commands on, and records how they stop.

use std::collections::HashSet;
use std::pin::Pin;

use agent::Halt;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use protocol::{Event, Problem};
use publish::PullOutcome;
use schedule::{Child, Job, Run};

use crate::drive::AgentServices;
use crate::inbox::Mail;
use crate::jobs::Worker;
use crate::journal::Journal;
use crate::runs::private_refs;

/// A node's work holds that of its children, so it is boxed.
type Tending<'a> = Pin<Box<dyn Future<Output = (String, Result<(), Halt>)> + 'a>>;

impl Journal<'_> {
    /// It ends only in a fault of the node's own.
    pub(crate) async fn supervise_children(&self, crew: &AgentServices<'_>) -> Result<(), Halt> {
        let mut under_way = FuturesUnordered::new();
        let mut names = HashSet::new();
        loop {
            if !self.run().children.is_empty() {
                self.read_inbox(Mail::Nodes)?;
            }
            let due = |child: &Child| Some((child.name().to_owned(), child.job()?));
            let errands: Vec<_> = self.run().children.iter().filter_map(due).collect();
            for (child, errand) in errands {
                if names.insert(child.clone()) {
                    under_way.push(self.run_errand(crew, child, errand));
                }
            }
            tokio::select! {
                Some((child, done)) = under_way.next() => {
                    names.remove(&child);
                    done?;
                }
                () = self.change() => {}
            }
        }
    }

    /// An errand that is no longer wanted is dropped, and with it all that runs below the child.
    fn run_errand<'a>(&'a self, crew: &'a AgentServices<'_>, child: String, errand: Job) -> Tending<'a> {
        Box::pin(async move {
            let is_wanted = || self.run().child(&child).and_then(Child::job).as_ref() == Some(&errand);
            let unwanted = async {
                while is_wanted() {
                    self.commons.bell.notified().await;
                }
            };
            let work = async {
                match errand.clone() {
                    Job::TellChild { command, .. } => Ok(self.record(Event::Told { child: child.clone(), command })?),
                    Job::DriveChild { .. } => Ok(Box::pin(self.drive_child(crew, &child)).await?),
                    _ => Box::pin(Worker::new(self, crew).inspect(&child)).await,
                }
            };
            let done = tokio::select! {
                biased;
                () = unwanted => Ok(()),
                done = work => done,
            };
            (child, done)
        })
    }

    /// Nothing is awaited between the last look at its inbox and the report, so no command is left unread.
    async fn drive_child(&self, crew: &AgentServices<'_>, name: &str) -> Result<(), Problem> {
        let child = self.open_child(name)?;
        let mut cleared = None;
        loop {
            if child.run().stop.is_some() {
                child.read_inbox(Mail::All)?;
                child.decline_feedback()?;
            }
            let Some(mut stop) = child.run().stop.clone() else {
                let stop = Box::pin(child.work(crew)).await.unwrap_or_else(|halt| child.stop_of(halt));
                if child.run().stop.is_none() {
                    child.record(Event::Stopped(stop))?;
                }
                continue;
            };
            let is_due = {
                let run = child.run();
                run.is_achieved() && cleared.as_ref() != Some(run.branch_tip())
            };
            if is_due && let Some(mirror) = self.mirror().await? {
                stop = match Box::pin(child.offer(self, mirror)).await {
                    Ok(PullOutcome::Clear(commit)) => {
                        cleared = Some(commit);
                        continue;
                    }
                    Ok(PullOutcome::Work) => continue,
                    Ok(PullOutcome::Closed) => return self.record(Event::ChildCancelled { child: name.into() }),
                    Ok(PullOutcome::Stuck(stop)) => stop,
                    Err(problem) => problem.into(),
                };
            }
            let report = child.run().report(&stop);
            return self.record(report.ok_or_else(|| Problem::fault(format!("{name} has no parent")))?);
        }
    }

    fn open_child(&self, name: &str) -> Result<Journal<'_>, Problem> {
        let engine = self.engine;
        let id = self.id.child(name);
        engine.repo.free_refs(&[&private_refs(&id), &format!("refs/heads/{}", id.branch())]);
        if engine.last_seq(&id)? > 0 {
            return Ok(self.below(id.clone(), engine.replay(&id)?));
        }
        let spec = self.run().child_spec(&self.id, name);
        let spec = spec.ok_or_else(|| Problem::fault(format!("run {} has no step for {name}", self.id)))?;
        let child = self.below(id, Run::new(spec.clone()));
        engine.repo.set_ref(&child.tip_ref(), &spec.base.snapshot)?;
        let record = engine.ledger().start(&child.id, spec)?;
        child.run().absorb(&record);
        engine.observer.event(&record);
        Ok(child)
    }

    /// Takes over what a person has told the nodes above, their inboxes included.
    pub(crate) fn inherit(&self) -> Result<(), Problem> {
        let Some(parent) = self.parent else { return Ok(()) };
        parent.read_inbox(Mail::Steering)?;
        let events = self.run().inheritance(&parent.run());
        self.record_all(events, None)
    }
}
