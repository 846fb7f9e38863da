//! Tests of what each try is charged, whatever the server says of it.

use std::sync::Mutex;

use async_trait::async_trait;
use model::{Charge, Meter, ModelError, prices};
use protocol::{Demand, Message, Price, Reply, Usage, Usd};
use serde_json::{Value, json};
use testkit::{ScriptedModel, Turn};

use crate::harness::{DONE, client, content, event, finish, request, send, user};

/// A millionth of a dollar for a token of input, and ten for one of output.
const PRICE: Price =
    Price { input: Usd(1_000_000), output: Usd(10_000_000), cache_read: None, cache_write: None, long: None };

#[derive(Default)]
struct Book {
    price: Option<Price>,
    demands: Mutex<Vec<Demand>>,
    failures: Mutex<Vec<Option<Charge>>>,
}

#[async_trait]
impl Meter for Book {
    fn price(&self) -> Option<Price> {
        self.price
    }

    async fn reserve(&self, demand: Demand) -> Result<u64, ModelError> {
        self.demands.lock().unwrap().push(demand);
        Ok(demand.output)
    }

    fn settle_failure(&self, charge: Option<Charge>) -> Result<(), ModelError> {
        self.failures.lock().unwrap().push(charge);
        Ok(())
    }
}

fn reporting(usage: &Value) -> Turn {
    Turn::raw([content("ok"), finish("stop"), event(&json!({"choices": [], "usage": usage})), DONE.to_owned()])
}

/// A token for each byte of the request that `costs` sends, and its limit of 100 tokens of output.
async fn whole_reservation() -> u64 {
    let server = ScriptedModel::start([Turn::text("ok")]);
    send(&*client(&server), &request(&[user(&"word".repeat(3000))])).await;
    server.requests()[0].to_string().len() as u64 + 1000
}

/// The cost of each try in millionths of a dollar, with that of the reply last.
async fn costs(price: Option<Price>, turns: impl IntoIterator<Item = Turn>) -> Vec<u64> {
    let server = ScriptedModel::start(turns);
    let book = Book { price, ..Book::default() };
    let messages = [user(&"word".repeat(3000))];
    let completion = client(&server).metered_reply(&request(&messages), &book, &|_| ()).await.unwrap();
    let failures = book.failures.into_inner().unwrap();
    let failures = failures.into_iter().map(|charge| charge.map_or(0, |charge| charge.cost.0));
    failures.chain([completion.cost.unwrap().0]).collect()
}

#[tokio::test]
async fn a_try_that_breaks_off_costs_its_whole_reservation_and_a_refusal_nothing() {
    let whole_reservation = whole_reservation().await;
    let honest = reporting(&json!({"prompt_tokens": 3000, "completion_tokens": 10}));
    for (failure, cost) in [
        (Turn::raw([content("lost")]).then_disconnect(), whole_reservation),
        (Turn::hang().then_disconnect(), whole_reservation),
        (Turn::raw([content("lost"), event(&json!({"error": {"code": 429}}))]), whole_reservation),
        (Turn::error(504, ""), whole_reservation),
        (Turn::error(429, ""), 0),
        (Turn::error(529, ""), 0),
        (Turn::error(400, "Unsupported parameter: max_tokens"), 0),
    ] {
        assert_eq!(costs(Some(PRICE), [failure.clone(), honest.clone()]).await, [cost, 3100], "{failure:?}");
    }
}

#[tokio::test]
async fn a_report_is_believed_only_as_far_as_it_can_be_true() {
    let whole_reservation = whole_reservation().await;
    let counts = Usage { input_tokens: 3000, output_tokens: 10, ..Usage::default() };
    let at_highest = prices::counted(None).of(counts).0;
    let upstream = json!({"upstream_inference_cost": 0.02});
    for (price, changes, cost) in [
        (Some(PRICE), json!({"prompt_tokens": 12}), whole_reservation),
        (Some(PRICE), json!({"completion_tokens": 0}), whole_reservation),
        (Some(PRICE), json!({"total_tokens": 3090}), 3900),
        (Some(PRICE), json!({"cost": 0}), 3100),
        (Some(PRICE), json!({"cost": 0.5}), 500_000),
        (None, json!({}), at_highest),
        (None, json!({"cost": 0.000_001}), at_highest),
        (None, json!({"cost": 0.01}), 10_000),
        (None, json!({"cost": 0.001, "is_byok": true, "cost_details": upstream}), 21_000),
        (None, json!({"cost": 0.02, "is_byok": false, "cost_details": upstream}), 20_000),
    ] {
        let mut usage = json!({"prompt_tokens": 3000, "completion_tokens": 10});
        usage.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        assert_eq!(costs(price, [reporting(&usage)]).await, [cost], "{usage}");
    }
}

#[tokio::test]
async fn the_estimate_counts_reasoning_and_starts_from_the_servers_last_count() {
    let server = ScriptedModel::start([reporting(&json!({"prompt_tokens": 8000, "completion_tokens": 1}))]);
    let client = client(&server);
    let mut messages = vec![user(&"word".repeat(3000))];
    assert_eq!(client.input_tokens(&request(&messages)), 4000);
    let echo = [("reasoning_content".to_owned(), json!("m".repeat(2998)))].into_iter().collect();
    messages.push(Message::Assistant(Reply { echo, ..Reply::default() }));
    assert_eq!(client.input_tokens(&request(&messages)), 5000);
    send(&*client, &request(&messages[..1])).await;
    assert_eq!(client.input_tokens(&request(&messages)), 10_000);
}

#[tokio::test]
async fn only_text_that_the_server_has_not_counted_is_reserved_at_a_token_a_byte() {
    let server = ScriptedModel::start([reporting(&json!({"prompt_tokens": 3000, "completion_tokens": 1}))]);
    let client = client(&server);
    let book = Book::default();
    let prose = user(&"word".repeat(3000));
    let digits = user(&"0.1,".repeat(3000));
    for messages in [vec![prose.clone()], vec![digits.clone()], vec![prose, digits]] {
        client.metered_reply(&request(&messages), &book, &|_| ()).await.unwrap();
    }
    let thousands: Vec<u64> = book.demands.lock().unwrap().iter().map(|demand| demand.most_input / 1000).collect();
    assert_eq!(thousands, [12, 12, 3 + 12]);
}
