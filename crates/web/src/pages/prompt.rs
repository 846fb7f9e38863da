//! What a run wants from the person now, with a button for each answer that needs no words.

use maud::{Markup, html};
use protocol::text::{clip, inert};
use protocol::{Cause, Question, Status, StopReason, Verdict};
use serde_json::json;

use super::alarms;
use super::parts::{advice, output, sentence};
use super::run_page::RunPage;

const MOST_CARDS: usize = 5;

fn card(title: &str, body: &Markup) -> Markup {
    html! { .prompt { h2 { (title) } (body) } }
}

pub fn cards(page: &RunPage<'_>) -> Markup {
    let run = &page.view.run;
    if page.view.status == Status::Cancelled {
        return html! {};
    }
    if let Some(request) = page.windows.iter().find_map(|window| window.status.request.as_ref()) {
        let link = html! { a.button.primary href=(page.link("pane=browser")) data-swap { "Go to the browser" } };
        return card("A builder needs you in its browser", &html! { p { (inert(request)) } .actions { (link) } });
    }
    if let Some(root) = page.root() {
        let link = html! { .actions { a.button.primary href={ "/runs/" (root) } { "Answer in the whole run" } } };
        return html! { @if page.view.status == Status::Waiting { (card("This node waits for you", &link)) } };
    }
    let asking = run.questions().map(|(step, question)| of_step(page, &run.steps[step].name, question));
    let unapproved = objections(page).into_iter().map(|(step, why)| {
        let body = html! {
            p { (sentence(&why)) }
            .actions { a.button.primary href=(page.link("pane=changes")) data-swap { "Review the change" } }
        };
        card(
            &step
                .filter(|_| run.has_plan())
                .map_or("The change needs your decision".into(), |number| format!("Step {number} needs your decision")),
            &body,
        )
    });
    let cards: Vec<Markup> = of_run(page).into_iter().chain(asking).chain(unapproved).take(MOST_CARDS).collect();
    html! { @if cards.is_empty() { (of_stop(page)) } @else { @for card in cards { (card) } } }
}

/// Each waiting step's name, and why its change needs approval. The steps taken together have no name.
pub fn objections<'a>(page: &'a RunPage<'_>) -> Vec<(Option<&'a str>, String)> {
    let run = &page.view.run;
    let steps = run.unapproved().filter_map(|at| Some((Some(&*run.steps[at].name), run.objection(&run.steps[at])?)));
    let whole = run.objection_to_whole().filter(|_| run.verdict() > Some(Verdict::Rejected));
    steps.chain(whole.map(|why| (None, why))).collect()
}

fn of_run(page: &RunPage<'_>) -> Option<Markup> {
    let run = &page.view.run;
    let approve = |label: &str| page.button("primary", label, json!({"type": "approve"}));
    let answer = |label: &str| page.button("", label, json!({"type": "answer", "text": label}));
    let open = |label: &str, query: &str| html! { a.button href=(page.link(query)) data-swap { (label) } };
    let (title, actions) = match run.awaits()? {
        Cause::Spec => {
            ("The spec waits for you", html! { (approve("Accept the spec")) (open("Edit", "pane=spec&edit=true")) })
        }
        Cause::Plan => {
            ("The plan waits for you", html! { (approve("Approve the plan")) (open("Edit", "pane=plan&edit=true")) })
        }
        Cause::Scope => {
            let keep = page.button("", "Keep the plan", json!({"type": "answer", "text": "no"}));
            ("The plan would change", html! { (approve("Change the plan")) (keep) })
        }
        Cause::Upload => {
            let keep = page.button("", "Go on without workers", json!({"type": "answer", "text": "no"}));
            ("Your uncommitted work would be pushed", html! { (approve("Push it")) (keep) })
        }
        Cause::SetUp => {
            let decline = page.button("", "Decline", json!({"type": "answer", "text": "no"}));
            ("The test commands wait for you", html! { (approve("Use these commands")) (decline) })
        }
        _ => {
            let Question { suggestion, choices, .. } = run.pending.question()?;
            let others = choices.iter().filter(|choice| Some(*choice) != suggestion.as_ref());
            let title = if suggestion.is_some() { "Suggested answer" } else { "Your answer is needed" };
            (
                title,
                html! { @if let Some(suggestion) = suggestion { (approve(&inert(suggestion))) } @for choice in others { (answer(choice)) } },
            )
        }
    };
    Some(card(title, &html! { .actions { (actions) } }))
}

fn of_step(page: &RunPage<'_>, step: &str, question: &Question) -> Markup {
    let answer =
        |class, label, text: &str| page.button(class, label, json!({"type": "answer", "step": step, "text": text}));
    if let Some(request) = &question.request {
        let body = html! {
            (output(&clip(&request.to_string(), 10_000)))
            .actions {
                (answer("primary", "Allow once", "once")) (answer("", "For this run", "run"))
                (answer("", "Always here", "always")) (answer("", "Refuse", "no"))
            }
        };
        return card("Permission is needed", &body);
    }
    let run = &page.view.run;
    let child = run.steps.iter().position(|planned| planned.name == step).and_then(|at| run.delegate(at));
    // Accepting a node accepts its alarms, so they stand above the button.
    let nodes = page.view.tree.iter().filter(|node| node.name == step).flat_map(engine::Node::all);
    let bent = html! { @for node in nodes { (alarms::cards(&node.alarms)) } };
    if let Some(child) = child.filter(|child| question.cause == Cause::Approval && child.is_approvable()) {
        let body = html! {
            p.verbatim { (sentence(&question.text)) }
            (bent)
            .actions {
                a.button.primary href={ "/runs/" (page.view.id.child(child.name())) "?pane=changes" } { "Review the change" }
                (page.button("", "Accept", json!({"type": "approve", "step": step})))
                (answer("", "Refuse", "That is refused. Meet the goal another way, and leave the existing tests as they were."))
            }
        };
        return card(&format!("Step {step} needs your decision"), &body);
    }
    let is_approvable = child.is_some_and(schedule::Child::is_approvable)
        || run.steps.iter().any(|planned| {
            planned.name == step && planned.work.as_ref().is_some_and(|work| work.approvable().is_some())
        });
    let body = html! {
        // A child asks in its own log, so the chat does not have its words.
        @if child.is_some() { p.verbatim { (sentence(&question.text)) } }
        (bent)
        p { "Say below what it should do." }
        @if !question.trail.is_empty() { details { summary { "What was tried" } (output(&question.trail.join("\n"))) } }
        .actions {
            (answer("", "Try again", "Try again."))
            @if run.has_plan() { (answer("", "Skip the step", "skip")) }
            @if is_approvable { (page.confirm_button("Take it as it is", "Take this change despite its verdict?", &json!({"type": "approve", "step": step}))) }
        }
    };
    card(&if run.has_plan() { format!("Step {step} cannot go on") } else { "The work cannot go on".into() }, &body)
}

fn of_stop(page: &RunPage<'_>) -> Markup {
    let run = &page.view.run;
    let resume = page.button("primary", "Resume", json!({"type": "resume"}));
    match (page.view.status, &run.stop) {
        (Status::Interrupted, _) => {
            card("The run was interrupted", &html! { p { "Nothing that it had done is lost." } .actions { (resume) } })
        }
        (Status::Waiting, Some(stop)) if stop.reason == StopReason::BudgetSpent => {
            let options = &run.spec.options;
            let cost = options.max_cost.map(|cost| f64::from(cost) * 2.0);
            let tokens = options.max_tokens.map(|tokens| tokens.saturating_mul(2));
            let limits = cost
                .map(|cost| format!("{cost:.2} USD"))
                .into_iter()
                .chain(tokens.map(|tokens| format!("{tokens} tokens")));
            let label = format!("Raise it to {}", limits.collect::<Vec<_>>().join(" and "));
            let button =
                page.button("primary", &label, json!({"type": "resume", "max_cost": cost, "max_tokens": tokens}));
            card("The budget is spent", &html! { .actions { (button) } })
        }
        (Status::Waiting | Status::Faulted, Some(stop)) => {
            let body = html! {
                @if stop.reason != StopReason::Fault { p { (advice(&stop.message)) } }
                @if let Some(remedy) = &stop.remedy { p { (advice(&page.view.id.named_in(remedy))) } }
                .actions { (resume) }
            };
            card(
                if stop.reason == StopReason::Fault {
                    "The provider or the machine failed"
                } else {
                    "The run has stopped"
                },
                &body,
            )
        }
        _ => html! {},
    }
}
