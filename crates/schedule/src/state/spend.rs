//! The tokens, money and time that a run has taken, its children's included.

use protocol::{Usage, Usd};
use serde::{Deserialize, Serialize};

use crate::budget::RiskLimit;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    usage: Usage,
    cost: Usd,
    has_unpriced_calls: bool,
    /// The models that counted as free until their server reported a cost.
    paid_models: Vec<String>,
    cut_at: Option<u64>,
    risk_limit: RiskLimit,
    millis: u64,
    last_event_at: u64,
}

impl Spend {
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The cost of the calls whose price is known.
    pub fn cost(&self) -> Usd {
        self.cost
    }

    pub fn has_unpriced_calls(&self) -> bool {
        self.has_unpriced_calls
    }

    /// The length at which the budget cut the latest reply off, if it did.
    pub fn cut_at(&self) -> Option<u64> {
        self.cut_at
    }

    pub fn risk_limit(&self) -> RiskLimit {
        self.risk_limit
    }

    /// The time for which the run has been driven.
    pub fn millis(&self) -> u64 {
        self.millis
    }

    pub(super) fn has_charged(&self, model: &str) -> bool {
        self.paid_models.iter().any(|paid| paid == model)
    }

    pub(crate) fn add(&mut self, usage: Usage, cost: Option<Usd>) {
        self.usage += usage;
        self.cost = Usd(self.cost.0.saturating_add(cost.unwrap_or_default().0));
        self.has_unpriced_calls |= cost.is_none();
    }

    pub(crate) fn mark_paid(&mut self, model: &str) {
        self.paid_models.push(model.to_owned());
    }

    pub(crate) fn mark_cut_reply(&mut self, length: u64) {
        self.cut_at = Some(length);
        self.risk_limit = RiskLimit::All;
    }

    pub(crate) fn mark_whole_reply(&mut self) {
        self.cut_at = None;
    }

    /// Returns the time since the event before.
    pub(crate) fn advance_clock(&mut self, at: u64) -> u64 {
        at.saturating_sub(std::mem::replace(&mut self.last_event_at, at))
    }

    pub(crate) fn pass_time(&mut self, millis: u64) {
        self.millis += millis;
    }
}
