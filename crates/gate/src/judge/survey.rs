//! Sums up the checks on the base, and tells a suite that never ran from one that is merely red.

use std::sync::Arc;

use protocol::Survey;
use protocol::text::clip;
use workspace::Fault;

use crate::check::Check;
use crate::compare;
use crate::error::{GateError, Result};
use crate::execution::{CheckExecutor, crash};
use crate::faults::{diagnosis, suite};
use crate::policy::GatePolicy;
use crate::results::{Outcome, Results};

/// Builds the survey from the base's results, and gets a backtrace from gdb for a check that crashed.
pub(super) async fn summarise(
    executor: &CheckExecutor,
    policy: &GatePolicy,
    checks: Vec<(Check, Arc<Results>)>,
) -> Result<Survey> {
    let mut survey = Survey::default();
    for (check, results) in checks {
        let red: Vec<String> = results.with(Outcome::is_red).map(str::to_owned).collect();
        if red.is_empty() && (results.incomplete.is_some() || results.fails_beside_tests()) {
            let why = results.incomplete.as_deref().unwrap_or("it failed");
            survey.output += &format!("--- {}: {why}\n{}\n", check.command, clip(&results.output, 6000));
            survey.failing.push(check.command.clone());
        } else if !red.is_empty() {
            let relevant: Vec<String> =
                red.iter().filter(|id| red.len() <= 3 || policy.may_concern(id)).cloned().collect();
            if !relevant.is_empty() {
                survey.output.push_str(&(compare::excerpt(&results, &relevant) + "\n"));
            }
            survey.failing.extend(red);
        }
        if let Some(backtrace) = crash::backtrace(executor, None, &check, &results).await? {
            survey.output += &format!("gdb's backtrace:\n{backtrace}\n");
        }
        survey.passed += results.count(Outcome::Passed);
        if !results.by_test {
            survey.without_report.push(check.command.clone());
        }
        survey.commands.push(check.command);
    }

    Ok(survey)
}

/// Finds the first suite that did not run, and says why.
pub(super) async fn any_suite_not_run(executor: &CheckExecutor, checks: &[Check]) -> Result<Option<GateError>> {
    for (check, results) in surveyed(executor, checks) {
        let Some(fault) = suite::did_not_run(&executor.project_env.base, &check, &results) else { continue };
        return Ok(Some(match fault_of_machine(executor, &check, &results).await? {
            Some(known) => GateError::cannot_run(&check.command, known),
            None => Fault { cause: format!("`{}`: {}", check.command, fault.cause), ..fault }.into(),
        }));
    }
    Ok(None)
}

/// Gives the first suite's fault, if every suite lacks something that no change to the code could give it.
pub(super) async fn all_suites_blocked(executor: &CheckExecutor, checks: &[Check]) -> Result<Option<GateError>> {
    let mut first_error = None;
    for (check, results) in surveyed(executor, checks) {
        if suite::did_not_run(&executor.project_env.base, &check, &results).is_none() {
            return Ok(None);
        }
        let Some(fault) = fault_of_machine(executor, &check, &results).await? else { return Ok(None) };
        first_error.get_or_insert(GateError::cannot_run(&check.command, fault));
    }
    Ok(first_error)
}

/// Lists the checks that have run on the base, including those that the survey left out.
fn surveyed(executor: &CheckExecutor, checks: &[Check]) -> Vec<(Check, Arc<Results>)> {
    checks.iter().filter_map(|check| Some((check.clone(), executor.known_on_base(check)?))).collect()
}

/// Diagnoses a suite that did not run. The few tests that may have passed do not clear the machine.
async fn fault_of_machine(executor: &CheckExecutor, check: &Check, results: &Results) -> Result<Option<Fault>> {
    let fault = diagnosis::diagnose(executor, check, results, true).await?;
    Ok(fault.or_else(|| suite::program_that_make_lacks(results)))
}
