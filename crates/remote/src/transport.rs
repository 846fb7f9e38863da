//! A worker's way to the driver. Each call blocks the job's own thread until the driver has stored its effect.

use std::sync::Arc;

use protocol::{Attempt, Problem, Record, Span};
use serde::de::DeserializeOwned;

use crate::membership::Rendezvous;
use crate::wire::{Answer, Call, Envelope};

/// A transport carries the calls of one attempt at one job.
pub trait Transport: Send + Sync {
    fn attempt(&self) -> Attempt;

    /// The transport reaches only the holder of this public key.
    fn driver_key(&self) -> &str;

    fn rendezvous(&self) -> Result<Rendezvous, Problem>;

    /// Once a call has failed, the attempt is over, and all later calls fail.
    fn send(&self, token: &str, envelope: Envelope) -> Result<Answer, Problem>;
}

/// A transport, and the token with which the worker has joined the run.
pub(crate) struct Connection {
    pub transport: Arc<dyn Transport>,
    pub token: String,
}

impl Connection {
    /// `on_record` gets the run's events after `last_seq`, even if the call itself has failed.
    pub fn exchange<T: DeserializeOwned>(
        &self,
        call: Call,
        last_seq: Option<u64>,
        spans: Vec<Span>,
        on_record: impl FnMut(Record) -> Result<(), Problem>,
    ) -> Result<T, Problem> {
        let envelope = Envelope { attempt: self.transport.attempt(), is_repeat: false, last_seq, spans, call };
        let Answer { result, records } = self.transport.send(&self.token, envelope)?;
        records.into_iter().try_for_each(on_record)?;
        serde_json::from_value(result?).map_err(Problem::fault)
    }
}
