//! One step, opened: what was foreseen for it, and its sprints with their batons and defects.

use maud::{Markup, html};
use protocol::text::inert;
use protocol::{Baton, Defect, Details, Event, Requirement, Status};
use schedule::{Step, StepStatus};
use serde_json::json;

use super::parts;
use super::run_page::RunPage;

pub fn foreseen(goal: &str, paths: &[String], checks: &[String], details: &Details) -> Markup {
    let codes = |label: &str, all: &[String]| html! { @if !all.is_empty() { dt { (label) } dd { @for text in all { p { code { (inert(text)) } } } } } };
    let tests: Vec<String> = details.tests.iter().map(|test| test.name.clone()).collect();
    html! {
        @if goal.trim().contains('\n') || goal.len() > 200 { p.verbatim { (inert(goal)) } }
        dl.facts {
            @if !paths.is_empty() {
                dt { "Files" }
                dd { @for path in paths { p { code { (inert(path)) } @if let Some(why) = details.reasons.get(path) { " " (inert(why)) } } } }
            }
            (codes("Proved by", &tests)) (codes("Checks", checks)) (codes("May change", &details.accept_tests))
            @if !details.requirements.is_empty() { dt { "Meets" } dd { (Requirement::labels(&details.requirements)) } }
        }
    }
}

pub fn comment(page: &RunPage<'_>, name: &str) -> Markup {
    let body = page.body(json!({"type": "steer", "about": format!("step {name}")}));
    html! {
        form.inline data-send=(page.commands()) data-body=(body) {
            input id={ "comment-" (name) } name="text" required autocomplete="off" placeholder="Comment on this step" aria-label={ "Comment on step " (name) };
            button { "Comment" }
        }
    }
}

pub fn opened(page: &RunPage<'_>, step: &Step) -> Markup {
    // The state forgets a finished step's sprints, and the events do not. A run's only step starts with no event.
    let mut is_own =
        page.view.run.steps.first().is_some_and(|first| first.name == step.name) && !page.view.run.has_plan();
    let events = page.milestones.iter().map(|record| &record.event).filter(|event| {
        if let Event::StepStarted { name, .. } = event {
            is_own = *name == step.name;
        }
        is_own
    });
    let is_last = page.view.run.steps.settled().last().is_some_and(|at| page.view.run.steps[*at].name == step.name);
    html! {
        (foreseen(&step.goal.text, &step.paths, &step.checks, &step.details))
        @for event in events { (of_sprint(event)) }
        .actions {
            @if step.checkpoint.is_some() && !is_last && page.view.status != Status::Running {
                (page.confirm_button("Rewind to here", "Give up the later steps? Their work is kept on a ref.", &json!({"type": "rewind", "step": step.name})))
            }
            @if matches!(step.status(), StepStatus::Waiting | StepStatus::Provisional) && page.view.run.has_plan() {
                (page.confirm_button("Skip the step", "Give up this step?", &json!({"type": "answer", "step": step.name, "text": "skip"})))
            }
        }
        (comment(page, &step.name))
    }
}

fn of_sprint(event: &Event) -> Markup {
    html! {
        @match event {
            Event::SprintStarted { sprint, attempt, defect: to_fix, .. } => {
                h3 { "Sprint " (sprint) small { "attempt " (attempt) } }
                @if let Some(found) = to_fix { (defect("To fix", found)) }
            }
            Event::SprintEnded { baton: notes, .. } => (baton(notes)),
            Event::Judged { verdict, judgement, .. } => dl.facts { dt { "Gate" } dd { (parts::verdict(*verdict)) " " (parts::sentence(&judgement.reason())) } },
            Event::Reviewed { review, .. } => {
                dl.facts { dt { "Reviewer" } dd { (inert(&review.summary)) } }
                @for found in &review.defects { (defect("Found", found)) }
            }
            Event::Replanned(reflection) => dl.facts { dt { "Suspected" } dd { (inert(&reflection.cause)) } dt { "Approach" } dd { (inert(&reflection.approach)) } },
            _ => {}
        }
    }
}

fn baton(baton: &Baton) -> Markup {
    let synopsis = &baton.state_synopsis;
    html! {
        dl.facts {
            dt { "Baton" }
            dd {
                p { (inert(&synopsis.achieved)) }
                p { @for file in &synopsis.key_files { code { (inert(file)) } " " } }
                @if !synopsis.next_objective.is_empty() { p.muted { "Next: " (inert(&synopsis.next_objective)) } }
                @for issue in &baton.open_issues { p.muted { "Open: " (inert(issue)) } }
            }
        }
    }
}

fn defect(label: &str, found: &Defect) -> Markup {
    html! {
        dl.facts {
            dt { (label) }
            dd {
                p { span.pill.bad { (format!("{:?} defect", found.defect_severity)) } " " code { (inert(&found.defect_location)) } }
                (parts::output(&found.root_cause_analysis))
                @for remedy in &found.remediation_steps { p { (inert(remedy)) } }
            }
        }
    }
}
