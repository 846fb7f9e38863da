//! How the app's updates look in a terminal.

mod alarms;
mod components;
mod delivery;
mod diff;
mod evidence;
mod explanation;
mod gate_progress;
mod markdown;
mod memory;
mod preparation;
mod progress;
mod prose;
mod run;
mod steps;
mod tree;
mod verification;

use app::health::Finding;
use app::{PullNews, Report};
use engine::RunView;
use protocol::Problem;
use schedule::StepStatus;
use serde_json::json;

pub use diff::unified;
pub use gate_progress::GateProgressLine;
pub use preparation::recap;
pub use progress::{Bar, Progress};

use crate::console::{Console, GREEN, PLAIN, Page, RED, YELLOW};

/// The format that a command's own flag asks for, without `--json`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Plain,
    Markdown,
    Mermaid,
}

pub fn report(console: Console, report: &Report, format: Format) {
    // A fault goes to standard error, with `--json` too.
    if let Report::Concluded { view, .. } = report
        && let Some(stop) = view.run.stop.as_ref().filter(|stop| stop.reason == protocol::StopReason::Fault)
    {
        error(&stop.message, stop.remedy.as_deref());
    }
    if console.json {
        for line in report.json() {
            console.data(&line);
        }
    } else {
        console.text(&page(console, report, format));
    }
}

fn page(console: Console, report: &Report, format: Format) -> Page {
    match report {
        Report::NothingToDo => line(format!("done: {}", Report::NOTHING_TO_DO)),
        Report::Concluded { view, diff } => run::conclusion(console, view, diff),
        Report::Detached(RunView { id, .. }) => line(Console::advice(&format!(
            "Run {id} goes on in the background. `devagent status --watch` follows it; `devagent cancel` ends it."
        ))),
        Report::PassedOn(id) => line(Console::advice(&format!(
            "Run {id} is under way, and its driver has your message. `devagent status --watch` follows it."
        ))),
        Report::Rewound { view, step, kept } => rewound(view, step.as_deref(), kept),
        Report::Cancelled(RunView { id, .. }) => {
            line(format!("Run {id} is cancelled. Its checkpoints stay on {}.", id.branch()))
        }
        Report::NodeCancelled { path, .. } => line(format!(
            "Node {} is cancelled, with all below it. What does not depend on it goes on.",
            path.join(".")
        )),
        Report::Published { news, .. } => pull_news(news),
        Report::WatchEnded { status, message, .. } => line(format!("{}: {}", status.name(), Console::advice(message))),
        Report::Delivered { run, direction, delivery } => delivery::delivered(run, *direction, delivery),

        Report::NoRuns => line("This repository has no runs yet."),
        Report::Status(view) => run::status(view),
        Report::Listed(view) => run::listed(view),
        Report::Shown { view, diff } => run::details(view, diff),
        Report::Cleaned { cleaned, kept } => delivery::cleaned(cleaned, kept),

        Report::Verified { verification, .. } => verification::verification(verification, format == Format::Markdown),
        Report::VerifyInterrupted | Report::Corrected(_) => Page::default(),
        Report::Proof(proof) => verification::proof(proof),
        Report::ProofChecked { proof, was_rerun } => verification::valid_proof(proof, *was_rerun),

        Report::Components(all) if format == Format::Mermaid => components::chart(all),
        Report::Components(all) => components::tree(all),
        Report::Routed { components, reason } => components::route(components, reason),
        Report::Smells { smells, limit } => explanation::smells(smells, *limit),
        Report::Explained(explanation) => explanation::explanation(explanation),

        Report::Recalled(hits) => memory::hits(hits),
        Report::Memories(entries) => memory::list(entries),
        Report::Remembered { entry, is_new: true } => line(format!("Remembered as {}.", entry.id)),
        Report::Remembered { entry, .. } => line(format!("That is already remembered, as {}.", entry.id)),
        Report::Forgotten(entry) => line(memory::forgotten(entry)),
        Report::Ingested { source, passages } => line(memory::ingested(source, passages)),

        Report::Finding { part, finding } => found(part, finding),
    }
}

fn line(text: impl AsRef<str>) -> Page {
    let mut page = Page::default();
    page.line(PLAIN, text);
    page
}

fn duration(seconds: u64) -> String {
    match seconds {
        ..120 => format!("{seconds} s"),
        120..7200 => format!("{} min", seconds.div_ceil(60)),
        _ => format!("{} h", seconds.div_ceil(3600)),
    }
}

fn rewound(view: &RunView, step: Option<&str>, kept: &str) -> Page {
    let place = step.map_or("its start".into(), |name| format!("step {name}"));
    let left = view.run.steps.iter().filter(|step| step.status() == StepStatus::Pending).count();
    line(Console::advice(&format!(
        "Run {} is back at {place}, with {left} to go. What it gave up is at {kept}.\n\
         `devagent resume` goes on, and `devagent steer TEXT` goes on another way.",
        view.id
    )))
}

pub fn pull_news(news: &PullNews) -> Page {
    let mut page = Page::default();
    match &news.draft_reason {
        None => page.line(GREEN, &news.headline),
        Some(why) => page.line(YELLOW, &news.headline).row("draft", why),
    };
    page
}

fn found(part: &str, finding: &Finding) -> Page {
    let mut page = Page::default();
    match finding {
        Finding::Works(message) => page.put(GREEN.bold(), "ok  ").row(part, message),
        Finding::Absent(message) => page.put(YELLOW.bold(), "none").row(part, message),
        Finding::Fails(problem) => page.put(RED.bold(), "FAIL").row(part, &problem.message),
    };
    if let Finding::Fails(Problem { remedy: Some(remedy), .. }) = finding {
        // The remedy is not indented, so that a command or a profile can be pasted as it is.
        page.line(PLAIN, remedy);
    }
    page
}

pub fn problem(console: Console, problem: &Problem) {
    error(&problem.message, problem.remedy.as_deref());
    let remedy = problem.remedy.as_deref().map(Console::for_shell);
    console.data(&json!({"type": "error", "message": problem.message, "remedy": remedy}));
}

fn error(message: &str, remedy: Option<&str>) {
    let mut page = Page::default();
    page.put(RED.bold(), "error: ").line(PLAIN, message);
    if let Some(remedy) = remedy {
        page.line(PLAIN, Console::advice(remedy));
    }
    Console::progress(&page);
}
