//! The reservations of budget that are stored, because their calls must count even if the driver is killed.

use ledger::{Ledger, Queue};
use protocol::{BilledFor, Event, Problem, RunId, Usage, Usd};
use serde::{Deserialize, Serialize};

/// The most that one call may use and cost.
pub(crate) type Amount = (Usage, Usd);

/// A reservation for a worker's call, or for a paid call of the driver's own.
#[derive(Serialize, Deserialize)]
pub(crate) struct Reservation {
    pub holder: String,
    pub most: Amount,
    /// The driver's own call ends with the driver, whereas a worker's goes on.
    #[serde(default)]
    pub is_drivers: bool,
}

impl Reservation {
    pub fn store(&self, ledger: &Ledger, root: &RunId) -> Result<(), Problem> {
        let body = serde_json::to_string(self).map_err(Problem::fault)?;
        Queue::Reservations.push(ledger, root, &body)?;
        Ok(())
    }
}

/// The tree's stored reservations, each with its id in the queue.
pub(crate) fn stored(ledger: &Ledger, root: &RunId) -> Result<Vec<(i64, Reservation)>, Problem> {
    let mut reservations = Vec::new();
    for item in Queue::Reservations.items(ledger, root)? {
        let reservation = serde_json::from_str(&item.body)
            .map_err(|error| Problem::fault(format!("the ledger holds a reservation that cannot be read: {error}")))?;
        reservations.push((item.id, reservation));
    }
    Ok(reservations)
}

/// The charge for each call that was under way when the run's driver died, with its id in the queue. No call of the
/// driver's may be under way now.
pub(crate) fn killed_calls(ledger: &Ledger, root: &RunId) -> Result<Vec<(i64, Event)>, Problem> {
    let mut charges = Vec::new();
    for (item, Reservation { most: (most, cost), is_drivers, .. }) in stored(ledger, root)? {
        if is_drivers {
            let usage = Usage { output_tokens: 0, ..most };
            charges.push((item, Event::Billed { reason: BilledFor::InterruptedCall, usage, cost }));
        }
    }
    Ok(charges)
}
