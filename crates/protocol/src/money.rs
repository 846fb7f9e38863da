//! Money, and what tokens cost.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Usage;

const MILLION: u64 = 1_000_000;

/// Whole millionths of a US dollar, so that sums are exact. It is written as a number of dollars.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "f64", try_from = "f64")]
pub struct Usd(pub u64);

/// For a million tokens. Where a price for the cache is absent, that of input holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: Usd,
    pub output: Usd,
    pub cache_read: Option<Usd>,
    pub cache_write: Option<Usd>,
}

impl Price {
    /// Rounded up.
    pub fn of(&self, usage: Usage) -> Usd {
        let fresh = usage.input_tokens.saturating_sub(usage.cached_tokens).saturating_sub(usage.cache_write_tokens);
        let parts = [
            (fresh, self.input),
            (usage.cached_tokens, self.cache_read.unwrap_or(self.input)),
            (usage.cache_write_tokens, self.cache_write.unwrap_or(self.input)),
            (usage.output_tokens, self.output),
        ];
        Usd(parts
            .iter()
            .fold(0, |sum: u64, (tokens, rate)| sum.saturating_add(tokens.saturating_mul(rate.0)))
            .div_ceil(MILLION))
    }

    /// How many output tokens that much money is sure to buy after the prompt. `None` if it may not buy the prompt.
    pub fn output_within(&self, money: Usd, prompt: u64) -> Option<u64> {
        let dearest = self.input.max(self.cache_write.unwrap_or_default());
        let left = money.0.saturating_mul(MILLION).checked_sub(prompt.saturating_mul(dearest.0))?;
        Some(left.checked_div(self.output.0).unwrap_or(u64::MAX))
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
