//! Statuses, and the logs of Gitea Actions.

use forge::{CiState, LOG_LIMIT};
use serde_json::{Value, json};
use testkit::Gitea;

use super::{World, eventually};

#[tokio::test]
async fn the_latest_status_of_every_context_counts() {
    let world = World::new();
    let commit = world.push("origin", "work", "b.txt", "new");
    let report = |context: &str, state: &str| {
        let status = json!({"context": context, "state": state, "description": format!("{context}: {state}")});
        world.call("POST", &format!("/statuses/{commit}"), status);
    };
    let ci = async || world.forge.ci(&commit).await.unwrap();
    assert_eq!(ci().await.state(), CiState::Absent);
    report("unit", "pending");
    assert_eq!(ci().await.state(), CiState::Pending);
    report("unit", "failure");
    for context in ["a", "b", "c", "d"] {
        report(context, "success");
    }
    let red = ci().await;
    assert_eq!((red.state(), red.checks.len()), (CiState::Failed, 5));
    let logs: Vec<_> = world.forge.failed_jobs(&red).await.unwrap().into_iter().map(|job| job.log).collect();
    assert_eq!(logs, ["unit: failure"]);
    report("unit", "success");
    assert_eq!(ci().await.state(), CiState::Passed);
}

#[tokio::test]
async fn the_end_of_a_failed_jobs_log_is_read() {
    let world = World::new();
    let gitea = Gitea::shared();
    let workflow = "name: CI\non: push\njobs:\n  unit:\n    runs-on: here\n    steps:\n      - run: make test\n";
    let commit = world.push("origin", "work", ".gitea/workflows/ci.yml", workflow);

    // The test plays the runner.
    let token = world.call("POST", "/actions/runners/registration-token", Value::Null)["token"].take();
    let registration = json!({"name": "tests", "token": token, "labels": ["here"]});
    let runner = gitea.as_runner(&Value::Null, "Register", &registration)["runner"].take();
    let task = eventually(|| gitea.as_runner(&runner, "FetchTask", &json!({}))["task"].get("id").cloned());
    let lines = (0..2000).map(|n| format!("test {n} ... ok")).chain(["\u{1b}[31mtest last ... FAILED".into()]);
    let rows: Vec<_> = lines.map(|line| json!({"time": "2025-01-01T00:00:00Z", "content": line})).collect();
    gitea.as_runner(&runner, "UpdateLog", &json!({"taskId": task, "rows": rows, "noMore": true}));
    let state = json!({"id": task, "result": "RESULT_FAILURE", "stoppedAt": "2025-01-01T00:00:01Z"});
    gitea.as_runner(&runner, "UpdateTask", &json!({"state": state}));
    eventually(|| (world.get(&format!("/commits/{commit}/status"))["state"] == "failure").then_some(()));

    let jobs = world.forge.failed_jobs(&world.forge.ci(&commit).await.unwrap()).await.unwrap();
    assert_eq!((jobs.len(), &*jobs[0].name), (1, "CI / unit (push)"));
    let log = &jobs[0].log;
    assert!(log.len() <= LOG_LIMIT && log.ends_with("test 1999 ... ok\ntest last ... FAILED"), "{log}");
}
