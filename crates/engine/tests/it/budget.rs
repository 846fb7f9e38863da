//! Reservations, and what stops a run for money.

use engine::{Driver, RunStore};
use ledger::{Ledger, Queue};
use protocol::{BilledFor, Demand, Event, StopReason, Usd};
use testkit::ScriptedModel;

use crate::support::{Fixture, data_folder, diligent_model, order, write_note};

/// At the fixture's price, such a call may cost 2 cents.
const DEMAND: Demand = Demand { input: 16_000, most_input: 16_000, output: 4000, cut_at: None };

#[tokio::test]
async fn a_call_that_could_pass_the_cap_is_not_made() {
    let fixture = Fixture::new();
    let mut order = order("ants");
    order.options.max_cost = Some(Usd(100));
    let driver = fixture.start(order).await;
    let model = diligent_model();

    let stop = fixture.drive(&driver, &model).await;

    assert_eq!(stop.reason, StopReason::BudgetSpent, "{stop:?}");
    assert!(stop.remedy.unwrap().contains("--max-cost"));
    assert_eq!(model.requests().len(), 0);
}

#[tokio::test]
async fn a_reservation_counts_against_other_calls_until_it_is_released() {
    let fixture = Fixture::new();
    let mut order = order("ants");
    let price = order.model.price;
    order.options.max_cost = Some(Usd(30_000));
    let driver = fixture.start(order).await;
    let store = driver.store(None);

    assert!(!store.is_crowded(price, DEMAND));
    assert!(store.reserve(Some("first"), price, DEMAND).unwrap().is_some());
    assert!(store.is_crowded(price, DEMAND));
    assert_eq!(store.reserve(Some("second"), price, DEMAND).unwrap(), None);

    store.release(Some("first"));
    assert!(store.reserve(Some("second"), price, DEMAND).unwrap().is_some());
}

#[tokio::test]
async fn the_next_driver_bills_a_call_whose_driver_died() {
    let fixture = Fixture::new();
    let order = order("ants");
    let price = order.model.price;
    let dying = fixture.start(order).await;
    let id = dying.id().clone();
    dying.store(None).reserve(None, price, DEMAND).unwrap();
    drop(dying);

    let driver = Driver::take(&fixture.engine, &id).unwrap();
    let stop = fixture.drive(&driver, &diligent_model()).await;

    assert_eq!(stop.reason, StopReason::Achieved, "{stop:?}");
    let is_bill = |event: &Event| matches!(event, Event::Billed { reason: BilledFor::InterruptedCall, cost, .. } if cost.0 >= 20_000);
    assert_eq!(fixture.count(&id, is_bill), 1);
    assert_eq!(Queue::Reservations.items(&fixture.engine.ledger(), &id).unwrap(), []);
}

#[tokio::test]
async fn a_ledger_that_cannot_be_read_is_a_fault_and_no_spent_budget() {
    let fixture = Fixture::new();
    let driver = fixture.start(order("ants")).await;
    let ledger = Ledger::open(&data_folder(&fixture.project)).unwrap();
    let id = driver.id().clone();
    let model = ScriptedModel::with(move |request| {
        Queue::Reservations.push(&ledger, &id, "damaged").unwrap();
        write_note(request, "fine\n")
    });

    let stop = fixture.drive(&driver, &model).await;

    assert_eq!(stop.reason, StopReason::Fault, "{stop:?}");
    assert!(stop.message.contains("a reservation that cannot be read"), "{stop:?}");
}
