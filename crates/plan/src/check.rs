//! What code can tell of a planner's steps: whether their paths, order and size are sound, and all is covered.

use std::collections::{BTreeSet, HashSet};

use protocol::{Plan, PlanStep, Requirement, StepKind};

use crate::flatten::{FlatStep, leaves};

const MAX_LEAVES: usize = 200;
/// A step with more paths than this does not fit one sprint.
const MAX_PATHS: usize = 8;

/// The repository, as far as a plan depends on it.
pub struct RepoFacts<'a> {
    /// Whether a path is a file or a folder.
    pub exists: &'a dyn Fn(&str) -> bool,
    /// The component that holds a path.
    pub owner: &'a dyn Fn(&str) -> Option<String>,
    /// Whether the planner may plan changes to a path.
    pub may_change: &'a dyn Fn(&str) -> bool,
    /// Whether the first component depends on the second, and not the second on the first.
    pub is_downstream: &'a dyn Fn(&str, &str) -> bool,
    /// The numbers of all the requirements, and of those that the steps must cover.
    pub requirements: &'a [u32],
    pub due: &'a [u32],
}

/// Puts siblings in the order that `after` gives. An error names a cycle, or an unknown or repeated name.
pub fn sort_steps(steps: Vec<PlanStep>) -> Result<Vec<PlanStep>, String> {
    if steps.is_empty() {
        return Ok(steps);
    }
    let text = serde_json::to_string(&Plan { steps, ..Plan::default() }).map_err(|error| error.to_string())?;
    super::json::read(&text).map(|plan| plan.steps).map_err(|error| error.what)
}

/// Each error is a sentence for the planner. `new` are the paths that the planner says do not exist yet.
pub fn find_errors(steps: &[PlanStep], new: &[String], facts: &RepoFacts<'_>) -> Vec<String> {
    let leaves = match sort_steps(steps.to_vec()) {
        Ok(steps) => leaves(&steps),
        Err(error) => return vec![error],
    };
    if leaves.len() > MAX_LEAVES {
        return vec![format!("there are more than {MAX_LEAVES} steps")];
    }
    let mut errors = Vec::new();
    let kinds = steps.iter().flat_map(PlanStep::leaves).filter(|leaf| leaf.details.tests.is_empty());
    for leaf in kinds.filter(|leaf| matches!(leaf.kind, Some(StepKind::Fix | StepKind::Feature))) {
        errors.push(format!("step {} is a fix or a feature, so name a test that fails before it", leaf.name));
    }
    for leaf in &leaves {
        errors.extend(leaf_errors(leaf, new, facts).into_iter().map(|error| format!("step {}: {error}", leaf.name)));
    }
    errors.extend(order_errors(&leaves, facts));
    let covered: HashSet<&u32> = leaves.iter().flat_map(|leaf| &leaf.details.requirements).collect();
    let uncovered: Vec<u32> = facts.due.iter().copied().filter(|number| !covered.contains(number)).collect();
    if !uncovered.is_empty() {
        errors.push(format!("no step meets {}", Requirement::labels(&uncovered)));
    }
    errors
}

/// What is wrong with the requirements of a plan that a person has edited.
pub fn requirement_error(plan: &Plan) -> Option<String> {
    let known: Vec<u32> =
        Requirement::numbered(&plan.requirements, 1).iter().map(|requirement| requirement.number).collect();
    let met: BTreeSet<u32> = leaves(&plan.steps).into_iter().flat_map(|leaf| leaf.details.requirements).collect();
    let unknown =
        met.iter().find(|number| !known.contains(number)).map(|number| format!("there is no requirement R{number}"));
    let uncovered: Vec<u32> = known.into_iter().filter(|number| !met.contains(number)).collect();
    unknown.or_else(|| (!uncovered.is_empty()).then(|| format!("no step meets {}", Requirement::labels(&uncovered))))
}

/// Whether the path stays within the repository's files.
pub fn is_plain_path(path: &str) -> bool {
    let mut parts = path.trim_end_matches('/').split('/');
    parts.all(|part| !matches!(part, "" | "." | ".." | ".git")) && !path.contains(char::is_control)
}

fn leaf_errors(leaf: &FlatStep, new: &[String], facts: &RepoFacts<'_>) -> Vec<String> {
    let mut errors = Vec::new();
    match leaf.paths.len() {
        0 => errors.push("name the files that it changes".into()),
        1..=MAX_PATHS => {}
        many => errors
            .push(format!("{many} files are too many for one sprint; divide it into steps of {MAX_PATHS} at most")),
    }
    for path in &leaf.paths {
        if !is_plain_path(path) {
            errors.push(format!("{path:?} is not a plain path within the repository"));
        } else if !(facts.may_change)(path) {
            errors.push(format!("{path} is in a component that is not yours to plan"));
        } else if !(facts.exists)(path) && !new.contains(path) {
            errors.push(format!("{path} does not exist; correct it, or mark it as new"));
        }
    }
    let unknown = leaf.details.requirements.iter().filter(|number| !facts.requirements.contains(number));
    errors.extend(unknown.map(|number| format!("there is no requirement R{number}")));
    errors
}

/// For one requirement, the change upstream must be there before the change that uses it.
fn order_errors(leaves: &[FlatStep], facts: &RepoFacts<'_>) -> Vec<String> {
    let owners = |leaf: &FlatStep| leaf.paths.iter().filter_map(|path| (facts.owner)(path)).collect::<BTreeSet<_>>();
    let owners: Vec<_> = leaves.iter().map(owners).collect();
    let mut errors = Vec::new();
    let mut before: Vec<BTreeSet<usize>> = Vec::new();
    for (at, leaf) in leaves.iter().enumerate() {
        let direct = leaf.waits.iter().flat_map(Clone::clone);
        before.push(direct.flat_map(|earlier| before[earlier].iter().copied().chain([earlier])).collect());
        let is_needed = |(other, step): &(usize, &FlatStep)| {
            step.details.requirements.iter().any(|number| leaf.details.requirements.contains(number))
                && owners[at].is_disjoint(&owners[*other])
                && owners[at].iter().all(|own| owners[*other].iter().any(|owner| (facts.is_downstream)(own, owner)))
                && !owners[at].is_empty()
        };
        let missed = leaves.iter().enumerate().filter(is_needed).find(|(other, _)| !before[at].contains(other));
        errors.extend(
            missed.map(|(_, step)| format!("step {} must come after {}, which is upstream", leaf.name, step.name)),
        );
    }
    errors
}
