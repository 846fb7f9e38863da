//! A tree of agents: drawn as it stands, and its events as they happen.

use engine::{Node, NodeState};
use protocol::text::{count, headline, some_of};
use protocol::{Event, Opinion, Record};

use super::{duration, evidence};
use crate::console::{CYAN, DIM, GREEN, PLAIN, Page, RED, YELLOW};

/// A larger tree leaves out the nodes that are finished or have not started.
const MOST_DRAWN: usize = 60;

pub fn draw(page: &mut Page, tree: &[Node]) {
    let total = tree.iter().flat_map(Node::all).count();
    let mut rows = Vec::new();
    let is_drawn = |node: &&Node| {
        total <= MOST_DRAWN || !matches!(node.state, NodeState::Merged | NodeState::Done | NodeState::Pending)
    };
    branches(tree, "", &is_drawn, &mut rows);
    rows.truncate(MOST_DRAWN);
    let width = rows.iter().map(|(label, _)| label.chars().count()).max().unwrap_or_default();
    let mut lines: Vec<String> = rows.iter().map(|(label, node)| format!("{label:<width$}  {}", facts(node))).collect();
    if rows.len() < total {
        lines.push(format!("and {} more, which --json lists", total - rows.len()));
    }
    page.row("tree", lines.join("\n"));
}

fn branches<'a>(
    nodes: &'a [Node],
    indent: &str,
    is_drawn: &dyn Fn(&&Node) -> bool,
    rows: &mut Vec<(String, &'a Node)>,
) {
    let mut nodes = nodes.iter().filter(is_drawn).peekable();
    while let Some(node) = nodes.next() {
        let (fork, below) = if nodes.peek().is_some() { ("├─ ", "│  ") } else { ("└─ ", "   ") };
        rows.push((format!("{indent}{fork}{}", headline(&node.name, 40)), node));
        branches(&node.children, &format!("{indent}{below}"), is_drawn, rows);
    }
}

fn facts(node: &Node) -> String {
    let state =
        node.verdict.map_or(node.state.name().to_owned(), |verdict| format!("{}, {verdict}", node.state.name()));
    let time = if node.millis == 0 { String::new() } else { duration(node.millis.div_ceil(1000)) };
    let cost = match node.cost.filter(|cost| cost.0 > 0) {
        Some(cost) => cost.to_string(),
        None if node.tokens > 0 => format!("{} tokens", node.tokens),
        None => String::new(),
    };
    format!("{state:<17}{time:>7}{cost:>15}  {}", headline(&node.goal, 40))
}

/// Nodes work side by side, so each line says whose it is, and only what decides something is shown.
pub fn progress<'a>(page: &'a mut Page, record: &Record) -> &'a mut Page {
    let own = record.run.node_label();
    let event = &record.event;
    let whose = |child: &str| own.map_or(child.to_owned(), |own| format!("{own}.{child}"));
    let (name, style, text) = match (event, own.map(str::to_owned)) {
        (Event::Spawned(child), _) => {
            (whose(&child.name), PLAIN, format!("starts: {}", headline(&child.goal.text, 160)))
        }
        (Event::Merged { child, commit }, _) => (whose(child), GREEN, format!("merged, at {}", commit.short())),
        (Event::MergeRefused { child, rework }, _) => (whose(child), YELLOW, format!("not merged: {}", rework.defect)),
        (Event::BatchFailed { children, reason }, _) => {
            (whose(&some_of(children, 4)), YELLOW, format!("tried in halves, since {}", headline(reason, 200)))
        }
        (Event::ChildStopped { child, report }, _) => {
            (whose(child), YELLOW, format!("stopped: {}", headline(&report.stop.message, 200)))
        }
        (Event::ChildCancelled { child }, _) => (whose(child), YELLOW, "cancelled".into()),
        (Event::ChildReviewed { child, review }, _) if review.opinion == Opinion::NotRun => {
            (whose(child), YELLOW, format!("not reviewed: {}", headline(&review.summary, 200)))
        }
        (Event::ChildReviewed { child, review }, _) if review.opinion != Opinion::NoObjection => {
            (whose(child), RED, format!("its parent's reviewer objects: {}", headline(&review.summary, 200)))
        }
        (Event::Reviewed { review, .. }, Some(own)) if review.opinion != Opinion::NoObjection => {
            (own, RED, format!("the reviewer objects: {}", headline(&review.summary, 200)))
        }
        (Event::Placed(placement), Some(own)) if placement.attempt.number > 1 => {
            (own, YELLOW, format!("taken over by {}", placement.worker))
        }
        (Event::Published(pull), Some(own)) => (own, PLAIN, format!("waits for CI on {}", headline(&pull.url, 200))),
        (Event::FeedbackTaken(feedback), Some(own)) => {
            (own, YELLOW, format!("fixes {} of its pull request", count(feedback.defects.len(), "finding")))
        }
        (Event::ToolStarted { tool, summary, .. }, Some(own)) => {
            (own, DIM, format!("{} {summary}", headline(tool, 64)))
        }
        (Event::Judged { judgement, .. } | Event::RunJudged { judgement, .. }, Some(own)) => {
            evidence::headline(page.put(CYAN, format!("  {own}: ")), judgement);
            return page;
        }
        _ => return page,
    };
    page.put(CYAN, format!("  {name}: ")).line(style, text)
}
