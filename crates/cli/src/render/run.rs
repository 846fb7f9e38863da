//! A run: how it ended, where it stands, and all that it has to show.

use engine::{RunView, Whereabouts};
use protocol::text::{count, headline, some_of};
use protocol::{Status, StopReason};

use super::prose::Prose;
use super::{diff, evidence, preparation, progress, steps};
use crate::console::{BOLD, Console, GREEN, PLAIN, Page, RED, YELLOW};

const CHAT_DIFF_LINES: usize = 120;

/// The end of a command that drove the run.
pub fn conclusion(console: Console, view: &RunView, change: &str) -> Page {
    let mut page = Page::default();
    match &view.run.stop {
        Some(stop) if stop.reason == StopReason::Fault => {
            page.line(PLAIN, format!("{} {}", after_fault(view), next_step(view)));
        }
        Some(stop) if stop.reason == StopReason::Answered => {
            let reply = view.run.preparation.reply.as_deref().unwrap_or_default();
            Prose::whole(&mut page, if progress::was_streamed(reply) { "" } else { reply });
        }
        _ => {
            let is_asked_here = Console::is_chat() || (console.can_ask() && view.status == Status::Waiting);
            if !preparation::awaited(page.line(PLAIN, ""), view, false, is_asked_here) {
                // A chat shows a change that can be read at a glance.
                let is_short = Console::is_chat() && change.lines().count() <= CHAT_DIFF_LINES;
                report(&mut page, view, change, view.status == Status::Waiting || is_short);
            }
        }
    }
    page
}

/// A fault loses no work, but its failed calls may have used up much of the cap.
fn after_fault(RunView { id, run, .. }: &RunView) -> String {
    let Some(cap) = run.spec.options.max_cost.filter(|_| run.spend.cost().0 > 0) else {
        return format!("Run {id} has kept its work.");
    };
    let guess = run.unpriced_model().map(|model| format!(" {}", schedule::price_advice(model))).unwrap_or_default();
    format!(
        "Run {id} has kept its work, and has used {} of its cap of {cap}. A call that gave no reply counts as the most \
         that it can have cost, so your real bill may be lower.{guess}",
        run.spend.cost()
    )
}

/// All that `show` has to say of a run.
pub fn details(view: &RunView, change: &str) -> Page {
    let mut page = Page::default();
    if !preparation::awaited(&mut page, view, true, Console::is_chat()) {
        Prose::whole(&mut page, view.run.preparation.reply.as_deref().unwrap_or_default());
        report(&mut page, view, change, true);
    }
    page
}

pub fn listed(view: &RunView) -> Page {
    let verdict = view.run.verdict().map(|verdict| verdict.to_string()).unwrap_or_default();
    let goal = headline(&view.run.spec.goal.text, 60);
    super::line(format!("{:<40} {:<11} {verdict:<12} {goal}", view.id, view.status.name()))
}

pub fn status(view: &RunView) -> Page {
    let mut page = Page::default();
    title(&mut page, view);
    facts(&mut page, view);
    steps::questions(&mut page, view);
    if view.run.awaits().is_some() {
        preparation::awaited(page.line(PLAIN, ""), view, false, Console::is_chat());
    } else {
        page.line(PLAIN, next_step(view));
    }
    page
}

fn report(page: &mut Page, view: &RunView, change: &str, with_diff: bool) {
    title(page, view);
    if let Some(judgement) = view.run.judgement() {
        let reason = judgement.reason();
        if view.run.stop.as_ref().is_none_or(|stop| !stop.message.contains(&reason)) {
            page.row("gate", format!("{}: {reason}", judgement.verdict()));
        }
    }
    facts(page, view);
    page.row("change", diff::summary(change));
    let sprint = view.run.result().filter(|_| !change.is_empty() && view.run.final_gate.check().is_none());
    if let Some(report) = sprint.and_then(schedule::Sprint::report) {
        // These are the model's words, unlike the rest.
        page.row("builder", &report.summary).row("rationale", &report.rationale).row("risks", &report.risks);
        page.row("reviewer", sprint.and_then(|sprint| sprint.review.as_ref()).map_or("", |review| &review.summary));
    }
    steps::outcome(page, &view.run);
    page.row("open", view.run.open_issues().join("\n"));
    if let Some(judgement) = view.run.judgement() {
        evidence::rows(page, judgement);
        evidence::causes(page, judgement);
    }
    steps::questions(page, view);
    steps::other_alarms(page, view);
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
    let (style, word) = match (stop.reason, view.run.judgement()) {
        (StopReason::Achieved | StopReason::NeedsApproval, Some(judgement)) if stop.message == judgement.reason() => {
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

fn facts(page: &mut Page, view @ RunView { id, run, status, .. }: &RunView) {
    let approver = run.final_gate.check().and_then(|whole| whole.approved_by.as_ref());
    let approver =
        approver.or_else(|| run.steps.iter().find_map(|step| step.checkpoint.as_ref()?.approved_by.as_ref()));
    let approval = approver.map(|by| format!(", approved by {by}")).unwrap_or_default();
    let verdict = run.verdict().map(|verdict| format!(", {verdict}")).unwrap_or_default();
    let tokens = count(usize::try_from(run.spend.usage().total()).unwrap_or(usize::MAX), "token");
    let hits = (run.spend.usage().cached_tokens.saturating_mul(100))
        .checked_div(run.spend.usage().input_tokens)
        .filter(|share| *share > 0);
    let hits = hits.map(|share| format!(", {share}% of the input cached")).unwrap_or_default();
    let money = match (run.spend.has_unpriced_calls(), run.spend.cost().0) {
        (true, 0) => "cost unknown".to_owned(),
        (true, _) => format!("over {}", run.spend.cost()),
        (false, _) => run.spend.cost().to_string(),
    };
    let cost = format!("{}, {tokens}{hits}, {money}", count(run.steps.attempts() as usize, "attempt"));
    page.row("goal", headline(&run.spec.goal.text, 200));
    page.row("run", format!("{id}: {}{verdict}{approval} ({cost})", status.name()));
    if !run.steps.is_empty() {
        page.row("branch", id.branch() + if run.checkpoint().is_some() { "" } else { " (nothing was let through)" });
    }
    page.row("pull", run.publication.pull().map_or("", |pull| &pull.url));
    for url in run.publication.issues().values() {
        page.row("issue", url);
    }
    steps::list(page, view);
    // The remedy for a spent budget is the report's last line.
    let stop = run.stop.as_ref().filter(|stop| stop.reason != StopReason::BudgetSpent);
    let remedy = stop.and_then(|stop| stop.remedy.as_deref());
    page.row("remedy", Console::advice(remedy.unwrap_or_default()));
    for note in &run.notes {
        page.row("note", note);
    }
}

fn next_step(view: &RunView) -> String {
    let advice = Console::advice(advice(view));
    match files(view) {
        Some(files) => format!("{files} {advice}"),
        None => advice,
    }
}

/// What the user's files hold of the run, wherever that is in question.
fn files(view: &RunView) -> Option<String> {
    let run = &view.run;
    let conflicts = some_of(&run.conflicts, 8);
    let reason = run.stop.as_ref().map(|stop| stop.reason);
    let has_change =
        matches!(reason, Some(StopReason::Achieved | StopReason::NeedsApproval | StopReason::AttemptsSpent));
    match &view.whereabouts {
        Whereabouts::Reverted => return Some("The change was applied, but your files no longer have it.".into()),
        Whereabouts::Lacking(paths) if run.conflicts.is_empty() => {
            return Some(format!(
                "The change was applied, but is now missing from {}, wholly or in part.",
                some_of(paths, 8)
            ));
        }
        Whereabouts::Overwritten(paths) if run.conflicts.is_empty() => {
            return Some(format!("The change was applied, and has since been edited in {}.", some_of(paths, 8)));
        }
        Whereabouts::Returned(paths) => {
            return Some(format!("The change was undone, but is back in {}.", some_of(paths, 8)));
        }
        _ => {}
    }
    let sentence = match (run.applied.is_some(), run.conflicts.is_empty()) {
        (true, false) => format!("The change was applied in part, and conflicts were left for you in {conflicts}."),
        (false, false) => format!("The change was undone in part, and conflicts were left for you in {conflicts}."),
        (true, true) if view.is_applied() && reason == Some(StopReason::Achieved) => {
            "The change is in your files.".into()
        }
        (true, true) => "Your files have the steps that you applied.".into(),
        (false, true) if has_change => "Your files are untouched.".into(),
        (false, true) => return None,
    };
    Some(sentence)
}

fn advice(view: &RunView) -> &str {
    let Some(stop) = &view.run.stop else {
        return if view.status == Status::Running { "It is under way." } else { "`devagent resume` goes on with it." };
    };
    match stop.reason {
        StopReason::Achieved => match view.whereabouts {
            Whereabouts::Gone => "The run's branch was deleted, so its change can no longer be applied.",
            Whereabouts::Reverted | Whereabouts::Lacking(_) => "`devagent apply` brings it back.",
            Whereabouts::Returned(_) => "`devagent undo` takes it out, and `devagent apply` brings all of it.",
            Whereabouts::Overwritten(_) if view.run.conflicts.is_empty() => {
                "`devagent show` has it as the run made it."
            }
            Whereabouts::AsRecorded if view.run.applied.is_none() => {
                "Read the change with `devagent show`; take it with `devagent apply`."
            }
            _ if view.run.applied.as_ref() == view.run.checkpoint() => "`devagent undo` takes it back.",
            _ => "`devagent apply` brings what is new into your files.",
        },
        StopReason::Answered | StopReason::Planned => "Nothing was changed.",
        StopReason::NeedsAnswer => "`devagent answer TEXT` goes on.",
        StopReason::NoPlan => {
            "`devagent steer TEXT` tries again with your advice, and another --planner-model if you like."
        }
        StopReason::AlreadyGreen if view.run.spend.usage().total() > 0 => "Nothing was changed.",
        StopReason::AlreadyGreen => "No model was called.",
        StopReason::NeedsApproval => "To take the change anyway: `devagent approve`, then `devagent apply`.",
        StopReason::NothingToRun => "Name the command that tests this project with --check.",
        StopReason::AttemptsSpent => {
            "`devagent steer TEXT` tries again with your advice, and another --model if you like."
        }
        StopReason::Cancelled => {
            "`devagent rewind STEP` takes it up again from a checkpoint, or with 0 from its start."
        }
        StopReason::NeedsPermission => "`devagent answer once`, `run`, `always` (for this repository) or `no` goes on.",
        StopReason::Rejected => "`devagent steer TEXT` adds a step to fix that, and `devagent rewind STEP` goes back.",
        StopReason::Rewound => "`devagent resume` goes on, and `devagent steer TEXT` goes on another way.",
        StopReason::Blocked | StopReason::Stuck if view.run.has_plan() => {
            "`devagent answer TEXT` tries again with your advice, and `devagent answer skip` gives the step up."
        }
        StopReason::BudgetSpent => {
            stop.remedy.as_deref().unwrap_or("Resume it with a larger --max-cost or --max-tokens.")
        }
        StopReason::Blocked | StopReason::Stuck => {
            "`devagent answer TEXT` tries again with your advice, and `devagent resume` without, with another --model if you like."
        }
        StopReason::Fault | StopReason::Interrupted => "`devagent resume` goes on with it.",
    }
}
