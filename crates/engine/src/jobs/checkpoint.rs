//! Puts a step that has passed on the run's branch: one commit, with its proof.

use gate::proof::Proof;
use protocol::text::inert;
use protocol::{BlobId, Event, Judgement, Oid, Problem, Report, RunId, Verdict};
use repo::Repo;
use schedule::Run;

use super::context::JobContext;
use super::remember;
use super::scope::Scope;
use crate::proofs::{self, Sealed};
use crate::refs;
use crate::task::Task;

pub(super) async fn checkpoint(context: &JobContext<'_>, task: Task<'_>) -> Result<Event, Problem> {
    let Task { run, step, work, .. } = task;
    let JobContext { engine, store, .. } = *context;
    let repo = &engine.repo;
    let passed = work
        .approvable()
        .and_then(|sprint| Some((sprint, sprint.outcome.as_ref()?, sprint.judgement.as_ref()?, sprint.report()?)));
    let (sprint, outcome, judgement, report) =
        passed.ok_or_else(|| Problem::fault("the step has no change that holds"))?;
    let tree = repo.tree_of(&outcome.candidate)?;
    let base = if step.rework.is_some() { &run.spec.base.snapshot } else { run.branch_tip() };
    let proof = draft_proof(context, Scope::Step(task), base, judgement, sprint.evidence.as_ref())?;
    let Sealed { note, digest, warning } =
        proofs::seal(engine, &tree, Proof { approved_by: work.approved_by.clone(), ..proof })?;
    let trailers = trailers(store.id(), task, judgement.verdict(), digest);
    let mut message = message(task, &outcome.baton.commit_suggestion, report, &trailers);
    if let Some(mirror) = context.resources.mirror_of(engine, run).await? {
        message = mirror.connection().redactor().commit_message(&message);
    }
    let commit = repo.commit_on(&tree, &parents(repo, task, &outcome.candidate)?, &message)?;
    repo.annotate(&[&commit, &tree], &note)?;
    if let Some(warning) = warning {
        store.note(warning)?;
    }
    refs::move_branch(repo, store.id(), run, &commit)?;
    remember::step(context, task, sprint, &commit).await?;
    Ok(Event::Checkpointed { step: schedule::number(task.index), name: step.name.clone(), commit })
}

/// The last commit keeps its step's proof, and its tree gets the proof of the whole run.
pub(super) fn prove_run(context: &JobContext<'_>, run: &Run, tip: &Oid) -> Result<Event, Problem> {
    let repo = &context.engine.repo;
    let check = run.final_gate.check().ok_or_else(|| Problem::fault("the run has not been judged"))?;
    let base = &run.spec.base.snapshot;
    let proof = draft_proof(context, Scope::Run(run), base, &check.judgement, check.evidence.as_ref())?;
    let approver_of_step = || run.steps.iter().find_map(|step| step.checkpoint.as_ref()?.approved_by.clone());
    let approved_by = check.approved_by.clone().or_else(approver_of_step);
    let tree = repo.tree_of(tip)?;
    let sealed = proofs::seal(context.engine, &tree, Proof { approved_by, ..proof })?;
    repo.annotate(&[&tree], &sealed.note)?;
    Ok(Event::RunProven { digest: sealed.digest })
}

fn draft_proof(
    context: &JobContext<'_>,
    scope: Scope<'_>,
    base: &Oid,
    judgement: &Judgement,
    evidence: Option<&BlobId>,
) -> Result<Proof, Problem> {
    let evidence = evidence.map(|blob| context.store.json(blob)).transpose()?.unwrap_or_default();
    let options = scope.policy(context.store.person(), false).options;
    let draft = proofs::draft(context.engine, base, options, judgement.clone(), evidence)?;
    Ok(Proof { run: Some(context.store.id().clone()), goal: Some(scope.goal()), ..draft })
}

/// The helpers' commits, and those of the branch that the step was reworked on, are part of its history.
fn parents<'a>(repo: &Repo, Task { run, step, work, .. }: Task<'a>, candidate: &Oid) -> Result<Vec<&'a Oid>, Problem> {
    let tip = run.branch_tip();
    let mut parents = vec![tip];
    if let Some(helpers_commit) = &work.merged_helpers
        && repo.is_ancestor(helpers_commit, candidate)?
        && repo.is_ancestor(tip, helpers_commit)?
    {
        parents.push(helpers_commit);
    }
    let snapshot = &run.spec.base.snapshot;
    if step.rework.is_some() && !repo.is_ancestor(snapshot, tip)? {
        parents.push(snapshot);
    }
    Ok(parents)
}

fn trailers(id: &RunId, Task { run, step, work, .. }: Task<'_>, verdict: Verdict, digest: String) -> String {
    let trailers = [
        ("Run", Some(id.to_string())),
        ("Step", (run.steps.len() > 1).then(|| step.name.clone())),
        ("Verdict", Some(verdict.to_string())),
        ("Approved-By", work.approved_by.clone()),
        ("Proof", Some(digest)),
    ];
    let lines = trailers.into_iter().filter_map(|(key, value)| Some(format!("Devagent-{key}: {}", value?)));
    lines.collect::<Vec<_>>().join("\n")
}

fn message(task: Task<'_>, subject: &str, report: &Report, trailers: &str) -> String {
    let goal = format!("Goal: {}", task.step.goal.text);
    let risks = if report.risks.is_empty() { String::new() } else { format!("Risks: {}", report.risks) };
    let mut paragraphs = vec![subject, &goal, &report.rationale, &risks, trailers];
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    inert(&paragraphs.join("\n\n"))
}
