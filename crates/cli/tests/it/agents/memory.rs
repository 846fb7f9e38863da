//! What runs remember and recall. With downloads off and no server named, recall is by keyword.

use serde_json::json;
use testkit::Turn;

use crate::support::driver::{Driver, Ran, claiming, said};
use crate::support::samples::{edit, mend, red};

#[test]
fn a_defect_and_its_fix_reach_a_later_builder_that_meets_the_same() {
    let project = red();
    let finish = Turn::call("finish", json!({"status": "success", "summary": "Use the plus operator in add"}));
    let turns = [edit("calc.py", "a - b", "a * b"), Turn::finish(), edit("calc.py", "a * b", "a + b"), finish];
    let ran = project.play(turns, &["fix", "tests"]).exits(0);
    let entries = project.devagent(&["memory", "list", "--json"]).lines();
    let of = |kind: &str| entries.iter().find(|entry| entry["kind"] == kind).unwrap();
    assert_eq!(of("synopsis")["id"], ran.events("sprint_ended")[1]["baton"]["project_status_vector_id"]);
    assert_eq!(
        (&of("fix")["role"], &of("fix")["verdict"], &of("fix")["commit"]),
        (&json!("builder"), &json!("proven"), &ran.result()["commit"])
    );
    project.devagent(&["memory", "add", "Deployments go through the staging cluster"]).exits(0);

    let model = claiming([mend()]);
    project.with(&model, &["fix", "tests"]).exits(0).says("recall is by keyword only");
    let opening = said(&model.requests()[0], "user");
    assert!(opening.contains("Use the plus operator") && !opening.contains("staging"), "{opening}");

    let is_stale = || project.devagent(&["memory", "search", "plus", "operator", "--json"]).lines()[0]["stale"].clone();
    assert_eq!(is_stale(), true);
    project.devagent(&["apply"]).exits(0);
    assert_eq!(is_stale(), false);
}

#[test]
fn notes_stay_with_their_repository_and_preferences_with_their_person() {
    let project = red();
    let other = red();
    let elsewhere = |args: &[&str]| Ran::of(other.command(args).env("HOME", project.home()));
    let note =
        project.devagent(&["memory", "add", "--json", "Invoices round half to even \u{1b}[2J"]).exits(0).result();
    project.devagent(&["memory", "add", "--user", "I like British spelling"]).exits(0);
    project.devagent(&["memory", "search", "how do invoices round?"]).says("half to even \\u{1b}");
    assert_eq!(
        elsewhere(&["memory", "list", "--json"]).lines().iter().map(|entry| &entry["kind"]).collect::<Vec<_>>(),
        ["preference"]
    );
    project.devagent(&["memory", "forget", &note["id"].as_str().unwrap()[..6]]).exits(0);
    project.devagent(&["memory", "search", "invoices"]).says("Nothing that is remembered");
    project.devagent(&["memory", "forget", "abc"]).exits(2);
    project.devagent(&["memory", "add", " "]).exits(2);
}

#[test]
fn a_damaged_memory_does_not_stop_a_run() {
    let project = red();
    let folder = project.home().join(".local/share/devagent/memory");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("memory.sqlite"), "not a database ".repeat(100)).unwrap();
    project.play([mend()], &["fix", "tests"]).ends(0, "proven").says("memory cannot be written");
    project.devagent(&["memory", "list"]).exits(4).says("from a backup");
}

#[test]
fn a_machine_that_is_offline_does_not_wait_for_the_embedder() {
    let project = red();
    project.devagent(&["memory", "add", "Invoices round half to even"]).exits(0);
    // It is bound, so that it is nobody else's, but it does not listen.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let mut command = project.command(&["memory", "search", "invoices"]);
    command.env_remove("HF_HUB_OFFLINE").env("HF_ENDPOINT", format!("http://{}", closed.local_addr().unwrap()));
    let ran = Ran::of(&mut command).exits(0).says("half to even").says("the connection to the hub failed");
    assert!(!ran.stderr.contains("trying again"), "{ran}");
}
