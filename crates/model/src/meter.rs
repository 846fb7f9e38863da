//! The budget as a client sees it: each try of a call is reserved before it is sent, and settled when it ends.

use async_trait::async_trait;
use protocol::{Demand, Price, Usage, Usd};

use crate::ModelError;

#[async_trait]
pub trait Meter: Sync {
    /// `None` if the model's price is not known.
    fn price(&self) -> Option<Price>;

    /// Reserves one try, and says how many of the demanded output tokens it may use. An error ends the call.
    ///
    /// The reservation of a try that brings a reply stays open, so that the caller can store the reply first.
    async fn reserve(&self, demand: Demand) -> Result<u64, ModelError>;

    /// Ends the reservation of a try that failed. It has no charge if the server never took the request.
    fn settle_failure(&self, charge: Option<Charge>) -> Result<(), ModelError>;
}

/// The amount that one try takes from the budget.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Charge {
    pub usage: Usage,
    pub cost: Usd,
}

/// The meter of a call that belongs to no budget, such as the greeting of `doctor`.
pub(crate) struct Unmetered;

#[async_trait]
impl Meter for Unmetered {
    fn price(&self) -> Option<Price> {
        Some(Price::default())
    }

    async fn reserve(&self, demand: Demand) -> Result<u64, ModelError> {
        Ok(demand.output)
    }

    fn settle_failure(&self, _charge: Option<Charge>) -> Result<(), ModelError> {
        Ok(())
    }
}
