//! Money, and what tokens cost.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Usage;

const MILLION: u64 = 1_000_000;

/// Whole millionths of a US dollar, so that sums are exact. It is written as a number of dollars.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(into = "f64", try_from = "f64")]
pub struct Usd(pub u64);

/// Prices are for a million tokens. Where a price for the cache is absent, that of input holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: Usd,
    pub output: Usd,
    pub cache_read: Option<Usd>,
    pub cache_write: Option<Usd>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub long: Option<Tier>,
}

/// The rates for the whole of a call whose prompt has more than `above` tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tier {
    pub above: u64,
    pub input: Usd,
    pub output: Usd,
    pub cache_read: Option<Usd>,
    pub cache_write: Option<Usd>,
}

/// What one try of a call asks of the budget, in tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Demand {
    /// An estimate of the prompt, which is never less than a quarter of its bytes.
    pub input: u64,
    /// The server cannot count the prompt as more than this. Money is reserved for it.
    pub most_input: u64,
    pub output: u64,
    /// The budget's own limit has cut this reply off at that length, so a try with no more is of no use.
    pub cut_at: Option<u64>,
}

impl Demand {
    /// The demand of a prompt whose size is certain.
    pub fn exact(input: u64, output: u64) -> Self {
        Self { input, most_input: input, output, cut_at: None }
    }
}

impl Price {
    pub fn is_free(&self) -> bool {
        *self == Self::default()
    }

    /// The cost is rounded up.
    pub fn of(&self, usage: Usage) -> Usd {
        let rates = self.for_prompt(usage.input_tokens);
        let fresh = usage.input_tokens.saturating_sub(usage.cached_tokens).saturating_sub(usage.cache_write_tokens);
        let parts = [
            (fresh, rates.input),
            (usage.cached_tokens, rates.cache_read.unwrap_or(rates.input)),
            (usage.cache_write_tokens, rates.cache_write.unwrap_or(rates.input)),
            (usage.output_tokens, rates.output),
        ];
        Usd(parts
            .iter()
            .fold(0, |sum: u64, (tokens, rate)| sum.saturating_add(tokens.saturating_mul(rate.0)))
            .div_ceil(MILLION))
    }

    /// The most that a call can cost, given the most tokens that its prompt can have and its limit on output.
    pub fn most(&self, prompt: u64, output: u64) -> Usd {
        let (of_prompt, output_rate) = self.worst_case(prompt);
        Usd(of_prompt.saturating_add(output.saturating_mul(output_rate.0)).div_ceil(MILLION))
    }

    /// How many output tokens that much money is sure to buy after the prompt. `None` if it may not buy the prompt.
    pub fn output_within(&self, money: Usd, prompt: u64) -> Option<u64> {
        let (of_prompt, output_rate) = self.worst_case(prompt);
        let left = money.0.saturating_mul(MILLION).checked_sub(of_prompt)?;
        Some(left.checked_div(output_rate.0).unwrap_or(u64::MAX))
    }

    /// The most that the prompt can cost, in millionths of a [`Usd`], and the rate of the output that follows it.
    fn worst_case(&self, prompt: u64) -> (u64, Usd) {
        let rates = self.for_prompt(prompt);
        let input_rate = rates.input.max(rates.cache_write.unwrap_or_default());
        (prompt.saturating_mul(input_rate.0), rates.output)
    }

    fn for_prompt(&self, tokens: u64) -> Self {
        self.long.filter(|tier| tokens > tier.above).map_or(*self, |tier| tier.rates())
    }
}

impl Tier {
    pub fn rates(&self) -> Price {
        let Self { input, output, cache_read, cache_write, .. } = *self;
        Price { input, output, cache_read, cache_write, long: None }
    }
}

impl TryFrom<f64> for Usd {
    type Error = &'static str;

    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the range is checked")]
    fn try_from(dollars: f64) -> Result<Self, Self::Error> {
        let millionths = (0.0..=1e9).contains(&dollars).then(|| (dollars * 1e6).round() as u64);
        millionths.map(Self).ok_or("it must be a number of US dollars from 0 to a billion")
    }
}

impl From<Usd> for f64 {
    #[expect(clippy::cast_precision_loss, reason = "exact up to nine billion dollars")]
    fn from(Usd(millionths): Usd) -> Self {
        millionths as f64 / 1e6
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.*} USD", if (1..100_000).contains(&self.0) { 4 } else { 2 }, f64::from(*self))
    }
}
