//! A driver and its worker in one process, over a transport in memory. Git, its remote and the sandboxes are real.

mod in_memory;
#[path = "../../../engine/tests/it/support.rs"]
#[expect(dead_code, reason = "the engine's own tests use the rest")]
mod support;

use std::sync::{Arc, Mutex};

use engine::Order;
use ledger::{Ledger, Queue};
use protocol::{Event, Pool, RunId, Stop, StopReason, Usd};
use remote::{Rendezvous, WorkerPool};
use testkit::{ScriptedModel, Turn};

use crate::in_memory::{Behaviour, InMemoryQueue};
use crate::support::{Fixture, data_folder, diligent_model, order, services, time_limit, tree_order, write_note};

struct Ended {
    id: RunId,
    stop: Stop,
    queue: Arc<InMemoryQueue>,
}

/// Drives the run with one worker. The driver's own model refuses every call, so only the worker can build.
async fn drive(fixture: &Fixture, order: Order, workers_model: &ScriptedModel, behaviour: Behaviour) -> Ended {
    let remote = fixture.project.scratch().join("remote.git").display().to_string();
    fixture.project.git(&["init", "-q", "--bare", &remote]);
    let driver = fixture.start(order).await;
    let pool = Pool {
        temporal: "none".into(),
        namespace: "none".into(),
        remote: remote.clone(),
        listen: None,
        advertise: None,
    };
    driver.move_to(Some(pool)).unwrap();
    let rendezvous = Rendezvous::new(driver.id(), &remote);
    let queue = Arc::new(InMemoryQueue::new(&fixture.project, rendezvous, workers_model.url(), behaviour));
    let workers = WorkerPool::new(&driver, queue.clone(), &remote);
    let drivers_model = ScriptedModel::start([Turn::error(400, "the driver must not call a model")]);
    let services = services(drivers_model.url(), fixture.project.path(), &fixture.engine.home);
    let stop = Box::pin(driver.drive(&services, Some(&workers), time_limit())).await;
    Ended { id: driver.id().clone(), stop, queue }
}

/// The kind of each job that a worker has begun for the run, with the attempt's number.
fn placements(fixture: &Fixture, id: &RunId) -> Vec<String> {
    let describe = |event| {
        let Event::Placed(placement) = event else { return None };
        let kind = placement.job.split(['/', '-']).nth(id.as_str().split('-').count())?.to_owned();
        Some(format!("{kind} {}", placement.attempt.number))
    };
    fixture.events(id).into_iter().filter_map(describe).collect()
}

#[tokio::test]
async fn a_worker_surveys_builds_and_verifies_and_the_driver_commits() {
    let fixture = Fixture::new();

    let Ended { id, stop, .. } = drive(&fixture, order("ants"), &diligent_model(), Behaviour::Sound).await;

    assert_eq!(stop.reason, StopReason::Achieved, "{stop:?}");
    assert_eq!(placements(&fixture, &id), ["survey 1", "sprint 1", "verify 1"]);
    assert_eq!(fixture.notes(&id), ["ants"]);
    let run = fixture.engine.replay(&id).unwrap();
    assert_eq!(run.judgement().unwrap().worker.as_deref(), Some(in_memory::WORKER));
}

#[tokio::test]
async fn a_worker_gates_the_merge_of_a_tree() {
    let fixture = Fixture::new();

    let Ended { id, stop, .. } =
        drive(&fixture, tree_order(&["ants", "bees"], 2), &diligent_model(), Behaviour::Sound).await;

    assert_eq!(stop.reason, StopReason::Achieved, "{stop:?}");
    assert_eq!(fixture.notes(&id), ["ants", "bees"]);
    assert_eq!(placements(&fixture, &id), ["merge 1", "verify 1"]);
    assert_eq!(fixture.count(&id, |event| matches!(event, Event::RunJudged { .. })), 1, "a merge's is not stored");
}

#[tokio::test]
async fn a_call_that_is_sent_twice_is_stored_once() {
    let fixture = Fixture::new();
    let model = diligent_model();

    let Ended { id, stop, .. } = drive(&fixture, order("ants"), &model, Behaviour::LosesFirstAnswers).await;

    assert_eq!(stop.reason, StopReason::Achieved, "{stop:?}");
    assert_eq!(model.requests().len(), 2);
    assert_eq!(fixture.count(&id, |event| matches!(event, Event::ModelReplied { .. })), 2);
    assert_eq!(fixture.count(&id, |event| matches!(event, Event::SprintStarted { .. })), 1);
    assert_eq!(placements(&fixture, &id), ["survey 1", "sprint 1", "verify 1"]);
    assert_eq!(Queue::Reservations.items(&fixture.engine.ledger(), &id).unwrap(), []);
}

#[tokio::test]
async fn an_attempt_that_has_been_replaced_is_refused() {
    let fixture = Fixture::new();
    let model = diligent_model();

    let Ended { id, stop, queue } = drive(&fixture, order("ants"), &model, Behaviour::DelaysFirstReply).await;

    assert_eq!(stop.reason, StopReason::Achieved, "{stop:?}");
    assert_eq!(placements(&fixture, &id), ["survey 1", "sprint 1", "sprint 2", "verify 1"]);
    assert_eq!(queue.refused_late_calls(), 1);
    // The model was called once more than the ledger has replies, and that call stays set aside.
    assert_eq!(model.requests().len(), 3);
    assert_eq!(fixture.count(&id, |event| matches!(event, Event::ModelReplied { .. })), 2);
    assert_eq!(Queue::Reservations.items(&fixture.engine.ledger(), &id).unwrap().len(), 1);
}

#[tokio::test]
async fn a_workers_call_is_reserved_in_the_drivers_ledger_while_it_is_under_way() {
    let fixture = Fixture::new();
    let ledger = Ledger::open(&data_folder(&fixture.project)).unwrap();
    let reserved = Arc::new(Mutex::new(Vec::new()));
    let model = ScriptedModel::with({
        let reserved = Arc::clone(&reserved);
        move |request| {
            let (_, id) = ledger.all_runs().unwrap().remove(0);
            reserved.lock().unwrap().push(Queue::Reservations.items(&ledger, &id).unwrap().len());
            write_note(request, "fine\n")
        }
    });

    let Ended { id, stop, .. } = drive(&fixture, order("ants"), &model, Behaviour::Sound).await;

    assert_eq!(stop.reason, StopReason::Achieved, "{stop:?}");
    assert_eq!(*reserved.lock().unwrap(), [1, 1]);
    assert!(fixture.engine.replay(&id).unwrap().spend.cost() > Usd(0));
}

#[tokio::test]
async fn a_worker_makes_no_call_that_the_drivers_budget_refuses() {
    let fixture = Fixture::new();
    let mut order = order("ants");
    order.options.max_cost = Some(Usd(100));
    let model = diligent_model();

    let Ended { stop, .. } = drive(&fixture, order, &model, Behaviour::Sound).await;

    assert_eq!(stop.reason, StopReason::BudgetSpent, "{stop:?}");
    assert_eq!(model.requests().len(), 0);
}
