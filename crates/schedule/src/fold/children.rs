//! The events that pass between a node and its children.

use protocol::text::{headline, some_of};
use protocol::{
    Actor, Assignment, Cause, ChildResult, ChildStop, Command, Goal, Grant, Inheritance, Intent, Oid, Request, Review,
    Rework, StopReason, Target, Usage, Usd, Verdict,
};

use super::{dismiss_children, set_up};
use crate::misfit::Misfit;
use crate::state::{Phase, Run};

fn find(run: &Run, name: &str) -> Result<usize, Misfit> {
    run.children.index_of(name).ok_or_else(|| Misfit::UnknownChild(name.to_owned()))
}

/// `None` if the child is over. A job for a child can end just after a person has cancelled that child, or after its step
/// was given up, and must not bring it back.
fn find_live(run: &Run, name: &str) -> Result<Option<usize>, Misfit> {
    let index = find(run, name)?;
    Ok((!run.children[index].is_over()).then_some(index))
}

pub(super) fn spawn(run: &mut Run, assignment: &Assignment) -> Result<(), Misfit> {
    let step = run.steps.index_of(assignment.step)?;
    let child = run.children.len();
    if assignment.call.is_some() {
        run.steps.work_mut(step)?.helpers.push(child);
    } else {
        run.steps.delegate(step, child);
        run.final_gate.clear_check();
    }
    run.children.spawn(assignment, &run.steps[step].name);
    Ok(())
}

/// The money is gone whatever has become of the child, so a charge always fits.
pub(super) fn charge(run: &mut Run, name: &str, usage: Usage, cost: Option<Usd>) {
    super::charge(run, usage, cost);
    if let Some(child) = run.children.index_of(name) {
        run.children.charge(child, usage, cost);
        run.steps.charge_delegated(child, usage, cost);
    }
}

/// A child's guidance is a copy of its parent's, so the same count serves both. Older logs have no count.
pub(super) fn mark_guidance_read(run: &mut Run, count: Option<usize>) {
    if run.steps.is_tree() {
        run.guidance.mark_read_by_builder(count.unwrap_or(run.guidance.len()));
    }
}

pub(super) fn tell(run: &mut Run, name: &str) -> Result<(), Misfit> {
    if let Some(child) = find_live(run, name)? {
        run.children.mark_told(child);
    }
    Ok(())
}

pub(super) fn finish(run: &mut Run, name: &str, result: &ChildResult) -> Result<(), Misfit> {
    if let Some(child) = find_live(run, name)? {
        let attempts = run.children.finish(child, result);
        run.steps.add_attempts(attempts);
    }
    Ok(())
}

/// A helper's failure is for its lead to deal with. Only what no agent can give goes to a person.
pub(super) fn stop(run: &mut Run, name: &str, report: &ChildStop) -> Result<(), Misfit> {
    let Some(child) = find_live(run, name)? else { return Ok(()) };
    let is_failure = report.question.as_ref().is_some_and(|question| question.request.is_none());
    if is_failure && run.children[child].is_helper() {
        run.children.give_up(child, Phase::Dropped, &report.stop.message, &mut run.mailbox);
    } else if report.stop.reason == StopReason::Cancelled {
        if let Some(step) = run.steps.of_child(child) {
            skip(run, step);
        }
    } else {
        run.children.stop(child, report);
        if let Some(missing) = &report.missing_set_up {
            set_up::miss(run, missing);
        }
    }
    Ok(())
}

fn skip(run: &mut Run, step: usize) {
    dismiss_children(run, step);
    run.steps.step_mut(step).is_skipped = true;
}

pub(super) fn cancel(run: &mut Run, name: &str) -> Result<(), Misfit> {
    if let Some(child) = find_live(run, name)? {
        run.children.give_up(child, Phase::Cancelled, "a person cancelled it", &mut run.mailbox);
    }
    Ok(())
}

pub(super) fn review(run: &mut Run, name: &str, review: &Review) -> Result<(), Misfit> {
    match find_live(run, name)? {
        Some(child) => run.children.review(child, review, &mut run.mailbox),
        None => Ok(()),
    }
}

pub(super) fn fail_batch(run: &mut Run, names: &[String]) -> Result<(), Misfit> {
    let children = names.iter().map(|name| find(run, name)).collect::<Result<Vec<_>, _>>()?;
    run.children.halve_batch(&children);
    Ok(())
}

pub(super) fn refuse_merge(run: &mut Run, name: &str, rework: &Rework) -> Result<(), Misfit> {
    if let Some(child) = find_live(run, name)? {
        run.children.refuse_merge(child, rework, &mut run.mailbox);
    }
    Ok(())
}

/// The branch has moved before this event is stored, so the merge counts even if a person cancelled the child while it
/// landed. The event is ignored only if the child is merged already, or no longer has a step.
pub(super) fn merge(run: &mut Run, name: &str, commit: &Oid) -> Result<(), Misfit> {
    let child = find(run, name)?;
    let Some(step) = run.steps.of_child(child).filter(|_| run.children[child].phase != Phase::Merged) else {
        return Ok(());
    };
    let result = run.children.merge(child)?;
    let Some(lead) = &mut run.steps.step_mut(step).work else {
        run.steps.merge(step, commit, result);
        run.final_gate.clear_refusal();
        return Ok(());
    };
    lead.merged_helpers = Some(commit.clone());
    lead.helper_commitments.extend(&result.commitments);
    let synopsis = &result.baton.state_synopsis;
    let said = headline(&synopsis.achieved, 600);
    let files = some_of(&synopsis.key_files, 10);
    run.mailbox.add_result(format!("{name} is done and merged ({}), in {files}. It said: {said}", result.verdict));
    Ok(())
}

/// Passes on a person's answer to the question of the child that does the step.
pub(super) fn answer(run: &mut Run, step: usize, child: usize, text: &str, is_skip: bool) {
    let has_own_steps = !run.steps[step].parts.is_empty();
    let command = match &run.children[child].phase {
        // A child with steps of its own skips only the one that asks.
        Phase::Stopped(report) if report.step != Target::Run && has_own_steps => relayed_answer(report.step, text),
        _ if is_skip => return skip(run, step),
        Phase::Stopped(report) => {
            let is_about_scope = report.question.as_ref().is_some_and(|question| question.cause == Cause::Scope);
            if report.step != Target::Run || is_about_scope {
                relayed_answer(report.step, text)
            } else {
                Command::Steer { text: text.to_owned() }
            }
        }
        Phase::Refused(rework) => {
            let mut rework = rework.clone();
            rework.defect.remediation_steps.push(format!("A person says: {text}"));
            Command::Rework(rework)
        }
        _ => {
            dismiss_children(run, step);
            run.steps.step_mut(step).advice = Some(format!("A person adds: {text}"));
            return;
        }
    };
    run.children.queue_command(child, command);
}

fn relayed_answer(step: Target, text: &str) -> Command {
    Command::Answer { step, text: text.to_owned(), by: Actor::Person("a person".into()) }
}

/// The answer goes to the step's own child. Permission for the whole run also serves all others that wait for it.
pub(super) fn pass_on_grant(run: &mut Run, step: usize, request: &Request, grant: Grant, text: &str) {
    let mut has_reached_own = false;
    for child in 0..run.children.len() {
        let Some(report) = run.children[child].stopped() else { continue };
        let Some(asked) = report.question.as_ref().and_then(|question| question.request.as_ref()) else { continue };
        let is_own = !has_reached_own && asked == request && run.steps.of_child(child) == Some(step);
        let is_covered = asked.permission == request.permission && asked.subject == request.subject;
        if is_own || (is_covered && matches!(grant, Grant::Run | Grant::Always)) {
            has_reached_own |= is_own;
            run.children.queue_command(child, relayed_answer(report.step, text));
        }
    }
}

/// In a child: the parent's terms have changed.
pub(super) fn inherit(run: &mut Run, inheritance: &Inheritance) {
    let Inheritance { model, stronger_model, models, options, grants } = inheritance.clone();
    run.spec.model = model;
    run.spec.stronger_model = stronger_model;
    run.spec.models = models;
    run.spec.options = options;
    run.grants = grants;
}

/// The run's change gets one more step, which judges all of it. A child's base is its parent's branch as that is now.
pub(super) fn receive_rework(run: &mut Run, rework: &Rework) {
    let intent = if run.verdict() == Some(Verdict::Proven) { run.spec.goal.intent } else { Intent::Change };
    run.steps.add_rework(Goal { intent, ..run.spec.goal.clone() }, rework);
    run.spec.base.snapshot = rework.base.clone();
    run.stop = None;
    run.final_gate.clear_check();
    run.final_gate.set_follows_selection(false);
}
