//! Calls that keep within their allowance.

use protocol::{Demand, Intent, Options, Price, Tier, Usage, Usd};
use schedule::{RiskLimit, Run};

use crate::choices::for_all;
use crate::table::{Table, replied, spec};

pub fn allowance(run: &Run, prompt: u64, wanted: u64) -> Option<u64> {
    let price = run.spec.model.price.unwrap_or_default();
    schedule::allowance(
        &run.spec.options,
        (run.spend.usage(), run.spend.cost()),
        price,
        Demand::exact(prompt, wanted),
        run.spend.risk_limit(),
    )
    .ok()
}

#[test]
fn they_use_up_the_tokens_and_never_more() {
    for_all(500, 100, |mut choices| {
        let limit = choices.below(20_000);
        let mut table = Table::of(spec(Intent::Fix, Options { max_tokens: Some(limit), ..Options::default() }));
        let prompt = 2000 - choices.below(2000);
        while let Some(output_tokens) = allowance(&table.run, prompt, 4000 - choices.below(4000)) {
            table.record(replied(Usage { input_tokens: prompt, output_tokens, ..Usage::default() }, None));
        }
        let spent = table.run.spend.usage().total();
        assert!(spent <= limit && limit - spent < prompt + 128);
    });
}

#[test]
fn they_use_up_the_money_and_never_more() {
    for_all(500, 500, |mut choices| {
        let [cap, input, output, dearer] = [(); 4].map(|()| Usd(100_000 + choices.below(19_900_000)));
        let long = choices.one_in(2).then(|| Tier {
            above: 100_000,
            input: Usd(input.0 * 5),
            output: Usd(output.0 * 5),
            cache_read: None,
            cache_write: Some(Usd(dearer.0 * 5)),
        });
        let price = Price { input, output, cache_read: None, cache_write: Some(dearer), long };
        let mut table = Table::of(spec(Intent::Fix, Options { max_cost: Some(cap), ..Options::default() }));
        table.run.spec.model.price = Some(price);
        let prompt = 1000 + choices.below(199_000);
        while let Some(output_tokens) = allowance(&table.run, prompt, 16_000) {
            let input_tokens = prompt - choices.below(prompt * 3 / 4);
            let cache_write_tokens = choices.below(input_tokens + 1);
            let usage = Usage { input_tokens, output_tokens, cached_tokens: 0, cache_write_tokens };
            table.record(replied(usage, Some(price.of(usage))));
        }
        let dearest = price.most(prompt, 128);
        assert!(table.run.spend.cost() <= cap && table.run.spend.cost().0 + dearest.0 > cap.0);
    });
}

#[test]
fn a_dear_model_gets_a_lower_limit_on_output_and_no_refusal() {
    let price = Price { output: Usd(200_000_000), ..Price::default() };
    for (cents, allowed) in [(5000, Some(16_000)), (500, Some(6250)), (100, Some(4096)), (10, Some(500)), (1, None)] {
        let options = Options { max_cost: Some(Usd(cents * 10_000)), ..Options::default() };
        assert_eq!(
            schedule::allowance(&options, Default::default(), price, Demand::exact(1000, 16_000), RiskLimit::Share)
                .ok(),
            allowed,
            "{cents}"
        );
    }
}

#[test]
fn a_reply_that_was_cut_gets_all_that_is_left_if_that_is_more() {
    let price = Price { output: Usd(200_000_000), ..Price::default() };
    let demand = Demand { cut_at: Some(4096), ..Demand::exact(1000, 16_000) };
    for (cents, allowed) in [(500, Some(16_000)), (100, Some(5000)), (80, None)] {
        let options = Options { max_cost: Some(Usd(cents * 10_000)), ..Options::default() };
        assert_eq!(
            schedule::allowance(&options, Default::default(), price, demand, RiskLimit::All).ok(),
            allowed,
            "{cents}"
        );
    }
}

#[test]
fn a_refusal_raises_only_the_limits_that_ran_out() {
    let price = Price { input: Usd(1_000_000), output: Usd(10_000_000), ..Price::default() };
    for (dollars, tokens, flags) in
        [(0, 50_000, "--max-cost 0.17"), (1, 500, "--max-tokens 17000"), (0, 0, "--max-cost 0.17 --max-tokens 17000")]
    {
        let options =
            Options { max_cost: Some(Usd(dollars * 1_000_000)), max_tokens: Some(tokens), ..Options::default() };
        let refused =
            schedule::allowance(&options, Default::default(), price, Demand::exact(1000, 16_000), RiskLimit::Share);
        assert_eq!(refused.unwrap_err().flags(), flags);
    }
}
