//! A root whose steps are done by children, side by side.

use engine::Driver;
use protocol::{Command, Event, StopReason, Usd};
use testkit::{ScriptedModel, Turn};

use crate::support::{Fixture, diligent_model, note_of, tree_order, until, write_note};

#[tokio::test]
async fn children_are_merged_and_their_costs_reach_the_root() {
    let fixture = Fixture::new();
    let notes = ["ants", "bees", "cats"];
    let driver = fixture.start(tree_order(&notes, 2)).await;

    let stop = fixture.drive(&driver, &diligent_model()).await;

    assert_eq!(stop.reason, StopReason::Achieved, "{stop:?}");
    assert_eq!(fixture.notes(driver.id()), notes);
    assert_eq!(fixture.count(driver.id(), |event| matches!(event, Event::Merged { .. })), 3);
    let costs = notes.map(|note| fixture.engine.replay(&driver.id().child(note)).unwrap().spend.cost().0);
    assert!(costs.iter().all(|cost| *cost > 0));
    assert_eq!(driver.run().spend.cost(), Usd(costs.iter().sum()));
    assert!(!fixture.engine.workspace(driver.id()).exists());
}

#[tokio::test]
async fn a_child_that_is_cancelled_is_dropped_and_its_slot_goes_to_the_next() {
    let fixture = Fixture::new();
    let driver = fixture.start(tree_order(&["ants", "bees", "cats"], 2)).await;
    let model = ScriptedModel::with(|request| match note_of(request).as_str() {
        "cats" => write_note(request, "fine\n"),
        _ => Turn::hang(),
    });
    let cancel = async {
        until("both slots are taken", || model.requests().len() >= 2).await;
        let mut called: Vec<String> = model.requests().iter().map(note_of).collect();
        called.sort();
        assert_eq!(called, ["ants", "bees"]);
        for child in called {
            Driver::send(&fixture.engine, driver.id(), &Command::CancelNode { path: vec![child] }).unwrap();
        }
    };

    let (stop, ()) = tokio::join!(fixture.drive(&driver, &model), cancel);

    assert_eq!(stop.reason, StopReason::Blocked, "{stop:?}");
    assert_eq!(fixture.notes(driver.id()), ["cats"]);
    assert_eq!(fixture.count(driver.id(), |event| matches!(event, Event::ChildCancelled { .. })), 2);
}
