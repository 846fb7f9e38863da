//! Which checks a change is judged by, and whether this machine can run them.

use std::sync::Arc;

use protocol::text::headline;
use protocol::{AlarmKind, Failure, FailureKind, Judgement};
use syntax::Language;
use workspace::commands::folder_of;
use workspace::{Fault, ProjectEnv, Tree, settings};

use super::{Change, Gate};
use crate::check::Check;
use crate::error::{GateError, Result};
use crate::file_kind::FileKind;
use crate::reach::{Changes, Gap};
use crate::results::{Outcome, Results};
use crate::setup::{self, Choice, Chooser};
use crate::terms::GatePolicy;
use crate::{environment, extra_checks, parts, related};

impl Gate {
    /// The base's checks with their results. One that was only discovered may be unable to run, if another can.
    pub(super) async fn working_checks(&mut self) -> Result<Vec<(Check, Arc<Results>)>> {
        let site = Arc::clone(&self.site);
        let no_set_up = |cause| GateError::NoSetUp { cause, remedy: setup::NAME_THE_COMMAND.into() };
        if let Some(cause) = setup::unrun_tests(&site.base).filter(|_| self.checks.is_empty()) {
            return Err(no_set_up(cause));
        }
        let mut working = Vec::new();
        let mut first_error = None;
        for check in self.checks.clone() {
            let choice = self.choose(&check, &site.base).await?;
            let check = choice.check.clone();
            if self.terms.recall {
                self.trials.recall(&check).await?;
            }
            let results = self.trials.results(&self.trials.base.clone(), &check).await?;
            let fault = self.diagnose(&check, &results).await?.map(|fault| error_of(fault, &choice));
            match fault.or_else(|| choice.dead_end(&site.base).map(no_set_up)) {
                None => working.push((check, results)),
                Some(error) if self.is_dispensable(&check) => drop(first_error.get_or_insert(error)),
                Some(error) => return Err(error),
            }
        }
        first_error.filter(|_| working.is_empty()).map_or(Ok(working), Err)
    }

    /// Finds the checks again if packages were installed since, for those may bring environments with them.
    pub(super) fn refresh_checks(&mut self) {
        let layers = self.site.layers().len();
        if std::mem::replace(&mut self.layers_seen, layers) != layers {
            self.checks = of_base(&self.site, &self.terms);
        }
    }

    /// Settles which guess runs a suite, by trying them on that tree.
    async fn choose(&mut self, check: &Check, tree: &Tree) -> Result<Choice> {
        let mut chooser = Chooser { trials: &mut self.trials, terms: &self.terms, on_step: &*self.on_step };
        let choice = Box::pin(chooser.choose(check, tree)).await?;
        for known in self.checks.iter_mut().filter(|known| known.is_like(check)) {
            *known = known.by(&choice.check.command);
        }
        Ok(choice)
    }

    fn is_dispensable(&self, check: &Check) -> bool {
        check.discovered && !self.site.premises.is_worker
    }

    /// The base's checks, and those that the change adds. It cannot remove one.
    pub(super) async fn checks_of(&mut self, change: &Change, judgement: &mut Judgement) -> Result<Vec<Check>> {
        let mut wanted = self.checks.clone();
        for check in Check::all(&self.site, &change.tree, &self.terms.options.checks) {
            if let Some((merged, old)) = wanted.iter_mut().find_map(|old| Some((parts::merged(old, &check)?, old))) {
                *old = merged;
            } else if !wanted.iter().any(|known| known.is_like(&check)) {
                wanted.push(check);
            }
        }
        let site = Arc::clone(&self.site);
        let mut checks = Vec::new();
        let mut faults = Vec::new();
        for check in self.within_reach(wanted, change, judgement).await? {
            self.narrow(&check, change, judgement).await?;
            let is_new = !self.checks.iter().any(|known| known.is_like(&check));
            let choice = self.choose(&check, if is_new { &change.tree } else { &site.base }).await?;
            match self.fault(&choice.check, change).await? {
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
            let is_in_its_language = Language::of(path).is_some_and(|it| check.runner.abilities().speaks(it));
            is_inside || is_in_its_language || check.suite.as_ref().is_some_and(|suite| suite.may_test(path))
        };
        change.edits.0.keys().any(is_its) && !self.is_beside(check, change)
    }

    /// Adds the checks that compile what the usual ones would not. Gives the files that only one could which cannot run.
    pub(super) async fn add_extra_checks(
        &mut self,
        checks: &mut Vec<Check>,
        change: &Change,
        changes: &Changes<'_>,
        judgement: &mut Judgement,
    ) -> Result<Vec<Gap>> {
        let site = Arc::clone(&self.site);
        let mut gaps = Vec::new();
        for extra in extra_checks::all(&site, &change.tree, changes, checks) {
            let has_all_features = checks.iter().any(|check| check.command.contains("--all-features"));
            let is_known = checks.iter().any(|check| check.command == extra.command);
            let is_built = extra.replaces.is_some() && !site.prepare.is_empty();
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
                Some(why) => gaps.push(Gap { paths: extra.needed_for, why }),
            }
        }
        Ok(gaps)
    }

    /// Why a check gets nowhere, with and without the change.
    async fn obstacle(&mut self, check: &Check, change: &Change) -> Result<Option<String>> {
        if self.terms.recall {
            self.trials.recall(check).await?;
        }
        let works = |results: &Results| {
            let has_results = results.by_test || results.status == Some(0);
            has_results && results.incomplete.is_none() && environment::never_starts(results).is_none()
        };
        (self.on_step)(&format!("running `{}` too", check.command));
        if works(&*self.trials.results(&self.trials.base.clone(), check).await?) {
            return Ok(None);
        }
        let candidate = self.trials.results(&change.tree.id, check).await?;
        if works(&candidate) {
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

    async fn narrow(&mut self, check: &Check, change: &Change, judgement: &mut Judgement) -> Result<()> {
        if self.terms.options.quick {
            let abilities = check.runner.abilities();
            let mut files = related::test_files(&mut self.trials.bench, change).await?.unwrap_or_default();
            files.retain(|path| {
                abilities.selects_files && Language::of(path).is_some_and(|it| abilities.languages.contains(&it))
            });
            if files.is_empty() {
                judgement.notes.push(format!("all of `{}` ran: no part of it could be singled out", check.command));
            }
            self.trials.limit_to(check, files);
        }
        Ok(())
    }

    /// A base that cannot run is the machine's fault, unless the change mends it.
    async fn fault(&mut self, check: &Check, change: &Change) -> Result<Option<Fault>> {
        let tree = self.trials.base.clone();
        if self.terms.recall {
            self.trials.recall(check).await?;
        }
        if self.trials.known(&tree, check).is_none() {
            (self.on_step)(&format!("running `{}` on the base", check.command));
        }
        let base = self.trials.results(&tree, check).await?;
        let mut fault = self.diagnose(check, &base).await?;
        if self.terms.goal.is_none() {
            fault = fault.or_else(|| environment::never_starts(&base));
        }
        if fault.is_none() {
            return Ok(None);
        }
        let candidate = self.trials.results(&change.tree.id, check).await?;
        let stays = self.diagnose(check, &candidate).await?.or_else(|| environment::never_starts(&candidate));
        Ok(stays.and(fault))
    }

    pub(super) async fn diagnose(&mut self, check: &Check, results: &Results) -> Result<Option<Fault>> {
        environment::diagnose(&self.site, &mut self.trials.bench, check, results, self.terms.needs_all()).await
    }

    /// The next change is held to this one's `devagent.toml`, so that must be usable and ask for no less.
    pub(super) fn judge_settings(&self, change: &Change, judgement: &mut Judgement) {
        let Some(edit) = change.edits.0.get(settings::FILE) else { return };
        let new = match settings::Settings::of(&change.tree) {
            Ok(new) => new,
            Err(error) => {
                return judgement.failures.push(Failure::new(
                    FailureKind::CheckFails,
                    settings::FILE,
                    error.to_string(),
                ));
            }
        };
        let next = Check::all(&self.site, &change.tree, &[]);
        let (kept, dropped): (Vec<_>, Vec<_>) =
            self.runs.iter().partition(|(check, _)| next.iter().any(|it| it.is_like(check)));
        let is_lost = |id: &str| kept.iter().all(|(_, runs)| runs[1].outcome(id).is_none());
        let loses_a_check = if self.terms.options.checks.is_empty() {
            dropped.iter().any(|(_, runs)| runs[1].with(|it| it == Outcome::Passed).any(is_lost))
        } else {
            self.site.settings.checks.iter().any(|check| !new.checks.contains(check))
        };
        if loses_a_check || self.loosens_components(change, &new) || new.min_coverage < self.site.settings.min_coverage
        {
            judgement.alarms.push(edit.alarm(AlarmKind::CheckChanged));
        }
    }
}

/// The base's checks, and those that the step adds.
pub(super) fn of_base(site: &ProjectEnv, terms: &GatePolicy) -> Vec<Check> {
    let mut checks = Check::all(site, &site.base, &terms.options.checks);
    for command in &terms.options.more_checks {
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
