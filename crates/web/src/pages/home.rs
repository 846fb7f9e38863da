//! Home: what waits for the person, then their repositories and runs.

use std::collections::BTreeMap;

use axum::extract::State;
use maud::{Markup, html};
use protocol::Problem;

use super::layout::{Page, Section, frame};
use super::parts;
use crate::api::Shared;
use crate::repositories::{CLONES, Exploration, Repository};
use crate::runs::Listing;
use crate::state::ServerState;

pub async fn page(State(server): Shared) -> Page {
    let model = server.default_model().await;
    let render = move |server: &ServerState| {
        let repositories = server.repositories.list()?;
        let recent = server.runs.recent()?;
        let (mut waiting, mut others): (Vec<_>, Vec<_>) = recent.iter().cloned().partition(Listing::needs_person);
        others.truncate(8);
        server.runs.look_at_files(&mut waiting);
        server.runs.look_at_files(&mut others);
        let mut groups = BTreeMap::<_, Vec<&Repository>>::new();
        for repository in &repositories {
            groups
                .entry((repository.organisation.is_none(), repository.organisation.as_deref()))
                .or_default()
                .push(repository);
        }
        let main = html! {
            main #main.narrow {
                @if repositories.is_empty() {
                    .welcome {
                        h1 { "Add your first repository" }
                        p { "devagent works on a sandboxed copy of it, and hands each change back with the tests that prove it." }
                        (addition()) (which_model(&model))
                    }
                } @else {
                    h1.unseen { "Home" }
                    section #needs {
                        .heading {
                            h2 { "Waiting for you" }
                            button #notify.quiet type="button" { "Notify me" }
                        }
                        @if waiting.is_empty() { p.calm { "Nothing needs you right now." } } @else { .urgent { (parts::runs(&waiting)) } }
                    }
                    section #repositories {
                        h2 { "Repositories" }
                        @for ((_, organisation), members) in &groups {
                            @if let Some(name) = organisation { h3.group { (name) small { "share their conventions" } } }
                            @else if groups.len() > 1 { h3.group { "In no organisation" } }
                            ul.cards { @for repository in members { (card(server, repository, &recent)) } }
                        }
                        datalist #organisations { @for name in groups.keys().filter_map(|key| key.1) { option value=(name) {} } }
                        (addition()) (which_model(&model))
                    }
                    @if !others.is_empty() {
                        section #latest {
                            .heading { h2 { "Latest runs" } a href="/history" { "All runs" } }
                            (parts::runs(&others))
                        }
                    }
                }
            }
        };
        Ok(frame("Home", Section::Home, &recent, &main))
    };
    Ok(server.read(render).await?)
}

fn card(server: &ServerState, repository: &Repository, recent: &[Listing]) -> Markup {
    let id = &repository.id;
    let exploration = server.repositories.exploration(&repository.path);
    let latest = recent.iter().find(|run| run.repository == *id);
    html! {
        li.card id={ "repository-" (id) } {
            a.name href={ "/repositories/" (id) } { (repository.name) }
            code.path { (repository.path.display()) }
            p.muted {
                @match (exploration, latest) {
                    (Some(Exploration::UnderWay), _) => span.state.busy { "Exploring it, and storing its docs" },
                    (Some(Exploration::Failed(why)), _) => span.state.bad { "Not explored: " (why) },
                    (_, Some(run)) => { "Last run " (parts::ago(run.at)) },
                    (Some(Exploration::Done), None) => span.state.good { "Explored" },
                    (None, None) => "No runs yet",
                }
            }
            .actions {
                a.button.primary href={ "/repositories/" (id) } { "New chat" }
                a.button href={ "/history?repository=" (id) } { "Runs" }
                a.button href={ "/memory?repository=" (id) } { "Memory" }
            }
            details {
                summary { "Organisation" }
                form.inline data-send={ "/api/repositories/" (id) "/organisation" } data-method="PUT" {
                    input id={ "organisation-" (id) } name="organisation" list="organisations" maxlength="80" placeholder="None"
                        aria-label={ "Organisation of " (repository.name) } value=[&repository.organisation];
                    button { "Save" }
                }
            }
        }
    }
}

fn addition() -> Markup {
    html! {
        form #addition.inline data-send="/api/repositories" {
            input #source name="source" required autocomplete="off" spellcheck="false" aria-label="Path or address of a repository"
                placeholder="~/code/shop, or an address to clone" title={ "An address is cloned into ~/" (CLONES) };
            button { "Add repository" }
        }
    }
}

fn which_model(model: &Result<String, Problem>) -> Markup {
    html! {
        p #model.muted {
            @match model {
                Ok(name) if name.starts_with("embedded/") => {
                    "Model: " code { (name) } ". It is small, runs on this machine, and is downloaded at its first use. For more than \
                     a short fix, start " code { "devagent serve" } " with a provider's key or " code { "--model" } "."
                }
                Ok(name) => { "Model: " code { (name) } }
                Err(problem) => span.state.bad { (parts::sentence(&problem.message)) ". " (problem.remedy.as_deref().unwrap_or_default()) },
            }
        }
    }
}
