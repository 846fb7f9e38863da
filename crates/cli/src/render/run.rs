//! A run: how it ended, where it stands, and all that it has to show.

use engine::RunView;
use protocol::text::{count, headline};
use protocol::{Judgement, Status, StopReason};
use serde_json::{Value, json};

use super::{complain, diff, evidence};
use crate::console::{BOLD, Console, GREEN, PLAIN, Page, RED, YELLOW};

/// The end of a command that drove the run.
pub fn conclusion(console: Console, view: &RunView, change: &str) {
    let mut page = Page::default();
    match &view.run.stop {
        Some(stop) if stop.reason == StopReason::Fault => {
            complain(&stop.message, stop.remedy.as_deref());
            page.line(PLAIN, format!("Run {} has lost nothing. {}", view.id, next_step(view)));
        }
        _ => {
            page.line(PLAIN, "");
            report(&mut page, view, change, view.status == Status::Waiting);
        }
    }
    console.result(&page, &summary("result", view));
}

pub fn whole(console: Console, view: &RunView, change: &str) {
    let (mut page, mut json) = (Page::default(), summary("run", view));
    report(&mut page, view, change, true);
    json["base"] = json!(view.run.spec.base);
    json["report"] = json!(view.run.result().and_then(schedule::Sprint::report));
    json["judgement"] = json!(judgement(view));
    json["diff"] = json!(change);
    console.result(&page, &json);
}

pub fn status(console: Console, view: &RunView) {
    let mut page = Page::default();
    title(&mut page, view);
    facts(&mut page, view);
    page.line(PLAIN, next_step(view));
    console.result(&page, &summary("run", view));
}

pub fn listed(console: Console, view: &RunView) {
    let verdict = view.run.verdict().map(|verdict| verdict.to_string()).unwrap_or_default();
    let goal = headline(&view.run.spec.goal.text, 60);
    let line = format!("{:<40} {:<11} {verdict:<12} {goal}", view.id, view.status.name());
    console.result(Page::default().line(PLAIN, line), &summary("run", view));
}

fn summary(kind: &str, RunView { id, run, status }: &RunView) -> Value {
    let stop = run.stop.as_ref();
    json!({
        "type": kind,
        "status": status,
        "verdict": run.verdict(),
        "run": id,
        "branch": id.branch(),
        "goal": run.spec.goal.text,
        "reason": stop.map(|stop| stop.reason),
        "message": stop.map(|stop| &stop.message),
        "remedy": stop.and_then(|stop| stop.remedy.as_ref()),
        "commit": run.checkpoint,
        "applied": run.applied,
        "attempts": run.attempts(),
        "usage": run.usage,
        "cost": (!run.has_unpriced_calls).then_some(run.cost),
    })
}

fn judgement(view: &RunView) -> Option<&Judgement> {
    view.run.result()?.judgement.as_ref()
}

fn report(page: &mut Page, view: &RunView, change: &str, with_diff: bool) {
    title(page, view);
    facts(page, view);
    page.row("change", diff::summary(change));
    if let Some(report) = view.run.result().and_then(schedule::Sprint::report).filter(|_| !change.is_empty()) {
        // These are the model's words, unlike the rest.
        page.row("builder", &report.summary).row("rationale", &report.rationale).row("risks", &report.risks);
    }
    if let Some(judgement) = judgement(view) {
        evidence::rows(page, judgement);
        evidence::causes(page, judgement);
    }
    if with_diff && !change.is_empty() {
        diff::unified(page.line(PLAIN, ""), change);
    }
    page.line(PLAIN, "").line(PLAIN, next_step(view));
}

fn title(page: &mut Page, view: &RunView) {
    let Some(stop) = &view.run.stop else {
        page.line(BOLD, view.status.name());
        return;
    };
    let (style, word) = match (stop.reason, judgement(view)) {
        (StopReason::Achieved | StopReason::NeedsApproval, Some(judgement)) => {
            return evidence::headline(page, judgement);
        }
        (StopReason::Interrupted, _) => (YELLOW, "stopped"),
        (StopReason::Blocked, _) => (YELLOW, "blocked"),
        (StopReason::Stuck, _) => (YELLOW, "stuck"),
        _ if view.status == Status::Done => (GREEN, "done"),
        _ if view.status == Status::Waiting => (YELLOW, "waiting"),
        _ => (RED, view.status.name()),
    };
    page.put(style.bold(), format!("{word}: ")).line(PLAIN, stop.message.replace('\n', "\n    "));
}

fn facts(page: &mut Page, RunView { id, run, status }: &RunView) {
    let approval = run.approval.as_ref().map(|(_, by)| format!(", approved by {by}")).unwrap_or_default();
    let verdict = run.verdict().map(|verdict| format!(", {verdict}")).unwrap_or_default();
    let tokens = count(usize::try_from(run.usage.total()).unwrap_or(usize::MAX), "token");
    let hits =
        (run.usage.cached_tokens.saturating_mul(100)).checked_div(run.usage.input_tokens).filter(|share| *share > 0);
    let hits = hits.map(|share| format!(", {share}% of the input cached")).unwrap_or_default();
    let money = match (run.has_unpriced_calls, run.cost.0) {
        (true, 0) => "cost unknown".to_owned(),
        (true, _) => format!("over {}", run.cost),
        (false, _) => run.cost.to_string(),
    };
    let cost = format!("{}, {tokens}{hits}, {money}", count(run.attempts() as usize, "attempt"));
    page.row("goal", headline(&run.spec.goal.text, 200));
    page.row("run", format!("{id}: {}{verdict}{approval} ({cost})", status.name()));
    page.row("branch", id.branch() + if run.checkpoint.is_some() { "" } else { " (nothing was let through)" });
    page.row("remedy", run.stop.as_ref().and_then(|stop| stop.remedy.as_deref()).unwrap_or_default());
    for note in &run.notes {
        page.row("note", note);
    }
}

fn next_step(view: &RunView) -> &'static str {
    let Some(stop) = &view.run.stop else {
        return if view.status == Status::Running { "It is under way." } else { "`devagent resume` goes on with it." };
    };
    match stop.reason {
        StopReason::Achieved if view.run.applied => "The change is in your files. `devagent undo` takes it back.",
        StopReason::Achieved => {
            "Your files are untouched. Read the change with `devagent show`; take it with `devagent apply`."
        }
        StopReason::AlreadyGreen => "No model was called.",
        StopReason::NeedsApproval => {
            "Your files are untouched. To take the change anyway: `devagent approve`, then `devagent apply`."
        }
        StopReason::NothingToRun => "Name the command that tests this project with --check.",
        StopReason::AttemptsSpent | StopReason::Cancelled => {
            "Your files are untouched. Say more about the goal, or try a stronger model with --model."
        }
        StopReason::BudgetSpent => "`devagent resume` goes on with a larger --max-cost or --max-tokens.",
        StopReason::Blocked | StopReason::Stuck => {
            "`devagent resume` tries again from here, with another --model if you like."
        }
        StopReason::Fault | StopReason::Interrupted => "`devagent resume` goes on with it.",
    }
}
