//! Publishes a run as a pull request: its own commits on the real base, gated again, with their proof.

use std::sync::Arc;

use forge::{Error, InlineComment, IssueRef, Outcome, Proposal, PullState, Repository, Review};
use protocol::{BlobId, Event, Judgement, Oid, Problem, PullRequest, Replay, Verdict};
use repo::Pushed;
use schedule::Run;

use crate::connection::{ForgeConnection, PushTarget};
use crate::feedback::answer_feedback;
use crate::prose::{Description, log_line, risky_hunks};
use crate::replay::{RemoteBranches, Replayer, source_commit};
use crate::run_log::RunLog;
use crate::transfer::blocking;

#[derive(Debug, Clone, Copy, Default)]
pub struct PublishOptions<'a> {
    /// The branch to merge into, if not the usual one.
    pub base: Option<&'a str>,
    /// Whether to add to what is pushed, even if the base has moved since.
    pub appends: bool,
}

pub struct Published {
    pub pull: PullRequest,
    pub outcome: Outcome,
    /// Why the pull request is a draft, if it is one.
    pub draft_reason: Option<String>,
}

/// The gate's answer for the run's commits on the real base.
pub enum GateResult {
    Rejected {
        reason: String,
    },
    Accepted {
        judgement: Box<Judgement>,
        /// The proof as JSON and with no secret masked, so that it can be searched for them.
        proof_json: String,
        /// The signed proof, as it goes into a git note.
        note: Vec<u8>,
    },
}

pub struct Publisher<'a> {
    connection: &'a ForgeConnection,
    log: &'a dyn RunLog,
    /// The state when publishing began.
    run: Run,
}

impl<'a> Publisher<'a> {
    pub fn new(connection: &'a ForgeConnection, log: &'a dyn RunLog) -> Self {
        Self { connection, log, run: log.state() }
    }

    /// `gate` is given a base and a tree, and judges the tree on the run's own terms.
    pub async fn publish(
        self,
        options: PublishOptions<'_>,
        gate: impl AsyncFn(&Oid, &Oid) -> Result<GateResult, Problem>,
    ) -> Result<Published, Problem> {
        let Self { connection, log, .. } = self;
        let source = source_commit(connection.repo(), log.id(), &self.run)?;
        connection.forge().require_token()?;
        let repository = connection.forge().repository().await?;

        // No fork is made for a change that will not be pushed.
        let mut known_target = None;
        let mut pushed = None;
        if repository.may_push != Some(false) || !self.run.publication.replays().is_empty() {
            let target = connection.push_target(&repository, log.id().branch()).await?;
            if let Some(merged) = self.already_merged(&target, &source).await? {
                return Ok(merged);
            }
            pushed = connection.fetch_own_branch(log, &target.url).await?;
            known_target = Some(target);
        }
        let (base, base_tip) = self.find_base(&repository, options.base).await?;
        let is_mirrored = match &pushed {
            Some(pushed) => connection.repo().resolve(&log.merge_ref(pushed))?.is_some(),
            None => false,
        };
        let remote = RemoteBranches { base: base.clone(), base_tip, pushed: pushed.clone(), is_mirrored };
        let replay = Box::pin(self.replay(source, remote, options.appends, gate)).await?;

        let target = match known_target {
            Some(target) => target,
            None => connection.push_target(&repository, log.id().branch()).await?,
        };
        let is_new = pushed.as_ref() != Some(&replay.head);
        if is_new {
            log.progress(&format!("pushing {} to {}", target.head.branch, target.head.repo));
            connection.push(log, &target, &replay.head, pushed.as_ref()).await?;
        }
        let proof_at = self.push_proof(&target, &replay).await?;
        let mut published = Box::pin(self.propose(target, base, &replay, proof_at)).await?;
        if is_new && published.outcome == Outcome::Unchanged {
            published.outcome = Outcome::Updated;
        }
        answer_feedback(connection, log, &published.pull).await?;
        Ok(published)
    }

    /// Nothing is pushed to a pull request that is closed or merged. The result is `None` if publishing can go on.
    async fn already_merged(&self, target: &PushTarget, source: &Oid) -> Result<Option<Published>, Problem> {
        let found = self.connection.forge().find_pull(&target.head).await?;
        let Some(found) = found.filter(|pull| pull.state != PullState::Open) else { return Ok(None) };
        if found.state == PullState::Closed {
            return Err(Error::ClosedByHand { url: found.url }.into());
        }
        let is_all_in = self.run.publication.replays().last().is_some_and(|replay| replay.source == *source);
        match self.run.publication.pull().cloned().filter(|_| is_all_in) {
            Some(pull) => Ok(Some(Published { pull, outcome: Outcome::AlreadyMerged, draft_reason: None })),
            None => Err(Problem::refused(format!("{} is merged, and the run has gone on since", found.url))
                .with_remedy("Pull the base, and start a new run for the rest.")),
        }
    }

    /// The base is the branch that is named. Otherwise it is the first that the remote has of these: the pull request's
    /// base, the branch that the run began on, and the default branch.
    async fn find_base(&self, repository: &Repository, named: Option<&str>) -> Result<(String, Oid), Problem> {
        let Self { connection, log, run } = self;
        let earlier = run.publication.pull().filter(|pull| pull.remote == connection.remote_name());
        let first = earlier.map(|pull| &*pull.base).or(run.spec.base.branch.as_deref());
        let usual = first.into_iter().chain([&*repository.default_branch]);
        let names: Vec<&str> = match named {
            Some(name) => vec![name],
            None => usual.filter(|name| *name != log.id().branch()).collect(),
        };
        for name in &names {
            if name.contains([':', '*', '^', '~', '?', '[', '\\', ' ']) || name.is_empty() {
                return Err(Problem::usage(format!("`{name}` cannot be a branch")).with_remedy("Give --base its name."));
            }
            let remote = connection.git_remote(connection.url());
            if let Some(tip) = remote.fetch(name, log.private_ref("remote-base"), &|| log.is_cancelled()).await? {
                return Ok(((*name).to_owned(), tip));
            }
        }
        let branch = names.last().copied().unwrap_or_default().to_owned();
        Err(Error::NoBranch { repo: repository.name.to_string(), branch }.into())
    }

    /// Replays the commits and has them gated, unless an earlier try has done just that.
    async fn replay(
        &self,
        source: Oid,
        remote: RemoteBranches,
        appends: bool,
        gate: impl AsyncFn(&Oid, &Oid) -> Result<GateResult, Problem>,
    ) -> Result<Replay, Problem> {
        let Self { connection, log, run } = self;
        let repo = connection.repo();
        let redactor = connection.redactor();
        let replayer = Replayer { repo: repo.clone(), id: log.id().clone(), run: run.clone(), remote, redactor };
        let replayer = Arc::new(replayer);
        let rebased = blocking({
            let replayer = Arc::clone(&replayer);
            let source = source.clone();
            move || replayer.replay(&source, appends)
        })
        .await?;
        // A verdict that waits for a person may have been lifted since, so only one that passed is reused.
        if let Some(known) = run.publication.replays().last()
            && (&known.source, &known.head, &known.base) == (&source, &rebased.head, &rebased.base)
            && known.verdict >= Verdict::Passed
        {
            return Ok(known.clone());
        }
        blocking({
            let replayer = Arc::clone(&replayer);
            let rebased = rebased.clone();
            move || replayer.check(&rebased)
        })
        .await?;

        repo.set_ref(&log.private_ref("published"), &rebased.head)?;
        log.progress(&format!("gating the run's commits on {} at {}", replayer.remote.base, rebased.base.short()));
        let (judgement, proof_json, note) = match gate(&rebased.base, &repo.tree_of(&rebased.head)?).await? {
            GateResult::Accepted { judgement, proof_json, note } => (judgement, proof_json, note),
            GateResult::Rejected { reason } => {
                return Err(blocking(move || replayer.rejection(&rebased, &reason)).await?);
            }
        };
        if rebased.head != source || repo.note(&rebased.head)?.is_none() {
            repo.annotate(&[&rebased.head], &note)?;
        }
        let replay = Replay {
            source,
            head: rebased.head,
            base: rebased.base,
            is_shared: rebased.is_shared,
            verdict: judgement.verdict(),
            judgement: self.store_judgement(&judgement)?,
            proof: replayer.redactor.is_clean_json(&proof_json).then(|| log.store_proof(&note)).transpose()?,
        };
        log.record(Event::Replayed(replay.clone()))?;
        Ok(replay)
    }

    /// Describes the run's own commits as a replay, for a child whose branch is pushed as it is.
    pub(crate) fn unmoved_replay(&self) -> Result<Replay, Problem> {
        let Self { connection, log, run } = self;
        let repo = connection.repo();
        let head = run.branch_tip();
        let judgement = run.judgement().ok_or_else(|| Problem::fault(format!("{} has not been judged", log.id())))?;
        let note = repo.note(&repo.tree_of(head)?)?;
        let note = note.filter(|note| connection.redactor().is_clean_json(&String::from_utf8_lossy(note)));
        Ok(Replay {
            source: head.clone(),
            head: head.clone(),
            base: run.spec.base.snapshot.clone(),
            is_shared: false,
            verdict: judgement.verdict(),
            judgement: self.store_judgement(judgement)?,
            proof: note.map(|note| log.store_proof(&note)).transpose()?,
        })
    }

    fn store_judgement(&self, judgement: &Judgement) -> Result<BlobId, Problem> {
        self.log.store(&serde_json::to_vec(judgement).map_err(Problem::fault)?)
    }

    /// Returns the address of the repository that has the proof, if the push worked. The commits' own notes go along,
    /// so a commit that went out as it was keeps the proof that its trailer names.
    pub(crate) async fn push_proof(&self, target: &PushTarget, replay: &Replay) -> Result<Option<String>, Problem> {
        let Self { connection, log, .. } = self;
        let repo = connection.repo();
        let Some(proof) = &replay.proof else {
            log.note("the proof was not pushed, because it seems to hold a secret".into())?;
            return Ok(None);
        };
        let mut notes = Vec::new();
        for commit in repo.commits(&replay.base, &replay.head)? {
            if let Some(note) = repo.note(&commit.id)? {
                notes.push((commit.id, note));
            }
        }
        notes.push((repo.tree_of(&replay.head)?, log.blob(proof)?));
        let why = match connection.git_remote(&target.url).push_notes(notes, &|| log.is_cancelled()).await {
            Ok(Pushed::Done) => return Ok(Some(connection.address(&target.head.repo))),
            Ok(Pushed::Moved) => "others kept pushing theirs".to_owned(),
            Ok(Pushed::Declined(said)) => said,
            Err(error) => error.to_string(),
        };
        log.note(format!("the proof was not pushed: {why}"))?;
        Ok(None)
    }

    /// Opens the pull request for commits that are pushed, or brings it up to date.
    pub(crate) async fn propose(
        &self,
        target: PushTarget,
        base: String,
        replay: &Replay,
        proof_at: Option<String>,
    ) -> Result<Published, Problem> {
        let Self { connection, log, run } = self;
        let repo = connection.repo();
        let redactor = connection.redactor();
        let draft_reason = run.reason_for_draft(replay.verdict);
        let judgement: Judgement = serde_json::from_slice(&log.blob(&replay.judgement)?).map_err(Problem::fault)?;
        let mut commits = repo.commits(&replay.base, &replay.head)?;
        commits.retain(|commit| commit.parents.len() == 1);
        let mut log_lines = Vec::new();
        log.visit_events(&mut |event| log_lines.extend(log_line(event)))?;
        let description = Description {
            id: log.id(),
            run: &log.state(),
            replay,
            judgement: &judgement,
            commits: &commits,
            base: &base,
            draft_reason: draft_reason.as_deref(),
            proof_at: proof_at.as_deref(),
            log_lines: &log_lines,
        };
        let title = redactor.redact(&description.title());
        let body = redactor.redact(&description.body(repo)?);
        let issue = run.spec.options.issue.iter().filter(|_| run.spec.lineage.is_none());
        let closes = issue.map(|url| IssueRef::parse(url, None)).collect::<Result<_, _>>()?;
        let comments = risky_hunks(&description, repo)?;

        let proposal = Proposal { head: target.head, base, title, body, draft: draft_reason.is_some(), closes };
        let (found, outcome) = connection.forge().propose(&proposal).await?;
        let pull = PullRequest {
            number: found.number,
            url: found.url,
            remote: connection.remote_name().to_owned(),
            base: proposal.base,
            head: replay.head.clone(),
            draft: proposal.draft,
            verdict: replay.verdict,
        };
        let has_changed = run.publication.pull() != Some(&pull);
        if has_changed {
            log.record(Event::Published(pull.clone()))?;
        }
        self.comment(&pull, comments).await?;
        if has_changed
            && !pull.draft
            && let Err(error) = connection.forge().request_bot_review(pull.number).await
        {
            log.note(format!("the review bot was not asked: {error}"))?;
        }
        Ok(Published { pull, outcome, draft_reason })
    }

    /// The pull request stands without its inline comments, and the next try makes up for them.
    async fn comment(&self, pull: &PullRequest, mut comments: Vec<InlineComment>) -> Result<(), Problem> {
        if comments.is_empty() {
            return Ok(());
        }
        for comment in &mut comments {
            comment.body = self.connection.redactor().redact(&comment.body);
        }
        let review = Review { commit: pull.head.to_string(), summary: String::new(), comments };
        match self.connection.forge().review(pull.number, &review).await {
            Ok(_) => Ok(()),
            Err(error) => self.log.note(format!("the risky hunks were not marked: {error}")),
        }
    }
}
