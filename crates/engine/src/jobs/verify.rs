//! The gate's jobs: the checks on a base, and the verdict on a candidate, on a whole run or on a merge.

use gate::{Gate, GateError, GatePolicy, Thoroughness};
use protocol::text::{headline, some_of};
use protocol::{BlobId, Event, Failure, FailureKind, Judgement, MissingSetUp, Oid, Problem, Survey, Verdict};
use repo::Repo;
use schedule::{MergeTrial, Run};

use super::context::JobContext;
use super::scope::Scope;
use crate::sync::blocking;
use crate::task::Task;

pub(super) async fn survey(context: &JobContext<'_>, task: Task<'_>) -> Result<Event, Problem> {
    let resources = context.resources;
    // Once a survey is shared, the others are quick, and need not take turns.
    let _turn = Some(resources.survey_turn().await).filter(|_| !resources.is_survey_shared());
    let mut workspaces = context.workspaces(Scope::Step(task)).await?;
    let survey = match Box::pin(workspaces.gate.survey_for_builder()).await {
        Err(GateError::NoSetUp { cause, .. }) if task.run.may_lack_checks() => {
            Survey { output: cause, ..Survey::default() }
        }
        Err(GateError::NoSetUp { cause, remedy }) if task.run.spec.options.set_up.is_none() => {
            return Ok(Event::SetUpMissing(MissingSetUp { cause, remedy }));
        }
        survey => survey?,
    };
    if resources.claim_shared_survey(task.run.spec.lineage.is_some() || task.run.may_lead(task.index)) {
        workspaces.gate.share_survey();
    }
    Ok(Event::Surveyed(survey))
}

pub(super) async fn verify(
    context: &JobContext<'_>,
    task: Task<'_>,
    sprint: u32,
    candidate: &Oid,
) -> Result<Event, Problem> {
    let (judgement, evidence) = match failure_without_checks(&context.engine.repo, task, candidate)? {
        Some(failure) => (Box::new(Judgement { failures: vec![failure], ..Judgement::default() }), None),
        None => {
            let mut workspaces = context.workspaces(Scope::Step(task)).await?;
            judge(context, &mut workspaces.gate, candidate, |verdict| verdict > Verdict::Rejected).await?
        }
    };
    Ok(Event::Judged { sprint, verdict: judgement.verdict(), judgement, evidence })
}

pub(super) async fn verify_run(context: &JobContext<'_>, run: &Run, tip: &Oid) -> Result<Event, Problem> {
    let mut workspaces = context.workspaces(Scope::Run(run)).await?;
    let (mut judgement, evidence) =
        judge(context, &mut workspaces.gate, tip, |verdict| verdict > Verdict::Rejected).await?;
    if let Some(failure) = judgement.failures.first_mut().filter(|_| run.final_gate.follows_selection()) {
        let (steps, commits): (Vec<_>, Vec<_>) =
            run.steps.settled_steps().filter_map(|step| Some((step, step.tip()?))).unzip();
        if let Some(at) = Box::pin(workspaces.gate.first_to_fail(failure, &commits)).await? {
            let step = steps[at];
            let blame = format!("It began to fail with step {}: {}\n", step.name, headline(&step.goal.text, 200));
            failure.output.insert_str(0, &blame);
        }
    }
    Ok(Event::RunJudged { verdict: judgement.verdict(), judgement, evidence })
}

/// The event goes to the merge that asked for it, and is not stored. It has evidence only if the merged files pass.
pub(super) async fn verify_merge(context: &JobContext<'_>, run: &Run, trial: &MergeTrial) -> Result<Event, Problem> {
    let project = context.project(run, &trial.onto).await?;
    let policy = GatePolicy {
        goal: None,
        options: trial.options.clone(),
        commitments: trial.commitments.clone(),
        person: context.store.person(),
        recall: true,
        may_select: false,
    };
    let lease = context.resources.worktrees().lease();
    // The tuple drops the gate before the lease, so that nothing runs in the folder once that is free.
    let mut leased_gate = blocking(move || -> Result<_, Problem> {
        let mut gate = Gate::open(&project, &lease.folder().join("gate"), policy)?;
        gate.check_out_base()?;
        Ok((gate, lease))
    })
    .await?;
    let gate = &mut leased_gate.0;
    context.show_progress_of(gate);
    let (judgement, evidence) = judge(context, gate, &trial.files, |verdict| verdict >= trial.due).await?;
    gate.rest().await;
    context.telemetry.checks(gate.take_timings());
    Ok(Event::RunJudged { verdict: judgement.verdict(), judgement, evidence })
}

/// Gives the judgement, and its stored evidence if the verdict is one that may get a proof.
async fn judge(
    context: &JobContext<'_>,
    gate: &mut Gate,
    candidate: &Oid,
    may_get_proof: impl FnOnce(Verdict) -> bool,
) -> Result<(Box<Judgement>, Option<BlobId>), Problem> {
    let judgement = Box::pin(gate.judge(candidate, Thoroughness::Full)).await?;
    let mut evidence = None;
    if may_get_proof(judgement.verdict()) {
        evidence = Some(context.store.put_json(&gate.evidence().await?)?);
    }
    Ok((Box::new(judgement), evidence))
}

/// What no check would find: a rework that changes nothing, or conflict markers.
fn failure_without_checks(repo: &Repo, task: Task<'_>, candidate: &Oid) -> Result<Option<Failure>, Problem> {
    let Task { step, work, .. } = task;
    // The gate compares a change that came back with the snapshot, and so would take the earlier steps' for new.
    let is_as_returned = step.rework.as_ref().is_some_and(|rework| rework.files == work.base);
    if is_as_returned && repo.tree_of(candidate)? == repo.tree_of(&work.base)? {
        return Ok(Some(Failure::new(FailureKind::NoChange, "", "")));
    }
    let marked = if work.conflicts.is_empty() { Vec::new() } else { repo.with_markers(candidate, &work.conflicts)? };
    Ok((!marked.is_empty()).then(|| Failure::new(FailureKind::Conflict, "", some_of(&marked, 20))))
}
