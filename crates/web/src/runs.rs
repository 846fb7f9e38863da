//! Runs as the pages need them. What is costly to read is kept for as long as the run has not moved.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use chromium::window::Window;
use components::Graph;
use engine::{Engine, RunView};
use protocol::text::{decode, headline};
use protocol::{Event, Oid, Problem, Record, RunId, Status, ToolSummary, Usd, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Result};
use crate::live::Live;
use crate::repositories::{Repositories, id_of, name_of};
use crate::store::Store;
use crate::threads::lock;

pub const PAGE: usize = 25;
/// Home and the notifications look at so many of the latest runs.
const RECENT: usize = 200;
const MOST_KEPT: usize = 32;

/// The last event that was looked at, and the milestones up to it.
type Milestones = (u64, Arc<Vec<Record>>);

/// A run in a list.
#[derive(Clone, Serialize, JsonSchema)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Listing {
    #[schemars(with = "String")]
    pub run: RunId,
    /// The repository's id.
    pub repository: String,
    pub repository_name: String,
    pub goal: String,
    #[schemars(with = "String")]
    pub status: Status,
    #[schemars(with = "Option<String>")]
    pub verdict: Option<Verdict>,
    /// Why it stopped.
    pub message: Option<String>,
    pub applied: bool,
    /// In US dollars, if every call had a price.
    #[schemars(with = "Option<f64>")]
    pub cost: Option<Usd>,
    /// The number of its last event.
    pub seq: u64,
    /// The time of that, in milliseconds since 1970.
    pub at: u64,
    #[serde(skip)]
    pub is_chat_only: bool,
    /// Whether its builder waits for a person to take over its browser.
    #[serde(skip)]
    asks_for_help: bool,
    #[serde(skip)]
    has_stop: bool,
    /// Whether the ledger has an `apply`, so that only the files can tell whether the change is in them.
    #[serde(skip)]
    was_applied: bool,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Filter {
    /// A repository's id.
    pub repository: String,
    pub status: String,
    pub verdict: String,
    /// Part of the goal or of the run's name.
    pub q: String,
    /// Counted from 1. Each has 25 runs.
    pub page: usize,
}

impl Listing {
    pub fn needs_person(&self) -> bool {
        self.asks_for_help || matches!(self.status, Status::Waiting | Status::Faulted | Status::Interrupted)
    }
}

impl Filter {
    fn admits(&self, listing: &Listing) -> bool {
        let words = self.q.trim().to_lowercase();
        (self.status.is_empty() || self.status == listing.status.name())
            && (self.verdict.is_empty() || listing.verdict.is_some_and(|verdict| verdict.to_string() == self.verdict))
            && (listing.goal.to_lowercase().contains(&words) || listing.run.as_str().contains(&words))
    }
}

/// Whether the name is that of the run, or a node below it.
pub fn is_within(name: &str, run: &RunId) -> bool {
    name.strip_prefix(run.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The blob of the picture, if the event is of a builder's screenshot.
pub fn screenshot(event: &Event) -> Option<&str> {
    match event {
        Event::ToolFinished { summary: ToolSummary::Screenshot(blob), .. } => Some(blob.as_str()),
        _ => None,
    }
}

fn remember<K: std::hash::Hash + Eq, V>(cache: &Mutex<HashMap<K, V>>, key: K, value: V) {
    let mut cache = lock(cache);
    if cache.len() >= MOST_KEPT && !cache.contains_key(&key) {
        cache.clear();
    }
    cache.insert(key, value);
}

pub struct Runs {
    store: Arc<Store>,
    live: Arc<Live>,
    repositories: Arc<Repositories>,
    listings: Mutex<HashMap<RunId, Listing>>,
    milestones: Mutex<HashMap<RunId, Milestones>>,
    graphs: Mutex<HashMap<Oid, Arc<Graph>>>,
}

impl Runs {
    pub fn new(store: Arc<Store>, live: Arc<Live>, repositories: Arc<Repositories>) -> Self {
        Self {
            store,
            live,
            repositories,
            listings: Mutex::default(),
            milestones: Mutex::default(),
            graphs: Mutex::default(),
        }
    }

    /// The run with exactly that name, and the engine of its repository, in which no `apply` is left half done.
    pub fn find(&self, name: &str) -> Result<(Arc<Engine>, RunId)> {
        let id = RunId::new(name);
        let repository = self.store.ledger().repository_of(&id)?.ok_or_else(|| Failure::missing("run", name))?;
        let engine = self.store.engine(&repository)?;
        let notes = app::recovery::recover(&engine)?;
        if !notes.is_empty() {
            self.live.change(&id, |live| live.notes.extend(notes));
        }
        Ok((engine, id))
    }

    pub fn listing(&self, engine: &Engine, id: &RunId) -> Result<Listing> {
        let seq = engine.last_seq(id)?;
        // A driver can die without an event.
        let holds = |listing: &Listing| {
            listing.seq == seq && (listing.has_stop || engine.is_driven(id) == (listing.status == Status::Running))
        };
        if let Some(known) = lock(&self.listings).get(id).filter(|listing| holds(listing)) {
            return Ok(known.clone());
        }
        let view = engine.view(id)?;
        let RunView { run, status, .. } = &view;
        let listing = Listing {
            run: id.clone(),
            repository: id_of(engine.root()),
            repository_name: name_of(engine.root()),
            goal: headline(&run.spec.goal.text, 200),
            status: *status,
            verdict: run.verdict(),
            message: run.stop.as_ref().map(|stop| headline(&stop.message, 200)),
            applied: view.is_applied(),
            cost: (!run.spend.has_unpriced_calls()).then_some(run.spend.cost()),
            seq,
            at: self.store.ledger().events_after(id, seq.saturating_sub(1))?.first().map_or(0, |record| record.at),
            is_chat_only: run.preparation.is_chat_only(),
            asks_for_help: false,
            has_stop: run.stop.is_some(),
            was_applied: run.applied.is_some(),
        };
        lock(&self.listings).insert(id.clone(), listing.clone());
        Ok(listing)
    }

    /// The runs, latest first, read only as far as they are asked for. A run that cannot be read hides no other.
    fn listings(&self, repository: &str) -> Result<impl Iterator<Item = Listing>> {
        let known =
            self.repositories.list()?.into_iter().filter(|known| repository.is_empty() || known.id == repository);
        let known: Vec<PathBuf> = known.map(|repository| repository.path).collect();
        let runs = self.store.ledger().all_runs()?.into_iter().filter(move |(path, _)| known.contains(path));
        Ok(runs.filter_map(|(path, id)| self.listing(&*self.store.engine(&path).ok()?, &id).ok()))
    }

    /// The files change without any event, so what they say is never cached, and is asked only for what is shown.
    pub fn look_at_files(&self, runs: &mut [Listing]) {
        for listing in runs.iter_mut().filter(|listing| listing.was_applied) {
            let is_applied = || {
                let repository = self.store.ledger().repository_of(&listing.run).ok()??;
                let engine = self.store.engine(&repository).ok()?;
                let mut view = engine.view(&listing.run).ok()?;
                app::runs::look_at_files(&engine, &mut view).ok()?;
                Some(view.is_applied())
            };
            listing.applied = is_applied().unwrap_or(listing.applied);
        }
    }

    pub fn recent(&self) -> Result<Vec<Listing>> {
        let mut runs: Vec<Listing> = self.listings("")?.take(RECENT).collect();
        for status in Window::all(self.store.home()).into_iter().map(|window| window.status) {
            let asker = runs.iter_mut().find(|listing| is_within(&status.run, &listing.run));
            if let Some((run, request)) = asker.zip(status.request) {
                run.asks_for_help = true;
                run.message = Some(format!("it needs you in its browser: {request}"));
            }
        }
        runs.sort_by_key(|listing| std::cmp::Reverse(listing.at));
        Ok(runs)
    }

    /// One page of the history, and whether another follows.
    pub fn history(&self, filter: &Filter) -> Result<(Vec<Listing>, bool)> {
        let admitted = self.listings(&filter.repository)?.filter(|listing| filter.admits(listing));
        let mut runs: Vec<_> =
            admitted.skip(filter.page.saturating_sub(1).saturating_mul(PAGE)).take(PAGE + 1).collect();
        let has_more = runs.len() > PAGE;
        runs.truncate(PAGE);
        self.look_at_files(&mut runs);
        Ok((runs, has_more))
    }

    /// The run's events, less the turns of its agents' conversations.
    pub fn milestones(&self, id: &RunId) -> Result<Arc<Vec<Record>>> {
        let (known, mut milestones) = lock(&self.milestones).get(id).cloned().unwrap_or_default();
        let seq = self.store.ledger().last_seq(id)?;
        let more = self.store.ledger().milestones(id, known, seq, Some(ToolSummary::SCREENSHOT_PREFIX))?;
        if !more.is_empty() {
            Arc::make_mut(&mut milestones).extend(more);
        }
        remember(&self.milestones, id.clone(), (seq, Arc::clone(&milestones)));
        Ok(milestones)
    }

    /// An answer is only to what was shown: a second tab's "approve" must not take the next thing unread.
    pub fn refuse_if_moved_on(&self, id: &RunId, seen: Option<u64>) -> Result<()> {
        use Event as E;
        let (milestones, Some(seen)) = (self.milestones(id)?, seen) else { return Ok(()) };
        let is_moved = milestones.iter().rev().take_while(|record| record.seq > seen).any(|record| {
            matches!(record.event, E::Asked { .. } | E::Answered { .. } | E::Approved { .. } | E::Provisional { .. })
                || matches!(record.event, E::SpecDrafted { .. } | E::PlanProposed { .. } | E::RunJudged { .. })
                || matches!(record.event, E::Rewound { .. } | E::Continued { .. })
        });
        let problem = Problem::refused("the run has moved on since you saw it, so that was not taken");
        if is_moved { Err(problem.with_remedy("Read what is new, and try again.").into()) } else { Ok(()) }
    }

    pub fn graph(&self, repository: &Path, commit: &Oid) -> Result<Arc<Graph>, Problem> {
        if let Some(graph) = lock(&self.graphs).get(commit) {
            return Ok(Arc::clone(graph));
        }
        let repo = self.store.repo(repository)?;
        let graph = Arc::new(Graph::read(&repo.files(commit)?, &|path| Some(decode(&repo.read(commit, path).ok()??))));
        remember(&self.graphs, commit.clone(), Arc::clone(&graph));
        Ok(graph)
    }
}
