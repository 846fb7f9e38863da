//! How a run comes by its steps: from a plan, from its parent, or from a request that is worked out first.

use plan::{FlatStep, Granularity};
use protocol::{Cause, Intent, Lineage, Plan, PlanStep, Question, RequestKind, Requirement};

use crate::state::{Requirements, Run, Stage};

/// A run with a request that is still to be worked out starts with no steps.
pub(super) fn first_steps(run: &mut Run, plan: Option<&Plan>) {
    if let Some(plan) = plan {
        adopt(run, plan, false);
    } else if let Some(lineage) = run.spec.lineage.clone() {
        take_assignment(run, *lineage);
    } else if run.spec.request.is_none() {
        build_goal(run);
    }
}

fn build_goal(run: &mut Run) {
    build_single(run, FlatStep::new("1".into(), run.spec.goal.clone()));
}

fn build_single(run: &mut Run, step: FlatStep) {
    run.steps.set_single(step, &run.spec.base.snapshot);
    run.preparation.stage = Stage::Build;
}

/// Only a plan that a person has approved by hand can let tests be changed.
pub(super) fn adopt(run: &mut Run, plan: &Plan, is_by_hand: bool) {
    let parts = if is_by_hand { plan.steps.clone() } else { plan::without_accepted_tests(&plan.steps) };
    divide(run, &parts, &FlatStep::root(), &[]);
    run.requirements = Requirements::new(Requirement::numbered(&plan.requirements, 1));
    if plan.spec.is_some() {
        run.preparation.spec.clone_from(&plan.spec);
    }
    run.preparation.stage = Stage::Build;
}

fn take_assignment(run: &mut Run, lineage: Lineage) {
    run.requirements = Requirements::new(lineage.requirements);
    run.preparation.spec = lineage.spec;
    run.steps.inherit_baton(lineage.baton);
    let PlanStep { paths, checks, component, details, steps, .. } = lineage.step;
    let whole = FlatStep { paths, component, details, ..FlatStep::new(String::new(), run.spec.goal.clone()) };
    if steps.is_empty() {
        build_single(run, FlatStep { name: lineage.assignment.name, checks, ..whole });
    } else {
        divide(run, &steps, &whole, &checks);
    }
}

/// Steps that can only follow each other gain nothing by a tree. On a tree's last level, every child is a leaf.
fn divide(run: &mut Run, parts: &[PlanStep], whole: &FlatStep, final_checks: &[String]) {
    let options = &run.spec.options;
    let leaves = plan::flatten(parts, whole, Granularity::Leaves);
    let levels_left = options.depth_limit().saturating_sub(run.depth());
    let wants_tree = options.pr_per_step || (options.jobs.is_some() && plan::has_concurrency(&leaves));
    let is_tree = wants_tree && levels_left > 0;
    let mut steps =
        if is_tree && levels_left > 1 { plan::flatten(parts, whole, Granularity::Outermost) } else { leaves };
    plan::add_final_checks(&mut steps, 0, final_checks);
    run.steps.set_plan(steps, is_tree);
}

pub(super) fn dispatch(run: &mut Run, kind: RequestKind, intent: Intent) {
    run.preparation.dispatch(kind);
    run.spec.goal.intent = intent;
    if intent == Intent::FixTests {
        build_goal(run);
    }
    run.agent_round += 1;
}

pub(super) fn route(run: &mut Run, components: &[String], is_guess: bool) {
    run.preparation.set_route(components, is_guess);
    if run.preparation.kind == Some(RequestKind::Change) {
        build_goal(run);
    }
    run.agent_round += 1;
}

pub(super) fn reply(run: &mut Run, text: &str) {
    run.preparation.reply = Some(text.to_owned());
    run.preparation.stage = Stage::Over;
    run.agent_round += 1;
}

pub(super) fn draft_spec(run: &mut Run, text: &str, is_by_person: bool) {
    run.preparation.spec = Some(text.to_owned());
    // An edit in the middle of the questions leaves the open one standing.
    if !run.pending.asks(Cause::Detail) {
        run.preparation.stage = Stage::AcceptSpec;
    }
    if is_by_person {
        run.stop = None;
    }
    run.agent_round += 1;
}

pub(super) fn propose_plan(run: &mut Run, plan: &Plan, is_by_person: bool) {
    run.preparation.propose(plan);
    run.guidance.mark_read_by_planner();
    if is_by_person {
        run.stop = None;
    }
    run.agent_round += 1;
}

pub(super) fn ask(run: &mut Run, question: &Question) {
    run.pending.ask(question);
    if question.cause == Cause::Detail {
        run.preparation.stage = Stage::Specify;
    }
}
