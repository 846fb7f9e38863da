//! The driver's side of one job: it answers the calls of the one attempt that counts.

use std::time::Duration;

use agent::{Halt, Host, Team};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use model::Notice;
use protocol::text::headline;
use protocol::{Attempt, Event, Placement, Problem, Record};
use schedule::OwnJob;
use serde::Serialize;
use serde_json::Value;

use super::wire::{Briefing, Reservation};
use super::{Answer, Call, Envelope, Incoming, Outcome, Posting, RemoteJob, WorkerPool};
use crate::drive::AgentServices;
use crate::inbox::Mail;
use crate::jobs::Task;
use crate::journal::{Journal, locked};
use crate::tree::TeamTools;

/// A restarted driver has come to its jobs by then, and knows which of the stored holds are still in use.
const SETTLING: Duration = Duration::from_secs(3);

pub(super) struct RemoteJobServer<'a> {
    pub journal: &'a Journal<'a>,
    pub employment: &'a WorkerPool,
    crew: Option<&'a AgentServices<'a>>,
    duty: &'a RemoteJob,
    key: String,
    pub remote: &'a str,
    span: Option<u64>,
    has_waited: bool,
}

impl Journal<'_> {
    /// Has a worker do it. The outcome is one that suits the duty, and is neither a pause nor a failure.
    pub(crate) async fn delegate(
        &self,
        duty: &RemoteJob,
        crew: Option<&AgentServices<'_>>,
        span: Option<u64>,
    ) -> Result<Outcome, Halt> {
        let (employment, remote) = self.workers().ok_or_else(|| Problem::fault("the run has no workers"))?;
        let key = duty.key(&self.id, &self.run());
        let mut desk = RemoteJobServer {
            journal: self,
            employment: &employment,
            crew,
            duty,
            key,
            remote: &remote,
            span,
            has_waited: false,
        };
        self.take_up_hold(&desk.holder())?;
        loop {
            if let Some(fault) = employment.fault.get() {
                desk.strand();
                return Err(fault.clone().into());
            }
            let commits = duty.commits(&self.run());
            desk.share(commits).await.inspect_err(|_| desk.strand())?;
            match desk.serve(employment.workers.post(&desk.key, duty.queue())).await.inspect_err(|_| desk.strand())? {
                Outcome::Paused(until, heard) => {
                    *locked(&self.heard) = heard;
                    desk.mates()?.wait(until).await?;
                    desk.has_waited = true;
                }
                Outcome::BudgetSpent => {
                    self.note_stranded()?;
                    return Err(Halt::BudgetSpent);
                }
                Outcome::Failed(problem) if problem.request.is_some() => return Err(problem.into()),
                Outcome::Failed(problem) => {
                    let worker = desk.placement().map(|it| it.worker).unwrap_or_default();
                    return Err(
                        Problem { message: format!("on worker {worker}, {}", problem.message), ..problem }.into()
                    );
                }
                outcome => return Ok(outcome),
            }
        }
    }

    /// The same, for a duty that ends in an event.
    pub(crate) async fn delegate_event(
        &self,
        duty: &RemoteJob,
        crew: &AgentServices<'_>,
        span: Option<u64>,
    ) -> Result<Event, Halt> {
        match self.delegate(duty, Some(crew), span).await? {
            Outcome::Ended(event) => Ok(*event),
            _ => Err(Problem::fault("the job ended in no event").into()),
        }
    }
}

fn json(value: impl Serialize) -> Result<Value, Problem> {
    serde_json::to_value(value).map_err(Problem::fault)
}

impl RemoteJobServer<'_> {
    async fn serve(&self, Posting { mut incoming, done }: Posting) -> Result<Outcome, Problem> {
        loop {
            let (envelope, reply) = match incoming.recv().await {
                Some(Incoming::Call(envelope, reply)) => (*envelope, reply),
                Some(Incoming::Idle) => {
                    self.strand();
                    continue;
                }
                Some(Incoming::Remark(what)) => {
                    self.journal.notice(Notice::Preparing { what });
                    continue;
                }
                Some(Incoming::Failed(problem)) => return Err(problem),
                Some(Incoming::Unusable(problem)) => return Err(self.employment.fault.get_or_init(|| problem).clone()),
                None => return Err(Problem::fault("the driver's endpoint has closed")),
            };
            let Some(worker) = self.admit(&envelope)? else { continue };
            let Envelope { seen, is_repeat, spans, call, .. } = envelope;
            self.journal.engine.pass_on(spans, &worker);
            let result = match call {
                Call::Finish(mut outcome) if self.duty.may_end_with(&outcome) => {
                    let _ = (reply.send(Answer { result: Ok(Value::Null), records: Vec::new() }), done.send(()));
                    self.journal.settle_hold(&self.holder())?;
                    outcome.judgement().into_iter().for_each(|it| it.worker = Some(worker.clone()));
                    return Ok(outcome);
                }
                call => self.answer(call, &self.records_after(seen.filter(|_| is_repeat))?).await,
            };
            let _ = reply.send(Answer { result, records: self.records_after(seen)? });
        }
    }

    fn placement(&self) -> Option<Placement> {
        self.journal.run().pooling.placements.get(&self.duty.lane()).filter(|it| it.job == self.key).cloned()
    }

    /// The worker's name, if its attempt is the one that counts. That is in the ledger, and so outlasts the driver.
    fn admit(&self, Envelope { attempt, call, .. }: &Envelope) -> Result<Option<String>, Problem> {
        let current = self.placement();
        match call {
            Call::Begin { worker } if current.as_ref().is_none_or(|it| it.attempt < *attempt) => {
                self.strand();
                let lane = self.duty.lane();
                let job = self.key.clone();
                let worker = headline(worker, 100);
                self.journal.record(Event::Placed(Placement {
                    lane,
                    job,
                    worker: worker.clone(),
                    attempt: *attempt,
                }))?;
                Ok(Some(worker))
            }
            _ => Ok(current.filter(|it| it.attempt == *attempt).map(|it| it.worker)),
        }
    }

    /// Whose name the attempt's call to the model is held in.
    fn holder(&self) -> String {
        let attempt = self.placement().map(|it| it.attempt);
        attempt.map(|Attempt { queued, number }| format!("{}#{queued}.{number}", self.key)).unwrap_or_default()
    }

    /// A lost worker's call may have been paid for. What was held for it stays set aside, but nobody waits for it.
    fn strand(&self) {
        self.journal.forget_hold(&self.holder());
    }

    fn records_after(&self, seen: Option<u64>) -> Result<Vec<Record>, Problem> {
        let (Some(mut seq), mut records) = (seen, Vec::new()) else { return Ok(Vec::new()) };
        loop {
            let page = self.journal.engine.ledger().events_after(&self.journal.id, seq)?;
            let Some(last) = page.last() else { return Ok(records) };
            seq = last.seq;
            records.extend(page);
        }
    }

    fn mates(&self) -> Result<TeamTools<'_>, Problem> {
        let step = self.journal.run().current;
        let mates = match (self.duty, step) {
            (RemoteJob::Relay(OwnJob::Sprint(job)), Some(step)) => TeamTools::of(self.journal, step, job.sprint),
            _ => None,
        };
        mates.ok_or_else(|| Problem::fault("the job has no team"))
    }

    /// For a call that is repeated, `since` is what has been stored since it was first sent.
    async fn answer(&self, call: Call, since: &[Record]) -> Result<Value, Problem> {
        let journal = self.journal;
        let engine = self.journal.engine;
        let crew = || self.crew.ok_or_else(|| Problem::fault("the job has no agent"));
        match call {
            Call::Begin { .. } => json(self.briefing()?),
            Call::Record { events, agent } => json(self.record(events, agent.as_deref(), since)?),
            Call::Events { agent } => json(journal.conversation(agent.as_deref())?),
            Call::Put { base64 } => json(engine.put(&BASE64_STANDARD.decode(base64).map_err(Problem::fault)?)?),
            Call::Blob(id) => json(BASE64_STANDARD.encode(engine.blob(&id)?)),
            Call::Reserve { price, demand } => {
                let holder = self.holder();
                journal.settle_hold(&holder)?;
                let is_early = journal.root().was_killed && self.employment.began.elapsed() < SETTLING;
                json(match journal.must_wait(price, demand) || (is_early && journal.is_short(price, demand)) {
                    true => Reservation::Crowded,
                    false => Reservation::Output(journal.hold_for_worker(&holder, price, demand)?),
                })
            }
            Call::Release => json(journal.settle_hold(&self.holder())?),
            Call::Grants => json(engine.standing_grants()?),
            Call::Notice(what) => {
                journal.notice(Notice::Preparing { what: headline(&what, 300) });
                Ok(Value::Null)
            }
            Call::Listen => json(journal.read_inbox(Mail::Steering)?),
            Call::Keep { commit, name } => json(self.collect(commit, &name).await?),
            Call::Folded => {
                let folded = journal.run().work().and_then(|work| work.folded.clone());
                self.share(Vec::from_iter(folded.clone())).await?;
                json(folded)
            }
            Call::Recall => {
                let run = journal.run().clone();
                json(journal.recall(crew()?, Task::of(&run, run.current)?).await?)
            }
            Call::Passages(text) => json(engine.passages(crew()?, &text, journal).await?),
            Call::Spawn { turn, kind, commission } => json(self.mates()?.spawn(turn, kind, commission)?),
            Call::Send { .. } if since.iter().any(|it| matches!(it.event, Event::MessageSent { .. })) => {
                json(Ok::<_, String>(crate::tree::SENT))
            }
            Call::Send { to, text } => json(self.mates()?.send(&to, &text)?),
            Call::Finish(_) => Err(Problem::fault("the job cannot end in that way")),
        }
    }

    fn briefing(&self) -> Result<Briefing, Problem> {
        let journal = self.journal;
        let engine = self.journal.engine;
        let run = self.journal.run().clone();
        Ok(Briefing {
            id: journal.id.clone(),
            seq: engine.last_seq(&journal.id)?,
            duty: self.duty.as_of(&run),
            run,
            person: engine.person(),
            rules: self.crew.map(|crew| crew.kit.rules.clone()).unwrap_or_default(),
            hook: workspace::Hook::find(&engine.repo)?,
            has_services: !engine.services.is_empty(),
            has_waited: self.has_waited,
            tracing: self.span.zip(engine.tracer.as_ref().map(|it| it.wants_content())),
        })
    }

    fn record(&self, events: Vec<Event>, agent: Option<&str>, since: &[Record]) -> Result<(), Problem> {
        for event in events {
            let is_stored = since.iter().any(|it| it.event == event && it.agent.as_deref() == agent);
            match (event, agent) {
                (event, _) if !self.duty.may_record(&event) => {
                    return Err(Problem::fault("the job cannot record that"));
                }
                _ if is_stored => {}
                (event, Some(agent)) => self.journal.record_by(agent, event)?,
                (event, None) => Host::record(self.journal, event)?,
            }
        }
        Ok(())
    }
}

/// The job is being cancelled, which ends its call to the model as it would end a local one.
impl Drop for RemoteJobServer<'_> {
    fn drop(&mut self) {
        let holder = self.holder();
        if self.journal.is_holding(&holder) {
            let _ = self.journal.abandon_hold(&holder);
        }
    }
}
