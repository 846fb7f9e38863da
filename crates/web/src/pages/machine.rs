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

use super::run_page::{PageQuery, RunPage};
use super::{diff, parts};
use crate::machine::OpenSandbox;
use crate::text::highlight::{self, Language};
use crate::threads::lock;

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

pub fn pane(page: &RunPage<'_>, params: &PageQuery) -> Result<Markup, Problem> {
    let id = &page.view.id;
    let latest = latest_files(&page.view.run);
    let sandbox = page.server.machines.get(id).ok();
    let repo = page.server.store.repo(page.engine.root())?;
    let edits = match &sandbox {
        Some(sandbox) => Some(lock(&sandbox.edits).clone()),
        None => engine::Edits::of(page.engine, id)?,
    };
    let is_behind = edits.as_ref().is_some_and(|edits| repo.tree_of(&edits.base).ok() != repo.tree_of(latest).ok());
    Ok(html! {
        .heading {
            h2 { "Machine" small { "a sandbox of your own on this run's files" } }
            @if sandbox.is_some() { button data-send=(page.route("machine")) data-method="DELETE" { "Stop the machine" } }
            @else { button.primary data-send=(page.route("machine")) { "Start the machine" } }
        }
        @if sandbox.is_some() {
            iframe #terminal data-key=(id) title="Terminal" src={ "/runs/" (id) "/terminal" } {}
            small.muted { "Shift-Tab leaves the terminal." }
        }
        @if is_behind { p.note { "The run's files have changed since. A machine that is started with no edits gets the latest." } }
        @if let Some(edits) = edits.as_ref().filter(|edits| edits.base != edits.files) { (handing_in(page, &repo, edits)?) }
        @if let Some(sandbox) = &sandbox { (previews(page, sandbox)) }
        (files(page, &repo, edits.as_ref().map_or(latest, |edits| &edits.files), params.path.trim_matches('/'))?)
    })
}

fn handing_in(page: &RunPage<'_>, repo: &Repo, edits: &Edits) -> Result<Markup, Problem> {
    Ok(html! {
        #edits.card.warn {
            .heading {
                h3 { "Your edits" small { "the gate judges them like any other change" } }
                button.quiet data-send=(page.route("machine/edits")) data-method="DELETE" data-confirm="Stop the machine, and discard your edits?" { "Discard" }
            }
            (diff::plain(&clip(&repo.diff(&edits.base, &edits.files)?, 100_000)))
            @if page.view.status == Status::Running { p.muted { "They can be handed in once the run has stopped." } } @else {
                form.inline data-send=(page.route("commands")) data-body=(page.body(json!({"type": "hand_in"}))) data-next=(page.link("pane=changes")) {
                    input #handed name="text" required autocomplete="off" placeholder="What you changed" aria-label="What you changed";
                    button.primary { "Hand in" }
                }
            }
        }
    })
}

fn previews(page: &RunPage<'_>, sandbox: &OpenSandbox) -> Markup {
    html! {
        #previews.stack {
            .heading {
                h2 { "Preview" small { "of a server that you start in the terminal" } }
                form.inline data-send=(page.route("machine/previews")) {
                    input #port name="port" type="number" min="1" max="65535" required placeholder="Port" aria-label="Port";
                    button { "Show" }
                }
            }
            @for (port, preview) in lock(&sandbox.previews).iter() {
                .file id={ "preview-" (port) } data-key=(preview.address) {
                    .heading { h3 { "localhost:" (port) } a.button.quiet href=(preview.address) target="_blank" rel="noreferrer" { "Open in a tab" } }
                    iframe title={ "Preview of port " (port) } src=(preview.address) sandbox="allow-scripts allow-forms allow-same-origin" {}
                }
            }
        }
    }
}

/// Shows a folder or a file of the run. Files are read from git, so no link or path leads out of the project.
fn files(page: &RunPage<'_>, repo: &Repo, commit: &Oid, path: &str) -> Result<Markup, Problem> {
    let link = |path: &str| {
        page.link(&format!(
            "pane=machine&path={}",
            url::form_urlencoded::byte_serialize(path.as_bytes()).collect::<String>()
        ))
    };
    let Ok(all) = repo.files(commit) else {
        return Ok(parts::empty("The files are gone", "Git no longer has this run's commits."));
    };
    let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
    let inside = all.iter().filter_map(|file| file.strip_prefix(&prefix));
    let entries: BTreeSet<(bool, &str)> = inside
        .map(|relative| relative.split_once('/').map_or((true, relative), |(folder, _)| (false, folder)))
        .collect();
    let content = if all.iter().any(|file| file == path) { repo.read(commit, path)? } else { None };
    Ok(html! {
        #viewer.file {
            .heading { h3 {
                a href=(link("")) data-swap { "Files" }
                @for (end, _) in prefix.match_indices('/') {
                    " / " a href=(link(&path[..end])) data-swap { (inert(path[..end].rsplit('/').next().unwrap_or_default())) }
                }
            } }
            @match content.map(|bytes| decode(&bytes)) {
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
