//! The driver's side of one job: it answers the calls of the one attempt that counts.

use std::time::Instant;

use agent::{Halt, Rules, ToolError};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use engine::{Caller, Claim, LocalStore, RunStore, Telemetry};
use model::Notice;
use protocol::text::headline;
use protocol::{Attempt, Demand, Event, Placement, Price, Problem, Record};
use schedule::{Job, OwnJob};
use serde::Serialize;
use serde_json::Value;

use crate::job_rules;
use crate::queue::{Incoming, PostedJob, Queue};
use crate::sharing::SharedCommits;
use crate::wire::{Answer, Briefing, Call, Envelope, Outcome, Reservation};

pub(crate) struct JobServer<'a> {
    store: &'a LocalStore<'a>,
    rules: &'a Rules,
    telemetry: &'a Telemetry,
    commits: &'a SharedCommits,
    job: &'a Job,
    key: String,
    queue: Queue,
    settled_at: Instant,
    has_waited: bool,
}

pub(crate) enum Served {
    Outcome(Outcome),
    /// The queue cannot be used, for this job or for any other.
    Unusable(Problem),
}

impl<'a> JobServer<'a> {
    pub fn open(
        store: &'a LocalStore<'a>,
        rules: &'a Rules,
        telemetry: &'a Telemetry,
        commits: &'a SharedCommits,
        job: &'a Job,
        settled_at: Instant,
    ) -> Result<Self, Problem> {
        let place = job_rules::key(job, store.id(), &store.run()).zip(job_rules::queue(job));
        let (key, queue) = place.ok_or_else(|| Problem::fault("no worker can do that job"))?;
        let server = Self { store, rules, telemetry, commits, job, key, queue, settled_at, has_waited: false };
        if let Some(holder) = server.holder() {
            store.budget().adopt(&holder)?;
        }
        Ok(server)
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn queue(&self) -> Queue {
        self.queue
    }

    /// The name of the worker whose attempt counts.
    pub fn worker(&self) -> Option<String> {
        self.placement().map(|placement| placement.worker)
    }

    pub fn mark_waited(&mut self) {
        self.has_waited = true;
    }

    /// The attempt's worker is lost, so nobody waits for its call to the model any more.
    pub fn strand_reservation(&self) {
        if let Some(holder) = self.holder() {
            self.store.budget().strand(&holder);
        }
    }

    /// Answers calls until an attempt ends in a way that suits the job.
    pub async fn serve(&self, PostedJob { mut incoming, done }: PostedJob) -> Result<Served, Problem> {
        loop {
            let (envelope, reply) = match incoming.recv().await {
                Some(Incoming::Call(envelope, reply)) => (*envelope, reply),
                Some(Incoming::Idle) => {
                    self.strand_reservation();
                    continue;
                }
                Some(Incoming::Delay(what)) => {
                    self.store.notice(Notice::Preparing { what });
                    continue;
                }
                Some(Incoming::Failed(problem)) => return Err(problem),
                Some(Incoming::Unusable(problem)) => return Ok(Served::Unusable(problem)),
                None => return Err(Problem::fault("the driver's endpoint has closed")),
            };
            let Some(worker) = self.admit(&envelope)? else { continue };
            let Envelope { last_seq, is_repeat, spans, call, .. } = envelope;
            self.telemetry.forward(spans, &worker);
            let result = match call {
                Call::Finish(mut outcome) if job_rules::may_end_with(self.job, &outcome) => {
                    let _ = reply.send(Answer { result: Ok(Value::Null), records: Vec::new() });
                    let _ = done.send(());
                    self.release_reservation()?;
                    if let Some(judgement) = outcome.judgement() {
                        judgement.worker = Some(worker);
                    }
                    return Ok(Served::Outcome(outcome));
                }
                call => self.answer(call, &self.records_after(last_seq.filter(|_| is_repeat))?).await,
            };
            let _ = reply.send(Answer { result, records: self.records_after(last_seq)? });
        }
    }

    fn placement(&self) -> Option<Placement> {
        let run = self.store.run();
        run.pooling.placements.get(&job_rules::lane(self.job)).filter(|placement| placement.job == self.key).cloned()
    }

    /// Gives the worker's name if its attempt is the one that counts. The ledger says which, so a crash changes nothing.
    fn admit(&self, Envelope { attempt, call, .. }: &Envelope) -> Result<Option<String>, Problem> {
        let current = self.placement();
        match call {
            Call::Begin { worker } if current.as_ref().is_none_or(|current| current.attempt < *attempt) => {
                self.strand_reservation();
                let worker = headline(worker, 100);
                self.store.journal().record(Event::Placed(Placement {
                    lane: job_rules::lane(self.job),
                    job: self.key.clone(),
                    worker: worker.clone(),
                    attempt: *attempt,
                }))?;
                Ok(Some(worker))
            }
            _ => Ok(current.filter(|current| current.attempt == *attempt).map(|current| current.worker)),
        }
    }

    /// The name in which the attempt that counts reserves budget.
    fn holder(&self) -> Option<String> {
        let Attempt { queued, number } = self.placement()?.attempt;
        Some(format!("{}#{queued}.{number}", self.key))
    }

    fn release_reservation(&self) -> Result<(), Problem> {
        self.holder().map_or(Ok(()), |holder| self.store.budget().release(&holder))
    }

    fn records_after(&self, seq: Option<u64>) -> Result<Vec<Record>, Problem> {
        let Some(mut seq) = seq else { return Ok(Vec::new()) };
        let mut records = Vec::new();
        loop {
            let page = self.store.journal().engine().ledger().events_after(self.store.id(), seq)?;
            let Some(last) = page.last() else { return Ok(records) };
            seq = last.seq;
            records.extend(page);
        }
    }

    /// For a call that is repeated, `since` is what has been stored since it was first sent.
    async fn answer(&self, call: Call, since: &[Record]) -> Result<Value, Problem> {
        let store = self.store;
        match call {
            Call::Begin { .. } => json(self.briefing()?),
            Call::Child(name) if matches!(self.job, Job::ReviewChild { child, .. } if *child == name) => {
                json(store.child(&name)?)
            }
            Call::Child(_) => Err(Problem::fault("the job is not about that child")),
            Call::Record { agent, event } => json(self.record(agent.as_deref(), *event, since)?),
            Call::Notice(what) => {
                store.notice(Notice::Preparing { what: headline(&what, 300) });
                Ok(Value::Null)
            }
            Call::Conversation { agent } => json(store.conversation(agent.as_deref())?),
            Call::ReadSteering => json(store.read_steering()?),
            Call::Put { base64 } => json(store.put(&BASE64_STANDARD.decode(base64).map_err(Problem::fault)?)?),
            Call::Blob(id) => json(BASE64_STANDARD.encode(store.blob(&id)?)),
            Call::Commit { commit, name } => json(self.commits.fetch(store.id(), commit, &name).await?),
            Call::Reserve { price, demand } => json(self.reserve(price, demand)?),
            Call::Release => json(self.release_reservation()?),
            Call::LastingGrants => json(store.lasting_grants()?),
            Call::MemoriesForStep => json(store.memories_for_step().await?),
            Call::Passages(text) => json(store.passages(&text).await?),
            Call::SpawnHelper { turn, kind, task } => {
                tool_answer(store.spawn_helper(self.sprint_with_team()?, turn, kind, task))
            }
            Call::SendMessage { .. }
                if since.iter().any(|record| matches!(record.event, Event::MessageSent { .. })) =>
            {
                tool_answer(Ok(engine::MESSAGE_SENT.into()))
            }
            Call::SendMessage { to, text } => {
                self.sprint_with_team()?;
                tool_answer(store.send_message(&to, &text))
            }
            Call::HelpersCommit => {
                let commit = store.helpers_commit()?;
                self.commits.push(Vec::from_iter(commit.clone())).await?;
                json(commit)
            }
            Call::Finish(_) => Err(Problem::fault("the job cannot end in that way")),
        }
    }

    fn briefing(&self) -> Result<Briefing, Problem> {
        let engine = self.store.journal().engine();
        let run = self.store.run().clone();
        Ok(Briefing {
            id: self.store.id().clone(),
            last_seq: engine.last_seq(self.store.id())?,
            job: job_rules::resumed(self.job, &run),
            run,
            person: self.store.person(),
            rules: self.rules.clone(),
            hook: workspace::Hook::find(&engine.repo)?,
            has_services: !engine.services.is_empty(),
            has_waited: self.has_waited,
            span: self.telemetry.parent(),
            spans_have_content: self.telemetry.wants_content(),
        })
    }

    fn record(&self, agent: Option<&str>, event: Event, since: &[Record]) -> Result<(), Problem> {
        if !job_rules::may_record(self.job, &event) {
            return Err(Problem::fault("the job cannot record that"));
        }
        let is_stored = since.iter().any(|record| record.event == event && record.agent.as_deref() == agent);
        match event {
            _ if is_stored => Ok(()),
            Event::Noted { text } => self.store.note(text),
            event => self.store.record(agent, event),
        }
    }

    fn reserve(&self, price: Option<Price>, demand: Demand) -> Result<Reservation, Problem> {
        let budget = self.store.budget();
        let holder = self.holder().ok_or_else(|| Problem::fault("no attempt at the job has begun"))?;
        // A call that is repeated must not reserve twice.
        budget.release(&holder)?;
        let claim = Claim::new(&self.store.run(), price, demand);
        let is_settling = Instant::now() < self.settled_at;
        if budget.is_crowded(claim)? || (is_settling && budget.is_short(claim)?) {
            return Ok(Reservation::Crowded);
        }
        Ok(Reservation::Output(budget.reserve(&holder, Caller::Worker, claim)?))
    }

    /// The sprint's number, if the job is a sprint whose builder has the team's tools.
    fn sprint_with_team(&self) -> Result<u32, Problem> {
        match self.job {
            Job::Own(OwnJob::Sprint(job)) if engine::has_team(&self.store.run(), job.step) => Ok(job.sprint),
            _ => Err(Problem::fault("the job has no team")),
        }
    }
}

/// A job that is cancelled ends its call to the model, as it would end a local one.
impl Drop for JobServer<'_> {
    fn drop(&mut self) {
        if let Some(holder) = self.holder() {
            let _ = self.store.budget().abandon(&holder);
        }
    }
}

/// A refusal for the model goes to the worker as an answer, and not as a problem.
fn tool_answer(result: Result<String, ToolError>) -> Result<Value, Problem> {
    match result {
        Ok(text) => json(Ok::<_, String>(text)),
        Err(ToolError::Failed(why)) => json(Err::<String, _>(why)),
        Err(ToolError::Halt(Halt::Problem(problem))) => Err(problem),
        Err(ToolError::Halt(Halt::BudgetSpent)) => Err(Problem::fault("the budget is spent")),
    }
}

fn json(value: impl Serialize) -> Result<Value, Problem> {
    serde_json::to_value(value).map_err(Problem::fault)
}
