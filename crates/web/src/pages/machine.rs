//! The Machine pane: a terminal, the person's edits, previews and the run's files.

use std::collections::BTreeSet;

use axum::extract::Path;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::{Html, IntoResponse, Response};
use engine::{Edits, latest_files};
use maud::{DOCTYPE, Markup, html};
use protocol::text::{clip, decode, inert};
use protocol::{Oid, Problem, Status};
use repo::Repo;
use serde_json::json;

use super::run::{Wanted, Work};
use super::{diff, parts};
use crate::machine::OpenSandbox;
use crate::state::lock;
use crate::text::highlight::{self, Language};

const MOST_ENTRIES: usize = 1000;
const MOST_LINES: usize = 5000;
/// xterm.js writes style sheets of its own, so it is kept apart in a frame that allows them.
const FRAME_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; connect-src 'self'; \
                            base-uri 'none'; form-action 'none'; frame-ancestors 'self'";

pub async fn terminal(Path(run): Path<String>) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                title { "Terminal" }
                link rel="stylesheet" href="/assets/terminal.css";
                script defer src="/assets/xterm.js" {}
                script type="module" src="/assets/terminal.js" {}
            }
            body { main data-run=(run) {} }
        }
    };
    ([(CONTENT_SECURITY_POLICY, FRAME_POLICY)], Html(page.into_string())).into_response()
}

pub fn pane(work: &Work<'_>, wanted: &Wanted) -> Result<Markup, Problem> {
    let id = &work.view.id;
    let latest = latest_files(&work.view.run);
    let seat = work.app.seat(id).ok();
    let repo = work.app.repo(work.engine.root())?;
    let edits = match &seat {
        Some(seat) => Some(lock(&seat.edits).clone()),
        None => work.engine.edits(id)?,
    };
    let is_behind = edits.as_ref().is_some_and(|it| repo.tree_of(&it.base).ok() != repo.tree_of(latest).ok());
    Ok(html! {
        .heading {
            h2 { "Machine" small { "a sandbox of your own on this run's files" } }
            @if seat.is_some() { button data-send=(work.route("machine")) data-method="DELETE" { "Stop the machine" } }
            @else { button.primary data-send=(work.route("machine")) { "Start the machine" } }
        }
        @if seat.is_some() {
            iframe #terminal data-key=(id) title="Terminal" src={ "/runs/" (id) "/terminal" } {}
            small.muted { "Shift-Tab leaves the terminal." }
        }
        @if is_behind { p.note { "The run's files have changed since. A machine that is started with no edits gets the latest." } }
        @if let Some(edits) = edits.as_ref().filter(|it| it.base != it.files) { (handing_in(work, &repo, edits)?) }
        @if let Some(seat) = &seat { (previews(work, seat)) }
        (files(work, &repo, edits.as_ref().map_or(latest, |it| &it.files), wanted.path.trim_matches('/'))?)
    })
}

fn handing_in(work: &Work<'_>, repo: &Repo, edits: &Edits) -> Result<Markup, Problem> {
    Ok(html! {
        #edits.card.warn {
            .heading {
                h3 { "Your edits" small { "the gate judges them like any other change" } }
                button.quiet data-send=(work.route("machine/edits")) data-method="DELETE" data-confirm="Stop the machine, and discard your edits?" { "Discard" }
            }
            (diff::plain(&clip(&repo.diff(&edits.base, &edits.files)?, 100_000)))
            @if work.view.status == Status::Running { p.muted { "They can be handed in once the run has stopped." } } @else {
                form.inline data-send=(work.route("commands")) data-body=(work.body(json!({"type": "hand_in"}))) data-next=(work.link("pane=changes")) {
                    input #handed name="text" required autocomplete="off" placeholder="What you changed" aria-label="What you changed";
                    button.primary { "Hand in" }
                }
            }
        }
    })
}

fn previews(work: &Work<'_>, seat: &OpenSandbox) -> Markup {
    html! {
        #previews.stack {
            .heading {
                h2 { "Preview" small { "of a server that you start in the terminal" } }
                form.inline data-send=(work.route("machine/previews")) {
                    input #port name="port" type="number" min="1" max="65535" required placeholder="Port" aria-label="Port";
                    button { "Show" }
                }
            }
            @for (port, it) in lock(&seat.previews).iter() {
                .file id={ "preview-" (port) } data-key=(it.address) {
                    .heading { h3 { "localhost:" (port) } a.button.quiet href=(it.address) target="_blank" rel="noreferrer" { "Open in a tab" } }
                    iframe title={ "Preview of port " (port) } src=(it.address) sandbox="allow-scripts allow-forms allow-same-origin" {}
                }
            }
        }
    }
}

/// They are read from git, so no link or path leads out of the project.
fn files(work: &Work<'_>, repo: &Repo, commit: &Oid, path: &str) -> Result<Markup, Problem> {
    let link = |path: &str| {
        work.link(&format!(
            "pane=machine&path={}",
            url::form_urlencoded::byte_serialize(path.as_bytes()).collect::<String>()
        ))
    };
    let Ok(all) = repo.files(commit) else {
        return Ok(parts::empty("The files are gone", "Git no longer has this run's commits."));
    };
    let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
    let inside = all.iter().filter_map(|it| it.strip_prefix(&prefix));
    let entries: BTreeSet<(bool, &str)> =
        inside.map(|it| it.split_once('/').map_or((true, it), |(folder, _)| (false, folder))).collect();
    let content = if all.iter().any(|it| it == path) { repo.read(commit, path)? } else { None };
    Ok(html! {
        #viewer.file {
            .heading { h3 {
                a href=(link("")) data-swap { "Files" }
                @for (end, _) in prefix.match_indices('/') {
                    " / " a href=(link(&path[..end])) data-swap { (inert(path[..end].rsplit('/').next().unwrap_or_default())) }
                }
            } }
            @match content.map(|it| decode(&it)) {
                Some(text) if text.contains('\0') => p.row.muted { "This is a binary file." },
                Some(text) => {
                    .lines { @for (number, line) in (1..=MOST_LINES).zip(text.lines()) { p { i { (number) } code { (highlight::line(Language::of(path), &clip(line, 4000))) } } } }
                    @if text.lines().count() > MOST_LINES { p.row.muted { "Only the first " (MOST_LINES) " lines are shown." } }
                }
                None if entries.is_empty() => p.row.muted { "There is nothing here." },
                None => {
                    @for (is_file, name) in entries.iter().take(MOST_ENTRIES) {
                        a.row href=(link(&format!("{prefix}{name}"))) data-swap { code { (inert(name)) @if !is_file { "/" } } }
                    }
                    @if entries.len() > MOST_ENTRIES { p.row.muted { "Only the first " (MOST_ENTRIES) " are listed." } }
                }
            }
        }
    })
}
