//! Joins the planners' parts into one tree.

use std::collections::HashSet;

use protocol::text::{headline, words};
use protocol::{Part, PlanStep};

/// `order` has the components, upstream first. With several parts, each becomes a step that waits for those upstream of
/// it, and for the earlier ones of its own component.
pub fn join(parts: &[Part], order: &[&str], is_downstream: &dyn Fn(&str, &str) -> bool) -> Vec<PlanStep> {
    let mut parts: Vec<&Part> = parts.iter().filter(|part| !part.steps.is_empty()).collect();
    if let [only] = parts[..] {
        return only.steps.clone();
    }
    parts.sort_by_key(|part| order.iter().position(|name| *name == part.component));
    let mut joined = Vec::<PlanStep>::new();
    let mut names = HashSet::new();
    for part in parts {
        let is_needed = |step: &&PlanStep| {
            step.component
                .as_ref()
                .is_some_and(|component| *component == part.component || is_downstream(&part.component, component))
        };
        let name: String = words(&part.component).collect::<Vec<_>>().join("-").chars().take(20).collect();
        let goal = Some(headline(&part.answer, 200)).filter(|answer| !answer.is_empty());
        joined.push(PlanStep {
            name: super::unique_name(if name.is_empty() { "part" } else { &name }, &mut names),
            goal: goal.unwrap_or_else(|| format!("Change {}", part.component)),
            component: Some(part.component.clone()),
            after: joined.iter().filter(is_needed).map(|step| step.name.clone()).collect(),
            steps: part.steps.clone(),
            ..PlanStep::default()
        });
    }
    joined
}

/// Both lists as one, in which all of `then` waits for all of `first`.
pub fn sequence(first: Vec<PlanStep>, mut then: Vec<PlanStep>) -> Vec<PlanStep> {
    if first.is_empty() {
        return then;
    }
    let name = super::unique_name("upstream", &mut then.iter().map(|step| step.name.clone()).collect());
    for step in &mut then {
        step.after.push(name.clone());
    }
    then.insert(0, PlanStep { name, goal: "What is needed upstream".into(), steps: first, ..PlanStep::default() });
    then
}
