//! Gets the packages that the base or the change needs, before either is blamed for their absence.

use std::sync::Arc;

use protocol::text::{clip, headline};
use protocol::{Decision, Failure, FailureKind, Judgement, Survey};
use workspace::install::{self, InstallOutcome, Installation, Need, Needs};
use workspace::{Fault, FaultKind, WorkspaceError};

use super::{Change, Gate};
use crate::error::{GateError, Result};

const OR_ALLOW: &str = "Or pass --allow install, and devagent installs them into a layer of its own.";

impl Gate {
    /// With permission, what the checkout lacks is installed beforehand. Without, it is asked for only if a check
    /// cannot run. An install that fails is likewise a fault only then, since it may be of a component that is not tested.
    pub async fn prepare_base(&mut self) -> Result<()> {
        if !self.trials.bench.may_install() || std::mem::replace(&mut self.is_base_supplied, true) {
            return Ok(());
        }
        let site = Arc::clone(&self.site);
        let bench = &mut self.trials.bench;
        let needs = Box::pin(bench.base_needs()).await?;
        if site.premises.grants.decide(&needs.request()) != Decision::Yes {
            return Ok(());
        }
        for need in needs.0 {
            let fault = match need.install(bench, &site.base).await {
                Ok(Installation::Done(layer)) => {
                    site.layers().push(*layer);
                    continue;
                }
                Ok(Installation::Failed { output }) => Fault {
                    kind: FaultKind::Other,
                    cause: format!("`{}` fails:\n{}", need.command(), clip(&output, 3000)),
                    remedy: "Fix what it reports, or install the project's packages in your checkout.".into(),
                },
                Err(WorkspaceError::Fault(fault)) => fault,
                Err(error) => return Err(error.into()),
            };
            self.failed_installs.push((need, fault));
        }
        Ok(())
    }

    /// Asks now for the packages without which some tests do not start. The judgement would only after a model was paid.
    pub(super) async fn with_early_offer(&mut self, survey: Result<Survey>) -> Result<Survey> {
        let Ok(found) = &survey else { return self.with_offer(survey).await };
        if found.failing.is_empty() && found.commands.len() >= self.checks.len() {
            return survey;
        }
        if let Some((_, fault)) = self.failed_installs.iter().find(|(need, _)| self.is_stopped_by(need)) {
            return Err(fault.clone().into());
        }
        let may_be_asked = self.checks.iter().any(|check| {
            let results = self.trials.known(&self.trials.base, check);
            results.is_some_and(|results| crate::shortage::may_lack(&self.site, check, &results))
        });
        if !may_be_asked || !self.failed_installs.is_empty() {
            return survey;
        }
        let needs = Box::pin(self.trials.bench.base_needs()).await?;
        let is_stopped = needs.0.iter().any(|need| self.is_stopped_by(need));
        if is_stopped && self.site.premises.grants.decide(&needs.request()) == Decision::Ask {
            let remedy = needs.remedy(&self.trials.bench);
            return Err(offer(format!("some tests cannot start. Not installed: {}", needs.what()), &remedy, &needs));
        }
        survey
    }

    /// Adds to a fault of the machine the install that might fix it, or the failure of the one that was tried.
    pub(super) async fn with_offer<T>(&mut self, result: Result<T>) -> Result<T> {
        let (cause, remedy) = match &result {
            Err(GateError::Environment { kind, .. }) if kind.needs_services() => return result,
            Err(GateError::Environment { cause, remedy, request: None, .. } | GateError::NoSetUp { cause, remedy }) => {
                (cause.clone(), remedy.clone())
            }
            _ => return result,
        };
        let is_unknown = matches!(result, Err(GateError::NoSetUp { .. }));
        let failed = &self.failed_installs;
        if let Some((_, fault)) = failed.iter().find(|(need, _)| self.is_stopped_by(need)).or(failed.first()) {
            return Err(Fault { cause: format!("{cause}\n{}", fault.cause), ..fault.clone() }.into());
        }
        if self.is_base_supplied && self.site.premises.grants.decide(&Needs::default().request()) == Decision::Yes {
            // All that could be installed was.
            return result;
        }
        let needs = Box::pin(self.trials.bench.base_needs()).await?;
        let is_stopped = needs.0.iter().any(|need| self.is_stopped_by(need));
        let may_help = is_stopped || needs.is_certain() || (is_unknown && !needs.0.is_empty());
        if !may_help || self.site.premises.grants.decide(&needs.request()) != Decision::Ask {
            return result;
        }
        let install = needs.remedy(&self.trials.bench);
        let remedy =
            if is_stopped || is_unknown || remedy == install { install } else { format!("{remedy} {install}") };
        Err(offer(cause, &remedy, &needs))
    }

    /// Whether some check is red on the base, and that lack may be why.
    fn is_stopped_by(&self, need: &Need) -> bool {
        self.checks.iter().any(|check| {
            self.trials
                .known(&self.trials.base, check)
                .is_some_and(|results| crate::shortage::explains(need, check, &results))
        })
    }

    /// Says whether the change can be tested.
    pub(super) async fn supply(&mut self, change: &Change, judgement: &mut Judgement) -> Result<bool> {
        let bench = &mut self.trials.bench;
        let changed: Vec<String> = change.edits.0.keys().cloned().collect();
        if install::is_touched(&changed) {
            bench.switch(&change.tree.id).await?;
        }
        bench.forget_installs();
        for supply in Box::pin(bench.supply(&change.tree.id, &changed)).await? {
            match supply {
                InstallOutcome::Installed { command } => judgement.installs.push(command),
                InstallOutcome::Failed { command, output } => {
                    judgement.failures.push(Failure::new(FailureKind::CheckFails, &command, clip(&output, 6000)));
                }
                // Whoever made the change has most likely installed them.
                InstallOutcome::Lacking { what, is_certain: false, .. } if self.terms.goal.is_none() => {
                    judgement
                        .notes
                        .push(format!("the change asks for {what}, and the checks ran with those that you have"));
                }
                InstallOutcome::Lacking { what, request, .. } => {
                    let leave = if request.is_some() { "; --allow install installs it" } else { "" };
                    judgement.unverified = Some(format!("the change needs {what}, which is not installed{leave}"));
                    judgement.wants = request;
                }
            }
        }
        for (_, fault) in &self.failed_installs {
            judgement.notes.push(format!("the checks ran without an install: {}", headline(&fault.cause, 300)));
        }
        if judgement.installs.is_empty() {
            judgement.installs.extend(self.site.layers().iter().map(|layer| layer.command.clone()));
        }
        Ok(judgement.failures.is_empty() && judgement.unverified.is_none())
    }
}

fn offer(cause: String, remedy: &str, needs: &Needs) -> GateError {
    GateError::Environment {
        kind: FaultKind::Other,
        cause,
        remedy: format!("{remedy} {OR_ALLOW}"),
        request: Some(Box::new(needs.request())),
    }
}
