//! A worker's way to the driver. Each call blocks the job's own thread until the driver has stored its effect.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use protocol::text::some_of;
use protocol::{Attempt, Demand, Oid, Price, Problem, Record, RunId, Span};
use repo::Repo;
use serde::de::DeserializeOwned;

use super::code::{peer, travel_ref, unreachable};
use super::wire::{Briefing, Reservation};
use super::{Answer, Call, Envelope, Rendezvous};
use crate::journal::{Journal, locked};
use crate::tracing::Tracer;
use crate::tree::Until;

const CROWDED_POLL: Duration = Duration::from_millis(100);

pub trait Line: Send + Sync {
    fn attempt(&self) -> Attempt;

    /// The line reaches only the holder of this public key.
    fn driver_key(&self) -> &str;

    fn rendezvous(&self) -> Result<Rendezvous, Problem>;

    /// Once one has failed, the attempt is over and all fail.
    fn send(&self, token: &str, envelope: Envelope) -> Result<Answer, Problem>;
}

/// A line, and the token with which the worker has joined the run.
pub(super) struct Connection {
    pub line: Arc<dyn Line>,
    pub token: String,
}

impl Connection {
    pub fn exchange<T: DeserializeOwned>(
        &self,
        call: Call,
        seen: Option<u64>,
        spans: Vec<Span>,
        absorb: impl FnMut(Record),
    ) -> Result<T, Problem> {
        let envelope = Envelope { attempt: self.line.attempt(), is_repeat: false, seen, spans, call };
        let Answer { result, records } = self.line.send(&self.token, envelope)?;
        records.into_iter().for_each(absorb);
        serde_json::from_value(result?).map_err(Problem::fault)
    }
}

pub(crate) struct Uplink {
    connection: Connection,
    seen: AtomicU64,
    remote: String,
    root: RunId,
    pub person: String,
    pub hook: Option<workspace::Hook>,
    has_waited: AtomicBool,
    pub pause: Mutex<Option<Until>>,
    /// Set once the remote has failed, which may be this worker's own trouble.
    pub is_cut_off: AtomicBool,
    /// They go along with the next call.
    spans: Mutex<Vec<Span>>,
    wants_content: bool,
}

impl Uplink {
    pub(super) fn new(connection: Connection, rendezvous: &Rendezvous, briefing: &Briefing) -> Self {
        Self {
            connection,
            seen: briefing.seq.into(),
            remote: rendezvous.remote.clone(),
            root: rendezvous.root.clone(),
            person: briefing.person.clone(),
            hook: briefing.hook.clone(),
            has_waited: briefing.has_waited.into(),
            pause: Mutex::default(),
            is_cut_off: false.into(),
            spans: Mutex::default(),
            wants_content: briefing.tracing.is_some_and(|(_, it)| it),
        }
    }

    /// For a call that changes nothing of the run.
    pub fn ask<T: DeserializeOwned>(&self, call: Call) -> Result<T, Problem> {
        let spans = std::mem::take(&mut *locked(&self.spans));
        self.connection.exchange(call, None, spans, drop)
    }

    /// The worker's copy of the run is up to date afterwards.
    pub fn call<T: DeserializeOwned>(&self, journal: &Journal<'_>, call: Call) -> Result<T, Problem> {
        let seen = self.seen.load(Ordering::Relaxed);
        let spans = std::mem::take(&mut *locked(&self.spans));
        self.connection.exchange(call, Some(seen), spans, |record| {
            journal.run().absorb(&record);
            self.seen.store(record.seq, Ordering::Relaxed);
        })
    }

    pub fn reserve(&self, price: Option<Price>, demand: Demand) -> Result<Option<u64>, Problem> {
        loop {
            match self.ask(Call::Reserve { price, demand })? {
                Reservation::Crowded => std::thread::sleep(CROWDED_POLL),
                Reservation::Output(output) => return Ok(output),
            }
        }
    }

    /// The error ends the job, which the driver sends again when the wait is over.
    pub fn wait(&self, until: Until, is_over: bool) -> Result<(), Problem> {
        let is_time_up = self.has_waited.swap(false, Ordering::Relaxed) && matches!(until, Until::Mail(_));
        if is_over || is_time_up {
            return Ok(());
        }
        *locked(&self.pause) = Some(until);
        Err(Problem::fault("the job is paused"))
    }

    pub(super) fn cut_off(&self, error: &repo::RepoError) -> Problem {
        self.is_cut_off.store(true, Ordering::Relaxed);
        unreachable(&self.remote, error)
    }

    pub fn keep(&self, repo: &Repo, commit: &Oid, name: &str) -> Result<(), Problem> {
        let place = travel_ref(&self.root, commit);
        repo.set_ref(&place, commit)?;
        let pushed = peer(repo, &self.remote).push_all(&[(place, Some(commit.clone()))]);
        pushed.map_err(|error| self.cut_off(&error))?;
        self.ask(Call::Keep { commit: commit.clone(), name: name.into() })
    }

    /// Only a ref shows that a commit is whole: a fetch that was killed can leave one without its files.
    pub fn fetch(&self, repo: &Repo, commits: &[Oid]) -> Result<(), Problem> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let names: Vec<String> = commits.iter().map(|commit| travel_ref(&self.root, commit)).collect();
        if repo.lacking_refs(&names)?.is_empty() {
            return Ok(());
        }
        let _turn = locked(&ONE_AT_A_TIME);
        let fetched = peer(repo, &self.remote).fetch_all(&repo.lacking_refs(&names)?);
        fetched.map_err(|error| self.cut_off(&error))
    }
}

impl Journal<'_> {
    /// A worker pushes each turn's files before any gate has seen them, and only it knows its own secrets.
    pub(crate) fn without_leaks(&self, tree: &Oid, parents: &[&Oid]) -> Result<Oid, Problem> {
        let Some((site, parent)) = self.commons.latest_site().zip(parents.first()) else { return Ok(tree.clone()) };
        let leaks = site.leaks(tree)?;
        if leaks.is_empty() {
            return Ok(tree.clone());
        }
        self.note(format!("a secret of a worker's was written to {}, so that change is left out", some_of(&leaks, 5)))?;
        Ok(self.engine.repo.graft(tree, parent, &leaks)?)
    }
}

impl Tracer for Uplink {
    fn wants_content(&self) -> bool {
        self.wants_content
    }

    fn export(&self, span: Span) {
        locked(&self.spans).push(span);
    }
}
