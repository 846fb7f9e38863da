//! Commands for a run, whether or not it has a driver.

use engine::Driver;
use ledger::Queue;
use protocol::{Command, Event, StopReason};
use testkit::{ScriptedModel, Turn};

use crate::support::{Fixture, diligent_model, order, prompt, until};

#[tokio::test]
async fn a_command_for_a_run_with_no_driver_takes_effect_at_once() {
    let fixture = Fixture::new();
    let id = fixture.start(order("ants")).await.id().clone();

    let driver = Driver::send(&fixture.engine, &id, &Command::Cancel).unwrap().expect("nobody else drives the run");

    assert_eq!(driver.run().stop.as_ref().map(|stop| stop.reason), Some(StopReason::Cancelled));
}

#[tokio::test]
async fn steering_waits_in_the_inbox_until_the_builder_is_shown_it() {
    let fixture = Fixture::new();
    let driver = fixture.start(order("ants")).await;
    let waiting = || Queue::Inbox.items(&fixture.engine.ledger(), driver.id()).unwrap().len();
    let steer = Command::Steer { text: "Mention the queen".into() };
    assert!(Driver::send(&fixture.engine, driver.id(), &steer).unwrap().is_none());
    assert_eq!(waiting(), 1);

    let model = diligent_model();
    let stop = fixture.drive(&driver, &model).await;

    assert_eq!(stop.reason, StopReason::Achieved, "{stop:?}");
    assert!(prompt(&model.requests()[0]).contains("Mention the queen"));
    assert_eq!(fixture.count(driver.id(), |event| matches!(event, Event::Steered { .. })), 1);
    assert_eq!(waiting(), 0);
}

#[tokio::test]
async fn cancel_ends_a_call_that_is_under_way() {
    let fixture = Fixture::new();
    let driver = fixture.start(order("ants")).await;
    let model = ScriptedModel::start([Turn::hang()]);
    let cancel = async {
        until("the model has been called", || !model.requests().is_empty()).await;
        Driver::send(&fixture.engine, driver.id(), &Command::Cancel).unwrap();
    };

    let (stop, ()) = tokio::join!(fixture.drive(&driver, &model), cancel);

    assert_eq!(stop.reason, StopReason::Cancelled);
    assert_eq!(fixture.count(driver.id(), |event| matches!(event, Event::Stopped(_))), 1);
    assert!(!fixture.engine.workspace(driver.id()).exists());
}

#[tokio::test]
async fn a_command_that_no_longer_fits_becomes_a_note_and_an_unknown_one_is_left() {
    let fixture = Fixture::new();
    let driver = fixture.start(order("ants")).await;
    let late = serde_json::to_string(&Command::CancelNode { path: vec!["gone".into()] }).unwrap();
    let unknown = r#"{"type": "of_a_newer_version"}"#;
    for body in [late.as_str(), unknown] {
        Queue::Inbox.push(&fixture.engine.ledger(), driver.id(), body).unwrap();
    }

    assert!(!driver.read_late_commands().unwrap());

    let notes = driver.run().notes.clone();
    assert!(matches!(&notes[..], [note] if note.starts_with("a command came too late")), "{notes:?}");
    let left = Queue::Inbox.items(&fixture.engine.ledger(), driver.id()).unwrap();
    assert_eq!(left.iter().map(|item| item.body.as_str()).collect::<Vec<_>>(), [unknown]);
}
