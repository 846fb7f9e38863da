//! The plan: as it is proposed, and then live.

use engine::Node;
use maud::{Markup, html};
use protocol::text::{count, headline, inert};
use protocol::{Cause, Plan, PlanStep, Status};
use schedule::{Step, StepOrigin, StepStatus};
use serde_json::json;

use super::run_page::{PageQuery, RunPage};
use super::{diff, graph, parts, spec, step, tree};

pub fn pane(page: &RunPage<'_>, params: &PageQuery) -> Markup {
    let run = &page.view.run;
    let proposed = run.preparation.plan.as_ref().filter(|_| run.steps.is_empty());
    let is_open = run.awaits() == Some(Cause::Plan);
    if let Some(plan) = proposed.filter(|_| params.edit && is_open) {
        let json = serde_json::to_string_pretty(&Plan { spec: None, ..plan.clone() }).unwrap_or_default();
        return spec::editor(page, "plan", "The plan, in JSON", &json);
    }
    if proposed.is_none() && run.steps.is_empty() {
        return parts::empty("No plan yet", "Its steps appear here, each with its state, its time and its cost.");
    }
    html! {
        .heading {
            h2 { "Plan" small { (standing(page)) } }
            .actions {
                @if is_open {
                    a.button href=(page.link("pane=plan&edit=true")) data-swap { "Edit the plan" }
                    (page.button("primary narrow-only", "Approve the plan", json!({"type": "approve"})))
                } @else if !run.steps.on_branch().is_empty() && page.view.status != Status::Running {
                    (page.confirm_button("Rewind to the start", "Give up every step? Their work is kept on a ref.", &json!({"type": "rewind", "step": "0"})))
                }
            }
        }
        @if let Some(revision) = run.pending.proposal() {
            .card.warn { h3 { "Proposed change" } p { (inert(&revision.reason)) } (diff::plain(&revision.diff)) }
        }
        @if let Some(plan) = proposed { (outline(page, &plan.steps, "")) } @else {
            progress max=(run.steps.len()) value=(run.steps.on_branch().len()) aria-label="Steps done" {}
            ol #steps.steps { @for (at, plan_step) in run.steps.iter().enumerate() { (row(page, at, plan_step, params.step == Some(at + 1))) } }
        }
        (graph::section(page))
    }
}

fn standing(page: &RunPage<'_>) -> String {
    let run = &page.view.run;
    let done = match run.steps.len() {
        0 => count(run.steps_left(), "step"),
        steps => format!("{} of {} done", run.steps.on_branch().len(), count(steps, "step")),
    };
    page.view.estimate.map_or(done.clone(), |estimate| {
        format!(
            "{done} · about {} and {} to go",
            parts::duration(estimate.seconds),
            parts::spending(estimate.cost, estimate.tokens)
        )
    })
}

fn outline(page: &RunPage<'_>, steps: &[PlanStep], parent: &str) -> Markup {
    html! {
        ol.steps {
            @for plan_step in steps {
                @let name = format!("{parent}{}", plan_step.name);
                li id={ "planned-" (name) } {
                    .row {
                        span.mark.plain aria-hidden="true" {}
                        span.what {
                            strong { (inert(&headline(&plan_step.goal, 300))) }
                            small { (plan_step.name) @if let Some(component) = &plan_step.component { " · " (component) } @if !plan_step.after.is_empty() { " · after " (plan_step.after.join(", ")) } }
                        }
                    }
                    .inside {
                        (step::foreseen(&plan_step.goal, &plan_step.paths, &plan_step.checks, &plan_step.details))
                        @if plan_step.steps.is_empty() { (step::comment(page, &name)) } @else { (outline(page, &plan_step.steps, &format!("{name}."))) }
                    }
                }
            }
        }
    }
}

fn row(page: &RunPage<'_>, at: usize, plan_step: &Step, is_open: bool) -> Markup {
    // With no plan, the tree has only the helpers of the one step.
    let nodes = &page.view.tree;
    let has_plan = page.view.run.has_plan();
    let node = nodes.get(at).filter(|_| has_plan);
    let below: &[Node] = if has_plan { node.map_or(&[], |node| &node.children) } else { nodes };
    let delegate = node.filter(|node| node.run.is_some() && plan_step.status() != StepStatus::Skipped);
    let (tone, word) = match plan_step.status() {
        StepStatus::Pending => ("plain", "To do"),
        StepStatus::Started if page.view.status == Status::Running => ("busy", "Under way"),
        StepStatus::Started => ("warn", "Stopped"),
        StepStatus::Waiting if page.view.status == Status::Failed => ("bad", "Failed"),
        StepStatus::Waiting => ("warn", "Waits for you"),
        StepStatus::Provisional => ("warn", "Waits for approval"),
        StepStatus::Done => ("good", "Done"),
        StepStatus::Skipped => ("plain", "Skipped"),
    };
    let (tone, word) = delegate.map_or((tone, word.into()), tree::state);
    let spent = match delegate {
        Some(node) => parts::spent(node.millis, node.cost, node.tokens),
        None => parts::spent(plan_step.spent.millis, plan_step.spent.cost, plan_step.spent.tokens),
    };
    let verdict = plan_step
        .checkpoint
        .as_ref()
        .map(|checkpoint| checkpoint.verdict)
        .or_else(|| plan_step.work.as_ref()?.result()?.verdict());
    let before = at.checked_sub(1).map_or(&[][..], |at| &page.view.run.steps[at].within);
    let shared = plan_step.within.iter().zip(before).take_while(|(own, other)| own == other).count();
    let link = page.link(&if is_open { "pane=plan".into() } else { format!("pane=plan&step={}", at + 1) });
    html! {
        @for (depth, goal) in plan_step.within.iter().enumerate().skip(shared) {
            li.branch data-depth=(depth.min(4)) { (inert(&headline(goal, 200))) }
        }
        li id={ "step-" (at + 1) } data-depth=(plan_step.within.len().min(4)) {
            .line { a.row href=(link) data-swap aria-expanded=(is_open) {
                span.mark.(tone) aria-hidden="true" {}
                span.what {
                    strong { (inert(&headline(&plan_step.goal.text, 200))) }
                    small {
                        (word) " · " (plan_step.name)
                        @if let Some(component) = &plan_step.component { " · " (component) }
                        (spent)
                    }
                }
                @match plan_step.origin { StepOrigin::Detour => span.pill.busy { "Detour" }, StepOrigin::Replan => span.pill.busy { "Replanned" }, StepOrigin::Plan => {} }
                @if let Some(verdict) = verdict.or(delegate.and_then(|delegate| delegate.verdict)) { (parts::verdict(verdict)) }
            } @if let Some(node) = delegate { (tree::controls(page, node)) } }
            @if is_open { .inside { (step::opened(page, plan_step)) } }
            (tree::below(page, below))
        }
    }
}
