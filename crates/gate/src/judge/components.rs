//! Leaves out the checks of the components that a change cannot reach.

use std::sync::Arc;

use protocol::text::some_of;
use protocol::{Alarm, AlarmKind, Judgement};
use workspace::ProjectEnv;

use crate::change::Change;
use crate::check::Check;
use crate::error::Result;
use crate::execution::CheckExecutor;
use crate::monorepo;
use crate::policy::GatePolicy;
use crate::results::Outcome;

/// If that would leave none, all stay.
pub(super) async fn within_reach(
    executor: &CheckExecutor,
    policy: &GatePolicy,
    checks: Vec<Check>,
    change: &Change,
    judgement: &mut Judgement,
) -> Result<Vec<Check>> {
    let checks = without_removed(executor, checks, change, judgement).await?;
    let project_env = Arc::clone(&executor.project_env);
    let scopes: Vec<_> =
        checks.iter().map(|check| monorepo::scope(&project_env.graph, &project_env.base, check)).collect();
    if checks.len() < 2 || scopes.iter().all(Option::is_none) || policy.needs_all() {
        return Ok(checks);
    }
    let reached = monorepo::reached(&project_env, &change.edits)?;
    let mut kept = Vec::new();
    let mut left_out = Vec::new();
    for (check, scope) in checks.iter().zip(scopes) {
        match scope.filter(|scope| !scope.iter().any(|member| reached.contains(member))) {
            Some(scope) if !holds_the_goal(executor, policy, check).await? => left_out.extend(scope),
            _ => kept.push(check.clone()),
        }
    }
    if kept.is_empty() || left_out.is_empty() {
        return Ok(checks);
    }
    let names = project_env
        .graph
        .components
        .iter()
        .filter(|component| left_out.contains(component))
        .map(|component| &component.name);
    let names = some_of(&names.collect::<Vec<_>>(), 50);
    judgement.notes.push(format!("components left out, as the change does not reach them: {names}"));
    Ok(kept)
}

/// A failing test that the goal names must pass, wherever the change is.
async fn holds_the_goal(executor: &CheckExecutor, policy: &GatePolicy, check: &Check) -> Result<bool> {
    let is_asked_for = policy.options.more_checks.contains(&check.command);
    if is_asked_for || policy.goal.is_none() {
        return Ok(is_asked_for);
    }
    let base = executor.base_results(check).await?;
    Ok(base.with(Outcome::is_red).any(|id| policy.is_goal(id)))
}

/// A component's check has nowhere to run once its folder is gone. A person may allow that.
async fn without_removed(
    executor: &CheckExecutor,
    checks: Vec<Check>,
    change: &Change,
    judgement: &mut Judgement,
) -> Result<Vec<Check>> {
    let mut kept = Vec::new();
    for check in checks {
        let Some(part) = check.part.as_ref().filter(|part| change.tree.under(&part.folder).next().is_none()) else {
            kept.push(check);
            continue;
        };
        let base = executor.base_results(&check).await?;
        let mut tests: Vec<String> = base.with(|outcome| outcome != Outcome::Skipped).map(str::to_owned).collect();
        if tests.is_empty() {
            tests.push(check.command.clone());
        }
        judgement.alarms.push(Alarm::new(AlarmKind::Removed, &part.folder, tests));
    }
    Ok(kept)
}

/// Whether the check is one component's, and the change is neither in that nor in any that it depends on.
pub(super) fn is_beside(project_env: &ProjectEnv, check: &Check, change: &Change) -> bool {
    let graph = &project_env.graph;
    let own = check.part.as_ref().and_then(|part| graph.of(part.folder.trim_end_matches('/')));
    let Some(own) = own else { return false };
    let upstream = graph.upstream(&[own]);
    !change.edits.0.keys().any(|path| upstream.iter().any(|used| used.contains(path)))
}
