//! A run's page: its conversation beside a pane of its work.

use axum::extract::{Path, Query, State};
use engine::RunView;
use maud::{Markup, html};
use protocol::Status;
use protocol::text::{headline, inert};
use serde_json::json;

use super::layout::{Page, Section, frame};
use super::run_page::{PageQuery, Pane, RunPage};
use super::{browser, chat, evidence, machine, parts, plan, spec, tree};
use crate::api::{Parameters, Shared};
use crate::repositories::{id_of, name_of};
use crate::state::ServerState;

pub async fn page(State(server): Shared, Path(name): Path<String>, params: Parameters<PageQuery>) -> Page {
    let Query(params) = params?;
    let render = move |server: &ServerState| {
        let (engine, id) = server.runs.find(&name)?;
        let conversation =
            app::conversations::list(&engine)?.into_iter().find(|conversation| conversation.runs.contains(&id));
        let conversation = conversation.map_or_else(|| vec![id.clone()], |conversation| conversation.runs);
        // For a run that only answered a question, the page shows the work that the question was about.
        let mut earlier = conversation.iter().rev().skip_while(|other| **other != id);
        let shown = earlier
            .find(|other| server.runs.listing(&engine, other).is_ok_and(|listing| !listing.is_chat_only))
            .unwrap_or(&id);
        let mut page = RunPage::read(server, &engine, shown)?;
        let pane = params
            .pane
            .filter(|pane| *pane != Pane::Machine || page.root().is_none())
            .unwrap_or_else(|| page.fitting_pane());
        if matches!(pane, Pane::Plan | Pane::Changes) {
            let forecast = app::runs::full_view(&engine, shown)?;
            page.view.estimate = forecast.estimate;
            page.view.whereabouts = forecast.whereabouts;
            page.view.run.conflicts = forecast.run.conflicts;
        }
        let title = headline(&page.view.run.spec.goal.text, 200);
        let main = html! {
            main #main.run.chatting[params.pane.is_none()] {
                (heading(&page, &title))
                (tabs(&page, pane))
                (chat::column(&page, &conversation, &params)?)
                @match pane {
                    Pane::Spec => section #spec.pane aria-label="Spec" tabindex="0" { (spec::pane(&page, &params)) },
                    Pane::Plan => section #plan.pane aria-label="Plan" tabindex="0" { (plan::pane(&page, &params)) },
                    Pane::Machine => section #machine.pane aria-label="Machine" tabindex="0" { (machine::pane(&page, &params)?) },
                    Pane::Browser => section #browser.pane aria-label="Browser" tabindex="0" { (browser::pane(&page.windows)) },
                    Pane::Changes => section #changes.pane aria-label="Changes and evidence" tabindex="0" { (evidence::pane(&page, &params)?) },
                }
            }
        };
        Ok(frame(&headline(&title, 60), Section::Run, &server.runs.recent()?, &main))
    };
    Ok(server.read(render).await?)
}

fn heading(page: &RunPage<'_>, title: &str) -> Markup {
    let RunView { id, run, status, .. } = &page.view;
    let root = page.engine.root();
    html! {
        .masthead {
            .what {
                h1 { (inert(title)) }
                p.muted {
                    (parts::status(*status))
                    a href={ "/repositories/" (id_of(root)) } { (name_of(root)) }
                    @if let Some(lineage) = &run.spec.lineage { a href={ "/runs/" (lineage.parent) "?pane=plan" } { "Up to its parent" } }
                    code.wide-only { (id) }
                    span.wide-only { (run.spec.model.name) }
                    span { (parts::spending((!run.spend.has_unpriced_calls()).then_some(run.spend.cost()), run.spend.usage().total())) }
                }
            }
            @if !matches!(status, Status::Done | Status::Failed | Status::Cancelled) {
                @if let Some(name) = page.root().and(id.node_label()) { (tree::cancel(page, "", "Cancel node", name)) }
                (page.confirm_button("Cancel run", "End this run for good? Its checkpoints stay on its branch.", &json!({"type": "cancel"})))
            }
        }
    }
}

fn tabs(page: &RunPage<'_>, shown: Pane) -> Markup {
    let run = &page.view.run;
    let tab = |pane, query: &str, content: Markup| {
        html! { a id={ "tab-" (query) } href=(page.link(&format!("pane={query}"))) data-swap aria-current=[(pane == shown).then_some("page")] { (content) } }
    };
    html! {
        nav.tabs aria-label="Work" {
            a #tab-chat href={ "/runs/" (page.view.id) } data-swap { "Chat" }
            (tab(Pane::Spec, "spec", html! { "Spec" }))
            (tab(Pane::Plan, "plan", html! { "Plan" @if run.has_plan() { small { (run.steps.on_branch().len()) "/" (run.steps.len()) } } }))
            (tab(Pane::Changes, "changes", html! { "Changes" @if let Some(verdict) = run.verdict() { span.wide-only { (parts::verdict(verdict)) } } }))
            @if page.root().is_none() { (tab(Pane::Machine, "machine", html! { "Machine" })) }
            @if shown == Pane::Browser || !page.windows.is_empty() { (tab(Pane::Browser, "browser", html! { "Browser" })) }
        }
    }
}
