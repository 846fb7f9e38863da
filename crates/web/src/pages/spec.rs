//! The spec, with what its last draft changed, and the editor that it shares with the plan.

use maud::{Markup, html};
use protocol::text::inert;
use protocol::{Cause, Event};
use serde_json::json;

use super::parts;
use super::run_page::{PageQuery, RunPage};
use crate::text::markdown;

pub fn pane(page: &RunPage<'_>, params: &PageQuery) -> Markup {
    let run = &page.view.run;
    let Some(spec) = &run.preparation.spec else {
        return parts::empty(
            "No spec",
            "A larger goal gets one, which grows here as you answer. A question or a small change needs none.",
        );
    };
    let is_open = matches!(run.awaits(), Some(Cause::Detail | Cause::Spec));
    if params.edit && is_open {
        return editor(page, "spec", "The spec, in Markdown", spec);
    }
    let mut drafts = page.milestones.iter().rev().filter_map(|record| match &record.event {
        Event::SpecDrafted { text, .. } => Some(text.as_str()),
        _ => None,
    });
    let before = drafts.find(|draft| draft != spec).filter(|_| run.steps.is_empty());
    let gone = before
        .unwrap_or_default()
        .lines()
        .filter(|line| !line.trim().is_empty() && !spec.lines().any(|other| other == *line));
    let gone: Vec<&str> = gone.collect();
    html! {
        .heading {
            h2 { "Spec" @if before.is_some() { small { ins { "Marked" } " is what the last draft changed" } } }
            .actions {
                a.button href=(page.route("spec")) download={ (page.view.id) ".md" } { "Download" }
                @if is_open { a.button href=(page.link("pane=spec&edit=true")) data-swap { "Edit the spec" } }
                @if run.awaits() == Some(Cause::Spec) { (page.button("primary narrow-only", "Accept the spec", json!({"type": "approve"}))) }
            }
        }
        article.card.document { (markdown::render_changed(spec, before)) }
        @if !gone.is_empty() {
            h3 { "No longer there" }
            .card { @for line in gone { p { del { (inert(line.trim_start_matches("- "))) } } } }
        }
    }
}

/// Live updates leave the editor alone. So it keeps the `seen` of its text, and cannot overwrite a newer draft.
pub fn editor(page: &RunPage<'_>, pane: &str, label: &str, text: &str) -> Markup {
    let back = page.link(&format!("pane={pane}"));
    let id = format!("{pane}-{}", page.view.run.agent_round);
    html! {
        form #editor.stack data-key=(pane) data-send=(page.route("commands")) data-body=(page.body(json!({"type": "edit"}))) data-next=(back) {
            .heading {
                h2 { label for=(id) { (label) } }
                .actions { a.button href=(back) data-swap { "Close" } button.primary { "Save" } }
            }
            textarea id=(id) name="text" required spellcheck="false" autofocus { (text) }
        }
    }
}
