//! The chat: what has been said and done, what is going on, and the box to type in.

use axum::extract::{Path, State};
use maud::{Markup, html};
use protocol::text::{headline, inert};
use protocol::{Cause, Command, Event, RunId, Status};
use schedule::{Run, Stage};
use serde_json::{Value, json};

use super::layout::{Page, Section, frame};
use super::run_page::{PageQuery, RunPage};
use super::{parts, prompt, timeline};
use crate::api::Shared;
use crate::failure::Result;
use crate::runs::Filter;
use crate::state::ServerState;
use crate::text::markdown;
use crate::uploads::{MAX_UPLOAD_BYTES, MOST_FILES};

const SHOWN: usize = 150;

/// The page on which a conversation starts.
pub async fn first(State(server): Shared, Path(id): Path<String>) -> Page {
    let render = move |server: &ServerState| {
        let repository = server.repositories.get(&id)?;
        let (runs, _) = server.runs.history(&Filter { repository: id.clone(), ..Filter::default() })?;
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
        Ok(frame(&repository.name, Section::Run, &server.runs.recent()?, &main))
    };
    Ok(server.read(render).await?)
}

pub fn column(page: &RunPage<'_>, conversation: &[RunId], params: &PageQuery) -> Result<Markup> {
    let server = page.server;
    let most = params.shown.unwrap_or(SHOWN);
    let mut entries = Vec::new();
    let mut current = None;
    for id in conversation.iter().rev() {
        let listing = server.runs.listing(page.engine, id)?;
        if current.is_none() && (!listing.is_chat_only || listing.status == Status::Running) {
            current = Some(listing);
        }
        if entries.len() <= most {
            entries
                .extend(timeline::entries(&server.runs.milestones(id)?).take((most - entries.len()).saturating_add(1)));
        }
    }
    let has_more = entries.len() > most;
    entries.truncate(most);
    let (to, seen) = match &current {
        _ if let Some(root) = page.root() => (root, None),
        Some(other) if other.run != page.view.id => (&other.run, Some(other.seq)),
        _ => (&page.view.id, Some(page.seq)),
    };
    let hint = match (current.as_ref().map(|listing| listing.status), page.view.run.awaits()) {
        _ if page.root().is_some() => "Say something to the whole run",
        (Some(Status::Running), _) => "Steer the work",
        (_, Some(Cause::Spec | Cause::Plan | Cause::Scope | Cause::SetUp)) => "Say what should change",
        (Some(Status::Waiting), _) => "Answer in your own words",
        _ => "Ask, or say what comes next",
    };
    Ok(html! {
        section.chat aria-label="Chat" {
            #scroll tabindex="0" role="group" aria-label="Messages" { .flow {
                @if has_more { a.earlier href=(page.link(&format!("shown={}", most.saturating_add(500)))) data-swap { "Show earlier messages" } }
                #log role="log" { @for entry in entries.iter().rev() { (entry) } }
                @for id in conversation.iter().rev().take(3).rev() { (underway(page, id)?) }
                (prompt::cards(page))
                @if *to != page.view.id && page.root().is_none() && current.as_ref().is_some_and(|listing| !listing.is_chat_only) {
                    a.earlier href={ "/runs/" (to) } { "Go to this conversation's latest work" }
                }
            } }
            (composer(&format!("/api/runs/{to}/messages"), &json!({"seen": seen}), hint, false))
        }
    })
}

/// What is not in the ledger yet: messages in the inbox, an answer that is being written, and the work of the moment.
fn underway(page: &RunPage<'_>, id: &RunId) -> Result<Markup> {
    let live = page.server.live.get(id);
    let letters = ledger::Queue::Inbox.items(&page.server.store.ledger(), id)?;
    let queued = letters.iter().filter_map(|letter| match serde_json::from_str(&letter.body).ok()? {
        Command::Steer { text } | Command::Answer { text, .. } => Some(text),
        _ => None,
    });
    let listing = page.server.runs.listing(page.engine, id)?;
    let is_running = listing.status == Status::Running;
    let latest = if is_running {
        page.server.store.ledger().events_after(id, listing.seq.saturating_sub(24))?
    } else {
        Vec::new()
    };
    let is_answered = latest.iter().any(|record| matches!(record.event, Event::Replied { .. }));
    let since = latest
        .iter()
        .rev()
        .take_while(|record| !matches!(record.event, Event::StepStarted { .. } | Event::Asked { .. }));
    let tools = since.filter_map(|record| match &record.event {
        Event::ToolStarted { tool, summary, .. } if tool != "finish" => Some((tool, summary)),
        _ => None,
    });
    let tools: Vec<_> = tools.take(3).collect();
    let stage = if *id == page.view.id { stage(&page.view.run) } else { "Reading your message".into() };
    Ok(html! {
        @for text in queued { .said.queued { p.verbatim { (inert(&text)) } small { "Queued: it is read before the next call" } } }
        @for note in &live.notes { p.note { (parts::advice(note)) } }
        @if is_running {
            @if !live.prose.is_empty() && !is_answered { .reply.streaming { (markdown::render(&live.prose)) } }
            .working {
                span.state.busy { (parts::sentence(&live.activity.unwrap_or(stage))) }
                @for (tool, summary) in tools.iter().rev() { p.tool { b { (headline(tool, 40)) } " " (inert(summary)) } }
            }
        }
    })
}

fn stage(run: &Run) -> String {
    match (run.preparation.stage, run.steps.current().filter(|_| run.has_plan())) {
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
