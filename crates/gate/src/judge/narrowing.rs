//! Limits a check to the tests that a change can affect: for `--quick`, and for the inner steps of a plan.

use std::collections::HashSet;

use protocol::Judgement;
use syntax::Language;

use super::runs::CheckRuns;
use crate::change::Change;
use crate::change::edits::Edit;
use crate::check::Check;
use crate::error::Result;
use crate::execution::cache::Cache;
use crate::execution::{CheckExecutor, related};
use crate::impact::{Execution, Record, key_of};
use crate::policy::GatePolicy;
use crate::results::{FAST_SUITE, Outcome, Results, function, place};

/// A step that can affect more of the suite's time than this runs all of it.
const LARGEST_SHARE: f32 = 0.8;

#[derive(Clone, Copy)]
pub(super) struct Narrowing<'a> {
    pub executor: &'a CheckExecutor,
    pub policy: &'a GatePolicy,
    pub change: &'a Change,
}

impl Narrowing<'_> {
    pub async fn narrow(self, check: &Check, judgement: &mut Judgement) -> Result<()> {
        let Self { executor, policy, change } = self;
        executor.limit_to(check, Vec::new());
        let base = executor.whole_on_base(check).filter(|base| base.by_test && base.incomplete.is_none());
        let is_slow = base.as_ref().is_some_and(|base| base.elapsed > FAST_SUITE);
        let is_inner =
            policy.may_select && is_slow && !policy.needs_all() && !policy.options.more_checks.contains(&check.command);
        if !policy.options.quick && !is_inner {
            return Ok(());
        }
        executor.record(&change.tree.id, check);
        let mut selected = self.affected(check).await?;
        if let Some(base) = base.filter(|_| !selected.is_empty()) {
            let goals = base.with(Outcome::is_red).filter(|id| policy.is_goal_in(check, id));
            selected.extend(goals.map(|id| place(id).to_owned()));
            let part = part_of(&base, &selected);
            // A selection in which no test can pass would leave the step unverified.
            let may_pass = part.count(Outcome::Passed) > 0 || change.edits.0.values().any(Edit::gains_a_test);
            let is_useful = may_pass && part.is_green() && base.share(&ids_of(&part)) <= LARGEST_SHARE;
            if !policy.options.quick && !is_useful {
                return Ok(());
            }
            executor.limit_to(check, selected);
            if part.is_green() && executor.known_on_base(check).is_none() {
                executor.recall_base(check, part);
            }
            return Ok(());
        }
        if selected.is_empty() && policy.options.quick {
            judgement.notes.push(format!("all of `{}` ran: no part of it could be singled out", check.command));
        }
        executor.limit_to(check, selected);
        Ok(())
    }

    /// Lists the files and tests that the change can affect. The list is empty if that may be any.
    async fn affected(self, check: &Check) -> Result<Vec<String>> {
        let Self { executor, change, .. } = self;
        let abilities = check.runner.abilities();
        if !abilities.selects_files {
            return Ok(Vec::new());
        }
        let mut related = related::test_files(executor, change).await?;
        if let Some(files) = &mut related {
            files.retain(|path| Language::of(path).is_some_and(|language| abilities.supports(language)));
        }
        let record = Record::load(&executor.project_env, &check.command);
        let selected = record.select(&executor.project_env, &change.tree, &change.edits, related.as_deref())?;
        Ok(selected.filter(|selected| !selected.is_empty()).or(related).unwrap_or_default())
    }

    /// Keeps what the candidate's run recorded, and the results that the next step needs of its base.
    pub fn learn_from(self, CheckRuns { check, candidate, .. }: &CheckRuns) {
        let Self { executor, policy, change } = self;
        let project_env = &executor.project_env;
        if candidate.partial || candidate.incomplete.is_some() {
            return;
        }
        let execution = candidate.execution.as_ref().and_then(|json| serde_json::from_slice::<Execution>(json).ok());
        if let Some(execution) = execution.filter(|_| candidate.count(Outcome::Broken) == 0) {
            let mut record = Record::load(project_env, &check.command);
            record.add(&change.tree.id, &execution, !executor.is_limited(check));
            record.save(project_env, &check.command);
        }
        if let Some(base) = executor.whole_on_base(check).filter(|_| policy.may_select && executor.is_limited(check)) {
            let rerun = ids_of(&part_of(&base, &executor.scope(check)));
            let carried = Results { elapsed: base.elapsed, ..Results::clone(candidate).completed_by(&base, &rerun) };
            Cache::open(project_env).put_carried(&change.tree.id, &check.command, &carried);
        }
    }
}

/// The results of only those files and tests.
fn part_of(whole: &Results, selected: &[String]) -> Results {
    let selected: HashSet<&str> = selected.iter().map(String::as_str).collect();
    let mut part = Results { status: Some(0), ..whole.clone() };
    part.cases.retain(|id, _| selected.contains(place(id)) || selected.contains(key_of(id).as_str()));
    Results { elapsed: whole.time_of_part(&ids_of(&part)), ..part }
}

fn ids_of(results: &Results) -> Vec<String> {
    results.cases.keys().map(|id| function(id).to_owned()).collect()
}
