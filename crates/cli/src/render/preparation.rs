//! A run before it builds: its answer, its question, its spec or its plan, and what a person can do about that.

use engine::RunView;
use indicatif::HumanBytes;
use protocol::text::{clip, headline, some_of};
use protocol::{Cause, Event, RequestKind, RevisionKind, Role, Target};

use super::prose::Prose;
use super::{diff, steps};
use crate::console::{BOLD, CYAN, Console, DIM, PLAIN, Page};

/// Shows what the run as a whole waits for, and says whether there is anything. While a question is open, the spec is shown only `in_full`.
pub fn awaited(page: &mut Page, view: &RunView, in_full: bool, is_asked_here: bool) -> bool {
    let run = &view.run;
    let preparation = &view.run.preparation;
    let Some(cause) = run.awaits() else { return false };
    match (cause, &preparation.spec, &preparation.plan, run.pending.proposal()) {
        (Cause::Plan, _, Some(plan), _) => {
            Prose::whole(page, &plan::outline(plan));
            steps::estimate(page.line(PLAIN, ""), view);
        }
        (Cause::Spec | Cause::Detail, Some(spec), ..) if in_full || cause == Cause::Spec => {
            Prose::whole(page, spec);
            if preparation.is_route_guessed {
                let route = some_of(&preparation.route, 8);
                page.line(DIM, format!("\nIt will be planned in {route}. To add a component, name it in backticks."));
            }
            page.line(PLAIN, "");
        }
        (Cause::Scope, .., Some(revision)) => {
            diff::unified(page, &revision.diff);
            page.line(PLAIN, "");
        }
        _ => {}
    }
    match run.pending.question() {
        Some(question) => {
            page.line(BOLD, question.text.replace('\n', "\n  "));
            for (number, choice) in (1..).zip(&question.choices) {
                page.line(PLAIN, format!("  {number}. {choice}"));
            }
            page.row("suggested", question.suggestion.as_deref().unwrap_or_default());
        }
        None => {
            let out = run.spec.request.as_ref().and_then(|request| request.out.as_ref());
            let saved = out.map(|path| format!(" It is saved as {}, for `devagent run --plan`.", path.display()));
            page.line(PLAIN, format!("Nothing was changed.{}", saved.unwrap_or_default()));
        }
    }
    page.line(DIM, Console::advice(advice(cause, is_asked_here)));
    true
}

fn advice(cause: Cause, is_asked_here: bool) -> &'static str {
    match (cause, is_asked_here) {
        (Cause::Route, true) => "Enter takes the suggestion.",
        (Cause::Detail, true) => "Enter takes the suggestion, and `e` edits the spec.",
        (Cause::Spec, true) => "`y` accepts it, `e` edits it, or say what should change.",
        (Cause::Plan, true) => "`y` carries it out, `e` edits it, or say what should change.",
        (Cause::Route | Cause::Detail, false) => {
            "`devagent answer TEXT` answers, and `devagent approve` takes the suggestion."
        }
        (Cause::Spec, false) => {
            "`devagent approve` accepts it, `devagent edit` opens it, and `devagent answer TEXT` has it changed."
        }
        (Cause::Plan, false) => {
            "`devagent approve` carries it out, `devagent edit` opens it, and `devagent answer TEXT` has it changed."
        }
        (Cause::Upload, true) => "`y` pushes it, and `n` has the run go on here, without workers.",
        (Cause::Upload, false) => {
            "`devagent approve` pushes it, and `devagent answer no` has the run go on here, without workers."
        }
        (Cause::SetUp, true) => "`y` uses them, `n` declines them, or say what should change.",
        (Cause::SetUp, false) => {
            "`devagent approve` uses them, `devagent answer no` declines them, and `devagent answer TEXT` has them changed."
        }
        (_, true) => "`y` changes the plan, `n` keeps it, or say what you want instead.",
        (_, false) => {
            "`devagent approve` changes the plan, `devagent answer no` keeps it, and `devagent answer TEXT` asks for another way."
        }
    }
}

/// Prints what was said in one run of a conversation that is continued.
pub fn recap(console: Console, view: &RunView) {
    let run = &view.run;
    let mut page = Page::default();
    let said =
        |page: &mut Page, text: &str| _ = page.line(CYAN, format!("> {}", clip(text, 2000).replace('\n', "\n  ")));
    said(page.line(PLAIN, ""), &run.spec.goal.text);
    for exchange in &run.preparation.exchanges {
        said(page.line(PLAIN, headline(&exchange.question.text, 500)), &exchange.answer);
    }
    run.guidance.iter().for_each(|text| said(&mut page, text));
    match (&run.preparation.reply, &run.stop) {
        (Some(reply), _) => Prose::whole(&mut page, reply),
        _ if run.preparation.kind == Some(RequestKind::FollowUp) || !view.status.is_final() => {}
        (None, stop) => {
            let message = stop.as_ref().map(|stop| headline(&stop.message, 200)).unwrap_or_default();
            page.line(PLAIN, format!("{}: {message} (run {})", view.status.name(), view.id));
        }
    }
    console.text(&page);
}

/// Words the events that lead to a plan, or change one.
pub fn progress<'a>(page: &'a mut Page, event: &Event) -> &'a mut Page {
    match event {
        Event::Attached(attachment) => {
            page.line(DIM, format!("  attached {} ({})", attachment.source, HumanBytes(attachment.bytes as u64)))
        }
        Event::Dispatched { kind: RequestKind::Change, intent } => {
            page.line(DIM, format!("  a small change, which needs no plan and must be {}", intent.required_verdict()))
        }
        Event::Dispatched { kind: RequestKind::Goal, .. } => {
            page.line(DIM, "  a larger goal: first a spec, then a plan")
        }
        Event::Dispatched { kind: RequestKind::FollowUp, .. } => page.line(DIM, "  this adds to the last change"),
        Event::Routed { reason, .. } if reason.contains("only component") => page,
        Event::Routed { components, reason, .. } => {
            page.line(DIM, format!("  routed to {}: {reason}", some_of(components, 8)))
        }
        Event::AgentStarted { role: Role::Planner, component: Some(component), request: Some(request) } => {
            page.line(PLAIN, format!("  {component} is asked: {}", headline(request, 200)))
        }
        Event::PartPlanned(part) if part.asked_by.is_some() => {
            page.line(PLAIN, format!("  {} answers: {}", part.component, headline(&part.answer, 200)))
        }
        Event::SetUpMissing(missing) => page.row("no checks", &missing.cause),
        Event::SetUpNotFound { reason } => page.row("not found", reason),
        Event::SetUpWaived => page.line(DIM, "  the run goes on with no tests that it can run"),
        Event::Researched(finding) => {
            page.row("found", headline(&finding.answer, 200)).row("sources", some_of(&finding.sources, 4))
        }
        Event::SpecDrafted { diff, .. } => {
            diff::unified(page, &diff.split_inclusive('\n').filter(|line| !line.starts_with("@@")).collect::<String>());
            page
        }
        Event::Approved { step: Target::Run, by, is_automatic: true } => {
            page.line(DIM, format!("  taken without asking ({by})"))
        }
        Event::PlanProposed { plan, .. } => {
            let names: Vec<&String> =
                plan.steps.iter().flat_map(protocol::PlanStep::leaves).map(|leaf| &leaf.name).collect();
            page.line(DIM, format!("  planned: {}", some_of(&names, 12)))
        }
        Event::Revised(revision) => {
            let word = match revision.kind {
                RevisionKind::Keep => "the plan stands",
                RevisionKind::Note => "advice",
                RevisionKind::Detour => "a detour",
                RevisionKind::Replan => "a replan",
            };
            page.line(PLAIN, format!("  {word}: {}", headline(&revision.reason, 300)));
            diff::unified(page, if revision.needs_approval() { "" } else { &revision.diff });
            page
        }
        _ => page,
    }
}
