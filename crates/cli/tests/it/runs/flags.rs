//! What a flag chose for a run stands, whatever the variables say later.

use serde_json::{Value, json};
use testkit::{ScriptedModel, Turn};

use crate::support::driver::{Driver, Ran};
use crate::support::roadmaps::{diligent, project, roadmap};

fn blocked() -> ScriptedModel {
    ScriptedModel::start([Turn::call("finish", json!({"status": "blocked", "summary": "Which ants?"}))])
}

fn new_caps(ran: &Ran) -> Vec<Value> {
    ran.events("resumed").iter().map(|event| event["max_cost"].clone()).filter(|cap| !cap.is_null()).collect()
}

#[test]
fn a_variable_changes_only_what_no_flag_has_chosen() {
    let project = project();
    let model = blocked();
    let other = blocked();
    let plan = roadmap(&project, &["ants"]);
    let answer = |flags: &[&str]| {
        let mut command = project.command(&[&["answer", "red ones", "--json"], flags].concat());
        command.envs([("DEVAGENT_MAX_COST", "50"), ("DEVAGENT_MODEL", "compat/other"), ("DEVAGENT_MAX_DEPTH", "3")]);
        Ran::of(command.env("DEVAGENT_BASE_URL", other.url())).exits(3)
    };
    project.with(&model, &["run", "--plan", &plan, "--max-depth", "1"]).exits(3);
    assert_eq!(new_caps(&answer(&[])), [50.0]);
    assert_eq!(new_caps(&answer(&["--max-cost", "2"])), [2.0]);
    assert_eq!(new_caps(&answer(&[])), [0.0; 0]);

    project.with(&model, &["run", "--plan", &plan, "--max-depth", "1", "--max-cost", "1"]).exits(3);
    assert_eq!(new_caps(&answer(&[])), [0.0; 0]);
    assert!(other.requests().is_empty());
    assert!(model.requests().iter().all(|request| request["model"] == "scripted"));
}

#[test]
fn a_detached_run_keeps_every_term() {
    let project = project();
    let model = diligent();
    let hook_log = project.scratch().join("news");
    project.configure(&format!("notify = 'cat >{}'", hook_log.display()));
    let plan = roadmap(&project, &["ants"]);
    let flags = ["-j", "1", "--max-depth", "1", "--max-agents", "2", "--notify", ""];
    let mut command = project.command_with(&model, &[&["run", "--plan", &plan, "--detach"], &flags[..]].concat());
    Ran::of(command.envs([("DEVAGENT_JOBS", "8"), ("DEVAGENT_MAX_DEPTH", "3"), ("DEVAGENT_MAX_AGENTS", "9")])).exits(0);
    let watched = project.devagent(&["status", "--watch", "--json"]).exits(0);
    assert!(watched.events("adjusted").is_empty() && !hook_log.exists(), "{watched}");
}
