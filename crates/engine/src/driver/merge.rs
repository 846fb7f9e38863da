//! Merges finished children. The merged tree goes through the gate before any branch moves.

use agent::Halt;
use gate::proof::Proof;
use protocol::text::{headline, inert, some_of};
use protocol::{Event, Oid, Options, Problem};
use repo::{Combined, Repo};
use schedule::merge::MergeFailure;
use schedule::{Batch, Child, Job, MergeTrial, Run};

use super::publishing;
use super::runner::JobRunner;
use crate::jobs::StepCache;
use crate::proofs::{self, Sealed};
use crate::refs;
use crate::store::{Journal, LocalStore, RunStore};
use crate::sync::blocking;
use crate::telemetry::Telemetry;

/// A batch, merged without the gate.
struct TrialMerge {
    /// The children that are in `files`.
    batch: Batch,
    files: Oid,
    conflicts: Vec<String>,
}

pub(super) async fn merge(
    runner: JobRunner<'_>,
    store: &LocalStore<'_>,
    telemetry: &Telemetry,
    mut batch: Batch,
) -> Result<(), Halt> {
    let journal = store.journal();
    let run = journal.run().clone();
    let repo = &journal.engine().repo;
    let mirror = runner.resources.mirror_of(journal.engine(), &run).await?;
    if let Some(mirror) = mirror {
        batch = publishing::merged_on_forge(mirror, journal, &run).await?.unwrap_or(batch);
    }
    let gated = match already_gated(repo, &batch)? {
        Some(commit) => commit,
        None => {
            let repo = repo.clone();
            let trial = blocking(move || try_merge(&repo, batch)).await?;
            let Some(commit) = gate(runner, store, telemetry, &run, &trial).await? else { return Ok(()) };
            batch = trial.batch;
            commit
        }
    };
    if !is_still_wanted(journal, &batch) {
        return Ok(());
    }
    let commit = match mirror {
        Some(mirror) => Box::pin(publishing::merge_on_forge(mirror, journal, &batch, &gated)).await?,
        None => gated,
    };
    Ok(land(journal, &batch, &commit)?)
}

/// The commit of a lone child whose own gate has judged these very files, by all the same checks.
fn already_gated(repo: &Repo, batch: &Batch) -> Result<Option<Oid>, Problem> {
    let [(_, only)] = &batch.children[..] else { return Ok(None) };
    let has_all_checks = batch.checks.iter().all(|check| only.checks.contains(check));
    let is_gated = has_all_checks && repo.is_ancestor(&batch.onto, &only.commit)?;
    Ok(is_gated.then(|| only.commit.clone()))
}

/// A child that conflicts with another of the batch is left for the next, when it is known which of them is merged.
fn try_merge(repo: &Repo, mut batch: Batch) -> Result<TrialMerge, Problem> {
    let mut files = batch.onto.clone();
    for (name, result) in std::mem::take(&mut batch.children) {
        let Combined { tree, conflicts } = repo.combine(&files, &result.commit)?;
        if conflicts.is_empty() || batch.children.is_empty() {
            files = repo.commit_on(&tree, &[&result.commit, &files], &format!("Trial merge of {name}"))?;
            batch.children.push((name, result));
            if !conflicts.is_empty() {
                return Ok(TrialMerge { batch, files, conflicts });
            }
        }
    }
    Ok(TrialMerge { batch, files, conflicts: Vec::new() })
}

/// Gives the merge commit, with its proof, if the merged files pass. If they do not, the children are sent back.
async fn gate(
    runner: JobRunner<'_>,
    store: &LocalStore<'_>,
    telemetry: &Telemetry,
    run: &Run,
    TrialMerge { batch, files, conflicts }: &TrialMerge,
) -> Result<Option<Oid>, Halt> {
    let journal = store.journal();
    if !conflicts.is_empty() {
        refuse(journal, batch, files, MergeFailure::Conflicts(conflicts))?;
        return Ok(None);
    }
    let engine = journal.engine();
    let tree = engine.repo.tree_of(files).map_err(Problem::from)?;
    let commitments = batch.commitments();
    let options = Options { must_pass: commitments.tests(), ..options_of(run, batch) };
    let job = Job::VerifyMerge(Box::new(MergeTrial {
        onto: batch.onto.clone(),
        files: files.clone(),
        tree: tree.clone(),
        options: options.clone(),
        commitments,
        due: batch.required_verdict(),
    }));
    let judged = |mut events: Vec<Event>| match events.pop() {
        Some(Event::RunJudged { judgement, evidence, .. }) => Ok((*judgement, evidence)),
        _ => Err(Problem::fault("the merge was not judged")),
    };
    let (judgement, evidence) = runner.run(store, &StepCache::default(), telemetry, &job, judged).await?;
    let Some(evidence) = evidence else {
        refuse(journal, batch, files, MergeFailure::Refused(&judgement))?;
        return Ok(None);
    };
    let proof = proofs::draft(engine, &batch.onto, options, judgement, engine.json(&evidence)?)?;
    Ok(Some(commit(journal, run, batch, &tree, Proof { run: Some(store.id().clone()), ..proof })?))
}

/// What looks at the changed lines alone has been done for each child.
fn options_of(run: &Run, batch: &Batch) -> Options {
    let of_children = batch.children.iter().flat_map(|(_, result)| &result.checks);
    let more_checks = batch.checks.iter().chain(of_children).cloned().collect();
    Options { more_checks, coverage: Some(false), mutate: false, ..run.spec.options.clone() }
}

/// A person may have cancelled a child while the batch was being merged.
fn is_still_wanted(journal: &Journal<'_>, batch: &Batch) -> bool {
    let run = journal.run();
    batch.children.iter().all(|(name, _)| run.child(name).is_some_and(Child::is_busy))
}

/// Splits a batch that fails, or sends its one child back.
fn refuse(journal: &Journal<'_>, batch: &Batch, files: &Oid, failure: MergeFailure<'_>) -> Result<(), Problem> {
    if !is_still_wanted(journal, batch) {
        return Ok(());
    }
    let mut children: Vec<String> = batch.children.iter().map(|(name, _)| name.clone()).collect();
    if let (MergeFailure::Refused(judgement), 2..) = (failure, children.len()) {
        return journal.record(Event::BatchFailed { children, reason: judgement.reason() });
    }
    journal.engine().repo.set_ref(&format!("{}refused-{files}", refs::private_refs(journal.id())), files)?;
    let rework = schedule::merge::rework(&journal.run(), batch, files.clone(), failure);
    let (child, rework) = children.pop().zip(rework).ok_or_else(|| Problem::fault("the batch is empty"))?;
    journal.record(Event::MergeRefused { child, rework: Box::new(rework) })
}

fn commit(journal: &Journal<'_>, run: &Run, batch: &Batch, tree: &Oid, proof: Proof) -> Result<Oid, Problem> {
    let repo = &journal.engine().repo;
    let verdict = proof.verdict;
    let Sealed { note, digest, .. } = proofs::seal(journal.engine(), tree, proof)?;
    let names: Vec<&String> = batch.children.iter().map(|(name, _)| name).collect();
    let goal = |name: &&String| Some(format!("- {name}: {}", headline(&run.child(name)?.assignment.goal.text, 200)));
    let message = format!(
        "{}\n\n{}\n\nDevagent-Run: {}\nDevagent-Verdict: {verdict}\nDevagent-Proof: {digest}",
        headline(&format!("Merge {}", some_of(&names, 4)), 72),
        names.iter().filter_map(goal).collect::<Vec<_>>().join("\n"),
        journal.id()
    );
    let mut parents = vec![&batch.onto];
    parents.extend(batch.children.iter().map(|(_, result)| &result.commit));
    let commit = repo.commit_on(tree, &parents, &inert(&message))?;
    repo.annotate(&[&commit, tree], &note)?;
    Ok(commit)
}

fn land(journal: &Journal<'_>, batch: &Batch, commit: &Oid) -> Result<(), Problem> {
    let repo = &journal.engine().repo;
    repo.set_ref(&refs::merge_ref(journal.id(), commit), commit)?;
    if batch.is_for_branch {
        refs::move_branch(repo, journal.id(), &journal.run(), commit)?;
    }
    let merged = batch.children.iter().map(|(child, _)| Event::Merged { child: child.clone(), commit: commit.clone() });
    journal.record_all(merged.collect())
}
