//! The run's one budget, of tokens and of money, reserved before each call.

use protocol::{Options, Price, Usage, Usd};

use crate::Run;

/// A reply shorter than this is not worth paying the prompt for.
const LEAST_OUTPUT: u64 = 128;

/// How many of the `wanted` output tokens a call with that prompt may use. `None` when the budget is spent.
pub fn allowance(run: &Run, prompt: u64, wanted: u64) -> Option<u64> {
    allowance_within(&run.spec.options, (run.usage, run.cost), run.speaking_model().price, prompt, wanted)
}

/// The same, given what is spent or held for other calls.
pub fn allowance_within(
    options: &Options,
    (usage, cost): (Usage, Usd),
    price: Option<Price>,
    prompt: u64,
    wanted: u64,
) -> Option<u64> {
    let mut left = u64::MAX;
    if let Some(limit) = options.max_tokens {
        left = limit.checked_sub(usage.total())?.checked_sub(prompt)?;
    }
    if let Some(cap) = options.max_cost {
        let money = Usd(cap.0.checked_sub(cost.0)?);
        // With no price, all that can be done is to stop once the costs that the provider reports reach the cap.
        let affordable = price.map_or((money.0 > 0).then_some(u64::MAX), |it| it.output_within(money, prompt));
        left = left.min(affordable?);
    }
    (left >= LEAST_OUTPUT.min(wanted)).then_some(left.min(wanted))
}
