//! The figures of a repository's real runs, from the ledger, git's history and the forge.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use engine::{Engine, RunView};
use forge::{PostId, PullState};
use ledger::Ledger;
use protocol::{Environment, Event, Opinion, RunId, Status, StopReason};
use publish::ForgeConnection;
use repo::Git;

use crate::effort::Tally;
use crate::figures::{self, Figure, tenths, whole};
use crate::outcome::{Effort, Share};
use crate::statistics::{median, real};
use crate::{Result, ratings};

const FAILURES_SHOWN: usize = 10;

pub struct Stats {
    pub runs: usize,
    pub figures: Vec<Figure>,
    /// The reasons for which runs failed, commonest first.
    pub failures: Vec<(String, usize)>,
    /// Why something is not measured.
    pub notes: BTreeSet<String>,
}

/// One run, with the nodes below it.
struct RunHistory {
    view: RunView,
    tally: Tally,
    failures: Vec<String>,
    /// Whether `apply` or `undo` came last, if either did.
    is_applied: Option<bool>,
    /// When the run was published, in seconds since 1970.
    published: Option<u64>,
    /// The comments that a builder was given.
    comments: BTreeSet<String>,
    fate: Option<PullFate>,
}

/// What happened to a pull request.
struct PullFate {
    merge: Option<String>,
    comments: Option<usize>,
}

pub async fn stats(engine: &Engine, home: &Path, env: &Environment, is_offline: bool) -> Result<Stats> {
    let ledger = Ledger::open(home)?;
    let git = Git::new(engine.root(), env)?;
    let mut stories = Vec::new();
    let mut notes = BTreeSet::new();
    let mut links = BTreeMap::new();
    let nodes = ledger.nodes(engine.root())?;
    for id in engine.runs()? {
        let view = engine.view(&id)?;
        let reason = view.run.stop.as_ref().map(|stop| stop.reason);
        // These runs made no change, and were not meant to.
        if view.run.preparation.is_chat_only() || matches!(reason, Some(StopReason::AlreadyGreen | StopReason::Planned))
        {
            continue;
        }
        let mut history = RunHistory::read(&ledger, view, &nodes)?;
        if let Some(pull) = history.view.run.publication.pull().cloned().filter(|_| !is_offline) {
            if !links.contains_key(&pull.remote) {
                links.insert(pull.remote.clone(), engine.connect_forge(Some(&pull.remote)).await);
            }
            let fate = match &links[&pull.remote] {
                Ok(link) => fate(link, pull.number, &history.comments).await,
                Err(problem) => Err(problem.clone()),
            };
            history.fate =
                fate.map_err(|error| notes.insert(format!("a pull request is left out: {}", error.message))).ok();
        }
        stories.push(history);
    }
    let ids: Vec<_> = stories.iter().map(|story| story.view.id.clone()).collect();
    let efforts: Vec<_> = stories.iter().map(RunHistory::effort).collect();
    let mut figures =
        [of_runs(&stories, &git), of_pulls(&stories, &git, &mut notes), figures::of_effort(&efforts)].concat();
    figures.push(ratings::satisfaction(home, Some(&ids)));
    let mut counts = BTreeMap::<_, usize>::new();
    stories
        .iter()
        .flat_map(|story| &story.failures)
        .for_each(|failure| *counts.entry(failure.clone()).or_default() += 1);
    let mut failures = Vec::from_iter(counts);
    failures.sort_by_key(|(_, times)| std::cmp::Reverse(*times));
    failures.truncate(FAILURES_SHOWN);
    Ok(Stats { runs: stories.len(), figures, failures, notes })
}

impl RunHistory {
    fn read(ledger: &Ledger, view: RunView, nodes: &[RunId]) -> Result<Self> {
        let stop = view.run.stop.as_ref().filter(|stop| stop.status() != Status::Done);
        let failures = stop.map(|stop| format!("stopped: {}", name(&stop.reason))).into_iter().collect();
        let root = view.id.clone();
        let prefix = format!("{}.", view.id);
        let comments = BTreeSet::new();
        let mut history =
            Self { view, tally: Tally::default(), failures, is_applied: None, published: None, comments, fate: None };
        for id in nodes.iter().filter(|node| node.as_str().starts_with(&prefix)).chain([&root]) {
            let mut seq = 0;
            loop {
                let page = ledger.events_after(id, seq)?;
                let Some(last) = page.last() else { break };
                seq = last.seq;
                for record in &page {
                    history.absorb(record);
                }
            }
        }
        Ok(history)
    }

    fn absorb(&mut self, record: &protocol::Record) {
        self.tally.absorb(record);
        match &record.event {
            Event::Applied { .. } => self.is_applied = Some(true),
            Event::Undone { .. } => self.is_applied = Some(false),
            Event::Published(_) => _ = self.published.get_or_insert(record.at / 1000),
            Event::FeedbackTaken(feedback) => self.comments.extend(feedback.comments.iter().cloned()),
            Event::Judged { judgement, .. } => {
                let failures = judgement.failures.iter().map(|failure| name(&failure.kind));
                let kinds: BTreeSet<_> =
                    failures.chain(judgement.alarms.iter().map(|alarm| name(&alarm.kind))).collect();
                self.failures.extend(kinds.iter().map(|kind| format!("gate: {kind}")));
            }
            Event::Reviewed { review, .. } if review.opinion != Opinion::NoObjection => {
                self.failures.push(format!("reviewer: {}", name(&review.opinion)));
            }
            _ => {}
        }
    }

    fn effort(&self) -> Effort {
        let run = &self.view.run;
        let tokens = Some(run.spend.usage().total());
        let cost = (!run.spend.has_unpriced_calls()).then_some(run.spend.cost());
        Effort { seconds: Some(real(run.spend.millis()) / 1000.0), tokens, cost, ..self.tally.effort() }
    }

    fn merge(&self) -> Option<&str> {
        self.fate.as_ref()?.merge.as_deref()
    }
}

async fn fate(link: &ForgeConnection, number: u64, taken: &BTreeSet<String>) -> Result<PullFate> {
    let merge = match link.forge().pull(number).await?.state {
        PullState::Merged { commit } => Some(commit),
        PullState::Open | PullState::Closed => None,
    };
    let key = |id: PostId| match id {
        PostId::Comment(id) => format!("comment:{id}"),
        PostId::Review(id) => format!("review:{id}"),
        PostId::Inline(id) => format!("inline:{id}"),
    };
    // The forge lists the comments that have no answer yet.
    let open = link.forge().feedback(number).await.ok();
    let comments =
        open.map(|pull| taken.len() + pull.remarks.iter().filter(|remark| !taken.contains(&key(remark.id))).count());
    Ok(PullFate { merge, comments })
}

fn of_runs(stories: &[RunHistory], git: &Git) -> Vec<Figure> {
    let reverted = reverted(git);
    let is_reverted = |history: &RunHistory| {
        history.is_applied == Some(false)
            || reverted.contains(history.view.id.as_str())
            || history.merge().is_some_and(|commit| reverted.contains(commit))
    };
    let ended = stories.iter().filter(|story| story.view.status != Status::Running);
    let done = || stories.iter().filter(|story| story.view.status == Status::Done);
    vec![
        Figure::rate("done", "Done", Share::of(ended.map(|story| story.view.status == Status::Done))),
        Figure::share("applied", "Applied, of those done", Share::of(done().map(|story| story.is_applied.is_some()))),
        Figure::rate("reverted", "Undone or reverted, of those done", Share::of(done().map(is_reverted))),
    ]
}

fn of_pulls(stories: &[RunHistory], git: &Git, notes: &mut BTreeSet<String>) -> Vec<Figure> {
    let fates = || stories.iter().filter_map(|story| story.fate.as_ref());
    let opened = stories.iter().filter(|story| story.published.is_some()).count();
    let hours = stories.iter().filter_map(|story| Some((story.merge()?, story.published?))).filter_map(
        |(commit, published)| {
            let merged = ask(git, &["-1", "--format=%ct", "--end-of-options", commit]).trim().parse::<u64>().ok();
            if merged.is_none() {
                notes.insert("the time of a merge is known only after `git fetch`".to_owned());
            }
            // A fast-forward makes no commit, and so leaves no time.
            Some(real(merged?.checked_sub(published)?) / 3600.0)
        },
    );
    let comments = fates().filter_map(|fate| fate.comments).reduce(|sum, count| sum + count);
    vec![
        Figure::new("pull_requests", "Pull requests", Some(real(opened)), whole),
        Figure::share("merged", "Merged", Share::of(fates().map(|fate| fate.merge.is_some()))),
        Figure::new("comments", "Reviewers' comments, in all", comments.map(real), whole),
        Figure::new("hours_to_merge", "Hours to merge, median", median(hours), tenths),
    ]
}

/// The commits that `git revert` has named, and the runs that made them.
fn reverted(git: &Git) -> BTreeSet<String> {
    const WORDS: &str = "This reverts commit ";
    let reverts = ask(git, &["--format=%B", "--grep", WORDS, "--branches", "--remotes"]);
    let named = reverts
        .split(WORDS)
        .skip(1)
        .filter_map(|rest| rest.split(|character: char| !character.is_ascii_hexdigit()).next());
    let mut found = BTreeSet::new();
    for commit in named.filter(|commit| commit.len() >= 7) {
        let message = ask(git, &["-1", "--format=%B", commit]);
        found.extend(
            message.lines().filter_map(|line| line.strip_prefix("Devagent-Run: ")).chain([commit]).map(String::from),
        );
    }
    found
}

/// Git's output, which is empty if git has no such commit.
fn ask(git: &Git, args: &[&str]) -> String {
    let args = [&["log", "--no-show-signature"], args, &["--"]].concat();
    String::from_utf8_lossy(&git.run(&args).unwrap_or_default()).into_owned()
}

/// A variant's name, as JSON has it.
fn name(variant: &impl serde::Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().replace('_', " ")
}
