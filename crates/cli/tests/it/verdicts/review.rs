//! The reviewer can veto a change, and never pass one.

use serde_json::{Value, json};
use testkit::{ScriptedModel, Turn};

use crate::agents::prompts::assert_snapshot;
use crate::support::driver::{Driver, claiming, said};
use crate::support::roadmaps::{openings, role, turns};
use crate::support::samples::{TEST_DOUBLE, edit, mend, red, rewrite_tests};

const FIX: &[&str] = &["fix", "tests"];

fn approval() -> Turn {
    Turn::call("finish", json!({"verdict": "approve", "summary": "It adds"}))
}

fn objection(severity: &str) -> Turn {
    let defect = json!({"defect_severity": severity, "defect_location": "calc.py:2", "error_type": "LogicDrift",
                        "root_cause_analysis": "The docstring is vague", "remediation_steps": ["Name the types"]});
    Turn::call("finish", json!({"verdict": "reject", "summary": "Nearly", "defects": [defect]}))
}

#[test]
fn the_reviewer_sees_the_goal_the_diff_and_the_gate_but_not_the_conversation() {
    let write = Turn::write("calc.py", "");
    let model = ScriptedModel::start([Turn::text("A private thought").and(mend()), Turn::finish(), write, approval()]);
    let project = red();
    project.reviewed(&model, &[FIX, &["--reviewer-model", "compat/careful"]].concat()).ends(0, "proven");
    let requests = model.requests();
    let text = format!("{}\n\n---\n\n{}\n", said(&requests[2], "system"), said(&requests[2], "user"));
    assert_snapshot("reviewer", &text);
    assert!(!requests[2].to_string().contains("private thought"));
    assert!(said(&requests[3], "tool").contains("The tools are: read, search, finish."));
    assert_eq!(
        requests.iter().map(|request| &request["model"]).collect::<Vec<_>>(),
        ["scripted", "scripted", "careful", "careful"]
    );
}

#[test]
fn a_major_defect_goes_back_to_a_builder() {
    let script = [
        mend(),
        Turn::finish(),
        objection("MAJOR"),
        edit("calc.py", "The sum", "The numeric sum"),
        Turn::finish(),
        approval(),
    ];
    let project = red();
    let model = ScriptedModel::start(script);
    let ran = project.reviewed(&model, FIX).ends(0, "proven");
    let second = &openings(&model, "builder")[1];
    assert!(second.contains("calc.py:2: The docstring is vague") && second.contains("Name the types"), "{second}");
    assert!(project.git(&["show", &format!("{}:calc.py", ran.branch())]).contains("numeric"));
}

#[test]
fn a_minor_defect_is_reported_at_the_end() {
    let project = red();
    let ran =
        project.reviewed(&ScriptedModel::start([mend(), Turn::finish(), objection("MINOR")]), FIX).ends(0, "proven");
    assert_eq!(ran.result()["open_issues"], json!(["calc.py:2: The docstring is vague"]));
    project.devagent(&["show"]).says("The docstring is vague");
}

#[test]
fn no_verdict_is_no_consent() {
    let project = red();
    let ran = project.reviewed(&claiming([mend()]), FIX).ends(3, "proven").says("the reviewer gave no verdict");
    assert_eq!(ran.result()["commit"], Value::Null);
    project.devagent(&["apply", "--accept", "passed"]).exits(3);
    project.devagent(&["approve", "--json"]).ends(0, "proven");
}

#[test]
fn an_approving_reviewer_lifts_nothing() {
    let model = ScriptedModel::start([rewrite_tests(&[TEST_DOUBLE]), Turn::finish(), approval()]);
    red().reviewed(&model, FIX).ends(3, "needs_review");
    let model = ScriptedModel::with(|request| if role(request) == "reviewer" { approval() } else { Turn::finish() });
    red().reviewed(&model, FIX).ends(1, "rejected");
    assert!(openings(&model, "reviewer").is_empty());
    let planner = model.requests().into_iter().find(|request| role(request) == "planner").unwrap();
    assert_snapshot("planner", &format!("{}\n\n---\n\n{}\n", said(&planner, "system"), said(&planner, "user")));
}

#[test]
fn a_reviewer_that_fails_can_be_replaced() {
    let model = ScriptedModel::with(|request| match (request["model"].as_str(), turns(request)) {
        (Some("gone"), _) => Turn::error(404, "no such model"),
        (Some("careful"), _) => approval(),
        (_, 0) => mend(),
        _ => Turn::finish(),
    });
    let project = red();
    project.reviewed(&model, &[FIX, &["--reviewer-model", "compat/gone"]].concat()).exits(4);
    project.devagent(&["resume", "--reviewer-model", "compat/careful", "--json"]).ends(0, "proven");
}
