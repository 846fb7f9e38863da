//! What steering, or a blocked builder, does to a plan that is under way.

use std::sync::mpsc::channel;

use serde_json::json;
use testkit::Turn;

use crate::support::driver::{Driver, Ran};
use crate::support::roadmaps::{notes, openings, project, roadmap, role, run, subject, turns};
use crate::support::samples::{mend, red};
use crate::support::scripted_roles::{WISH, finish, has_heard, results, step, team};

#[test]
fn a_blocked_builder_gets_a_detour() {
    let model = team(|request| match role(request) {
        "reviser" => {
            Some(finish(json!({"decision": "detour", "reason": "Hives come first.", "steps": [step("hives", &[])]})))
        }
        _ if subject(request) == "bees" && !has_heard(request, "Hives come first") => {
            Some(finish(json!({"status": "blocked", "summary": "This cannot work without hives."})))
        }
        _ => None,
    });
    let project = project();
    let ran = run(&project, &model, &roadmap(&project, &["ants", "bees", "cats"])).exits(0);
    let order: Vec<_> = ran.events("checkpointed").iter().map(|event| event["name"].clone()).collect();
    assert_eq!(order, ["1", "hives", "2", "3"]);
    assert!(openings(&model, "reviser")[0].contains("cannot work without hives"));
    project.devagent(&["status"]).says("(detour) Write hives");
}

#[test]
fn a_change_of_scope_is_shown_as_a_diff_and_finished_steps_stay() {
    let (release, released) = channel();
    let model = team(move |request| match (role(request), turns(request)) {
        ("builder", 0) if subject(request) == "ants" => released.recv().ok().and(None),
        ("reviser", turn) => {
            Some(finish(json!({"decision": "replan", "reason": "Wasps it is.", "new_requirements": ["Cover wasps"],
                                                "steps": [step("wasps", if turn == 0 { &[] } else { &[3] })]})))
        }
        _ => None,
    });
    let project = project();
    project.configure("approve_plans = false");
    project.with(&model, &["run", WISH]).exits(3);
    project.with(&model, &["approve"]).exits(3);
    let child = project.command_with(&model, &["approve"]).spawn().unwrap();
    model.wait_for_requests(4);
    project.devagent(&["steer", "wasps instead of bees"]).exits(0);
    release.send(()).unwrap();
    Ran::after(child)
        .exits(3)
        .says("-step bees (must be passed): Write bees\n+R3. Cover wasps\n+step wasps (must be passed): Write wasps");
    assert!(has_heard(&model.requests()[4], "wasps instead of bees"), "the very next call has it");
    assert!(results(&model, "reviser")[0].contains("no step meets R3"));
    let ran = project.with(&model, &["approve", "--json"]).exits(0);
    assert_eq!((notes(&project, &ran).as_str(), &ran.result()["score"]["replans"]), ("ants wasps", &json!(1)));
    assert!(openings(&model, "builder")[1].contains("R3. Cover wasps"));
}

#[test]
fn steering_reaches_a_planner_with_its_next_call() {
    let (release, released) = channel();
    let model = team(move |request| {
        let is_first = role(request) == "architect" && turns(request) == 0;
        is_first.then(|| released.recv().unwrap()).map(|()| Turn::call("read", json!({"path": "README.md"})))
    });
    let project = project();
    let child = project.command_with(&model, &["plan", WISH, "--yes"]).spawn().unwrap();
    model.wait_for_requests(2);
    project.devagent(&["steer", "keep them short"]).exits(0);
    release.send(()).unwrap();
    Ran::after(child).exits(0);
    assert!(has_heard(&model.requests()[2], "keep them short"));
}

#[test]
fn a_preference_is_remembered_for_later_runs_until_it_is_forgotten() {
    let project = red();
    project.play([mend()], &["fix", "tests"]).exits(0);
    let more = Turn::write("NOTES.md", "httpx\n");
    project
        .with(&crate::support::driver::claiming([more]), &["steer", "Use httpx, not requests, in NOTES.md."])
        .exits(0)
        .says("remembered as your preference");
    let opening = || {
        let model = crate::support::driver::claiming([mend()]);
        project.with(&model, &["fix", "tests"]).exits(0);
        openings(&model, "builder").remove(0)
    };
    assert!(opening().contains("(preference) Use httpx, not requests"));
    let entry = project
        .devagent(&["memory", "list", "--json"])
        .lines()
        .into_iter()
        .find(|entry| entry["kind"] == "preference")
        .unwrap();
    project.devagent(&["memory", "forget", entry["id"].as_str().unwrap()]).exits(0);
    assert!(!opening().contains("(preference)"));
}
