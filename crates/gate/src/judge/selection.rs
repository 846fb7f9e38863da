//! Which checks a change is judged by, and whether this machine can run them.

use std::sync::Arc;

use futures_util::future::try_join;
use protocol::Judgement;
use protocol::text::headline;
use syntax::Language;
use workspace::commands::folder_of;
use workspace::{Fault, ProjectEnv, Tree};

use super::components;
use super::narrowing::Narrowing;
use crate::change::Change;
use crate::change::differences::Differences;
use crate::change::file_kind::FileKind;
use crate::check::Check;
use crate::error::{GateError, Result};
use crate::evidence::reach::ReachGap;
use crate::execution::CheckExecutor;
use crate::faults::diagnosis;
use crate::monorepo;
use crate::policy::GatePolicy;
use crate::results::Results;
use crate::setup::{self, Choice, Chooser, extra_checks};

/// Chooses the checks, and tries them far enough to know that they run here.
pub(super) struct Selection<'a> {
    pub executor: &'a CheckExecutor,
    pub policy: &'a GatePolicy,
    /// The base's checks. A guess that works replaces the one that was tried first.
    pub checks: &'a mut Vec<Check>,
}

impl Selection<'_> {
    /// The base's checks with their results. One that was only discovered may be unable to run, if another can.
    pub(super) async fn working_checks(&mut self) -> Result<Vec<(Check, Arc<Results>)>> {
        let project_env = Arc::clone(&self.executor.project_env);
        let no_set_up = |cause| GateError::NoSetUp { cause, remedy: setup::NAME_THE_COMMAND.into() };
        if let Some(cause) = setup::unrun_tests(&project_env.base).filter(|_| self.checks.is_empty()) {
            return Err(no_set_up(cause));
        }
        let mut working = Vec::new();
        let mut first_error = None;
        for check in self.checks.clone() {
            let choice = self.choose(&check, &project_env.base).await?;
            let check = choice.check.clone();
            self.executor.load_cached(&check).await?;
            let results = self.executor.base_results(&check).await?;
            let fault =
                choice.diagnose(self.executor, self.policy, &results).await?.map(|fault| error_of(fault, &choice));
            match fault.or_else(|| choice.why_no_guess_can_start(&project_env.base).map(no_set_up)) {
                None => working.push((check, results)),
                Some(error) if self.is_dispensable(&check) => drop(first_error.get_or_insert(error)),
                Some(error) => return Err(error),
            }
        }
        first_error.filter(|_| working.is_empty()).map_or(Ok(working), Err)
    }

    /// Settles which guess runs a suite, by trying them on that tree.
    async fn choose(&mut self, check: &Check, tree: &Tree) -> Result<Choice> {
        let chooser = Chooser { executor: self.executor, policy: self.policy };
        let choice = Box::pin(chooser.choose(check, tree)).await?;
        for known in self.checks.iter_mut().filter(|known| known.is_like(check)) {
            *known = known.by(&choice.check.command);
        }
        Ok(choice)
    }

    fn is_dispensable(&self, check: &Check) -> bool {
        check.discovered && !self.executor.project_env.machine.is_worker
    }

    /// The base's checks that the change can reach, and those that it adds. It cannot remove one.
    pub(super) async fn wanted_for(&self, change: &Change, judgement: &mut Judgement) -> Result<Vec<Check>> {
        let mut wanted = self.checks.clone();
        for check in setup::checks_of(&self.executor.project_env, &change.tree, &self.policy.options.checks) {
            if let Some((merged, old)) = wanted.iter_mut().find_map(|old| Some((monorepo::merged(old, &check)?, old))) {
                *old = merged;
            } else if !wanted.iter().any(|known| known.is_like(&check)) {
                wanted.push(check);
            }
        }
        let wanted = components::within_reach(self.executor, self.policy, wanted, change, judgement).await?;
        for check in &wanted {
            self.narrow(check, change, judgement).await?;
        }
        Ok(wanted)
    }

    /// Settles the command of each wanted check, and leaves out those that cannot run and are not needed.
    pub(super) async fn working_among(
        &mut self,
        wanted: &[Check],
        change: &Change,
        judgement: &mut Judgement,
    ) -> Result<Vec<Check>> {
        let project_env = Arc::clone(&self.executor.project_env);
        let mut checks = Vec::new();
        let mut faults = Vec::new();
        for check in wanted {
            let is_new = !self.checks.iter().any(|known| known.is_like(check));
            let choice = self.choose(check, if is_new { &change.tree } else { &project_env.base }).await?;
            match self.fault(&choice, change).await? {
                None if checks.iter().any(|known: &Check| known.command == choice.check.command) => {}
                None => {
                    judgement.notes.extend(choice.note());
                    checks.push(choice.check);
                }
                Some(fault) => faults.push((error_of(fault, &choice), choice.check)),
            }
        }
        // If several cannot run, the one to report is one that the change is in.
        faults.sort_by_cached_key(|(_, check)| !self.is_touched(check, change));
        for (error, check) in faults {
            if self.checks.iter().all(|known| known.command != check.command) {
                judgement.unverified = Some(error.to_string());
            } else if self.is_dispensable(&check) && !self.is_touched(&check, change) && !checks.is_empty() {
                judgement.notes.push(format!("left out, as the change is in none of its code: {error}"));
            } else {
                return Err(error);
            }
        }
        if checks.is_empty() {
            let unrun = setup::unrun_tests(&change.tree).map(|why| format!("{why}. {}", setup::NAME_THE_COMMAND));
            judgement
                .unverified
                .get_or_insert(unrun.unwrap_or_else(|| "there are no tests, and no check was named".into()));
        }
        Ok(checks)
    }

    /// Whether the change is in code that the check would test.
    fn is_touched(&self, check: &Check, change: &Change) -> bool {
        let folder = folder_of(&check.command);
        let is_its = |path: &String| {
            let is_inside = !folder.is_empty() && path.starts_with(&folder) && FileKind::of(path) != FileKind::Prose;
            let is_in_its_language =
                Language::of(path).is_some_and(|language| check.runner.abilities().supports(language));
            is_inside || is_in_its_language || check.suite.as_ref().is_some_and(|suite| suite.may_test(path))
        };
        change.edits.0.keys().any(is_its) && !components::is_beside(&self.executor.project_env, check, change)
    }

    /// Adds the checks that compile what the usual ones would not. Gives the files that only one could which cannot run.
    pub(super) async fn add_extra_checks(
        &self,
        checks: &mut Vec<Check>,
        change: &Change,
        changes: &Differences<'_>,
        judgement: &mut Judgement,
    ) -> Result<Vec<ReachGap>> {
        let project_env = Arc::clone(&self.executor.project_env);
        let mut gaps = Vec::new();
        for extra in extra_checks::all(&project_env, &change.tree, changes, checks) {
            let has_all_features = checks.iter().any(|check| check.command.contains("--all-features"));
            let is_known = checks.iter().any(|check| check.command == extra.command);
            let is_built = extra.replaces.is_some() && !project_env.prepare.is_empty();
            if is_known || is_built || (extra.is_for_features && has_all_features) {
                continue;
            }
            let check = Check { discovered: true, ..Check::new(&extra.command) };
            self.narrow(&check, change, judgement).await?;
            match self.obstacle(&check, change).await? {
                None => {
                    checks.retain(|known| Some(&known.command) != extra.replaces.as_ref());
                    checks.push(check);
                }
                Some(why) if extra.needed_for.is_empty() => judgement.notes.push(format!("left out: {why}")),
                Some(why) => gaps.push(ReachGap { paths: extra.needed_for, why }),
            }
        }
        Ok(gaps)
    }

    /// Why a check gets nowhere, with and without the change.
    async fn obstacle(&self, check: &Check, change: &Change) -> Result<Option<String>> {
        self.executor.load_cached(check).await?;
        let works = |results: &Results| {
            let has_results = results.by_test || results.status == Some(0);
            has_results && results.incomplete.is_none() && diagnosis::never_starts(results).is_none()
        };
        let (base, candidate) =
            try_join(self.executor.base_results(check), self.executor.results(&change.tree.id, check)).await?;
        if works(&base) || works(&candidate) {
            return Ok(None);
        }
        let mut lines = candidate.output.lines();
        let error = lines.find(|line| line.to_lowercase().contains("error")).unwrap_or_default();
        Ok(Some(format!(
            "`{}` cannot run here, with or without the change ({}). Make that command work in your checkout.",
            check.command,
            headline(error, 200)
        )))
    }

    async fn narrow(&self, check: &Check, change: &Change, judgement: &mut Judgement) -> Result<()> {
        Box::pin(Narrowing { executor: self.executor, policy: self.policy, change }.narrow(check, judgement)).await
    }

    /// A base that cannot run is the machine's fault, unless the change fixes it.
    async fn fault(&self, choice: &Choice, change: &Change) -> Result<Option<Fault>> {
        let check = &choice.check;
        self.executor.load_cached(check).await?;
        let base = self.executor.base_results(check).await?;
        let mut fault = choice.diagnose(self.executor, self.policy, &base).await?;
        if self.policy.goal.is_none() {
            fault = fault.or_else(|| diagnosis::never_starts(&base));
        }
        if fault.is_none() {
            return Ok(None);
        }
        let candidate = self.executor.results(&change.tree.id, check).await?;
        let stays = choice
            .diagnose(self.executor, self.policy, &candidate)
            .await?
            .or_else(|| diagnosis::never_starts(&candidate));
        Ok(stays.and(fault))
    }
}

/// The base's checks, and those that the step adds.
pub(super) fn of_base(project_env: &ProjectEnv, policy: &GatePolicy) -> Vec<Check> {
    let mut checks = setup::checks_of(project_env, &project_env.base, &policy.options.checks);
    for command in &policy.options.more_checks {
        if checks.iter().all(|check| check.command != *command) {
            checks.push(Check::new(command));
        }
    }
    checks
}

fn error_of(mut fault: Fault, choice: &Choice) -> GateError {
    fault.cause += &choice.others_tried();
    GateError::cannot_run(&choice.check.command, fault)
}
