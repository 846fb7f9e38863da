//! Leaves out the checks of the components that a change cannot reach.

use std::sync::Arc;

use components::Component;
use protocol::text::some_of;
use protocol::{Alarm, AlarmKind, Judgement};
use workspace::settings::Settings;

use super::{Change, Gate};
use crate::check::Check;
use crate::error::Result;
use crate::parts;
use crate::results::Outcome;

impl Gate {
    /// If that would leave none, all stay.
    pub(super) async fn within_reach(
        &mut self,
        checks: Vec<Check>,
        change: &Change,
        judgement: &mut Judgement,
    ) -> Result<Vec<Check>> {
        let checks = self.without_removed(checks, change, judgement).await?;
        let site = Arc::clone(&self.site);
        let scopes: Vec<_> = checks.iter().map(|check| parts::scope(&site.graph, &site.base, check)).collect();
        if checks.len() < 2 || scopes.iter().all(Option::is_none) || self.terms.needs_all() {
            return Ok(checks);
        }
        let reached = parts::reached(&site, &change.edits)?;
        let mut kept = Vec::new();
        let mut left_out = Vec::new();
        for (check, scope) in checks.iter().zip(scopes) {
            match scope.filter(|scope| !scope.iter().any(|it| reached.contains(it))) {
                Some(scope) if !self.holds_the_goal(check).await? => left_out.extend(scope),
                _ => kept.push(check.clone()),
            }
        }
        if kept.is_empty() || left_out.is_empty() {
            return Ok(checks);
        }
        let names = site.graph.components.iter().filter(|it| left_out.contains(it)).map(|it| &it.name);
        let names = some_of(&names.collect::<Vec<_>>(), 50);
        judgement.notes.push(format!("components left out, as the change does not reach them: {names}"));
        Ok(kept)
    }

    /// A failing test that the goal names must pass, wherever the change is.
    async fn holds_the_goal(&mut self, check: &Check) -> Result<bool> {
        let is_asked_for = self.terms.options.more_checks.contains(&check.command);
        if is_asked_for || self.terms.goal.is_none() {
            return Ok(is_asked_for);
        }
        let base = self.trials.results(&self.trials.base.clone(), check).await?;
        Ok(base.with(Outcome::is_red).any(|id| self.terms.is_goal(id)))
    }

    /// A component's check has nowhere to run once its folder is gone. A person may allow that.
    async fn without_removed(
        &mut self,
        checks: Vec<Check>,
        change: &Change,
        judgement: &mut Judgement,
    ) -> Result<Vec<Check>> {
        let mut kept = Vec::new();
        for check in checks {
            let Some(part) = check.part.as_ref().filter(|it| change.tree.under(&it.folder).next().is_none()) else {
                kept.push(check);
                continue;
            };
            let base = self.trials.results(&self.trials.base.clone(), &check).await?;
            let mut tests: Vec<String> = base.with(|it| it != Outcome::Skipped).map(str::to_owned).collect();
            if tests.is_empty() {
                tests.push(check.command.clone());
            }
            judgement.alarms.push(Alarm::new(AlarmKind::Removed, &part.folder, tests));
        }
        Ok(kept)
    }

    /// Whether the check is one component's, and the change is neither in that nor in any that it depends on.
    pub(super) fn is_beside(&self, check: &Check, change: &Change) -> bool {
        let graph = &self.site.graph;
        let own = check.part.as_ref().and_then(|part| graph.of(part.folder.trim_end_matches('/')));
        let Some(own) = own else { return false };
        let upstream = graph.upstream(&[own]);
        !change.edits.0.keys().any(|path| upstream.iter().any(|it| it.contains(path)))
    }

    /// Whether the new settings drop a declared dependency, or a component's check that `--check` kept from running.
    pub(super) fn loosens_components(&self, change: &Change, settings: &Settings) -> bool {
        let old = &self.site.graph;
        let new = workspace::graph::read_unless_plain(&change.tree, settings).unwrap_or_default();
        let now = |it: &Component| new.components.iter().find(|new| new.path == it.path);
        let is_declared = |name: &&String| {
            let mut wishes = self.site.settings.components.iter().flat_map(|it| &it.depends_on);
            wishes
                .any(|wish| wish == *name || old.named(name).is_some_and(|it| it.path == wish.trim_matches(['.', '/'])))
        };
        old.components.iter().filter(|it| change.tree.under(&it.prefix()).next().is_some()).any(|component| {
            let upstream = new.upstream(now(component).as_slice());
            let is_lost = |used: &Component| now(used).is_some_and(|it| !upstream.contains(&it));
            let keeps = |check: &String| now(component).is_some_and(|it| it.checks.contains(check));
            component.depends_on.iter().filter(is_declared).filter_map(|name| old.named(name)).any(is_lost)
                || (!self.terms.options.checks.is_empty() && !component.checks.iter().all(keeps))
        })
    }
}
