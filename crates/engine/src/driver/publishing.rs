//! Lends runs to the crate `publish`, which has all the logic of pull requests.

use gate::proof::Proof;
use protocol::{BlobId, Event, Oid, Problem, RunId, Verdict};
use publish::{
    ChildMerge, ForgeConnection, GateResult, Mirror, PublishOptions, Published, Publisher, PullOutcome, RunLog,
};
use schedule::{Batch, Run};

use crate::scratch::judge_in_scratch;
use crate::store::{CommandFilter, Inbox, Journal};
use crate::{jobs, proofs, refs};

pub(super) async fn publish_root(
    journal: &Journal<'_>,
    forge: &ForgeConnection,
    options: PublishOptions<'_>,
) -> Result<Published, Problem> {
    let gate = async |base: &Oid, tree: &Oid| gate_again(journal, base, tree).await;
    Publisher::new(forge, journal).publish(options, gate).await
}

/// Opens a finished child's own pull request, and waits for its checks.
pub(super) async fn publish_node(
    mirror: &Mirror,
    parent: &Journal<'_>,
    child: &Journal<'_>,
) -> Result<PullOutcome, Problem> {
    let Some(pull) = mirror.publish_child(parent, child).await? else { return Ok(PullOutcome::Closed) };
    publish::watch_child_pull(mirror.connection(), child, &pull, || Inbox::of(child).read(CommandFilter::All)).await
}

/// The child that the forge has merged already, just before a crash or at a person's click.
pub(super) async fn merged_on_forge(
    mirror: &Mirror,
    journal: &Journal<'_>,
    run: &Run,
) -> Result<Option<Batch>, Problem> {
    let Some(tip) = mirror.remote_tip(journal).await? else { return Ok(None) };
    Ok(schedule::merge::batch_behind(run, &journal.engine().repo.read_commit(&tip)?.parents))
}

/// Has the forge merge the child's pull request, and gives its commit, which has the files of `gated`.
pub(super) async fn merge_on_forge(
    mirror: &Mirror,
    journal: &Journal<'_>,
    batch: &Batch,
    gated: &Oid,
) -> Result<Oid, Problem> {
    let [(child, result)] = &batch.children[..] else {
        return Err(Problem::fault("a pull request is merged by itself"));
    };
    let pull = journal.engine().replay(&journal.id().child(child))?.publication.pull().cloned();
    let pull = pull.ok_or_else(|| Problem::fault(format!("{child} has no pull request")))?;
    mirror
        .merge_child(journal, &ChildMerge { child, pull: &pull, head: &result.commit, onto: &batch.onto, gated })
        .await
}

/// Judges on the run's own terms: its checks and permissions hold, and what a person accepted stays accepted.
async fn gate_again(journal: &Journal<'_>, base: &Oid, tree: &Oid) -> Result<GateResult, Problem> {
    let engine = journal.engine();
    let run = journal.run().clone();
    let policy = jobs::policy_of_run(&run, engine.person());
    let options = policy.options.clone();
    let goal = policy.goal.clone();
    let project = engine.project(base, &options, Some(run.grants.clone()))?;
    let (judgement, evidence) = Box::pin(judge_in_scratch(engine, &project, tree, policy)).await?;
    if judgement.verdict() == Verdict::Rejected {
        return Ok(GateResult::Rejected { reason: judgement.reason() });
    }
    let approvers = run.steps.iter().filter_map(|step| step.checkpoint.as_ref()?.approved_by.as_ref());
    let approver =
        run.final_gate.check().into_iter().filter_map(|whole| whole.approved_by.as_ref()).chain(approvers).next();
    let approved_by = approver.filter(|_| run.reason_for_draft(judgement.verdict()).is_none()).cloned();
    let draft = proofs::draft(engine, base, options, judgement.clone(), evidence)?;
    let proof = Proof { run: Some(journal.id().clone()), goal, approved_by, ..draft };
    let proof_json = serde_json::to_string_pretty(&proof).map_err(Problem::fault)?;
    let note = proofs::seal(engine, tree, proof)?.note;
    Ok(GateResult::Accepted { judgement: Box::new(judgement), proof_json, note })
}

impl RunLog for Journal<'_> {
    fn id(&self) -> &RunId {
        Journal::id(self)
    }

    fn state(&self) -> Run {
        self.run().clone()
    }

    fn visit_events(&self, visit: &mut dyn FnMut(&Event)) -> Result<(), Problem> {
        let mut seq = 0;
        loop {
            let records = self.engine().ledger().events_after(self.id(), seq)?;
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
        self.engine().observer.step(text);
    }

    fn blob(&self, id: &BlobId) -> Result<Vec<u8>, Problem> {
        self.engine().blob(id)
    }

    fn store(&self, bytes: &[u8]) -> Result<BlobId, Problem> {
        self.engine().put(bytes)
    }

    fn store_proof(&self, note: &[u8]) -> Result<BlobId, Problem> {
        Ok(self.engine().ledger().put(note)?)
    }

    fn is_cancelled(&self) -> bool {
        Inbox::of(self.root()).has_cancel()
    }

    fn private_ref(&self, name: &str) -> String {
        refs::private_refs(self.id()) + name
    }

    fn merge_ref(&self, commit: &Oid) -> String {
        refs::merge_ref(self.id(), commit)
    }
}
