//! The events that a person causes: resuming, answering, approving, rewinding and applying.

use protocol::{Actor, Adjustment, Cause, Grant, ModelChoice, Permission, Pool, Role, Stop, StopReason, Target, Usd};

use super::{children, dismiss_children, preparation, revision, set_up, step};
use crate::misfit::Misfit;
use crate::state::{Run, Stage, number};
use crate::{answers, commitments};

/// A run that was not stopped can be resumed too, after its driver was killed. After that or a fault, the steps that were
/// waiting for a person still are.
pub(super) fn resume(
    run: &mut Run,
    model: Option<&ModelChoice>,
    max_tokens: Option<u64>,
    max_cost: Option<Usd>,
    allow: &[Permission],
) {
    let options = &mut run.spec.options;
    options.max_cost = max_cost.or(options.max_cost);
    options.max_tokens = max_tokens.or(options.max_tokens);
    if let Some(model) = model {
        run.spec.model = model.clone();
    }
    run.grants.allow(allow);

    let reason = run.stop.take().map(|stop| stop.reason);
    if reason == Some(StopReason::Fault) {
        set_up::forget_failed_search(run);
    }
    let has_new_grants = !allow.is_empty();
    let was_stuck = matches!(reason, Some(StopReason::Blocked | StopReason::Stuck));
    let was_asking = was_stuck || reason == Some(StopReason::NeedsPermission);
    run.children.resume(was_asking || reason == Some(StopReason::NeedsApproval), has_new_grants);
    let questions: Vec<(usize, Cause)> = run.questions().map(|(step, question)| (step, question.cause)).collect();
    for (step, cause) in questions {
        if cause == Cause::Permission && (was_asking || has_new_grants) {
            close_permission_question(run, step);
        } else if was_stuck && let Some(work) = &mut run.steps.step_mut(step).work {
            work.begin_round();
        }
    }
}

pub(super) fn adjust(run: &mut Run, adjustment: &Adjustment) {
    let Adjustment { models, stronger_model, sprint_seconds, accept, no_review, yes, jobs, max_agents, chosen_by_flag } =
        adjustment.clone();
    run.spec.models.extend(models);
    if stronger_model.is_some() {
        run.spec.stronger_model = stronger_model;
    }
    let options = &mut run.spec.options;
    if let Some(terms) = &mut options.chosen_by_flag {
        terms.extend(chosen_by_flag);
    }
    options.sprint_seconds = sprint_seconds.or(options.sprint_seconds);
    options.accept = accept.or(options.accept);
    options.no_review |= no_review;
    options.yes |= yes;
    options.jobs = jobs.or(options.jobs);
    options.max_agents = max_agents.or(options.max_agents);
}

pub(super) fn move_to_pool(run: &mut Run, pool: Option<&Pool>) {
    let was_asking = run.pending.asks(Cause::Upload);
    run.pooling.move_to(pool, was_asking);
    if was_asking {
        run.pending.close_question();
        run.stop.take_if(|stop| stop.reason == StopReason::NeedsAnswer);
    }
}

/// Answers the question about the run as a whole, or comments on its spec or its plan.
pub(super) fn answer_run(run: &mut Run, text: &str, by: &Actor) {
    let proposed_set_up = set_up::open_proposal(run);
    let question = run.pending.close_question();
    run.stop = None;
    if let Some(proposal) = proposed_set_up {
        return set_up::answer(run, &proposal, text);
    }
    run.agent_round += 1;
    if run.preparation.stage != Stage::Build {
        run.preparation.answer(question, text, by);
    } else if let Some(declined) = run.pending.take_proposal_if(|_| true)
        && declined.blocked.is_none()
    {
        run.guidance.add_declined_revision(&declined.reason);
    }
}

pub(super) fn answer_permission(run: &mut Run, step: usize, grant: Grant, text: &str) -> Result<(), Misfit> {
    let request = run.steps.get(step).and_then(|step| step.question()?.request.clone());
    let request = request.ok_or(Misfit::NoPermissionAsked(number(step)))?;
    run.stop = None;
    children::pass_on_grant(run, step, &request, grant, text);
    run.grants.add(request, grant);
    close_permission_question(run, step);
    Ok(())
}

fn close_permission_question(run: &mut Run, step: usize) {
    let has_reopened_sprint = run.steps.close_permission_question(step);
    if has_reopened_sprint && run.steps.current() == Some(step) {
        run.speaker = Some(Role::Builder);
    }
}

pub(super) fn answer_step(run: &mut Run, step: usize, text: &str) -> Result<(), Misfit> {
    let child = run.steps.child_of(step);
    if child.is_none() {
        run.steps.work(step)?;
    }
    run.stop = None;
    run.models_without_tools.clear();
    run.steps.step_mut(step).was_revised = false;
    // The planner's way round this step, or round one that waits for it, is no longer needed.
    run.pending.take_proposal_if(|proposal| proposal.blocked.is_some());
    let is_skip = run.has_plan() && answers::is_skip(text);
    if let Some(child) = child {
        children::answer(run, step, child, text, is_skip);
        return Ok(());
    }
    if run.steps.unsettle(step) {
        run.speaker = None;
    }
    if is_skip {
        dismiss_children(run, step);
        run.steps.skip(step);
    } else {
        let work = run.steps.work_mut(step)?;
        work.begin_round();
        work.answers.push(text.to_owned());
    }
    Ok(())
}

/// Approves the first of these that waits: a set-up, an upload, the spec, the plan, a change of plan, or the steps taken
/// together.
pub(super) fn approve_run(run: &mut Run, by: &Actor, is_automatic: bool) -> Result<(), Misfit> {
    if let Some(proposal) = set_up::open_proposal(run) {
        set_up::confirm(run, proposal);
    } else if run.pending.asks(Cause::Upload) {
        run.pooling.approve_upload();
    } else if run.preparation.stage == Stage::AcceptSpec {
        run.preparation.stage = Stage::Plan;
    } else if run.preparation.stage == Stage::ApprovePlan
        && let Some(plan) = run.preparation.plan.take()
    {
        preparation::adopt(run, &plan, !is_automatic);
    } else if let Some(proposal) = run.pending.take_proposal_if(|_| true) {
        revision::enact(run, &proposal, !is_automatic);
    } else {
        return approve_whole(run, &by.to_string());
    }
    run.pending.close_question();
    run.stop = None;
    Ok(())
}

/// The approval is kept with the last step, so that a rewind drops both.
fn approve_whole(run: &mut Run, by: &str) -> Result<(), Misfit> {
    let approved = commitments::of_final_approval(run, by);
    run.final_gate.approve(run.tip().clone(), by)?;
    if let Some((step, commitments)) = approved
        && let Some(checkpoint) = &mut run.steps.step_mut(step).checkpoint
    {
        checkpoint.commitments.extend(&commitments);
    }
    run.stop = None;
    Ok(())
}

pub(super) fn approve_step(run: &mut Run, index: usize, by: &Actor) -> Result<(), Misfit> {
    if let Some(child) = run.steps.child_of(index) {
        run.children.approve(child, by)?;
    } else {
        step::settle(run, index)?;
        run.steps.work_mut(index)?.approve(&by.to_string());
    }
    run.pending.take_proposal_if(|proposal| proposal.blocked == Some(number(index)));
    run.stop = None;
    Ok(())
}

pub(super) fn rewind(run: &mut Run, to: Target) -> Result<(), Misfit> {
    if let Target::Step(step) = to {
        run.steps.index_of(number(step))?;
    }
    let checkpoints_before = run.steps.on_branch().len();
    let orphans = run.steps.rewind(to.step());
    run.children.drop_unmerged(&orphans);
    if run.steps.settled().len() < checkpoints_before {
        run.final_gate.clear_refusal();
    }
    run.final_gate.clear_check();
    run.speaker = None;
    run.pending.take_proposal_if(|_| true);
    let place = run.steps.settled_steps().next_back().map_or("its start".into(), |step| format!("step {}", step.name));
    run.stop = Some(Stop::new(StopReason::Rewound, format!("the run is back at {place}")));
    Ok(())
}

pub(super) fn apply_to_files(run: &mut Run, conflicts: &[String]) {
    let tip = run.branch_tip().clone();
    // An `apply` that brings only the later steps settles no earlier conflict.
    if run.applied.as_ref().is_none_or(|applied| *applied == tip) {
        run.conflicts.clear();
    }
    run.conflicts.retain(|path| !conflicts.contains(path));
    run.conflicts.extend_from_slice(conflicts);
    run.applied = Some(tip);
}
