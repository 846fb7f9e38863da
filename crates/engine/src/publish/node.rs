//! A finished child's own pull request: it is opened against its parent's branch, and what CI and reviewers find is mended.

use std::time::Instant;

use forge::{CiState, PullState};
use protocol::text::count;
use protocol::{Event, Oid, Problem, PullRequest, Replay, Stop, StopReason};
use schedule::Run;

use super::mirror::Mirror;
use crate::inbox::Mail;
use crate::journal::Journal;

/// A bot may find something in every fix.
const MOST_FIXES: usize = 5;

/// How a child's pull request has fared.
pub(crate) enum PullOutcome {
    /// Nothing stands in the way of that commit.
    Clear(Oid),
    /// The child has more to build.
    Work,
    /// A person has closed it.
    Closed,
    Stuck(Stop),
}

impl Journal<'_> {
    /// Safe to repeat, at whatever point the last try ended.
    pub(crate) async fn offer(&self, parent: &Journal<'_>, mirror: &Mirror) -> Result<PullOutcome, Problem> {
        let run = self.run().clone();
        let link = &mirror.link;
        if let Some(found) = link.forge.find_pull(&mirror.outlet(&self.id).head).await? {
            match found.state {
                PullState::Closed => return Ok(PullOutcome::Closed),
                PullState::Merged { .. } if found.head_commit != run.branch_tip().as_str() => {
                    return Err(Problem::refused(format!("{} is merged, and its step has gone on since", found.url))
                        .with_remedy("`devagent cancel NAME` gives that node up."));
                }
                _ => {}
            }
        }
        let pull = self.open_against(parent, mirror, &run).await?;
        self.answer_feedback(link, &pull).await?;
        let since = Instant::now();
        loop {
            match link.forge.pull(pull.number).await?.state {
                PullState::Closed => return Ok(PullOutcome::Closed),
                PullState::Merged { .. } => return Ok(PullOutcome::Clear(pull.head)),
                PullState::Open => {}
            }
            if let Some(ci) = link.outcome(pull.number, pull.head.as_str(), since.elapsed()).await? {
                let stuck = |why: String| Ok(PullOutcome::Stuck(Stop::new(StopReason::Stuck, why)));
                return match (link.findings(&run, &pull, Some(&ci)).await?.0, ci.state()) {
                    (Some(_), _) if run.publication.fixes() >= MOST_FIXES => {
                        stuck(format!("after {} of fixes, {} still has findings", count(MOST_FIXES, "round"), pull.url))
                    }
                    (Some(feedback), _) => self.record(Event::FeedbackTaken(feedback)).map(|()| PullOutcome::Work),
                    (None, CiState::Failed) => stuck(format!("CI fails on {}, and no fix was made for that", pull.url)),
                    (None, CiState::Pending) => stuck(format!("CI has not finished on {}", pull.url)),
                    (None, CiState::Passed | CiState::Absent) => Ok(PullOutcome::Clear(pull.head)),
                };
            }
            tokio::time::sleep(link.poll).await;
            self.read_inbox(Mail::All)?;
            if !self.run().is_achieved() {
                return Ok(PullOutcome::Work);
            }
        }
    }

    async fn open_against(&self, parent: &Journal<'_>, mirror: &Mirror, run: &Run) -> Result<PullRequest, Problem> {
        let engine = self.engine;
        let repo = &self.engine.repo;
        let link = &mirror.link;
        let base = run.spec.base.snapshot.clone();
        let head = run.branch_tip().clone();
        match parent.remote_tip(mirror)? {
            Some(tip) if repo.is_ancestor(&base, &tip)? => {}
            tip => parent.push_as_is(mirror, tip.as_ref(), &base)?,
        }
        self.push_as_is(mirror, self.remote_tip(mirror)?.as_ref(), &head)?;

        let judgement = run.judgement().ok_or_else(|| Problem::fault(format!("{} has not been judged", self.id)))?;
        let is_clean =
            |note: &Vec<u8>| link.secret_lines(&String::from_utf8_lossy(note).replace("\\n", "\n")).is_empty();
        let note = repo.note(&repo.tree_of(&head)?)?.filter(is_clean);
        let proof = note.map(|note| engine.ledger().put(&note)).transpose()?;
        let verdict = judgement.verdict();
        let judgement = engine.put_json(judgement)?;
        let replay = Replay { source: head.clone(), head, base, is_shared: false, verdict, judgement, proof };
        let outlet = mirror.outlet(&self.id);
        let has_proof = self.push_proof(link, &outlet, &replay)?;
        Ok(self.propose(run, link, outlet, parent.id.branch(), &replay, has_proof).await?.pull)
    }
}
