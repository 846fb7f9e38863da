//! The nodes below a step, live.

use engine::{Node, NodeState};
use maud::{Markup, html};
use protocol::text::inert;
use serde_json::json;

use super::parts;
use super::run_page::RunPage;

/// A mark's tone, and a word.
pub fn state(node: &Node) -> (&'static str, String) {
    let (tone, word) = match node.state {
        NodeState::Pending => ("plain", "to do"),
        NodeState::Running => ("busy", "under way"),
        NodeState::Queued => ("busy", "waits to be merged"),
        NodeState::Waiting => ("warn", "waits for you"),
        NodeState::Provisional => ("warn", "waits for approval"),
        state @ (NodeState::Fixing | NodeState::Reviewing) => ("busy", state.name()),
        state @ (NodeState::Merged | NodeState::Done) => ("good", state.name()),
        state @ (NodeState::Failed | NodeState::Faulted) => ("bad", state.name()),
        state @ (NodeState::Cancelled | NodeState::Skipped) => ("plain", state.name()),
        state => ("warn", state.name()),
    };
    (tone, parts::sentence(word))
}

pub fn below(page: &RunPage<'_>, nodes: &[Node]) -> Markup {
    html! {
        @if !nodes.is_empty() {
            ul.nodes { @for node in nodes {
                @let (tone, word) = state(node);
                li id=[node.run.as_ref().map(|run| format!("node-{run}"))] {
                    .row {
                        span.mark.(tone) aria-hidden="true" {}
                        span.what {
                            strong { (inert(&node.goal)) }
                            small { (word) " · " (node.name) (parts::spent(node.millis, node.cost, node.tokens)) }
                        }
                        @if let Some(verdict) = node.verdict { (parts::verdict(verdict)) }
                        (controls(page, node))
                    }
                    (below(page, &node.children))
                }
            } }
        }
    }
}

/// A node's buttons. Only a node that is a run of its own has any.
pub fn controls(page: &RunPage<'_>, node: &Node) -> Markup {
    let Some((id, name)) = node.run.as_ref().and_then(|id| Some((id, id.node_label()?))) else { return html! {} };
    html! {
        span.controls {
            a.button.quiet href={ "/runs/" (id) "?pane=plan&step=1" } aria-label={ "Open " (name) } { "Open" }
            @if !matches!(node.state, NodeState::Merged | NodeState::Done | NodeState::Failed | NodeState::Cancelled) { (cancel(page, "quiet", "Cancel", name)) }
        }
    }
}

pub fn cancel(page: &RunPage<'_>, class: &str, label: &str, name: &str) -> Markup {
    html! {
        button class=(class) data-send=(page.commands()) data-body=(json!({"type": "cancel", "node": name}))
            data-confirm="Stop this node, and all below it? The others go on." aria-label={ (label) " " (name) } { (label) }
    }
}
