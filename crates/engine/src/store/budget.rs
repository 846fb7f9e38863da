//! The tree's one budget, which is the root's. The most that a call can cost is reserved until its reply is stored, so
//! calls that run side by side cannot overdraw it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use ledger::Queue;
use model::prices;
use protocol::{Demand, Price, Problem, Stop, StopReason, Usage, Usd};
use schedule::{RiskLimit, Run, Shortfall};

use super::journal::Journal;
use crate::reservations::{self, Amount, Reservation};
use crate::sync::locked;

pub struct Budget<'a> {
    root: Arc<Journal<'a>>,
    /// The reservations of the calls that somebody waits for, by their holders.
    live: Mutex<HashMap<String, Amount>>,
    /// Why the budget last refused a call.
    shortfall: Mutex<Option<Shortfall>>,
}

/// What one call to a model asks of the budget.
#[derive(Clone, Copy)]
pub struct Claim {
    price: Option<Price>,
    demand: Demand,
    risk_limit: RiskLimit,
}

/// Who makes a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Driver,
    Worker,
}

impl Claim {
    /// `run` is the node that makes the call.
    pub fn new(run: &Run, price: Option<Price>, demand: Demand) -> Self {
        // A reply that was cut off before the run stopped still needs more than it had.
        let demand = Demand { cut_at: demand.cut_at.or(run.spend.cut_at()), ..demand };
        Self { price, demand, risk_limit: run.spend.risk_limit() }
    }
}

impl<'a> Budget<'a> {
    pub(super) fn new(root: Arc<Journal<'a>>) -> Self {
        Self { root, live: Mutex::default(), shortfall: Mutex::default() }
    }

    /// Reserves for a call, and says how many output tokens it may use. `None` means that the budget is spent.
    pub fn reserve(&self, holder: &str, caller: Caller, claim: Claim) -> Result<Option<u64>, Problem> {
        let output = match self.allowance(self.committed()?, claim) {
            Ok(output) => output,
            Err(shortfall) => {
                *locked(&self.shortfall) = Some(shortfall);
                return Ok(None);
            }
        };
        let usage = Usage { input_tokens: claim.demand.input, output_tokens: output, ..Usage::default() };
        let cost = prices::counted(claim.price).most(claim.demand.most_input, output);
        if caller == Caller::Worker || cost > Usd(0) {
            let reservation =
                Reservation { holder: holder.to_owned(), most: (usage, cost), is_drivers: caller == Caller::Driver };
            reservation.store(&self.root.engine().ledger(), self.root.id())?;
        }
        locked(&self.live).insert(holder.to_owned(), (usage, cost));
        Ok(Some(output))
    }

    /// Gives back the reservation of a call that is known to be over.
    pub fn release(&self, holder: &str) -> Result<(), Problem> {
        locked(&self.live).remove(holder);
        for (item, reservation) in self.stored()? {
            if reservation.holder == holder {
                Queue::remove(&self.root.engine().ledger(), item)?;
            }
        }
        Ok(())
    }

    /// Whether the call had better wait for other calls, which give back most of what they have reserved.
    pub fn is_crowded(&self, claim: Claim) -> Result<bool, Problem> {
        let is_alone = locked(&self.live).is_empty();
        Ok(!is_alone && self.is_short(claim)?)
    }

    /// Whether the call would get less output than it needs.
    pub fn is_short(&self, claim: Claim) -> Result<bool, Problem> {
        let wanted = claim.demand.output;
        let enough = if claim.risk_limit == RiskLimit::All { wanted } else { wanted.min(schedule::AMPLE_OUTPUT) };
        Ok(!self.allowance(self.committed()?, claim).is_ok_and(|output| output >= enough))
    }

    pub(super) fn affords(&self, cost: Usd) -> Result<bool, Problem> {
        let (_, spent) = self.committed()?;
        Ok(schedule::affords(&self.root.run().spec.options, spent, cost))
    }

    /// The stop for the latest call that the budget refused.
    pub(crate) fn stop(&self) -> Stop {
        let Some(shortfall) = *locked(&self.shortfall) else {
            return Stop::new(StopReason::BudgetSpent, "the next call could exceed the run's budget");
        };
        let advice = format!("`devagent resume {}` goes on.", shortfall.flags());
        let remedy = shortfall.remedy(self.root.run().unpriced_model(), &advice);
        Stop { remedy: Some(remedy), ..Stop::new(StopReason::BudgetSpent, shortfall.message()) }
    }

    /// Charges in full the calls that were under way when an earlier driver died.
    pub(crate) fn bill_killed_calls(&self) -> Result<(), Problem> {
        let charges = reservations::killed_calls(&self.root.engine().ledger(), self.root.id())?;
        for (item, charge) in charges {
            self.root.record_in_place_of(item, vec![charge])?;
        }
        Ok(())
    }

    /// Waits again for a worker's call, which may have gone on while there was no driver.
    pub fn adopt(&self, holder: &str) -> Result<(), Problem> {
        for (_, reservation) in self.stored()? {
            if reservation.holder == holder {
                locked(&self.live).insert(reservation.holder, reservation.most);
            }
        }
        Ok(())
    }

    /// Stops waiting for a lost worker's call. Its reservation stays set aside, since the call may have been paid for.
    pub fn strand(&self, holder: &str) {
        locked(&self.live).remove(holder);
    }

    /// Ends the wait for a worker's call that is being cut off. The reservation of a paid call stays set aside.
    pub fn abandon(&self, holder: &str) -> Result<(), Problem> {
        let reserved = locked(&self.live).remove(holder);
        match reserved {
            Some((_, Usd(0))) => self.release(holder),
            _ => Ok(()),
        }
    }

    /// Tells the person how much is set aside for lost workers' calls, if anything is.
    pub fn note_stranded(&self) -> Result<(), Problem> {
        let (usage, cost) = sum(self.stranded()?);
        let tokens = usage.total();
        if tokens == 0 {
            return Ok(());
        }
        self.root.note(format!(
            "{tokens} tokens and {cost} of the budget are set aside for calls that lost workers may have paid for"
        ))
    }

    fn allowance(&self, committed: Amount, claim: Claim) -> Result<u64, Shortfall> {
        let price = prices::counted(claim.price);
        schedule::allowance(&self.root.run().spec.options, committed, price, claim.demand, claim.risk_limit)
    }

    /// What is spent, together with what is reserved.
    fn committed(&self) -> Result<Amount, Problem> {
        let mut amounts = self.stranded()?;
        amounts.extend(locked(&self.live).values());
        let run = self.root.run();
        amounts.push((run.spend.usage(), run.spend.cost()));
        Ok(sum(amounts))
    }

    /// What is reserved for workers' calls that nobody waits for any more.
    fn stranded(&self) -> Result<Vec<Amount>, Problem> {
        let stored = self.stored()?.into_iter().map(|(_, reservation)| reservation);
        let live = locked(&self.live);
        let stranded = stored.filter(|reservation| !reservation.is_drivers && !live.contains_key(&reservation.holder));
        Ok(stranded.map(|reservation| reservation.most).collect())
    }

    fn stored(&self) -> Result<Vec<(i64, Reservation)>, Problem> {
        reservations::stored(&self.root.engine().ledger(), self.root.id())
    }
}

fn sum(amounts: Vec<Amount>) -> Amount {
    let mut total_usage = Usage::default();
    let mut total_cost = Usd(0);
    for (usage, cost) in amounts {
        total_usage += usage;
        total_cost.0 = total_cost.0.saturating_add(cost.0);
    }
    (total_usage, total_cost)
}
