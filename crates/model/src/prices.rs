//! The prices of models: the built-in table, and the assumption for a model that it lacks.

use std::collections::HashMap;
use std::sync::LazyLock;

use net::Proxies;
use protocol::{Price, Tier, Usd};
use serde::Deserialize;

use crate::Provider;
use crate::endpoint::Endpoint;
use crate::local;

#[derive(Deserialize)]
struct Table {
    highest_embedding: Usd,
    /// The prices by `PROVIDER/NAME`.
    chat: HashMap<String, Price>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("prices.toml")).expect("the built-in price table is valid"));

static HIGHEST: LazyLock<Price> = LazyLock::new(|| {
    let mut prices: Vec<Price> = TABLE.chat.values().copied().collect();
    let usual = extreme_rates(&prices, Usd::max);
    let tiers: Vec<Tier> = TABLE.chat.values().filter_map(|price| price.long).collect();
    // A tier matters only if it is dearer than the highest of the usual rates.
    let dearer = tiers.iter().filter(|tier| tier.input > usual.input || tier.output > usual.output);
    let above = dearer.map(|tier| tier.above).min();
    prices.extend(tiers.iter().map(Tier::rates));
    let Price { input, output, cache_read, cache_write, .. } = extreme_rates(&prices, Usd::max);
    Price { long: above.map(|above| Tier { above, input, output, cache_read, cache_write }), ..usual }
});

static LOWEST: LazyLock<Price> = LazyLock::new(|| {
    let paid: Vec<Price> = TABLE.chat.values().copied().filter(|price| price.output.0 > 0).collect();
    extreme_rates(&paid, Usd::min)
});

/// Each rate as `pick` chooses it among all the prices.
fn extreme_rates(prices: &[Price], pick: fn(Usd, Usd) -> Usd) -> Price {
    let extreme = |rate: fn(Price) -> Usd| prices.iter().copied().map(rate).reduce(pick).unwrap_or_default();
    Price {
        input: extreme(|price| price.input),
        output: extreme(|price| price.output),
        cache_read: Some(extreme(|price| price.cache_read.unwrap_or(price.input))),
        cache_write: Some(extreme(|price| price.cache_write.unwrap_or(price.input))),
        long: None,
    }
}

/// The price that the budget counts: the model's own, or else the highest that is known.
pub fn counted(price: Option<Price>) -> Price {
    price.unwrap_or_else(|| *HIGHEST)
}

pub(crate) fn lowest() -> Price {
    *LOWEST
}

pub(crate) fn highest_for_embeddings() -> Price {
    Price { input: TABLE.highest_embedding, ..Price::default() }
}

/// The price of a model at that address. `None` where it is not known, which is not the same as free.
pub async fn of_model(
    provider: Provider,
    model: &str,
    url: &str,
    key: Option<&str>,
    proxies: &Proxies,
) -> Option<Price> {
    if let Some(price) = listed(provider, model) {
        return Some(price);
    }
    let endpoint = Endpoint::new(provider, url, key.map(str::to_owned), proxies).ok()?;
    let is_free = match provider {
        _ if !endpoint.is_on_own_network() || local::has_hosted_name(model) => false,
        // LM Studio and Ollama run their models themselves, so a key only controls access and implies no bill.
        Provider::LmStudio => true,
        Provider::Ollama => !local::is_hosted_by_ollama(endpoint, model).await,
        _ => !endpoint.has_credentials(),
    };
    is_free.then(Price::default)
}

fn listed(provider: Provider, model: &str) -> Option<Price> {
    let row = |name: &str| TABLE.chat.get(name).copied();
    match provider {
        Provider::Anthropic | Provider::OpenAi => row(&format!("{}/{model}", provider.name())),
        Provider::OpenRouter if model.ends_with(":free") => Some(Price::default()),
        // OpenRouter passes the vendors' prices on, and writes the versions of Anthropic's models with a dot.
        Provider::OpenRouter => {
            row(&format!("openrouter/{model}")).or_else(|| row(model)).or_else(|| row(&model.replace('.', "-")))
        }
        Provider::LmStudio | Provider::Ollama | Provider::Compat => None,
    }
}

#[cfg(test)]
mod tests {
    use protocol::Usage;

    use super::*;

    #[test]
    fn no_listed_model_costs_more_than_an_unknown_one() {
        assert!(TABLE.chat.len() > 50);
        for (name, price) in &TABLE.chat {
            for input_tokens in [1000, 150_000, 400_000] {
                let fresh = Usage { input_tokens, output_tokens: 1000, ..Usage::default() };
                let read = Usage { cached_tokens: input_tokens, ..fresh };
                let written = Usage { cache_write_tokens: input_tokens, ..fresh };
                for usage in [fresh, read, written] {
                    assert!(price.of(usage) <= counted(None).of(usage), "{name}: {usage:?}");
                }
            }
        }
    }
}
