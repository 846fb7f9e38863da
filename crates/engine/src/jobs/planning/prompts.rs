//! What a planner is told of its own part. None of it grows with the components that it does not touch.

use components::Graph;
use protocol::text::{clip, some_of};
use protocol::{Part, PlanStep, Requirement};

const MAX_NAMED: usize = 30;
const PLANNED_BYTES: usize = 8000;

pub(super) fn part(graph: &Graph, own: &[String], upstream: &[&str], others: &[&String]) -> String {
    let places: Vec<String> = own
        .iter()
        .filter_map(|name| graph.named(name))
        .map(|component| format!("{} (in {})", component.name, component.path))
        .collect();
    let mut text =
        format!("## Your part\nYou can read only {}. Plan only what belongs there.", some_of(&places, MAX_NAMED));
    if !upstream.is_empty() {
        let names = some_of(upstream, MAX_NAMED);
        text += &format!(" It uses {names}. For a fact about one of those, or a change to it, call ask_upstream.");
    }
    if !others.is_empty() {
        text += &format!(
            " Other planners have {}. If nothing is needed of you, give no steps.",
            some_of(others, MAX_NAMED)
        );
    }
    text
}

pub(super) fn request(asker: &str, text: &str) -> String {
    let asker = if asker.is_empty() { "whole" } else { asker };
    format!(
        "## The planner of {asker} asks you\n{text}\n\nDeal only with that. If the code as it is will do, answer and give no steps. \
         Otherwise plan the change, and say in your answer exactly what they will be able to use."
    )
}

/// The steps that other planners have given, in brief.
pub(super) fn planned<'a>(parts: impl IntoIterator<Item = &'a Part>) -> Option<String> {
    let mut text = String::new();
    for part in parts {
        for leaf in part.steps.iter().flat_map(PlanStep::leaves) {
            let meets = Some(Requirement::labels(&leaf.details.requirements)).filter(|labels| !labels.is_empty());
            let meets = meets.map(|labels| format!(" (for {labels})")).unwrap_or_default();
            text += &format!("\n- {}: {}{meets}", part.component, clip(&leaf.goal, 800).replace('\n', " "));
        }
    }
    (!text.is_empty())
        .then(|| format!("## Planned already, to be done before your steps{}", clip(&text, PLANNED_BYTES)))
}
