//! Judges a change to `devagent.toml`.

use components::Component;
use protocol::{AlarmKind, Failure, FailureKind, Judgement};
use workspace::ProjectEnv;
use workspace::settings::{self, Settings};

use super::runs::CheckRuns;
use crate::change::Change;
use crate::policy::GatePolicy;
use crate::results::Outcome;
use crate::setup;

/// The next change is held to this one's `devagent.toml`, so that must be usable and ask for no less.
pub(super) fn judge(
    project_env: &ProjectEnv,
    policy: &GatePolicy,
    runs: &[CheckRuns],
    change: &Change,
    judgement: &mut Judgement,
) {
    let Some(edit) = change.edits.0.get(settings::FILE) else { return };
    let new = match Settings::of(&change.tree) {
        Ok(new) => new,
        Err(error) => {
            return judgement.failures.push(Failure::new(FailureKind::CheckFails, settings::FILE, error.to_string()));
        }
    };
    let next = setup::checks_of(project_env, &change.tree, &[]);
    let (kept, dropped): (Vec<_>, Vec<_>) =
        runs.iter().partition(|runs| next.iter().any(|check| check.is_like(&runs.check)));
    let is_lost = |id: &str| kept.iter().all(|runs| runs.candidate.outcome(id).is_none());
    let loses_a_check = if policy.options.checks.is_empty() {
        dropped.iter().any(|runs| runs.candidate.with(|outcome| outcome == Outcome::Passed).any(is_lost))
    } else {
        project_env.settings.checks.iter().any(|check| !new.checks.contains(check))
    };
    if loses_a_check
        || loosens_components(project_env, policy, change, &new)
        || new.min_coverage < project_env.settings.min_coverage
    {
        judgement.alarms.push(edit.alarm(AlarmKind::CheckChanged));
    }
}

/// Whether the new settings drop a declared dependency, or a component's check that `--check` kept from running.
fn loosens_components(project_env: &ProjectEnv, policy: &GatePolicy, change: &Change, settings: &Settings) -> bool {
    let old = &project_env.graph;
    let new = workspace::graph::read_unless_plain(&change.tree, settings).unwrap_or_default();
    let now = |component: &Component| new.components.iter().find(|new| new.path == component.path);
    let is_declared = |name: &&String| {
        let mut declared = project_env.settings.components.iter().flat_map(|component| &component.depends_on);
        declared.any(|dependency| {
            dependency == *name
                || old.named(name).is_some_and(|named| named.path == dependency.trim_matches(['.', '/']))
        })
    };
    old.components.iter().filter(|component| change.tree.under(&component.prefix()).next().is_some()).any(|component| {
        let upstream = new.upstream(now(component).as_slice());
        let is_lost = |used: &Component| now(used).is_some_and(|current| !upstream.contains(&current));
        let keeps = |check: &String| now(component).is_some_and(|current| current.checks.contains(check));
        component.depends_on.iter().filter(is_declared).filter_map(|name| old.named(name)).any(is_lost)
            || (!policy.options.checks.is_empty() && !component.checks.iter().all(keeps))
    })
}
