//! Meters one try of a call, and decides how much of the server's own account of it to believe.

use std::sync::{Mutex, MutexGuard, PoisonError};

use protocol::{Demand, Reply, Usage, Usd};

use crate::ceiling::{Counts, Prompt};
use crate::failure::{Failure, TryError};
use crate::size::{self, Calibration, Size};
use crate::{Charge, Completion, Meter, ModelError, Request, prices};

/// The usage and cost that a try has reported so far, which still count if the try fails.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Receipt {
    /// The usage as the server reports it. A count that it has not given is 0.
    pub usage: Usage,
    pub reported_cost: Option<Usd>,
    pub output_bytes: u64,
    /// Whether the server has sent anything but an error.
    pub has_begun: bool,
    /// Whether the server ended the reply itself, so that its counts cover all of it.
    pub is_final: bool,
}

/// One try, from its reservation to its end.
pub(crate) struct Try<'a> {
    meter: &'a dyn Meter,
    billing: &'a Billing,
    size: Size,
    prompt: Prompt,
    likely_input: u64,
    most_input: u64,
    max_output: u64,
}

/// Remembers, from one call to the next, how a server counts.
#[derive(Default)]
pub(crate) struct Billing {
    calibration: Mutex<Calibration>,
    counts: Mutex<Counts>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Billing {
    pub fn input_tokens(&self, request: &Request<'_>) -> u64 {
        locked(&self.calibration).correct(Size::of(request).tokens())
    }

    /// Reserves a try, and gives its body with the limit on output that the budget allows.
    pub async fn open<'a>(
        &'a self,
        meter: &'a dyn Meter,
        request: &Request<'_>,
        write_body: impl Fn(&Request<'_>) -> String,
    ) -> Result<(Try<'a>, String), ModelError> {
        let size = Size::of(request);
        let mut body = write_body(request);
        let likely_input = size.tokens_in_body(&body);
        let input = locked(&self.calibration).correct(size.tokens()).max(likely_input);
        let prompt = Prompt::of(request, size.most_tokens_in_body(&body));
        let most_input = locked(&self.counts).ceiling(&prompt).max(input);
        let max_output = meter.reserve(Demand { input, most_input, output: request.max_output, cut_at: None }).await?;
        if max_output != request.max_output {
            body = write_body(&Request { max_output, ..*request });
        }
        Ok((Try { meter, billing: self, size, prompt, likely_input, most_input, max_output }, body))
    }
}

impl Try<'_> {
    /// Prices a reply, or settles the reservation of a try that failed.
    pub fn close(self, outcome: Result<Reply, Failure>, receipt: Receipt) -> Result<Completion, TryError> {
        match outcome {
            Ok(reply) => {
                if self.is_credible_input(receipt.usage.input_tokens) {
                    let counted = receipt.usage.input_tokens;
                    *locked(&self.billing.calibration) = Calibration { guessed: self.size.tokens(), counted };
                    locked(&self.billing.counts).remember(&self.prompt, counted);
                }
                let Charge { usage, cost } = self.charge(receipt);
                Ok(Completion { reply, usage, cost: Some(cost) })
            }
            Err(failure) => {
                let is_billed = receipt.has_begun || failure.may_be_billed();
                let receipt = Receipt { is_final: false, ..receipt };
                self.meter.settle_failure(is_billed.then(|| self.charge(receipt)))?;
                Err(failure.into())
            }
        }
    }

    fn is_credible_input(&self, tokens: u64) -> bool {
        tokens > 0 && tokens >= self.size.least_tokens()
    }

    fn charge(&self, receipt: Receipt) -> Charge {
        let reported = receipt.usage;
        let is_input_credible = self.is_credible_input(reported.input_tokens);
        let output_tokens = match reported.output_tokens {
            0 => size::usual_tokens(receipt.output_bytes),
            tokens if tokens < size::least_tokens(receipt.output_bytes) => {
                receipt.output_bytes / size::FEW_BYTES_PER_TOKEN
            }
            tokens => tokens,
        };
        // An estimate cannot be above the limit that the server was given. Its own count can.
        let output_tokens = output_tokens.min(self.max_output).max(reported.output_tokens);
        let usage = if is_input_credible {
            Usage { output_tokens, ..reported }
        } else {
            Usage { input_tokens: self.likely_input, output_tokens, ..Usage::default() }
        };

        let known_price = self.meter.price();
        let price = prices::counted(known_price);
        let reported_cost = receipt.reported_cost.unwrap_or_default();
        let is_accounted_for = receipt.is_final && is_input_credible && reported.output_tokens > 0;
        let cost = if !is_accounted_for {
            // Hidden reasoning, or output that never arrived, may have used up the whole limit.
            price.most(self.most_input, self.max_output).max(price.of(usage))
        } else if known_price.is_none() && is_credible_cost(reported_cost, usage) {
            reported_cost
        } else {
            price.of(usage)
        };
        Charge { usage, cost: cost.max(reported_cost) }
    }
}

/// A router knows the price of the model that it chose, but no paid model costs less than the cheapest that is known.
fn is_credible_cost(cost: Usd, usage: Usage) -> bool {
    cost >= prices::lowest().of(usage)
}
