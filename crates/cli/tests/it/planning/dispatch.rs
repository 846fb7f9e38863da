//! `run REQUEST` sends each request down its shortest path.

use serde_json::json;
use testkit::{ScriptedModel, Turn};

use crate::support::driver::{Driver, claiming};
use crate::support::roadmaps::{notes, project, role};
use crate::support::samples::{mend, red};
use crate::support::scripted_roles::{WISH, finish, roles, team};

#[test]
fn words_that_leave_no_doubt_cost_no_call() {
    let project = red();
    let model = claiming([mend()]);
    project.with(&model, &["run", "fix the failing tests", "--json"]).ends(0, "proven");
    assert_eq!((roles(&model).as_str(), model.requests().len()), ("builder", 2));
}

#[test]
fn a_small_change_gets_no_spec_and_no_plan() {
    let model =
        team(|request| (role(request) == "dispatcher").then(|| finish(json!({"way": "change", "kind": "docs"}))));
    let project = project();
    let ran = project.with(&model, &["run", "Write", "ants", "--json"]).ends(0, "passed");
    assert_eq!((roles(&model).as_str(), notes(&project, &ran).as_str()), ("dispatcher builder", "ants"));
}

#[test]
fn a_question_is_answered_and_leaves_the_last_change_as_the_latest_run() {
    let project = red();
    let fixed = project.play([mend()], &["fix", "tests"]).ends(0, "proven");
    let model = ScriptedModel::start([Turn::text("In calc.py:3, and not in gone.py:9.")]);
    let ran = project.with(&model, &["run", "Where is add defined?"]).exits(0).says("does not have");
    assert!(ran.stdout.starts_with("In calc.py:3") && !ran.stdout.contains("gone.py:9"), "{ran}");
    assert_eq!(roles(&model), "guide");
    assert_eq!(project.git(&["branch", "--format=%(refname:short)", "--list", "devagent/*"]), fixed.branch());
    assert_eq!(project.devagent(&["status", "--json"]).result()["run"], fixed.result()["run"]);
}

#[test]
fn a_goal_goes_through_a_spec_and_a_plan() {
    let project = project();
    let model = team(|_| None);
    let ran = project.with(&model, &["run", WISH, "--yes", "--json"]).ends(0, "passed");
    assert_eq!(
        (roles(&model).as_str(), notes(&project, &ran).as_str()),
        ("dispatcher writer architect builder", "ants bees")
    );
    assert!(ran.events("asked").is_empty());
    let score = json!({"steps": 2, "held": 2, "held_at_once": 2, "detours": 0, "replans": 0, "files_changed": 2, "files_foreseen": 2});
    assert_eq!(ran.result()["score"], score);
    assert!(ran.result()["steps"][1]["millis"].as_u64() > Some(0));

    let next = project.with(&model, &["plan", WISH, "--yes", "--json"]).exits(0).result();
    assert_eq!((&next["estimate"]["steps_left"], &next["estimate"]["from_steps"]), (&json!(2), &json!(2)));
    let spent: u64 =
        ran.result()["steps"].as_array().unwrap().iter().map(|step| step["tokens"].as_u64().unwrap()).sum();
    assert_eq!(next["estimate"]["tokens"], spent / 2 * 2);
}

#[test]
fn a_model_that_cannot_plan_says_so() {
    let model = ScriptedModel::start([Turn::error(400, r#"{"error": {"message": "it does not support tools"}}"#)]);
    project().with(&model, &["plan", WISH, "--yes"]).exits(1).says("no spec that can be used").says("need no plan");
}
