//! Surveys that do not take a suite which never ran for one that is merely red.

use std::sync::Arc;

use protocol::Survey;
use workspace::Fault;

use super::Gate;
use crate::check::Check;
use crate::error::{GateError, Result};
use crate::results::Results;
use crate::{environment, suite};

impl Gate {
    /// The survey, unless one of the project's suites did not run.
    pub async fn survey_strictly(&mut self) -> Result<Survey> {
        let survey = self.survey().await?;
        for (check, results) in self.surveyed() {
            let Some(fault) = suite::did_not_run(&self.site.base, &check, &results) else { continue };
            let error = match self.fault_of_machine(&check, &results).await? {
                Some(known) => GateError::cannot_run(&check.command, known),
                None => {
                    let cause = format!("`{}`: {}", check.command, fault.cause);
                    Fault { cause, ..fault }.into()
                }
            };
            return self.with_offer(Err(error)).await;
        }
        Ok(survey)
    }

    /// The survey, unless every suite lacks something that no change to the code could give it.
    pub async fn survey_for_builder(&mut self) -> Result<Survey> {
        let survey = self.survey().await?;
        let mut first_error = None;
        for (check, results) in self.surveyed() {
            if suite::did_not_run(&self.site.base, &check, &results).is_none() {
                return Ok(survey);
            }
            let Some(fault) = self.fault_of_machine(&check, &results).await? else { return Ok(survey) };
            first_error.get_or_insert(GateError::cannot_run(&check.command, fault));
        }
        self.with_offer(first_error.map_or(Ok(survey), Err)).await
    }

    /// The checks that have run on the base, with those that the survey left out.
    fn surveyed(&self) -> Vec<(Check, Arc<Results>)> {
        let with_results = |check: &Check| Some((check.clone(), self.trials.known(&self.trials.base, check)?));
        self.checks.iter().filter_map(with_results).collect()
    }

    /// For a suite that did not run. The few tests that may have passed do not clear the machine.
    async fn fault_of_machine(&mut self, check: &Check, results: &Results) -> Result<Option<Fault>> {
        let fault = environment::diagnose(&self.site, &mut self.trials.bench, check, results, true).await?;
        Ok(fault.or_else(|| suite::program_that_make_lacks(results)))
    }
}
