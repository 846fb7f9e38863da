//! Gets the packages that the base or the change needs, before either is blamed for their absence.

use protocol::text::clip;
use protocol::{Failure, FailureKind, Judgement};

use super::{Change, Gate};
use crate::error::{GateError, Result};
use crate::packages::{self, Supply};

const LEAVE: &str = "Or pass --allow install, and devagent installs them into a layer of its own.";

impl Gate {
    /// With leave, what the checkout lacks is installed beforehand. Without, it is asked for only if a check cannot run.
    pub async fn prepare_base(&mut self) -> Result<()> {
        if !self.trials.bench.may_install() || std::mem::replace(&mut self.is_base_supplied, true) {
            return Ok(());
        }
        let mut supplies = Box::pin(self.trials.bench.supply_base()).await?.into_iter();
        supplies.try_for_each(|supply| match supply {
            Supply::Failed { command, output } => Err(GateError::Environment {
                cause: format!("`{command}` fails:\n{}", clip(&output, 3000)),
                remedy: "Mend the project's manifest, or install its packages in your checkout.".into(),
                request: None,
            }),
            _ => Ok(()),
        })
    }

    /// Adds to a fault of the machine the install that might mend it.
    pub(super) async fn with_offer<T>(&mut self, result: Result<T>) -> Result<T> {
        let Err(GateError::Environment { cause, remedy, request: None }) = result else { return result };
        let is_of_packages = !remedy.contains("[services") && !self.site.premises.grants.has_network();
        let supplies = if is_of_packages { Box::pin(self.trials.bench.supply_base()).await? } else { Vec::new() };
        let request = supplies.into_iter().find_map(|supply| match supply {
            Supply::Lacking { request, .. } => request.map(Box::new),
            _ => None,
        });
        let remedy = if request.is_some() { format!("{remedy} {LEAVE}") } else { remedy };
        Err(GateError::Environment { cause, remedy, request })
    }

    /// Says whether the change can be tested.
    pub(super) async fn supply(&mut self, change: &Change, judgement: &mut Judgement) -> Result<bool> {
        let (bench, changed) = (&mut self.trials.bench, change.edits.0.keys().cloned().collect::<Vec<_>>());
        if packages::is_touched(&changed) {
            bench.switch(&change.tree.id).await?;
        }
        bench.supplied.clear();
        for supply in Box::pin(bench.supply(&change.tree.id, &changed)).await? {
            match supply {
                Supply::Installed { command } => judgement.installs.push(command),
                Supply::Failed { command, output } => {
                    judgement.failures.push(Failure::new(FailureKind::CheckFails, &command, clip(&output, 6000)));
                }
                // Whoever made the change has most likely installed them.
                Supply::Lacking { what, is_certain: false, .. } if self.terms.goal.is_none() => {
                    judgement
                        .notes
                        .push(format!("the change asks for {what}, and the checks ran with those that you have"));
                }
                Supply::Lacking { what, request, .. } => {
                    let leave = if request.is_some() { "; --allow install installs it" } else { "" };
                    judgement.unverified = Some(format!("the change needs {what}, which is not installed{leave}"));
                    judgement.wants = request;
                }
            }
        }
        if judgement.installs.is_empty() {
            judgement.installs.extend(self.site.layers().iter().map(|layer| layer.command.clone()));
        }
        Ok(judgement.failures.is_empty() && judgement.unverified.is_none())
    }
}
