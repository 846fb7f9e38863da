//! Calls that keep within their allowance.

use protocol::{BlobId, Event, Intent, Options, Price, Usage, Usd};
use schedule::allowance;

use crate::table::{Table, spec};

fn replied(usage: Usage, cost: Option<Usd>) -> Event {
    Event::ModelReplied { reply: BlobId::new("r"), text: String::new(), usage, cost }
}

#[test]
fn they_use_up_the_tokens_and_never_more() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let limit = random.u64(..20_000);
        let mut table = Table::of(spec(Intent::Fix, Options { max_tokens: Some(limit), ..Options::default() }));
        let prompt = random.u64(1..2000);
        while let Some(output_tokens) = allowance(&table.run, prompt, random.u64(1..4000)) {
            table.record(replied(Usage { input_tokens: prompt, output_tokens, ..Usage::default() }, None));
        }
        let spent = table.run.usage.total();
        assert!(spent <= limit && limit - spent < prompt + 128, "seed {seed}");
    }
}

#[test]
fn they_use_up_the_money_and_never_more() {
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..500 {
        let [cap, input, output, dearer] = [(); 4].map(|()| Usd(random.u64(100_000..20_000_000)));
        let price = Price { input, output, cache_read: None, cache_write: Some(dearer) };
        let mut table = Table::of(spec(Intent::Fix, Options { max_cost: Some(cap), ..Options::default() }));
        table.run.spec.model.price = Some(price);
        let prompt = random.u64(1000..200_000);
        while let Some(output_tokens) = allowance(&table.run, prompt, 16_000) {
            let cache_write_tokens = random.u64(..=prompt);
            let usage = Usage { input_tokens: prompt, output_tokens, cached_tokens: 0, cache_write_tokens };
            table.record(replied(usage, Some(price.of(usage))));
        }
        let next = Usage { input_tokens: prompt, output_tokens: 128, ..Usage::default() };
        let dearest = price.of(next).max(price.of(Usage { cache_write_tokens: prompt, ..next }));
        assert!(table.run.cost <= cap && table.run.cost.0 + dearest.0 > cap.0);
    }
}

#[test]
fn without_a_price_they_stop_once_the_reported_costs_reach_the_cap() {
    let mut table = Table::of(spec(Intent::Fix, Options { max_cost: Some(Usd(10)), ..Options::default() }));
    for allowed in [Some(500), None] {
        table.record(replied(Usage::default(), Some(Usd(5))));
        assert_eq!(allowance(&table.run, 1000, 500), allowed);
    }
}
