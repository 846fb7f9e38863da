//! Memory: search it, add to it, correct it and forget.

use axum::extract::{Query, State};
use maud::{Markup, html};
use protocol::text::inert;
use serde::Deserialize;
use serde_json::Value;

use super::layout::{Page, Section, frame};
use super::parts::{self, select};
use crate::api::{self, Parameters, Shared};
use crate::repositories::Repository;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PageQuery {
    repository: String,
    q: String,
}

pub async fn page(State(server): Shared, params: Parameters<PageQuery>) -> Page {
    let Query(PageQuery { repository, q }) = params?;
    let (repositories, recent) = server.read(|server| Ok((server.repositories.list()?, server.runs.recent()?))).await?;
    let is_here = |known: &&Repository| Some(known.path.as_path()) == server.repositories.here();
    let chosen = repositories.iter().find(|known| known.id == repository);
    let Some(chosen) = chosen.or_else(|| repositories.iter().find(is_here)).or(repositories.first()) else {
        let empty = parts::empty("Nothing is remembered yet", "Add a repository on the home page first.");
        return Ok(frame("Memory", Section::Memory, &recent, &html! { main #main.narrow { h1 { "Memory" } (empty) } }));
    };
    let entries = api::recall(&server, chosen.id.clone(), q.clone()).await?;
    let route = format!("/api/repositories/{}/memory", chosen.id);
    let main = html! {
        main #main.narrow {
            h1 { "Memory" }
            form.filters action="/memory" role="search" {
                label.field.wide { span { "Search by meaning or keyword" } input type="search" name="q" value=(q); }
                (select("repository", "Repository", &chosen.id, repositories.iter().map(|known| (known.id.clone(), known.name.clone()))))
                button { "Search" }
            }
            form.filters data-send=(route) {
                label.field.wide { span { "Something to remember" } input #note name="text" required placeholder="Migrations must be reversible"; }
                (select("scope", "For", "repository", scopes(chosen)))
                button { "Remember" }
            }
            @if entries.is_empty() && q.is_empty() {
                (parts::empty("Nothing is remembered yet", "Runs leave what they learn here: fixes that worked, your decisions and your preferences."))
            } @else if entries.is_empty() {
                (parts::empty("Nothing bears on that", "A weak match is left out. Try other words."))
            } @else {
                ul.memories { @for memory in &entries { (entry(&route, memory)) } }
            }
        }
    };
    Ok(frame("Memory", Section::Memory, &recent, &main))
}

fn scopes(repository: &Repository) -> impl Iterator<Item = (String, String)> {
    let shared = repository.organisation.as_ref().map(|name| ("organisation".into(), format!("All of {name}")));
    [("repository".into(), "This repository".into())]
        .into_iter()
        .chain(shared)
        .chain([("user".into(), "All of mine".into())])
}

fn entry(route: &str, entry: &Value) -> Markup {
    let [id, text, kind, scope] = ["id", "text", "kind", "scope"].map(|key| entry[key].as_str().unwrap_or_default());
    let route = format!("{route}/{}", id.replace('/', "%2F"));
    html! {
        li.card id={ "memory-" (id) } {
            .heading {
                span.tags {
                    span.pill.plain { (parts::words(kind)) }
                    @if scope != "repository" { span.pill.busy { (if scope == "user" { "All of mine" } else { "Organisation" }) } }
                    @if entry["stale"] == true { span.pill.warn { "Its code has changed" } }
                    small.muted { (parts::ago(entry["at"].as_u64().unwrap_or_default())) }
                    @if let Some(run) = entry["run"].as_str() { small { a href={ "/runs/" (run) } { (run) } } }
                }
                button.quiet data-send=(route) data-method="DELETE" data-confirm="Forget this for good?" { "Forget" }
            }
            p.verbatim { (inert(text)) }
            details {
                summary { "Correct" }
                form.stack data-send=(route) data-method="PUT" {
                    textarea id={ "text-" (id) } name="text" rows="4" required aria-label="Corrected text" { (text) }
                    .actions { button { "Save" } }
                }
            }
        }
    }
}
