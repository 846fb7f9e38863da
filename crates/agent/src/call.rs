//! One call to a model, with each of its tries paid for from the host's budget.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use model::{Charge, Chat, Completion, Meter, ModelError, Notice, Request, prices};
use protocol::text::headline;
use protocol::{BilledFor, Demand, Ending, Event, Price, Problem, Reply, Usage, Usd};

use crate::host::{Activity, Halt, Host};

const BUDGET_POLL: Duration = Duration::from_millis(25);

#[derive(Debug)]
pub enum CallError {
    /// The model gave no reply. The caller may know a way round that.
    Model(ModelError),
    Halt(Halt),
}

impl From<Problem> for CallError {
    fn from(problem: Problem) -> Self {
        Self::Halt(problem.into())
    }
}

impl From<CallError> for Halt {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Model(error) => Self::Problem(error.into()),
            CallError::Halt(halt) => halt,
        }
    }
}

/// The budget is reserved before each try, and the reply is stored before the reservation ends.
///
/// A reply that the budget's lowered limit cuts off is no fault of the model. The model is asked again with all
/// that the budget affords, until the reply fits or the budget is spent.
pub async fn ask(chat: &dyn Chat, host: &dyn Host, request: Request<'_>) -> Result<Reply, CallError> {
    let messages = crate::masking::masked(host.secrets(), request.messages);
    let request = Request { messages: &messages, ..request };
    let mut cut_at = None;
    loop {
        let meter = HostMeter { host, cut_at, state: Mutex::default() };
        let began = SystemTime::now();
        let result = chat.metered_reply(&request, &meter, &|notice| host.notice(notice)).await;
        if let Some(halt) = meter.with_state(|state| state.halt.take()) {
            return Err(CallError::Halt(halt));
        }
        let max_output = meter.with_state(|state| state.max_output).unwrap_or(request.max_output);
        host.trace(began, Activity::Chat { request: &Request { max_output, ..request }, result: &result });
        let Completion { reply, usage, cost } = result.map_err(CallError::Model)?;
        let cost = cost.unwrap_or_else(|| prices::counted(host.price()).of(usage));
        if reply.ending != Ending::Truncated || max_output >= request.max_output {
            let stored = host.store(&serde_json::to_vec(&reply).map_err(Problem::fault)?)?;
            let text = headline(&reply.text, 200);
            meter.settle(Event::ModelReplied { reply: stored, text, usage, cost: Some(cost) }, cost)?;
            return Ok(reply);
        }
        meter.settle(Event::Billed { reason: BilledFor::CutReply, usage, cost }, cost)?;
        let cause = format!("the budget's limit of {max_output} tokens cut the reply off");
        host.notice(Notice::Retrying { cause, wait: Duration::ZERO });
        cut_at = Some(max_output);
    }
}

struct HostMeter<'a> {
    host: &'a dyn Host,
    /// The limit that cut the last reply off.
    cut_at: Option<u64>,
    state: Mutex<MeterState>,
}

#[derive(Default)]
struct MeterState {
    /// The charge for the try under way, if that try is never heard of again.
    open: Option<Charge>,
    /// The limit of the latest try.
    max_output: Option<u64>,
    /// Why the meter ended the call.
    halt: Option<Halt>,
}

impl HostMeter<'_> {
    fn with_state<T>(&self, act: impl FnOnce(&mut MeterState) -> T) -> T {
        act(&mut self.state.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Stores the event that charges a try, and ends its reservation.
    fn settle(&self, event: Event, cost: Usd) -> Result<(), Problem> {
        self.host.record(event)?;
        self.release();
        let is_free = self.host.price().is_some_and(|price| price.is_free());
        if is_free && cost > Usd(0) {
            self.host.mark_paid()?;
        }
        Ok(())
    }

    fn release(&self) {
        self.with_state(|state| state.open = None);
        self.host.release();
    }

    /// The error only stops the client. `ask` reports the halt in its place.
    fn halt(&self, halt: Halt) -> ModelError {
        self.with_state(|state| state.halt = Some(halt));
        ModelError::Failed { cause: "the call could not be paid for".to_owned(), remedy: String::new() }
    }
}

#[async_trait]
impl Meter for HostMeter<'_> {
    fn price(&self) -> Option<Price> {
        self.host.price()
    }

    async fn reserve(&self, demand: Demand) -> Result<u64, ModelError> {
        let demand = Demand { cut_at: self.cut_at, ..demand };
        while self.host.is_crowded(demand) {
            tokio::time::sleep(BUDGET_POLL).await;
        }
        let output = self.host.reserve(demand).map_err(|problem| self.halt(problem.into()))?;
        let output = output.ok_or_else(|| self.halt(Halt::BudgetSpent))?;
        let usage = Usage { input_tokens: demand.input, ..Usage::default() };
        let cost = prices::counted(self.price()).most(demand.most_input, output);
        self.with_state(|state| {
            state.open = Some(Charge { usage, cost });
            state.max_output = Some(output);
        });
        Ok(output)
    }

    fn settle_failure(&self, charge: Option<Charge>) -> Result<(), ModelError> {
        let Some(Charge { usage, cost }) = charge else {
            self.release();
            return Ok(());
        };
        let billed = Event::Billed { reason: BilledFor::FailedTry, usage, cost };
        self.settle(billed, cost).map_err(|problem| self.halt(problem.into()))
    }
}

/// Ctrl-C or `cancel` has dropped the call, and the server may bill all of it nonetheless.
impl Drop for HostMeter<'_> {
    fn drop(&mut self) {
        let Some(Charge { usage, cost }) = self.with_state(|state| state.open.take()) else { return };
        let billed = Event::Billed { reason: BilledFor::InterruptedCall, usage, cost };
        // If the charge cannot be stored, the reservation stands in for it.
        if cost == Usd(0) || self.host.record(billed).is_ok() {
            self.host.release();
        }
    }
}
