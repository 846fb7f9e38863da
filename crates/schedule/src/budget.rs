//! The run's one budget, of tokens and of money, reserved before each try of a call.

use protocol::{Demand, Options, Price, Usage, Usd};

/// A reply shorter than this is not worth paying the prompt for.
const MIN_OUTPUT: u64 = 128;
/// This many output tokens are enough for an ordinary turn.
pub const AMPLE_OUTPUT: u64 = 4096;
/// A try that breaks off is charged in full, so one try may risk only this share of the money that is left.
const SHARES: u64 = 4;
/// The cap of a run that can cost money, unless a person chooses another.
pub const DEFAULT_CAP: Usd = Usd(5_000_000);
const CENT: u64 = 10_000;
/// A prompt has at most this many bytes for each token of [`Demand::input`].
const BYTES_PER_ESTIMATED_TOKEN: u64 = 4;

/// How much of the money that is left one try may risk.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum RiskLimit {
    #[default]
    Share,
    /// A share has proved too little for a reply, and each reply that it cuts off is money lost.
    All,
}

/// How many output tokens a try may use, given what is spent or held for other calls.
pub fn allowance(
    options: &Options,
    (usage, cost): (Usage, Usd),
    price: Price,
    demand: Demand,
    risk_limit: RiskLimit,
) -> Result<u64, Shortfall> {
    let by_tokens =
        options.max_tokens.map_or(u64::MAX, |limit| limit.saturating_sub(usage.total()).saturating_sub(demand.input));
    let by_money = options.max_cost.map_or(u64::MAX, |cap| {
        let money = cap.0.checked_sub(cost.0).map(Usd);
        money.and_then(|money| price.output_within(money, demand.most_input)).unwrap_or(0)
    });
    let least = demand.cut_at.map_or(0, |cut_at| cut_at.saturating_add(1)).max(MIN_OUTPUT).min(demand.output);
    if by_tokens.min(by_money) >= least {
        let share = if risk_limit == RiskLimit::All { by_money } else { (by_money / SHARES).max(AMPLE_OUTPUT) };
        return Ok(demand.output.min(by_tokens).min(by_money).min(share));
    }

    // The process that goes on has no count of the prompt, and so reserves a token for each of its bytes.
    let uncounted_input = demand.input.saturating_mul(BYTES_PER_ESTIMATED_TOKEN).max(demand.most_input);
    let enough_money = cost.0.saturating_add(price.most(uncounted_input, demand.output).0);
    let enough_tokens = usage.total().saturating_add(demand.input).saturating_add(demand.output);
    let money = options.max_cost.filter(|_| by_money < least).map(|cap| Exhausted {
        limit: cap,
        used: cost,
        enough: Usd(enough_money.max(cap.0.saturating_mul(2)).div_ceil(CENT).saturating_mul(CENT)),
    });
    let tokens = options.max_tokens.filter(|_| by_tokens < least).map(|limit| Exhausted {
        limit,
        used: usage.total(),
        enough: enough_tokens.max(limit.saturating_mul(2)),
    });
    Err(Shortfall { money, tokens, cut_at: demand.cut_at })
}

/// Why the budget refuses a try. At least one of its two limits has run out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shortfall {
    money: Option<Exhausted<Usd>>,
    tokens: Option<Exhausted<u64>>,
    cut_at: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Exhausted<T> {
    limit: T,
    used: T,
    /// A limit under which the work can go on.
    enough: T,
}

impl Shortfall {
    pub fn message(&self) -> String {
        let money = self.money.map(|money| format!("the cap of {} ({} used)", money.limit, money.used));
        let tokens = self.tokens.map(|tokens| format!("the limit of {} tokens ({} used)", tokens.limit, tokens.used));
        let limits: Vec<String> = money.into_iter().chain(tokens).collect();
        let call = match self.cut_at {
            Some(length) => format!("it cut a reply off at {length} tokens, and a longer one"),
            None => "the next call".to_owned(),
        };
        format!("the budget is too small: {call} could pass {}", limits.join(" and "))
    }

    /// The flags that raise what has run out.
    pub fn flags(&self) -> String {
        let money = self.money.map(|money| format!("--max-cost {}", f64::from(money.enough)));
        let tokens = self.tokens.map(|tokens| format!("--max-tokens {}", tokens.enough));
        let flags: Vec<String> = money.into_iter().chain(tokens).collect();
        flags.join(" ")
    }

    /// The advice to go on, after a word on the price if that model's guessed one helped to use up the money.
    pub fn remedy(&self, unpriced_model: Option<&str>, advice: &str) -> String {
        match unpriced_model.filter(|_| self.money.is_some()) {
            Some(model) => format!("{} {advice}", price_advice(model)),
            None => advice.to_owned(),
        }
    }
}

/// The advice for a model whose price is not known.
pub fn price_advice(model: &str) -> String {
    format!(
        "The price of {model} is a guess: the highest that devagent knows. Give the real one, in USD for a million \
         tokens, under [prices] in your settings, as in \"{model}\" = {{ input = 1, output = 5 }}."
    )
}

/// Whether the cap leaves room for that much more.
pub fn affords(options: &Options, spent: Usd, more: Usd) -> bool {
    options.max_cost.is_none_or(|cap| spent.0.saturating_add(more.0) <= cap.0)
}
