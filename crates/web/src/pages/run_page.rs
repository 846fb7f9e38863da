//! What the parts of a run's page are rendered from, and the links and buttons that they share.

use std::sync::Arc;

use chromium::window::Window;
use engine::{Engine, RunView};
use maud::{Markup, html};
use protocol::{Cause, Record, RunId};
use serde::Deserialize;
use serde_json::Value;

use crate::failure::Result;
use crate::runs::is_within;
use crate::state::ServerState;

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
pub struct PageQuery {
    /// Without a pane, the run's state chooses, and a narrow window shows the chat.
    pub pane: Option<Pane>,
    /// The step that is opened, counted from 1.
    pub step: Option<usize>,
    pub edit: bool,
    /// How many entries of the chat are shown.
    pub shown: Option<usize>,
    /// The key of the diff that the page has already.
    pub has: String,
    /// The file or folder that the viewer shows.
    pub path: String,
}

/// One run, as read for one page.
pub struct RunPage<'a> {
    pub server: &'a ServerState,
    pub engine: &'a Engine,
    pub view: RunView,
    /// Nothing up to this event is missing from the page.
    pub seq: u64,
    pub milestones: Arc<Vec<Record>>,
    /// The browsers of the run's builders, and of the builders below it.
    pub windows: Vec<Window>,
}

impl<'a> RunPage<'a> {
    pub fn read(server: &'a ServerState, engine: &'a Engine, id: &RunId) -> Result<Self> {
        let seq = engine.last_seq(id)?;
        let windows =
            Window::all(server.store.home()).into_iter().filter(|window| is_within(&window.status.run, id)).collect();
        Ok(Self { server, engine, seq, view: engine.view(id)?, milestones: server.runs.milestones(id)?, windows })
    }

    /// For a node, the run of its whole tree. Only that run takes commands, so a node's page has few buttons.
    pub fn root(&self) -> Option<&RunId> {
        self.view.run.spec.lineage.as_ref().map(|lineage| &lineage.root)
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

    /// A button that asks first, for what is hard to take back.
    pub fn confirm_button(&self, label: &str, question: &str, command: &Value) -> Markup {
        html! { @if self.root().is_none() { button data-send=(self.commands()) data-body=(command) data-confirm=(question) { (label) } } }
    }

    /// The pane that has what the run's state calls for.
    pub fn fitting_pane(&self) -> Pane {
        let run = &self.view.run;
        match run.awaits() {
            _ if self.windows.iter().any(|window| window.status.is_held || window.status.request.is_some()) => {
                Pane::Browser
            }
            Some(Cause::Plan | Cause::Scope) => Pane::Plan,
            _ if run.steps.is_tree() && run.questions().next().is_some() => Pane::Plan,
            _ if run.steps.is_empty() && run.preparation.plan.is_none() => Pane::Spec,
            _ if run.verdict().is_some() && (run.stop.is_some() || !run.has_plan()) => Pane::Changes,
            _ => Pane::Plan,
        }
    }
}
