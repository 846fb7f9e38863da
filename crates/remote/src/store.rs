//! A worker's store: a copy of the run's state, and calls to the driver for all else.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use agent::{HelperTask, ToolError};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use engine::{Engine, RunStore, Seen, Tracer, TreeResources, Wait, locked, masked, masked_blob};
use futures_util::future::LocalBoxFuture;
use model::Notice;
use protocol::text::some_of;
use protocol::{BlobId, Demand, Event, ModelChoice, NodeKind, Oid, Price, Problem, Request, RunId, Span, Usd};
use schedule::Run;
use serde::de::DeserializeOwned;
use workspace::MachineConfig;

use crate::membership::Rendezvous;
use crate::transfer::{peer, transfer_ref, unreachable};
use crate::transport::Connection;
use crate::wire::{Briefing, Call, Outcome, Reservation};

const CROWDED_POLL: Duration = Duration::from_millis(100);

pub(crate) struct RemoteStore<'a> {
    connection: &'a Connection,
    engine: &'a Engine,
    resources: &'a TreeResources,
    rendezvous: &'a Rendezvous,
    id: RunId,
    run: Mutex<Run>,
    /// The last event that `run` has.
    last_seq: AtomicU64,
    person: String,
    hook: Option<workspace::Hook>,
    spans: Arc<SpanBuffer>,
    has_waited: AtomicBool,
    pause: Mutex<Option<(Wait, Seen)>>,
    has_remote_failed: AtomicBool,
}

/// Spans wait here, and go along with the next call.
struct SpanBuffer {
    spans: Mutex<Vec<Span>>,
    wants_content: bool,
}

impl<'a> RemoteStore<'a> {
    pub fn new(
        connection: &'a Connection,
        engine: &'a Engine,
        resources: &'a TreeResources,
        rendezvous: &'a Rendezvous,
        briefing: &Briefing,
    ) -> Self {
        Self {
            connection,
            engine,
            resources,
            rendezvous,
            id: briefing.id.clone(),
            run: briefing.run.clone().into(),
            last_seq: briefing.last_seq.into(),
            person: briefing.person.clone(),
            hook: briefing.hook.clone(),
            spans: Arc::new(SpanBuffer { spans: Mutex::default(), wants_content: briefing.spans_have_content }),
            has_waited: briefing.has_waited.into(),
            pause: Mutex::default(),
            has_remote_failed: false.into(),
        }
    }

    pub fn tracer(&self) -> Arc<dyn Tracer> {
        Arc::clone(&self.spans) as _
    }

    /// Whether the git remote has failed, which may be this worker's own trouble.
    pub fn has_remote_failed(&self) -> bool {
        self.has_remote_failed.load(Ordering::Relaxed)
    }

    /// The outcome of a job that has ended in order to wait.
    pub fn take_pause(&self) -> Option<Outcome> {
        locked(&self.pause).take().map(|(wait, seen)| Outcome::Paused(wait, seen))
    }

    /// Makes a call that leaves the worker's copy of the run as it is.
    pub fn ask<T: DeserializeOwned>(&self, call: Call) -> Result<T, Problem> {
        self.connection.exchange(call, None, self.spans.take(), |_| Ok(()))
    }

    /// Only a ref shows that a commit is whole: a fetch that was killed can leave one without its files.
    pub fn fetch(&self, commits: &[Oid]) -> Result<(), Problem> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let repo = &self.engine.repo;
        let names: Vec<String> = commits.iter().map(|commit| transfer_ref(&self.rendezvous.root, commit)).collect();
        if repo.lacking_refs(&names)?.is_empty() {
            return Ok(());
        }
        let _turn = locked(&ONE_AT_A_TIME);
        let fetched = peer(repo, &self.rendezvous.remote).fetch_all(&repo.lacking_refs(&names)?);
        fetched.map_err(|error| self.remote_failure(&error))
    }

    /// Makes a call, and brings the worker's copy of the run up to date.
    fn ask_and_update<T: DeserializeOwned>(&self, call: Call) -> Result<T, Problem> {
        let last_seq = self.last_seq.load(Ordering::Relaxed);
        self.connection.exchange(call, Some(last_seq), self.spans.take(), |record| {
            self.run().apply_stored(&record);
            self.last_seq.store(record.seq, Ordering::Relaxed);
            Ok(())
        })
    }

    fn remote_failure(&self, error: &repo::RepoError) -> Problem {
        self.has_remote_failed.store(true, Ordering::Relaxed);
        unreachable(&self.rendezvous.remote, error)
    }

    /// A worker pushes each turn's files before any gate has seen them, and only it knows its own secrets.
    fn without_leaks(&self, tree: &Oid, parents: &[&Oid]) -> Result<Oid, Problem> {
        let Some((project, parent)) = self.resources.latest_project().zip(parents.first()) else {
            return Ok(tree.clone());
        };
        let leaks = project.leaks(tree)?;
        if leaks.is_empty() {
            return Ok(tree.clone());
        }
        self.note(format!("a secret of a worker's was written to {}, so that change is left out", some_of(&leaks, 5)))?;
        Ok(self.engine.repo.graft(tree, parent, &leaks)?)
    }
}

impl RunStore for RemoteStore<'_> {
    fn id(&self) -> &RunId {
        &self.id
    }

    fn run(&self) -> MutexGuard<'_, Run> {
        locked(&self.run)
    }

    fn child(&self, name: &str) -> Result<Run, Problem> {
        self.ask(Call::Child(name.into()))
    }

    fn record(&self, agent: Option<&str>, event: Event) -> Result<(), Problem> {
        let event = Box::new(masked(self.engine.secrets(), event)?);
        self.ask_and_update(Call::Record { agent: agent.map(Into::into), event })
    }

    fn note(&self, text: String) -> Result<(), Problem> {
        self.record(None, Event::Noted { text })
    }

    fn notice(&self, notice: Notice) {
        if let Notice::Retrying { cause, .. } = &notice {
            let _ = self.ask::<()>(Call::Notice(format!("{cause}; its worker tries again")));
        }
        self.engine.observer.notice(notice);
    }

    fn conversation(&self, agent: Option<&str>) -> Result<Vec<Event>, Problem> {
        self.ask(Call::Conversation { agent: agent.map(Into::into) })
    }

    fn read_steering(&self) -> Result<(), Problem> {
        self.ask_and_update(Call::ReadSteering)
    }

    fn put(&self, bytes: &[u8]) -> Result<BlobId, Problem> {
        self.ask(Call::Put { base64: BASE64_STANDARD.encode(masked_blob(self.engine.secrets(), bytes)?) })
    }

    fn blob(&self, id: &BlobId) -> Result<Vec<u8>, Problem> {
        BASE64_STANDARD.decode(self.ask::<String>(Call::Blob(id.clone()))?).map_err(Problem::fault)
    }

    fn commit(&self, tree: &Oid, parents: &[&Oid], name: &str) -> Result<Oid, Problem> {
        let repo = &self.engine.repo;
        let tree = self.without_leaks(tree, parents)?;
        let commit = repo.commit_on(&tree, parents, &engine::private_message(&self.id, name))?;
        let transfer_ref = transfer_ref(&self.rendezvous.root, &commit);
        repo.set_ref(&transfer_ref, &commit)?;
        let pushed = peer(repo, &self.rendezvous.remote).push_all(&[(transfer_ref, Some(commit.clone()))]);
        pushed.map_err(|error| self.remote_failure(&error))?;
        self.ask::<()>(Call::Commit { commit: commit.clone(), name: name.into() })?;
        Ok(commit)
    }

    fn price_of(&self, model: &ModelChoice) -> Option<Price> {
        self.run().price_of(model)
    }

    fn reserve(&self, _: Option<&str>, price: Option<Price>, demand: Demand) -> Result<Option<u64>, Problem> {
        loop {
            match self.ask(Call::Reserve { price, demand })? {
                Reservation::Crowded => std::thread::sleep(CROWDED_POLL),
                Reservation::Output(output) => return Ok(output),
            }
        }
    }

    /// Only the driver knows of other calls, so `reserve` does the waiting.
    fn is_crowded(&self, _: Option<Price>, _: Demand) -> bool {
        false
    }

    fn release(&self, _: Option<&str>) {
        // The driver also releases it at the attempt's next reservation, and at its end.
        let _ = self.ask::<()>(Call::Release);
    }

    fn affords(&self, cost: Usd) -> bool {
        let run = self.run();
        schedule::affords(&run.spec.options, run.spend.cost(), cost)
    }

    fn lasting_grants(&self) -> Result<Vec<Request>, Problem> {
        self.ask(Call::LastingGrants)
    }

    fn machine_config(&self, run: &Run) -> Result<MachineConfig, Problem> {
        let grants = engine::grants::with_lasting(run.grants.clone(), self.lasting_grants()?);
        let config = self.engine.machine_config(&run.spec.options, grants);
        Ok(MachineConfig { is_worker: true, hook: self.hook.clone(), ..config })
    }

    fn person(&self) -> String {
        self.person.clone()
    }

    fn memories_for_step(&self) -> LocalBoxFuture<'_, Result<Vec<String>, Problem>> {
        Box::pin(async { self.ask_and_update(Call::MemoriesForStep) })
    }

    fn passages<'s>(&'s self, text: &'s str) -> LocalBoxFuture<'s, Result<Vec<String>, Problem>> {
        Box::pin(async move { self.ask(Call::Passages(text.into())) })
    }

    /// The driver knows the sprint from the job.
    fn spawn_helper(&self, _: u32, turn: usize, kind: NodeKind, task: HelperTask) -> Result<String, ToolError> {
        let answer: Result<String, String> = self.ask_and_update(Call::SpawnHelper { turn, kind, task })?;
        answer.map_err(ToolError::Failed)
    }

    fn send_message(&self, to: &str, text: &str) -> Result<String, ToolError> {
        let answer: Result<String, String> =
            self.ask_and_update(Call::SendMessage { to: to.into(), text: text.into() })?;
        answer.map_err(ToolError::Failed)
    }

    /// A wait that is not over ends the job with an error. The driver sends the job again when it is.
    fn wait(&self, wait: Wait, seen: Seen) -> LocalBoxFuture<'_, Result<(), Problem>> {
        Box::pin(async move {
            self.read_steering()?;
            let has_waited = self.has_waited.swap(false, Ordering::Relaxed);
            let waited = if has_waited { Duration::MAX } else { Duration::ZERO };
            if wait.is_over(&self.run(), seen, waited) {
                return Ok(());
            }
            *locked(&self.pause) = Some((wait, seen));
            Err(Problem::fault("the job is paused"))
        })
    }

    fn helpers_commit(&self) -> Result<Option<Oid>, Problem> {
        if self.run().work().is_none_or(|work| work.merged_helpers.is_none()) {
            return Ok(None);
        }
        let commit: Option<Oid> = self.ask(Call::HelpersCommit)?;
        self.fetch(commit.as_slice())?;
        Ok(commit)
    }
}

impl SpanBuffer {
    fn take(&self) -> Vec<Span> {
        std::mem::take(&mut *locked(&self.spans))
    }
}

impl Tracer for SpanBuffer {
    fn wants_content(&self) -> bool {
        self.wants_content
    }

    fn export(&self, span: Span) {
        locked(&self.spans).push(span);
    }
}
