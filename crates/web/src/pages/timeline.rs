//! A run's milestones as entries of the chat.

use maud::{Markup, html};
use protocol::text::{count, headline, inert, some_of};
use protocol::{Attachment, Event, Opinion, PlanStep, Record, RequestKind, RevisionKind, RunId, StopReason, Target};
use repo::diff::LineKind;

use super::parts::{self, advice, sentence};
use crate::runs::screenshot;
use crate::text::markdown;

/// The entries come latest first, and are rendered only as far as they are asked for.
pub fn entries(milestones: &[Record]) -> impl Iterator<Item = Markup> {
    // The run that it adds to shows such a message.
    let is_follow_up = milestones
        .iter()
        .take(20)
        .any(|record| matches!(record.event, Event::Dispatched { kind: RequestKind::FollowUp, .. }));
    milestones.iter().enumerate().rev().filter(move |_| !is_follow_up).filter_map(|(at, record)| {
        let words = words_of(&record.event);
        // One message can be both an answer and steering.
        let is_echo =
            at > 0 && milestones[at - 1].at.abs_diff(record.at) < 100 && words_of(&milestones[at - 1].event) == words;
        let content = match words {
            Some(_) if is_echo => return None,
            Some(text) => html! { .said { p.verbatim { (inert(text)) } } },
            None => reply(record).or_else(|| progress(record))?,
        };
        Some(html! { .entry id={ "event-" (record.run) "-" (record.seq) } { (content) } })
    })
}

fn words_of(event: &Event) -> Option<&str> {
    match event {
        Event::RunStarted(spec) => Some(&spec.goal.text),
        Event::Answered { text, .. } | Event::Steered { text } | Event::Continued { text } => Some(text),
        _ => None,
    }
}

fn reply(Record { event, run, .. }: &Record) -> Option<Markup> {
    let paper = |pane: &str, title: &str, detail: String| {
        html! { a.paper href={ "/runs/" (run) "?pane=" (pane) } data-swap { strong { (title) } small { (detail) } } }
    };
    Some(match event {
        Event::Attached(attached) => attachment(run, attached),
        _ if let Some(blob) = screenshot(event) => {
            let address = format!("/api/runs/{run}/attachments/{blob}");
            html! { a.attachment.shown href=(address) target="_blank" { img src=(address) alt=""; span { "The builder's screenshot" } } }
        }
        Event::Replied { text } => html! { .reply { (markdown::render(text)) } },
        Event::Asked { question, .. } if question.request.is_some() => {
            html! { .reply { p.verbatim { (sentence(&question.text)) } } }
        }
        Event::Asked { question, .. } => html! { .reply { (markdown::render(&question.text)) } },
        Event::SetUpMissing(missing) => html! {
            details.reply { summary { "No way to run the tests was found" } (parts::output(&missing.cause)) }
        },
        Event::Researched(finding) => html! {
            details.reply { summary { "Looked up: " (headline(&finding.question, 120)) } (markdown::render(&finding.to_string())) }
        },
        Event::SpecDrafted { diff, by, .. } => {
            let files = repo::diff::parse(diff);
            let total = |kind| files.iter().map(|file| file.count(kind)).sum::<usize>();
            let title = if by.is_some() { "You edited the spec" } else { "Spec drafted" };
            match (total(LineKind::Added), total(LineKind::Removed)) {
                (0, 0) => return None,
                (added, removed) => paper("spec", title, format!("+{added} −{removed} lines")),
            }
        }
        Event::PlanProposed { plan, by } => {
            let steps = plan.steps.iter().flat_map(PlanStep::leaves).count();
            paper("plan", if by.is_some() { "You edited the plan" } else { "Plan proposed" }, count(steps, "step"))
        }
        Event::Stopped(stop) => match stop.reason {
            StopReason::Achieved => paper("changes", "Done: see the evidence", sentence(&headline(&stop.message, 200))),
            StopReason::AlreadyGreen | StopReason::Cancelled => line("plain", &advice(&stop.message)),
            StopReason::AttemptsSpent | StopReason::Rejected | StopReason::NoPlan | StopReason::Fault => {
                line("bad", &advice(&headline(&stop.message, 400)))
            }
            _ => return None,
        },
        _ => return None,
    })
}

fn line(tone: &str, content: &Markup) -> Markup {
    html! { p.beat.(tone) { (content) } }
}

fn progress(Record { event, .. }: &Record) -> Option<Markup> {
    let plain = |text: String| line("plain", &html! { (sentence(&text)) });
    Some(match event {
        Event::Noted { text } => html! { p.note { (advice(text)) } },
        Event::Routed { components, reason, .. } if !reason.contains("only component") => {
            plain(format!("this is about {}: {reason}", some_of(components, 8)))
        }
        Event::SetUpNotFound { reason } => plain(format!("the model found no way either: {}", headline(reason, 300))),
        Event::SetUpWaived => plain("the run goes on with no tests that it can run".into()),
        Event::Approved { by, is_automatic: true, .. } => plain(format!("taken without asking ({by})")),
        Event::Approved { by, .. } => line("good", &html! { "Approved by " (inert(by.name())) }),
        Event::Revised(revision) => {
            let word = match revision.kind {
                RevisionKind::Keep => "the plan stands",
                RevisionKind::Note => "advice",
                RevisionKind::Detour => "a detour",
                RevisionKind::Replan => "a new plan",
            };
            plain(format!("{word}: {}", headline(&revision.reason, 300)))
        }
        Event::StepStarted { step, of, goal, .. } => {
            html! { p.chapter { small { "Step " (step) " of " (of) } (inert(goal)) } }
        }
        Event::SprintStarted { attempt: attempt @ 2.., .. } => plain(format!("attempt {attempt}")),
        Event::Judged { verdict, judgement, .. } | Event::RunJudged { verdict, judgement, .. } => {
            let whole = if matches!(event, Event::RunJudged { .. }) { " as a whole" } else { "" };
            let content = html! { b { (parts::words(&verdict.to_string())) (whole) ": " } (inert(&headline(&judgement.reason(), 300))) };
            line(parts::tone(*verdict), &content)
        }
        Event::Reviewed { review, .. } if review.opinion == Opinion::Veto => {
            let why = review.defects.first().map_or_else(|| headline(&review.summary, 300), ToString::to_string);
            line("bad", &html! { b { "The reviewer objects: " } (inert(&why)) })
        }
        Event::Replanned(reflection) => plain(format!("another approach: {}", headline(&reflection.approach, 300))),
        Event::Checkpointed { commit, .. } => line("plain", &html! { "Checkpoint " code { (commit.short()) } }),
        Event::Spawned(child) => {
            line("plain", &html! { b { (child.name) } " starts: " (inert(&headline(&child.goal.text, 160))) })
        }
        Event::Merged { child, commit } => {
            line("good", &html! { b { (child) } " is merged, at " code { (commit.short()) } })
        }
        Event::MergeRefused { child, rework } => line(
            "warn",
            &html! { b { (child) } " is not merged: " (inert(&headline(&rework.defect.to_string(), 300))) },
        ),
        Event::ChildCancelled { child } => line("plain", &html! { b { (child) } " is cancelled" }),
        Event::Published(pull) => {
            line("good", &html! { (parts::pull("", pull)) " is opened against " (inert(&pull.base)) })
        }
        Event::Rewound { step: Target::Run, .. } => plain("rewound to the start".into()),
        Event::Rewound { step, .. } => plain(format!("rewound to step {step}")),
        Event::Applied { conflicts, .. } | Event::Undone { conflicts, .. } if !conflicts.is_empty() => {
            line("warn", &html! { "There are conflicts for you to resolve in " (inert(&some_of(conflicts, 8))) })
        }
        Event::Applied { paths, .. } => line("good", &html! { "Applied to your files: " (inert(&some_of(paths, 8))) }),
        Event::Undone { paths, .. } => plain(format!("taken out of your files: {}", some_of(paths, 8))),
        _ => return None,
    })
}

fn attachment(run: &RunId, attached: &Attachment) -> Markup {
    let name = if markdown::is_web(&attached.source) {
        &attached.source
    } else {
        attached.source.rsplit('/').next().unwrap_or_default()
    };
    let is_picture = name
        .rsplit_once('.')
        .is_some_and(|(_, kind)| ["png", "jpg", "jpeg", "gif", "webp"].contains(&&*kind.to_lowercase()));
    let address = format!("/api/runs/{run}/attachments/{}", attached.content);
    html! {
        a.attachment href=(address) target="_blank" {
            @if is_picture { img src=(address) alt=""; }
            span { (inert(name)) }
        }
    }
}
