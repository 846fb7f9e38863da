//! What goes down from a node to its child, and what comes back up.

use std::path::Path;

use protocol::text::headline;
use protocol::{
    Actor, Assignment, Base, Cause, ChildResult, ChildStop, Command, Event, Goal, Grants, Inheritance, Lineage,
    NodeKind, PlanStep, Question, RunId, RunSpec, Stop, StopReason, Target,
};

use crate::commands::command_events;
use crate::commitments;
use crate::state::{Child, Run, number};

const MAX_WITNESSES: usize = 500;
const MAX_PATHS: usize = 100;

/// A lead's call for a helper.
pub struct HelperRequest<'a> {
    pub name: &'a str,
    /// Names the call, so that it is recognised when it is made again after a crash.
    pub call: String,
    pub kind: NodeKind,
    pub goal: Goal,
    pub paths: &'a [String],
}

/// Assigns a helper to the lead of the step under way. `spawned` is how many the whole tree has. An error is for the lead.
pub fn assign_helper(run: &Run, request: HelperRequest<'_>, spawned: u32) -> Result<Assignment, String> {
    let HelperRequest { name, call, kind, goal, paths } = request;
    let lead = run.steps.current().zip(run.work()).filter(|(step, _)| run.may_lead(*step));
    let (step, work) = lead.ok_or("You cannot spawn.")?;
    let options = &run.spec.options;
    let paths: Vec<String> =
        paths.iter().map(|path| path.trim_start_matches("./").trim_end_matches('/').into()).collect();
    let limit = options.agent_limit();
    if spawned >= limit {
        return Err(format!("The run has all the {limit} agents that it may spawn. Do the rest yourself."));
    }
    if goal.text.is_empty() {
        return Err("The goal is empty.".into());
    }
    if goal.text.len() > plan::MAX_GOAL_BYTES {
        return Err("The goal is over 64 KiB.".into());
    }
    if paths.len() > MAX_PATHS {
        return Err(format!("Give at most {MAX_PATHS} paths. A folder is one."));
    }
    if let Some(path) = paths.iter().find(|path| !plan::is_plain_path(path)) {
        return Err(format!("{path:?} is not a plain path within the repository."));
    }
    let can_work_in_place = !paths.is_empty() && !run.helpers().any(|helper| holds_any(helper, &paths));
    Ok(Assignment {
        name: run.children.free_name(name, options.depth_limit()),
        step: number(step),
        kind,
        goal,
        paths,
        base: work.helper_base().clone(),
        has_branch: kind == NodeKind::Subtree || !can_work_in_place || options.pr_per_step,
        call: Some(call),
    })
}

fn holds_any(helper: &Child, paths: &[String]) -> bool {
    let overlap = |one: &String, other: &String| Path::new(one).starts_with(other) || Path::new(other).starts_with(one);
    !helper.is_over() && helper.assignment.paths.iter().any(|held| paths.iter().any(|path| overlap(held, path)))
}

/// How the child of that name starts. `id` is the parent's.
pub fn child_spec(parent: &Run, id: &RunId, name: &str) -> Option<RunSpec> {
    let child = parent.child(name)?;
    let step = &parent.steps[parent.step_of(name)?];
    let assignment = child.assignment.clone();
    let lineage = parent.spec.lineage.as_deref();
    let mut within = lineage.map(|lineage| lineage.within.clone()).unwrap_or_default();
    within.push(headline(&parent.spec.goal.text.replace('\n', " "), 2000));
    within.extend(step.within.iter().cloned());
    let planned = if child.is_helper() {
        within.push(headline(&step.goal.text.replace('\n', " "), 600));
        within.dedup();
        PlanStep { name: name.into(), paths: assignment.paths.clone(), ..PlanStep::default() }
    } else {
        step.as_planned()
    };
    let goal = match &step.advice {
        Some(advice) if !child.is_helper() => {
            Goal { text: format!("{}\n\n{advice}", step.goal.text), ..step.goal.clone() }
        }
        _ => assignment.goal.clone(),
    };
    Some(RunSpec {
        goal,
        base: Base { snapshot: assignment.base.clone(), ..parent.spec.base.clone() },
        lineage: Some(Box::new(Lineage {
            root: lineage.map_or(id, |lineage| &lineage.root).clone(),
            parent: id.clone(),
            depth: parent.depth() + 1,
            assignment,
            within,
            step: planned,
            requirements: parent.requirements.to_vec(),
            spec: parent.preparation.spec.clone(),
            baton: parent.steps.baton().cloned(),
            obligations: commitments::in_doubt(parent).obligations,
        })),
        plan: None,
        request: None,
        conversation: None,
        ..parent.spec.clone()
    })
}

/// The events that bring a child up to date with what a person has told its parent.
pub fn inheritance(child: &Run, parent: &Run) -> Vec<Event> {
    let mut events = Vec::new();
    let mut grants = child.grants.clone();
    grants.inherit(&parent.grants);
    let inherited = terms(&parent.spec, grants);
    if inherited != terms(&child.spec, child.grants.clone()) {
        events.push(Event::Inherited(Box::new(inherited)));
    }
    events.extend(parent.guidance.iter().skip(child.guidance.len()).map(|text| Event::Steered { text: text.clone() }));
    events.extend(parent.attachments.iter().skip(child.attachments.len()).cloned().map(Event::Attached));
    events
}

fn terms(spec: &RunSpec, grants: Grants) -> Inheritance {
    Inheritance {
        model: spec.model.clone(),
        stronger_model: spec.stronger_model.clone(),
        models: spec.models.clone(),
        options: spec.options.clone(),
        grants,
    }
}

/// The event that the parent stores when the node has come to that stop. `None` for a root.
pub fn report(node: &Run, stop: &Stop) -> Option<Event> {
    let child = node.spec.lineage.as_ref()?.assignment.name.clone();
    Some(match result_of(node).filter(|_| stop.reason == StopReason::Achieved) {
        Some(result) => Event::ChildFinished { child, result: Box::new(result) },
        None => Event::ChildStopped { child, report: Box::new(stop_of(node, stop)) },
    })
}

fn result_of(node: &Run) -> Option<ChildResult> {
    let checkpoints = || node.steps.iter().filter_map(|step| step.checkpoint.as_ref());
    let commitments = commitments::for_parent(node);
    let witnesses = node.judgement().into_iter().flat_map(|judgement| &judgement.witnesses);
    let final_approver = node.final_gate.check().and_then(|check| check.approved_by.clone());
    let options = &node.spec.options;
    Some(ChildResult {
        commit: node.checkpoint()?.clone(),
        verdict: node.verdict()?,
        attempts: node.steps.attempts(),
        witnesses: witnesses.take(MAX_WITNESSES).map(|witness| witness.test.clone()).collect(),
        checks: node.steps.checks_so_far(),
        waived: commitments.approvals.iter().flat_map(|approval| approval.tests.clone()).collect(),
        approved_by: final_approver.or_else(|| checkpoints().find_map(|checkpoint| checkpoint.approved_by.clone())),
        open_issues: checkpoints().flat_map(|checkpoint| checkpoint.open_issues.clone()).collect(),
        baton: node.steps.baton().cloned().unwrap_or_default(),
        needs_review: (node.has_plan() || options.pr_per_step) && !options.no_review,
        commitments,
    })
}

fn stop_of(node: &Run, stop: &Stop) -> ChildStop {
    // A node that is stuck on its pull request has no step that could take an answer, so the words steer it as a whole.
    let step = if node.is_achieved() { Target::Run } else { node.default_target() };
    let asked = node.pending.question().or_else(|| node.steps[step.step()?].question());
    let question = match (stop.reason, asked) {
        (StopReason::Fault | StopReason::Interrupted | StopReason::BudgetSpent, _) => None,
        (_, Some(question)) => Some(Question { text: stop.message.clone(), ..question.clone() }),
        (StopReason::NeedsApproval, _) => Some(Question::new(Cause::Approval, &stop.message)),
        _ => Some(Question::new(Cause::Stuck, &stop.message)),
    };
    let search = node.set_up_search.as_ref().filter(|_| stop.reason == StopReason::Fault);
    ChildStop {
        stop: stop.clone(),
        question,
        step,
        is_approvable: command_events(node, Command::Approve { step, by: Actor::Unnamed }).is_ok(),
        missing_set_up: search.map(|search| search.missing.clone()),
    }
}
