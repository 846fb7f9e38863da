//! Each part is lost in the middle of a sprint. `scripts/bench-pool.py` also cuts a worker's network, and takes the times.

use std::sync::mpsc;

use testkit::{Project, ScriptedModel, Turn};

use super::{Pool, ledger, placements, tree};
use crate::support::driver::{Driver, Ran, claiming, wait_until};
use crate::support::roadmaps::turns;
use crate::support::samples::{mend, red};

/// It mends the bug. Its first reply to that waits for the test, which chooses it.
fn gated() -> (ScriptedModel, mpsc::Sender<Turn>) {
    let (choose, chosen) = mpsc::channel();
    let mut is_first = true;
    let model = ScriptedModel::with(move |request| match turns(request) {
        0 => mend(),
        1 if std::mem::take(&mut is_first) => chosen.recv().unwrap_or(Turn::hang()),
        _ => Turn::finish(),
    });
    (model, choose)
}

#[track_caller]
fn ends_as_locally(project: &Project, ran: Ran) -> Ran {
    let ran = ran.ends(0, "proven");
    let stored = ledger(project);
    assert_eq!(tree(project, &ran), tree(project, &project.with(&claiming([mend()]), &["fix", "tests", "--json"])));
    assert_eq!((stored.events("sprint_started").len(), stored.events("model_replied").len()), (1, 2), "{stored}");
    stored
}

#[test]
fn another_worker_goes_on_from_the_last_turn_of_one_that_is_killed_or_stopped() {
    for signal in ["KILL", "TERM"] {
        let pool = Pool::start();
        let project = red();
        let (model, choose) = gated();
        let mut first = pool.worker("first", &[]);
        let driver = pool.command(&project, &model, &["fix", "tests"]).spawn().unwrap();
        model.wait_for_requests(2);
        choose.send(Turn::hang()).unwrap();
        first.process.signal(signal);
        assert_eq!(first.process.exit_code(), (signal == "TERM").then_some(0));
        let _second = pool.worker("second", &[]);
        let stored = ends_as_locally(&project, Ran::after(driver));
        assert_eq!(placements(&stored), "survey@first sprint@first sprint@second verify@second");
        assert_eq!(model.requests().len(), 3, "only the call under way is made again");
    }
}

#[test]
fn what_a_superseded_worker_sends_late_is_ignored() {
    let (choose, chosen) = mpsc::channel();
    let mut seen = 0;
    let model = ScriptedModel::with(move |_| {
        seen += 1;
        if seen == 1 { mend() } else { chosen.recv().unwrap_or(Turn::hang()) }
    });
    let pool = Pool::start();
    let project = red();
    let first = pool.worker("first", &["--queue", "build"]);
    let _verifier = pool.worker("big", &["--queue", "verify"]);
    let driver = pool.command(&project, &model, &["fix", "tests"]).spawn().unwrap();
    model.wait_for_requests(2);
    first.process.signal("STOP");
    choose.send(Turn::write("late.txt", "from the first")).unwrap();
    let _second = pool.worker("second", &["--queue", "build"]);
    model.wait_for_requests(3);
    first.process.signal("CONT");
    first.process.wait_until("it gives up", |said| said.contains("sprint-1: given up"));
    choose.send(Turn::finish()).unwrap();
    let stored = ends_as_locally(&project, Ran::after(driver));
    assert_eq!(placements(&stored), "survey@big sprint@first sprint@second verify@big");
}

#[test]
fn a_restarted_driver_finds_its_job_again_and_no_reply_is_lost() {
    let pool = Pool::start();
    let project = red();
    let (model, choose) = gated();
    let _worker = pool.worker("one", &[]);
    let mut driver = pool.command(&project, &model, &["fix", "tests"]).spawn().unwrap();
    model.wait_for_requests(2);
    driver.kill().unwrap();
    driver.wait().unwrap();
    choose.send(Turn::finish()).unwrap();
    let stored = ends_as_locally(&project, project.devagent(&["resume", "--json"]));
    assert_eq!((placements(&stored).as_str(), model.requests().len()), ("survey@one sprint@one verify@one", 2));
}

#[test]
fn a_run_outlasts_temporal() {
    let mut pool = Pool::start();
    let project = red();
    let (model, choose) = gated();
    let worker = pool.worker("one", &[]);
    let driver = pool.command(&project, &model, &["fix", "tests"]).spawn().unwrap();
    model.wait_for_requests(2);
    pool.temporal.kill();
    choose.send(Turn::finish()).unwrap();
    worker.process.wait_until("the sprint ends without it", |said| said.contains("sprint-1: handed in"));
    pool.temporal.restart();
    ends_as_locally(&project, Ran::after(driver));
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_lost_call_stays_set_aside_from_the_budget_also_for_the_next_driver() {
    let pool = Pool::start();
    let project = red();
    let (model, choose) = gated();
    let first = pool.worker("first", &[]);
    let mut driver = pool.command(&project, &model, &["fix", "tests", "--max-tokens", "12000"]).spawn().unwrap();
    model.wait_for_requests(2);
    choose.send(Turn::hang()).unwrap();
    drop(first);
    driver.kill().unwrap();
    driver.wait().unwrap();
    let _second = pool.worker("second", &[]);
    wait_until("the run is free", || project.devagent(&["status", "--json"]).result()["status"] == "interrupted");
    let ran = project.devagent(&["resume", "--json"]).exits(3).says("set aside");
    assert_eq!((ran.result()["reason"].as_str(), model.requests().len()), (Some("budget_spent"), 2));
    ends_as_locally(&project, project.devagent(&["resume", "--max-tokens", "20000", "--json"]));
}
