//! The run's one token budget, reserved before each call.

use crate::Run;

/// A reply shorter than this is not worth paying the prompt for.
const LEAST_OUTPUT: u64 = 128;

/// How many of the `wanted` output tokens a call with that prompt may use. `None` when the budget is spent.
pub fn allowance(run: &Run, prompt: u64, wanted: u64) -> Option<u64> {
    let Some(limit) = run.spec.options.max_tokens else { return Some(wanted) };
    let left = limit.checked_sub(run.usage.total())?.checked_sub(prompt)?;
    (left >= LEAST_OUTPUT.min(wanted)).then_some(left.min(wanted))
}
