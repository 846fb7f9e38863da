//! Gets the packages that the base or the change needs, before either is blamed for their absence.

use std::sync::Arc;

use protocol::text::{clip, headline};
use protocol::{Decision, Failure, FailureKind, Judgement, Survey};
use workspace::install::{self, InstallOutcome, Installation, PendingInstall, PendingInstalls};
use workspace::{Fault, FaultKind, WorkspaceError};

use crate::change::Change;
use crate::check::Check;
use crate::error::{GateError, Result};
use crate::execution::CheckExecutor;
use crate::faults::packages;
use crate::policy::GatePolicy;

const OR_ALLOW: &str = "Or pass --allow install, and devagent installs them into a layer of its own.";

/// The state of the installs for the base.
#[derive(Default)]
pub(super) struct Installs {
    has_tried_base: bool,
    /// What the base lacks, and why it could not be installed.
    failed: Vec<(PendingInstall, Fault)>,
}

impl Installs {
    /// Installs what the checkout lacks, if that is allowed. Otherwise permission is asked for only if a check cannot
    /// run. An install that fails is likewise a fault only then, since it may be of a component that is not tested.
    pub async fn prepare_base(&mut self, executor: &CheckExecutor) -> Result<()> {
        if !executor.project_env.machine.grants.has_install() || std::mem::replace(&mut self.has_tried_base, true) {
            return Ok(());
        }
        let project_env = Arc::clone(&executor.project_env);
        let bench = &mut *executor.benches.any().await?;
        let needs = Box::pin(bench.pending_installs()).await?;
        if project_env.machine.grants.decide(&needs.request()) != Decision::Yes {
            return Ok(());
        }
        for need in needs.0 {
            let _phase =
                executor.progress.begin(format!("installing packages with `{}`", headline(need.command(), 60)));
            let fault = match need.install(bench, &project_env.base).await {
                Ok(Installation::Done(layer)) => {
                    project_env.layers().push(*layer);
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
            self.failed.push((need, fault));
        }
        Ok(())
    }

    /// Asks now for the packages without which some tests do not start. The judgement would only after a model was paid.
    pub async fn with_early_install_offer(
        &self,
        executor: &CheckExecutor,
        checks: &[Check],
        survey: Result<Survey>,
    ) -> Result<Survey> {
        let Ok(found) = &survey else { return self.with_install_offer(executor, checks, survey).await };
        if found.failing.is_empty() && found.commands.len() >= checks.len() {
            return survey;
        }
        if let Some((_, fault)) = self.failed.iter().find(|(need, _)| is_stopped_by(executor, checks, need)) {
            return Err(fault.clone().into());
        }
        let may_be_asked = checks.iter().any(|check| {
            let results = executor.known_on_base(check);
            results.is_some_and(|results| packages::may_lack(&executor.project_env, check, &results))
        });
        if !may_be_asked || !self.failed.is_empty() {
            return survey;
        }
        let mut bench = executor.benches.any().await?;
        let needs = Box::pin(bench.pending_installs()).await?;
        let is_stopped = needs.0.iter().any(|need| is_stopped_by(executor, checks, need));
        if is_stopped && executor.project_env.machine.grants.decide(&needs.request()) == Decision::Ask {
            let remedy = needs.remedy(&bench);
            return Err(install_offer(
                format!("some tests cannot start. Not installed: {}", needs.what()),
                &remedy,
                &needs,
            ));
        }
        survey
    }

    /// Adds to a fault of the machine the install that might fix it, or the failure of the one that was tried.
    pub async fn with_install_offer<T>(
        &self,
        executor: &CheckExecutor,
        checks: &[Check],
        result: Result<T>,
    ) -> Result<T> {
        let (cause, remedy) = match &result {
            Err(GateError::Environment { kind, .. }) if kind.needs_services() => return result,
            Err(GateError::Environment { cause, remedy, request: None, .. } | GateError::NoSetUp { cause, remedy }) => {
                (cause.clone(), remedy.clone())
            }
            _ => return result,
        };
        let is_unknown = matches!(result, Err(GateError::NoSetUp { .. }));
        let failed = &self.failed;
        if let Some((_, fault)) =
            failed.iter().find(|(need, _)| is_stopped_by(executor, checks, need)).or(failed.first())
        {
            return Err(Fault { cause: format!("{cause}\n{}", fault.cause), ..fault.clone() }.into());
        }
        if self.has_tried_base
            && executor.project_env.machine.grants.decide(&PendingInstalls::default().request()) == Decision::Yes
        {
            // All that could be installed was.
            return result;
        }
        let mut bench = executor.benches.any().await?;
        let needs = Box::pin(bench.pending_installs()).await?;
        let is_stopped = needs.0.iter().any(|need| is_stopped_by(executor, checks, need));
        let may_help = is_stopped || needs.is_certain() || (is_unknown && !needs.0.is_empty());
        if !may_help || executor.project_env.machine.grants.decide(&needs.request()) != Decision::Ask {
            return result;
        }
        let install = needs.remedy(&bench);
        let remedy =
            if is_stopped || is_unknown || remedy == install { install } else { format!("{remedy} {install}") };
        Err(install_offer(cause, &remedy, &needs))
    }

    /// Says whether the change can be tested.
    pub async fn install_for(
        &self,
        executor: &CheckExecutor,
        policy: &GatePolicy,
        change: &Change,
        judgement: &mut Judgement,
    ) -> Result<bool> {
        let bench = &mut *executor.benches.any().await?;
        let changed: Vec<String> = change.edits.0.keys().cloned().collect();
        let is_touched = install::is_touched(&changed);
        let _phase = is_touched.then(|| executor.progress.begin("getting the packages that the change needs"));
        if is_touched {
            bench.switch(&change.tree.id).await?;
        }
        bench.forget_installs();
        for install_for_change in Box::pin(bench.install_for_change(&change.tree.id, &changed)).await? {
            match install_for_change {
                InstallOutcome::Installed { command } => judgement.installs.push(command),
                InstallOutcome::Failed { command, output } => {
                    judgement.failures.push(Failure::new(FailureKind::CheckFails, &command, clip(&output, 6000)));
                }
                // Whoever made the change has most likely installed them.
                InstallOutcome::Lacking { what, is_certain: false, .. } if policy.goal.is_none() => {
                    judgement
                        .notes
                        .push(format!("the change asks for {what}, and the checks ran with those that you have"));
                }
                InstallOutcome::Lacking { what, request, .. } => {
                    let permission = if request.is_some() { "; --allow install installs it" } else { "" };
                    judgement.unverified = Some(format!("the change needs {what}, which is not installed{permission}"));
                    judgement.wants = request;
                }
            }
        }
        for (_, fault) in &self.failed {
            judgement.notes.push(format!("the checks ran without an install: {}", headline(&fault.cause, 300)));
        }
        if judgement.installs.is_empty() {
            judgement.installs.extend(bench.project_env().layers().iter().map(|layer| layer.command.clone()));
        }
        Ok(judgement.failures.is_empty() && judgement.unverified.is_none())
    }
}

fn install_offer(cause: String, remedy: &str, needs: &PendingInstalls) -> GateError {
    GateError::Environment {
        kind: FaultKind::Other,
        cause,
        remedy: format!("{remedy} {OR_ALLOW}"),
        request: Some(Box::new(needs.request())),
    }
}

/// Whether some check is red on the base, and that lack may be why.
fn is_stopped_by(executor: &CheckExecutor, checks: &[Check], need: &PendingInstall) -> bool {
    checks
        .iter()
        .any(|check| executor.known_on_base(check).is_some_and(|results| packages::explains(need, check, &results)))
}
