//! A run's page: its conversation beside a pane of its work.

use std::sync::Arc;

use ::browser::window::Window;
use axum::extract::{Path, Query, State};
use engine::{Engine, RunView};
use maud::{Markup, html};
use protocol::text::{headline, inert};
use protocol::{Cause, Record, RunId, Status};
use serde::Deserialize;
use serde_json::{Value, json};

use super::layout::{Page, Section, frame};
use super::{browser, chat, evidence, machine, parts, plan, spec, tree};
use crate::api::{Parameters, Shared};
use crate::failure::Result;
use crate::repositories::{id_of, name_of};
use crate::runs::is_within;
use crate::state::App;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pane {
    Spec,
    Plan,
    Changes,
    Machine,
    Browser,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    /// With none, the run's state chooses, and a narrow window shows the chat.
    pane: Option<Pane>,
    /// The step that is opened, counted from 1.
    pub step: Option<usize>,
    pub edit: bool,
    /// How many entries of the chat.
    pub shown: Option<usize>,
    /// The key of the diff that the page has already.
    pub has: String,
    /// The file or folder that the viewer shows.
    pub path: String,
}

/// One run, as read for one page.
pub struct Work<'a> {
    pub app: &'a App,
    pub engine: &'a Engine,
    pub view: RunView,
    /// Nothing up to this event is missing from the page.
    pub seq: u64,
    pub story: Arc<Vec<Record>>,
    /// The browsers of its builders, and of those below it.
    pub windows: Vec<Window>,
}

impl<'a> Work<'a> {
    fn read(app: &'a App, engine: &'a Engine, id: &RunId) -> Result<Self> {
        let seq = engine.last_seq(id)?;
        let windows = Window::all(&app.config.home).into_iter().filter(|it| is_within(&it.status.run, id)).collect();
        Ok(Self { app, engine, seq, view: engine.view(id)?, story: app.story(id)?, windows })
    }

    /// For a node, the run of its whole tree. Only that takes commands, so a node's page has few buttons.
    pub fn root(&self) -> Option<&RunId> {
        self.view.run.spec.lineage.as_ref().map(|it| &it.root)
    }

    pub fn commands(&self) -> String {
        format!("/api/runs/{}/commands", self.root().unwrap_or(&self.view.id))
    }

    pub fn route(&self, rest: &str) -> String {
        format!("/api/runs/{}/{rest}", self.view.id)
    }

    pub fn link(&self, query: &str) -> String {
        format!("/runs/{}?{query}", self.view.id)
    }

    pub fn body(&self, mut command: Value) -> String {
        command["seen"] = self.root().is_none().then_some(self.seq).into();
        command.to_string()
    }

    pub fn button(&self, class: &str, label: &str, command: Value) -> Markup {
        html! { @if self.root().is_none() { button class=(class) data-send=(self.commands()) data-body=(self.body(command)) { (label) } } }
    }

    /// For what is hard to take back.
    pub fn wary_button(&self, label: &str, question: &str, command: &Value) -> Markup {
        html! { @if self.root().is_none() { button data-send=(self.commands()) data-body=(command) data-confirm=(question) { (label) } } }
    }

    fn fitting_pane(&self) -> Pane {
        let run = &self.view.run;
        match run.awaits() {
            _ if self.windows.iter().any(|it| it.status.is_held || it.status.request.is_some()) => Pane::Browser,
            Some(Cause::Plan | Cause::Scope) => Pane::Plan,
            _ if run.is_tree && run.questions().next().is_some() => Pane::Plan,
            _ if run.steps.is_empty() && run.preparation.plan.is_none() => Pane::Spec,
            _ if run.verdict().is_some() && (run.stop.is_some() || !run.has_plan) => Pane::Changes,
            _ => Pane::Plan,
        }
    }
}

pub async fn page(State(app): Shared, Path(name): Path<String>, wanted: Parameters<Wanted>) -> Page {
    let Query(wanted) = wanted?;
    let render = move |app: &App| {
        let (engine, id) = app.find(&name)?;
        let talk = app::conversations::list(&engine)?.into_iter().find(|talk| talk.runs.contains(&id));
        let talk = talk.map_or_else(|| vec![id.clone()], |talk| talk.runs);
        // A question in passing leaves the work that it is about in view.
        let mut earlier = talk.iter().rev().skip_while(|it| **it != id);
        let shown = earlier.find(|it| app.listing(&engine, it).is_ok_and(|it| !it.is_chat_only)).unwrap_or(&id);
        let mut work = Work::read(app, &engine, shown)?;
        let pane = wanted
            .pane
            .filter(|it| *it != Pane::Machine || work.root().is_none())
            .unwrap_or_else(|| work.fitting_pane());
        if matches!(pane, Pane::Plan | Pane::Changes) {
            let forecast = app::runs::full_view(&engine, shown)?;
            work.view.estimate = forecast.estimate;
            work.view.whereabouts = forecast.whereabouts;
            work.view.run.conflicts = forecast.run.conflicts;
        }
        let title = headline(&work.view.run.spec.goal.text, 200);
        let main = html! {
            main #main.run.chatting[wanted.pane.is_none()] {
                (heading(&work, &title))
                (tabs(&work, pane))
                (chat::column(&work, &talk, &wanted)?)
                @match pane {
                    Pane::Spec => section #spec.pane aria-label="Spec" tabindex="0" { (spec::pane(&work, &wanted)) },
                    Pane::Plan => section #plan.pane aria-label="Plan" tabindex="0" { (plan::pane(&work, &wanted)) },
                    Pane::Machine => section #machine.pane aria-label="Machine" tabindex="0" { (machine::pane(&work, &wanted)?) },
                    Pane::Browser => section #browser.pane aria-label="Browser" tabindex="0" { (browser::pane(&work.windows)) },
                    Pane::Changes => section #changes.pane aria-label="Changes and evidence" tabindex="0" { (evidence::pane(&work, &wanted)?) },
                }
            }
        };
        Ok(frame(&headline(&title, 60), Section::Run, &app.recent()?, &main))
    };
    Ok(app.read(render).await?)
}

fn heading(work: &Work<'_>, title: &str) -> Markup {
    let RunView { id, run, status, .. } = &work.view;
    let root = work.engine.root();
    html! {
        .masthead {
            .what {
                h1 { (inert(title)) }
                p.muted {
                    (parts::status(*status))
                    a href={ "/repositories/" (id_of(root)) } { (name_of(root)) }
                    @if let Some(it) = &run.spec.lineage { a href={ "/runs/" (it.parent) "?pane=plan" } { "Up to its parent" } }
                    code.wide-only { (id) }
                    span.wide-only { (run.spec.model.name) }
                    span { (parts::spending((!run.has_unpriced_calls).then_some(run.cost), run.usage.total())) }
                }
            }
            @if !matches!(status, Status::Done | Status::Failed | Status::Cancelled) {
                @if let Some(name) = work.root().and(id.node_label()) { (tree::cancel(work, "", "Cancel node", name)) }
                (work.wary_button("Cancel run", "End this run for good? Its checkpoints stay on its branch.", &json!({"type": "cancel"})))
            }
        }
    }
}

fn tabs(work: &Work<'_>, shown: Pane) -> Markup {
    let run = &work.view.run;
    let tab = |pane, query: &str, content: Markup| {
        html! { a id={ "tab-" (query) } href=(work.link(&format!("pane={query}"))) data-swap aria-current=[(pane == shown).then_some("page")] { (content) } }
    };
    html! {
        nav.tabs aria-label="Work" {
            a #tab-chat href={ "/runs/" (work.view.id) } data-swap { "Chat" }
            (tab(Pane::Spec, "spec", html! { "Spec" }))
            (tab(Pane::Plan, "plan", html! { "Plan" @if run.has_plan { small { (run.checkpoints()) "/" (run.steps.len()) } } }))
            (tab(Pane::Changes, "changes", html! { "Changes" @if let Some(it) = run.verdict() { span.wide-only { (parts::verdict(it)) } } }))
            @if work.root().is_none() { (tab(Pane::Machine, "machine", html! { "Machine" })) }
            @if shown == Pane::Browser || !work.windows.is_empty() { (tab(Pane::Browser, "browser", html! { "Browser" })) }
        }
    }
}
