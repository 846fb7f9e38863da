//! The chat: what has been said and done, what is going on, and the box to type in.

use axum::extract::{Path, State};
use maud::{Markup, html};
use protocol::text::{headline, inert};
use protocol::{Cause, Command, Event, RunId, Status};
use schedule::{Run, Stage};
use serde_json::{Value, json};

use super::layout::{Page, Section, frame};
use super::run::{Wanted, Work};
use super::{parts, prompt, timeline};
use crate::api::Shared;
use crate::errand::{MAX_UPLOAD_BYTES, MOST_FILES};
use crate::failure::Result;
use crate::runs::Filter;
use crate::state::{App, lock};
use crate::text::markdown;

const SHOWN: usize = 150;

/// The page on which a conversation starts.
pub async fn first(State(app): Shared, Path(id): Path<String>) -> Page {
    let render = move |app: &App| {
        let repository = app.repository(&id)?;
        let (runs, _) = app.history(&Filter { repository: id.clone(), ..Filter::default() })?;
        let main = html! {
            main #main.narrow {
                .welcome {
                    h1 { "What shall we do in " (repository.name) "?" }
                    p { "Ask about the code, report a bug, or state a wish. Your files stay as they are until you apply a change." }
                    (composer(&format!("/api/repositories/{id}/messages"), &json!({}), "Describe what you want", true))
                }
                @if !runs.is_empty() { section { h2 { "Earlier" } (parts::runs(&runs)) } }
            }
        };
        Ok(frame(&repository.name, Section::Run, &app.recent()?, &main))
    };
    Ok(app.read(render).await?)
}

pub fn column(work: &Work<'_>, talk: &[RunId], wanted: &Wanted) -> Result<Markup> {
    let app = work.app;
    let most = wanted.shown.unwrap_or(SHOWN);
    let mut entries = Vec::new();
    let mut in_hand = None;
    for id in talk.iter().rev() {
        let listing = app.listing(work.engine, id)?;
        if in_hand.is_none() && (!listing.is_chat_only || listing.status == Status::Running) {
            in_hand = Some(listing);
        }
        if entries.len() <= most {
            entries.extend(timeline::entries(&app.story(id)?).take((most - entries.len()).saturating_add(1)));
        }
    }
    let has_more = entries.len() > most;
    entries.truncate(most);
    let (to, seen) = match &in_hand {
        _ if let Some(root) = work.root() => (root, None),
        Some(other) if other.run != work.view.id => (&other.run, Some(other.seq)),
        _ => (&work.view.id, Some(work.seq)),
    };
    let hint = match (in_hand.as_ref().map(|it| it.status), work.view.run.awaits()) {
        _ if work.root().is_some() => "Say something to the whole run",
        (Some(Status::Running), _) => "Steer the work",
        (_, Some(Cause::Spec | Cause::Plan | Cause::Scope | Cause::SetUp)) => "Say what should change",
        (Some(Status::Waiting), _) => "Answer in your own words",
        _ => "Ask, or say what comes next",
    };
    Ok(html! {
        section.chat aria-label="Chat" {
            #scroll tabindex="0" role="group" aria-label="Messages" { .flow {
                @if has_more { a.earlier href=(work.link(&format!("shown={}", most.saturating_add(500)))) data-swap { "Show earlier messages" } }
                #log role="log" { @for entry in entries.iter().rev() { (entry) } }
                @for id in talk.iter().rev().take(3).rev() { (underway(work, id)?) }
                (prompt::cards(work))
                @if *to != work.view.id && work.root().is_none() && in_hand.as_ref().is_some_and(|it| !it.is_chat_only) {
                    a.earlier href={ "/runs/" (to) } { "Go to this conversation's latest work" }
                }
            } }
            (composer(&format!("/api/runs/{to}/messages"), &json!({"seen": seen}), hint, false))
        }
    })
}

/// What is not in the ledger yet: messages in the inbox, an answer that is being written, and the work of the moment.
fn underway(work: &Work<'_>, id: &RunId) -> Result<Markup> {
    let live = lock(&work.app.live).get(id).cloned().unwrap_or_default();
    let letters = work.app.ledger().letters(id, ledger::Tray::Inbox)?;
    let queued = letters.iter().filter_map(|letter| match serde_json::from_str(&letter.body).ok()? {
        Command::Steer { text } | Command::Answer { text, .. } => Some(text),
        _ => None,
    });
    let listing = work.app.listing(work.engine, id)?;
    let is_running = listing.status == Status::Running;
    let latest =
        if is_running { work.app.ledger().events_after(id, listing.seq.saturating_sub(24))? } else { Vec::new() };
    let is_answered = latest.iter().any(|it| matches!(it.event, Event::Replied { .. }));
    let since =
        latest.iter().rev().take_while(|it| !matches!(it.event, Event::StepStarted { .. } | Event::Asked { .. }));
    let tools = since.filter_map(|it| match &it.event {
        Event::ToolStarted { tool, summary, .. } if tool != "finish" => Some((tool, summary)),
        _ => None,
    });
    let tools: Vec<_> = tools.take(3).collect();
    let stage = if *id == work.view.id { stage(&work.view.run) } else { "Reading your message".into() };
    Ok(html! {
        @for text in queued { .said.queued { p.verbatim { (inert(&text)) } small { "Queued: it is read before the next call" } } }
        @for note in &live.notes { p.note { (parts::advice(note)) } }
        @if is_running {
            @if !live.prose.is_empty() && !is_answered { .reply.streaming { (markdown::render(&live.prose)) } }
            .working {
                span.state.busy { (parts::sentence(&live.doing.unwrap_or(stage))) }
                @for (tool, summary) in tools.iter().rev() { p.tool { b { (headline(tool, 40)) } " " (inert(summary)) } }
            }
        }
    })
}

fn stage(run: &Run) -> String {
    match (run.preparation.stage, run.current.filter(|_| run.has_plan)) {
        (Stage::Dispatch | Stage::Route, _) => "Reading your message".into(),
        (Stage::Reply, _) => "Looking for the answer".into(),
        (Stage::Specify | Stage::AcceptSpec, _) => "Working on the spec".into(),
        (Stage::Plan | Stage::ApprovePlan, _) => "Planning".into(),
        (_, Some(step)) => format!("Working on step {}", run.steps[step].name),
        _ => "Working".into(),
    }
}

fn composer(route: &str, body: &Value, hint: &str, is_first: bool) -> Markup {
    html! {
        form #composer data-send=(route) data-body=(body) data-follow data-most-files=(MOST_FILES) data-max-bytes=(MAX_UPLOAD_BYTES) {
            textarea #message name="text" rows=(if is_first { 4 } else { 2 }) required autofocus[is_first] aria-label="Message" placeholder=(hint) {}
            ul #files data-key="files" aria-label="Attached files" {}
            .actions {
                button #attach.quiet type="button" { "Attach" }
                input #picker type="file" multiple hidden;
                small.muted { "Up to " (MOST_FILES) " files, " (MAX_UPLOAD_BYTES >> 20) " MiB in all" }
                button.primary { "Send" }
            }
        }
    }
}
