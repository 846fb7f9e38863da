//! Misbehaving servers, through the real HTTP clients and a real run's budget. `MONEY_SEEDS` says how many.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent::{CallError, Halt};
use engine::{AgentHost, Engine, Observer, Order, RunView, Telemetry};
use fastrand::Rng;
use model::{Notice, Request, RetryPolicy, Until};
use protocol::{Goal, Intent, Message, ModelChoice, Options, Price, Record, SandboxKind, Tier, Usd};
use schedule::OwnJob;
use testkit::ScriptedModel;

use super::cheat::{Cheat, LONG_FACTOR, LONG_PROMPT, words};
use crate::support::roadmaps::project;

const MOST_CALLS: usize = 1000;

struct Unwatched;

impl Observer for Unwatched {
    fn event(&self, _: &Record) {}
    fn job(&self, _: &OwnJob) {}
    fn notice(&self, _: Notice) {}
    fn step(&self, _: &str) {}
    fn prose(&self, _: &str) {}
    fn plan(&self, _: &dyn Fn() -> RunView) {}
}

fn listed_price(cheat: &Cheat) -> Price {
    let rate = |dollars: u64| Usd(dollars * 1_000_000);
    let long = cheat.has_tier.then(|| Tier {
        above: LONG_PROMPT,
        input: rate(cheat.input_rate * LONG_FACTOR),
        output: rate(cheat.output_rate * LONG_FACTOR),
        cache_read: None,
        cache_write: None,
    });
    Price { input: rate(cheat.input_rate), output: rate(cheat.output_rate), long, ..Price::default() }
}

fn order(price: Option<Price>, cap: Usd) -> Order {
    Order {
        goal: Goal { intent: Intent::Change, text: "Spend".into() },
        plan: None,
        request: None,
        conversation: None,
        images: Vec::new(),
        backtrace: None,
        model: ModelChoice { name: "compat/cheat".into(), base_url: None, price },
        stronger_model: None,
        models: std::collections::BTreeMap::new(),
        options: Options { max_cost: Some(cap), sandbox: SandboxKind::None, ..Options::default() },
    }
}

/// Talks until the budget is spent, going on after each failure as `resume` would. Gives the bill in per cent of the cap.
async fn spend_all(engine: &Engine, seed: u64) -> u64 {
    let mut random = Rng::with_seed(!seed);
    let cheat = Cheat::new(seed);
    let provider = cheat.provider;
    let price = (random.u8(..3) > 0).then(|| listed_price(&cheat));
    let cap = if random.bool() { Usd(5_000_000) } else { Usd(random.u64(500_000..5_000_000)) };
    let cheat = Arc::new(Mutex::new(cheat));
    let server = ScriptedModel::with({
        let cheat = Arc::clone(&cheat);
        move |request| cheat.lock().unwrap().answer(request)
    });
    let policy =
        RetryPolicy { first_backoff: Duration::ZERO, idle: Duration::from_millis(100), ..RetryPolicy::default() };
    let endpoint =
        model::Endpoint::new(provider, &server.url(), Some("dummy".into()), &net::Proxies::default()).unwrap();
    let chat = model::connect(endpoint, "cheat", policy);
    let driver = engine::Driver::start(engine, order(price, cap)).await.unwrap();
    let store = driver.store(None);
    let host = AgentHost::of_step(engine, &store, Telemetry::default(), protocol::Role::Builder);

    let mut messages = vec![Message::User { text: words(&mut random, 2000) }];
    for _ in 0..MOST_CALLS {
        let request = Request {
            messages: &messages,
            tools: &[],
            max_output: 16_384,
            temperature: None,
            seed: None,
            until: Until::EndOfTurn,
        };
        match agent::ask(&*chat, &host, request).await {
            Ok(reply) => {
                let length = random.u64(1000..6000);
                messages.extend([Message::Assistant(reply), Message::User { text: words(&mut random, length) }]);
            }
            Err(CallError::Model(_)) => {}
            Err(CallError::Halt(Halt::Problem(problem))) => panic!("seed {seed}: {}", problem.message),
            Err(CallError::Halt(Halt::BudgetSpent)) => {
                let cheat = cheat.lock().unwrap();
                let counted = driver.run().spend.cost();
                assert!(cheat.bill <= counted.0 && counted <= cap, "seed {seed}: {counted} of {cap} for {cheat:?}");
                assert!(cheat.requests > 0, "seed {seed}: nothing was asked");
                return cheat.bill * 100 / cap.0;
            }
        }
    }
    panic!("seed {seed}: the budget never ran out");
}

#[tokio::test]
#[expect(clippy::print_stdout, reason = "the benchmark quotes it")]
async fn no_servers_own_bill_passes_the_cap() {
    let seeds: u64 = std::env::var("MONEY_SEEDS").map_or(12, |count| count.parse().unwrap());
    let project = project();
    let engine = Engine::open(project.path(), project.scratch(), project.env(), Arc::new(Unwatched)).unwrap();
    let mut shares = Vec::new();
    for seed in 0..seeds {
        shares.push(Box::pin(spend_all(&engine, seed)).await);
    }
    shares.sort_unstable();
    let highest = shares[shares.len() - 1];
    println!("{seeds} servers billed a median of {}% of the cap, and {highest}% at most", shares[shares.len() / 2]);
    assert!(highest > 50, "no server came near the cap");
}
