//! Lends runs to the crate `publish`, which has all the logic of pull requests.

use gate::proof::Proof;
use protocol::{BlobId, Event, Oid, Options, Problem, RunId, Verdict};
use publish::{
    ChildMerge, ForgeConfig, ForgeConnection, GateResult, IssueGoal, Mirror, PublishOptions, Published, Publisher,
    PullOutcome, RunLog, WatchedRun,
};
use repo::Snapshot;
use schedule::{Batch, Run};

use crate::inbox::Mail;
use crate::journal::Journal;
use crate::runs::{Engine, private_refs};

impl RunLog for Journal<'_> {
    fn id(&self) -> &RunId {
        &self.id
    }

    fn state(&self) -> Run {
        self.run().clone()
    }

    fn visit_events(&self, visit: &mut dyn FnMut(&Event)) -> Result<(), Problem> {
        let mut seq = 0;
        loop {
            let records = self.engine.ledger().events_after(&self.id, seq)?;
            let Some(last) = records.last() else { return Ok(()) };
            seq = last.seq;
            for record in &records {
                visit(&record.event);
            }
        }
    }

    fn record(&self, event: Event) -> Result<(), Problem> {
        Journal::record(self, event)
    }

    fn note(&self, text: String) -> Result<(), Problem> {
        Journal::note(self, text)
    }

    fn progress(&self, text: &str) {
        self.engine.observer.step(text);
    }

    fn blob(&self, id: &BlobId) -> Result<Vec<u8>, Problem> {
        self.engine.blob(id)
    }

    fn store(&self, bytes: &[u8]) -> Result<BlobId, Problem> {
        self.engine.put(bytes)
    }

    fn store_proof(&self, note: &[u8]) -> Result<BlobId, Problem> {
        Ok(self.engine.ledger().put(note)?)
    }

    fn is_cancelled(&self) -> bool {
        self.root().is_cancelled()
    }

    fn private_ref(&self, name: &str) -> String {
        private_refs(&self.id) + name
    }

    fn merge_ref(&self, commit: &Oid) -> String {
        Journal::merge_ref(self, commit)
    }
}

/// A run whose pull request is watched while nobody drives it.
pub struct IdleRun<'a> {
    pub engine: &'a Engine,
    pub id: &'a RunId,
}

impl<'a> WatchedRun for IdleRun<'a> {
    type Driver = Box<Journal<'a>>;

    fn state(&self) -> Result<(Run, u64), Problem> {
        let seq = self.engine.last_seq(self.id)?;
        Ok((self.engine.replay(self.id)?, seq))
    }

    fn is_driven(&self) -> bool {
        self.engine.is_driven(self.id)
    }

    fn take(&self) -> Result<Self::Driver, Problem> {
        self.engine.take(self.id).map(Box::new)
    }

    fn take_with(&self, event: Event, seq: u64) -> Result<Option<Self::Driver>, Problem> {
        let journal = self.take()?;
        if self.engine.last_seq(self.id)? != seq {
            return Ok(None);
        }
        journal.record(event)?;
        Ok(Some(journal))
    }

    fn progress(&self, text: &str) {
        self.engine.observer.step(text);
    }
}

impl Engine {
    fn forge_config(&self) -> ForgeConfig<'_> {
        ForgeConfig { repo: &self.repo, env: &self.env, settings: &self.forge }
    }

    /// Connects to the forge of that remote, or of the usual one.
    pub async fn connect_forge(&self, remote: Option<&str>) -> Result<ForgeConnection, Problem> {
        ForgeConnection::open(self.forge_config(), remote).await
    }

    pub async fn read_issue(&self, name: &str) -> Result<IssueGoal, Problem> {
        publish::read_issue(self.forge_config(), name, |comments| self.put_json(comments)).await
    }

    pub(crate) async fn refuse_private_base(
        &self,
        id: &RunId,
        snapshot: &Snapshot,
        options: &Options,
    ) -> Result<(), Problem> {
        Mirror::refuse_private_base(self.forge_config(), &private_refs(id), snapshot, options).await
    }
}

impl Journal<'_> {
    pub async fn publish(
        &self,
        connection: &ForgeConnection,
        options: PublishOptions<'_>,
    ) -> Result<Published, Problem> {
        let gate = async |base: &Oid, tree: &Oid| self.gate_again(base, tree).await;
        Box::pin(Publisher::new(connection, self).publish(options, gate)).await
    }

    /// Judges on the run's own terms: its checks and permissions hold, and what a person accepted stays accepted.
    async fn gate_again(&self, base: &Oid, tree: &Oid) -> Result<GateResult, Problem> {
        let engine = self.engine;
        let run = self.run().clone();
        let terms = crate::jobs::terms_of_whole(&run, engine.person());
        let options = terms.options.clone();
        let goal = terms.goal.clone();
        let site = engine.site(base, &options, Some(run.grants.clone()))?;
        let (judgement, evidence) = Box::pin(engine.judge_at(&site, tree, terms)).await?;
        if judgement.verdict() == Verdict::Rejected {
            return Ok(GateResult::Rejected { reason: judgement.reason() });
        }
        let approvers = run.steps.iter().filter_map(|step| step.checkpoint.as_ref()?.approved_by.as_ref());
        let approver = run.whole.iter().filter_map(|whole| whole.approved_by.as_ref()).chain(approvers).next();
        let approved_by = approver.filter(|_| run.reason_for_draft(judgement.verdict()).is_none()).cloned();
        let draft = engine.draft(base, options, judgement.clone(), evidence)?;
        let proof = Proof { run: Some(self.id.clone()), goal, approved_by, ..draft };
        let proof_json = serde_json::to_string_pretty(&proof).map_err(Problem::fault)?;
        Ok(GateResult::Accepted { judgement: Box::new(judgement), proof_json, note: engine.seal(tree, proof)?.note })
    }

    /// Takes the commands that came while the stopped run was being published. Says whether it is to be driven again.
    pub fn read_late_mail(&self) -> Result<bool, Problem> {
        let stop = self.run().stop.clone();
        self.read_inbox(Mail::All)?;
        Ok(self.run().stop != stop)
    }

    /// Gives the feedback's step up if its builder found nothing to change, and says whether it did.
    pub fn decline_feedback(&self) -> Result<bool, Problem> {
        let Some(reason) = self.run().reason_to_decline().map(str::to_owned) else { return Ok(false) };
        self.record(Event::FeedbackDeclined { reason }).map(|()| true)
    }

    pub async fn file_issues(&self) -> Result<(), Problem> {
        publish::file_issues(self.engine.forge_config(), self).await
    }

    /// A run has a mirror only under `--pr-per-step`.
    pub(crate) async fn mirror(&self) -> Result<Option<&Mirror>, Problem> {
        if !self.run().spec.options.pr_per_step {
            return Ok(None);
        }
        self.commons.mirror.get_or_try_init(|| Box::pin(Mirror::open(self.engine.forge_config()))).await.map(Some)
    }

    /// Opens this child's pull request, and waits for its checks.
    pub(crate) async fn offer(&self, parent: &Journal<'_>, mirror: &Mirror) -> Result<PullOutcome, Problem> {
        let Some(pull) = Box::pin(mirror.publish_child(parent, self)).await? else { return Ok(PullOutcome::Closed) };
        publish::watch_child_pull(mirror.connection(), self, &pull, || self.read_inbox(Mail::All)).await
    }

    pub(crate) async fn merge_on_forge(&self, mirror: &Mirror, batch: &Batch, gated: &Oid) -> Result<Oid, Problem> {
        let [(child, result)] = &batch.children[..] else {
            return Err(Problem::fault("a pull request is merged by itself"));
        };
        let pull = self.engine.replay(&self.id.child(child))?.publication.pull;
        let pull = pull.ok_or_else(|| Problem::fault(format!("{child} has no pull request")))?;
        mirror
            .merge_child(self, &ChildMerge { child, pull: &pull, head: &result.commit, onto: &batch.onto, gated })
            .await
    }
}
