//! What code can tell of a planner's steps: whether their paths, order and size are sound, and all is covered.

use std::collections::{BTreeSet, HashSet};

use protocol::{Plan, PlanStep, Requirement, StepKind};

use crate::step::Step;

const MOST_LEAVES: usize = 200;
/// More than this does not fit one sprint.
const MOST_PATHS: usize = 8;

/// The repository, as far as a plan depends on it.
pub struct RepoFacts<'a> {
    /// Whether it is a file or a folder.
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
pub fn tidy(steps: Vec<PlanStep>) -> Result<Vec<PlanStep>, String> {
    if steps.is_empty() {
        return Ok(steps);
    }
    let text = serde_json::to_string(&Plan { steps, ..Plan::default() }).map_err(|error| error.to_string())?;
    super::json::read(&text).map(|plan| plan.steps).map_err(|flaw| flaw.what)
}

/// Each is a sentence for the planner. `new` are the paths that it says do not exist yet.
pub fn flaws(steps: &[PlanStep], new: &[String], terrain: &RepoFacts<'_>) -> Vec<String> {
    let leaves = match tidy(steps.to_vec()) {
        Ok(steps) => super::leaves(&Plan { steps, ..Plan::default() }, false),
        Err(flaw) => return vec![flaw],
    };
    if leaves.len() > MOST_LEAVES {
        return vec![format!("there are more than {MOST_LEAVES} steps")];
    }
    let mut flaws = Vec::new();
    let kinds = steps.iter().flat_map(PlanStep::leaves).filter(|leaf| leaf.details.tests.is_empty());
    for leaf in kinds.filter(|leaf| matches!(leaf.kind, Some(StepKind::Fix | StepKind::Feature))) {
        flaws.push(format!("step {} is a fix or a feature, so name a test that fails before it", leaf.name));
    }
    for leaf in &leaves {
        flaws.extend(of_leaf(leaf, new, terrain).into_iter().map(|flaw| format!("step {}: {flaw}", leaf.name)));
    }
    flaws.extend(of_order(&leaves, terrain));
    let covered: HashSet<&u32> = leaves.iter().flat_map(|leaf| &leaf.details.requirements).collect();
    let bare: Vec<u32> = terrain.due.iter().copied().filter(|it| !covered.contains(it)).collect();
    if !bare.is_empty() {
        flaws.push(format!("no step meets {}", Requirement::labels(&bare)));
    }
    flaws
}

/// What is wrong with the requirements of a plan that a person has edited.
pub fn unmet(plan: &Plan) -> Option<String> {
    let known: Vec<u32> = Requirement::numbered(&plan.requirements, 1).iter().map(|it| it.number).collect();
    let met: BTreeSet<u32> = super::leaves(plan, false).into_iter().flat_map(|it| it.details.requirements).collect();
    let unknown = met.iter().find(|it| !known.contains(it)).map(|it| format!("there is no requirement R{it}"));
    let bare: Vec<u32> = known.into_iter().filter(|it| !met.contains(it)).collect();
    unknown.or_else(|| (!bare.is_empty()).then(|| format!("no step meets {}", Requirement::labels(&bare))))
}

/// Whether the path stays within the repository's files.
pub fn is_plain(path: &str) -> bool {
    let mut parts = path.trim_end_matches('/').split('/');
    parts.all(|part| !matches!(part, "" | "." | ".." | ".git")) && !path.contains(char::is_control)
}

fn of_leaf(leaf: &Step, new: &[String], terrain: &RepoFacts<'_>) -> Vec<String> {
    let mut flaws = Vec::new();
    match leaf.paths.len() {
        0 => flaws.push("name the files that it changes".into()),
        1..=MOST_PATHS => {}
        many => flaws
            .push(format!("{many} files are too many for one sprint; divide it into steps of {MOST_PATHS} at most")),
    }
    for path in &leaf.paths {
        if !is_plain(path) {
            flaws.push(format!("{path:?} is not a plain path within the repository"));
        } else if !(terrain.may_change)(path) {
            flaws.push(format!("{path} is in a component that is not yours to plan"));
        } else if !(terrain.exists)(path) && !new.contains(path) {
            flaws.push(format!("{path} does not exist; correct it, or mark it as new"));
        }
    }
    let unknown = leaf.details.requirements.iter().filter(|it| !terrain.requirements.contains(it));
    flaws.extend(unknown.map(|number| format!("there is no requirement R{number}")));
    flaws
}

/// For one requirement, the change upstream must be there before the change that uses it.
fn of_order(leaves: &[Step], terrain: &RepoFacts<'_>) -> Vec<String> {
    let owners = |leaf: &Step| leaf.paths.iter().filter_map(|path| (terrain.owner)(path)).collect::<BTreeSet<_>>();
    let owners: Vec<_> = leaves.iter().map(owners).collect();
    let mut flaws = Vec::new();
    let mut before: Vec<BTreeSet<usize>> = Vec::new();
    for (at, leaf) in leaves.iter().enumerate() {
        let direct = leaf.waits.iter().flat_map(Clone::clone);
        before.push(direct.flat_map(|it| before[it].iter().copied().chain([it])).collect());
        let is_needed = |(other, step): &(usize, &Step)| {
            step.details.requirements.iter().any(|it| leaf.details.requirements.contains(it))
                && owners[at].is_disjoint(&owners[*other])
                && owners[at].iter().all(|own| owners[*other].iter().any(|it| (terrain.is_downstream)(own, it)))
                && !owners[at].is_empty()
        };
        let missed = leaves.iter().enumerate().filter(is_needed).find(|(other, _)| !before[at].contains(other));
        flaws.extend(
            missed.map(|(_, step)| format!("step {} must come after {}, which is upstream", leaf.name, step.name)),
        );
    }
    flaws
}
