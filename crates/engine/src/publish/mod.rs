//! Publishes a run as a pull request: its own commits on the real base, gated again, with their proof.

mod body;
mod feedback;
mod issues;
mod link;
mod marks;
mod mirror;
mod node;
mod replay;
mod text;
mod watch;

use forge::{Error, IssueRef, Outcome, Proposal, PullState, Repository, Review};
use protocol::{Event, Judgement, Oid, Problem, PullRequest, Replay};
use repo::Pushed;
use schedule::Run;

use self::body::Account;
pub use self::issues::Assignment;
use self::link::Outlet;
pub use self::link::{ForgeSettings, Link};
pub(crate) use self::mirror::Mirror;
pub(crate) use self::node::PullOutcome;
use self::replay::Scene;
pub use self::watch::{PullWatcher, WatchEvent};
use crate::inbox::Mail;
use crate::journal::Journal;
use crate::runs::private_refs;

#[derive(Debug, Clone, Copy, Default)]
pub struct Target<'a> {
    /// The branch to merge into, if not the usual one.
    pub base: Option<&'a str>,
    /// Add to what is pushed, even if the base has moved since.
    pub appends: bool,
}

pub struct Published {
    pub pull: PullRequest,
    pub outcome: Outcome,
    /// Why it is a draft.
    pub reservation: Option<String>,
}

impl Journal<'_> {
    /// Safe to repeat, at whatever point the last try ended.
    pub async fn publish(&self, link: &Link, target: Target<'_>) -> Result<Published, Problem> {
        let run = self.run().clone();
        let forge = &link.forge;
        let source = self.source(&run)?;
        forge.require_token()?;
        let repository = forge.repository().await?;
        // No fork is made for a change that will not be pushed.
        let needs_no_fork = repository.may_push != Some(false) || !run.publication.replays.is_empty();
        let outlet = if needs_no_fork { Some(link.outlet(&repository, self.id.branch()).await?) } else { None };
        let mut pushed = None;
        if let Some(outlet) = &outlet {
            if let Some(merged) = self.unless_open(&run, link, outlet, &source).await? {
                return Ok(merged);
            }
            pushed = self.fetch(link, &outlet.url, &outlet.head.branch, "pushed")?;
        }
        let (base, base_tip) = self.find_base(&run, link, &repository, target.base)?;
        let scene = Scene { link, base: &base, base_tip: &base_tip, pushed: pushed.as_ref(), appends: target.appends };
        let replay = self.replay(&run, &source, &scene).await?;

        let outlet = match outlet {
            Some(outlet) => outlet,
            None => link.outlet(&repository, self.id.branch()).await?,
        };
        let is_new = pushed.as_ref() != Some(&replay.head);
        if is_new {
            self.engine.observer.step(&format!("pushing {} to {}", outlet.head.branch, outlet.head.repo));
            link.push(self, &outlet, &replay.head, pushed.as_ref())?;
        }
        let has_proof = self.push_proof(link, &outlet, &replay)?;
        let mut published = self.propose(&run, link, outlet, base, &replay, has_proof).await?;
        if is_new && published.outcome == Outcome::Unchanged {
            published.outcome = Outcome::Updated;
        }
        self.answer_feedback(link, &published.pull).await?;
        Ok(published)
    }

    /// Takes the commands that came while the stopped run was being published. Says whether it is to be driven again.
    pub fn read_late_mail(&self) -> Result<bool, Problem> {
        let stop = self.run().stop.clone();
        self.read_inbox(Mail::All)?;
        Ok(self.run().stop != stop)
    }

    /// Nothing is pushed to a pull request that is closed or merged.
    async fn unless_open(
        &self,
        run: &Run,
        link: &Link,
        outlet: &Outlet,
        source: &Oid,
    ) -> Result<Option<Published>, Problem> {
        let found = link.forge.find_pull(&outlet.head).await?;
        let Some(found) = found.filter(|pull| pull.state != PullState::Open) else { return Ok(None) };
        let is_all_in = run.publication.replays.last().is_some_and(|replay| replay.source == *source);
        match run.publication.pull.clone().filter(|_| is_all_in) {
            _ if found.state == PullState::Closed => Err(Error::ClosedByHand { url: found.url }.into()),
            Some(pull) => Ok(Some(Published { pull, outcome: Outcome::AlreadyMerged, reservation: None })),
            None => Err(Problem::refused(format!("{} is merged, and the run has gone on since", found.url))
                .with_remedy("Pull the base, and start a new run for the rest.")),
        }
    }

    /// The one that is named, else the one that it has, else the branch that the run began on if the remote has that,
    /// else the default branch.
    fn find_base(
        &self,
        run: &Run,
        link: &Link,
        repository: &Repository,
        named: Option<&str>,
    ) -> Result<(String, Oid), Problem> {
        let earlier = run.publication.pull.as_ref().filter(|pull| pull.remote == link.name).map(|pull| &*pull.base);
        let usual = earlier.or(run.spec.base.branch.as_deref()).into_iter().chain([&*repository.default_branch]);
        let names: Vec<&str> =
            named.map_or_else(|| usual.filter(|it| *it != self.id.branch()).collect(), |it| vec![it]);
        for name in &names {
            if name.contains([':', '*', '^', '~', '?', '[', '\\', ' ']) || name.is_empty() {
                return Err(Problem::usage(format!("`{name}` cannot be a branch")).with_remedy("Give --base its name."));
            }
            if let Some(tip) = self.fetch(link, &link.url, name, "base")? {
                return Ok(((*name).to_owned(), tip));
            }
        }
        let branch = names.last().copied().unwrap_or_default().to_owned();
        Err(Error::NoBranch { repo: repository.name.to_string(), branch }.into())
    }

    fn fetch(&self, link: &Link, url: &str, branch: &str, name: &str) -> Result<Option<Oid>, Problem> {
        let into = format!("{}remote-{name}", private_refs(&self.id));
        Ok(link.peer_for(self, url).fetch(&format!("refs/heads/{branch}"), &into)?)
    }

    /// A commit that went out as it was keeps the proof that its trailer names. Says whether the proof is there.
    fn push_proof(&self, link: &Link, outlet: &Outlet, replay: &Replay) -> Result<bool, Problem> {
        let repo = &self.engine.repo;
        let mut notes = Vec::new();
        let Some(proof) = &replay.proof else {
            return self.note("the proof was not pushed, because it seems to hold a secret".into()).map(|()| false);
        };
        for commit in repo.commits(&replay.base, &replay.head)? {
            notes.extend(repo.note(&commit.id)?.map(|note| (commit.id, note)));
        }
        notes.push((repo.tree_of(&replay.head)?, self.engine.ledger().blob(proof)?));
        let why = match link.peer_for(self, &outlet.url).push_notes(&notes) {
            Ok(Pushed::Done) => return Ok(true),
            Ok(Pushed::Moved) => "others kept pushing theirs".to_owned(),
            Ok(Pushed::Declined(said)) => said,
            Err(error) => error.to_string(),
        };
        self.note(format!("the proof was not pushed: {why}")).map(|()| false)
    }

    async fn propose(
        &self,
        run: &Run,
        link: &Link,
        outlet: Outlet,
        base: String,
        replay: &Replay,
        has_proof: bool,
    ) -> Result<Published, Problem> {
        let engine = self.engine;
        let forge = &link.forge;
        let reservation = run.reason_for_draft(replay.verdict);
        let judgement: Judgement = engine.json(&replay.judgement)?;
        let mut commits = engine.repo.commits(&replay.base, &replay.head)?;
        commits.retain(|commit| commit.parents.len() == 1);
        let account = Account {
            view: &self.view(protocol::Status::Done),
            replay,
            judgement: &judgement,
            commits: &commits,
            base: &base,
            reservation: reservation.as_deref(),
            proof_at: has_proof.then(|| link.address(&outlet.head.repo)),
        };
        let title = link.redact(&account.title());
        let body = link.redact(&account.body(engine)?);
        let issue = run.spec.options.issue.iter().filter(|_| self.parent.is_none());
        let closes = issue.map(|url| IssueRef::parse(url, None)).collect::<Result<_, _>>()?;
        let mut comments = account.marks(&engine.repo)?;
        let proposal = Proposal { head: outlet.head, base, title, body, draft: reservation.is_some(), closes };
        let (found, outcome) = forge.propose(&proposal).await?;
        let pull = PullRequest {
            number: found.number,
            url: found.url,
            remote: link.name.clone(),
            base: proposal.base,
            head: replay.head.clone(),
            draft: proposal.draft,
            verdict: replay.verdict,
        };
        let is_news = run.publication.pull.as_ref() != Some(&pull);
        if is_news {
            self.record(Event::Published(pull.clone()))?;
        }
        // The pull request stands without these, and the next try makes up for the comments.
        for comment in &mut comments {
            comment.body = link.redact(&comment.body);
        }
        let review = Review { commit: replay.head.to_string(), summary: String::new(), comments };
        if !review.comments.is_empty()
            && let Err(error) = forge.review(pull.number, &review).await
        {
            self.note(format!("the risky hunks were not marked: {error}"))?;
        }
        if is_news
            && !pull.draft
            && let Err(error) = forge.request_bot_review(pull.number).await
        {
            self.note(format!("the review bot was not asked: {error}"))?;
        }
        Ok(Published { pull, outcome, reservation })
    }
}
