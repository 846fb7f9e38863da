//! From a wish to an approved plan, by commands alone.

use serde_json::json;
use testkit::Turn;

use crate::support::driver::{Driver, Ran, said};
use crate::support::roadmaps::{notes, openings, project, role, turns};
use crate::support::scripted_roles::{
    REQUIREMENTS, WISH, asking, editor, finish, has_heard, planned, results, roles, spec, step, team,
};

const QUESTION: &str = "Which language should the notes be in?";

fn curious(request: &serde_json::Value) -> Option<Turn> {
    let mut answered = spec();
    answered["requirements"] = json!([REQUIREMENTS[0], REQUIREMENTS[1], "The notes are in Welsh"]);
    match role(request) {
        "writer" if has_heard(request, "Welsh") => Some(finish(answered)),
        "writer" => Some(asking(QUESTION, "English")),
        "architect" if has_heard(request, "R3.") => Some(planned(&[step("ants", &[1, 2, 3])])),
        _ => None,
    }
}

#[test]
fn each_answer_grows_the_spec_and_nothing_is_planned_or_built_before_a_person_accepts() {
    let project = project();
    let model = team(curious);
    let asked = project.with(&model, &["run", WISH, "--json"]).exits(3).result();
    assert_eq!(
        (&asked["questions"][0]["text"], &asked["questions"][0]["suggestion"]),
        (&json!(QUESTION), &json!("English"))
    );
    project
        .with(&model, &["answer", "Welsh"])
        .exits(3)
        .says("+- R3. The notes are in Welsh")
        .says("Is this spec right?");
    project.with(&model, &["answer", "no"]).exits(2).says("Say what should change");
    assert_eq!(roles(&model), "dispatcher writer");
    project
        .with(&model, &["approve"])
        .exits(3)
        .says("- `ants.txt`: the note")
        .says("R3. The notes are in Welsh (step 1)");
    assert_eq!(roles(&model), "dispatcher writer architect");
    project.with(&model, &["answer", "yes"]).exits(0).says("no test shows it (step ants)");
    let requirements = format!("R1. {}\nR2. {}\nR3. The notes are in Welsh", REQUIREMENTS[0], REQUIREMENTS[1]);
    assert!(
        openings(&model, "builder")[0].starts_with("Write ants")
            && openings(&model, "builder")[0].contains(&requirements)
    );

    // The answer is in memory, and the writer gets it before a person is asked again.
    let again = project.with(&model, &["plan", "something else", "--json"]).exits(3).result();
    assert_eq!(again["questions"][0]["cause"], "spec");
}

#[test]
fn with_yes_what_would_have_been_asked_is_written_down() {
    let ran = project().with(&team(curious), &["plan", WISH, "--yes", "--json"]).exits(0);
    assert!(
        ran.result()["spec"].as_str().unwrap().ends_with(&format!("## Assumptions\n\n- {QUESTION} Assumed: English\n"))
    );
}

#[test]
fn a_plan_changes_nothing_and_is_saved_for_run() {
    let project = project();
    let model = team(|_| None);
    project.write("draft.md", "uncommitted");
    let before = project.fingerprint();
    let out = project.scratch().join("plan.json");
    project.with(&model, &["plan", WISH, "--out", "/no/such/plan.json"]).exits(2).says("Nothing was started");
    project.with(&model, &["plan", WISH, "--out", out.to_str().unwrap()]).exits(3);
    project.with(&model, &["approve"]).exits(0).says("## 2. bees (docs)").says("It is saved as");
    assert_eq!((project.fingerprint(), project.git(&["branch", "--list", "devagent/*"])), (before, String::new()));
    let ran = project.with(&model, &["run", "--plan", out.to_str().unwrap(), "--json"]).exits(0);
    assert_eq!(notes(&project, &ran), "ants bees");
    assert!(openings(&model, "builder").iter().all(|opening| opening.contains(REQUIREMENTS[1])));
}

#[test]
fn a_person_edits_the_spec_and_the_plan_and_a_bad_edit_is_kept() {
    let project = project();
    let model = team(|_| None);
    let edit = |script| Ran::of(project.command_with(&model, &["edit"]).env("EDITOR", editor(&project, script)));
    project.with(&model, &["run", WISH]).exits(3);
    edit("s/## Requirements/## Needs/; s/72/80/").exits(2).says("Your edit is kept");
    edit("s/## Needs/## Requirements/").exits(3).says("+- R2. Use plain text, at most 80 columns wide");
    project.with(&model, &["approve"]).exits(3);
    edit("s/Write bees/Write wasps/").exits(3).says("Write wasps");
    let ran = project.with(&model, &["approve", "--json"]).exits(0);
    assert_eq!(notes(&project, &ran), "ants wasps");
    assert!(openings(&model, "builder")[1].contains("80 columns"));
    edit("").exits(1).says("neither a spec nor a plan waits");
}

#[test]
fn a_comment_has_the_plan_changed_and_a_setting_approves_plans_but_no_spec() {
    let model = team(|request| has_heard(request, "On the plan: no bees").then(|| planned(&[step("ants", &[1, 2])])));
    let project = project();
    project.with(&model, &["plan", WISH, "--yes"]).exits(0);
    assert!(!project.with(&model, &["answer", "no", "bees"]).exits(0).stdout.contains("bees"));
    assert_eq!(notes(&project, &project.with(&model, &["approve", "--json"]).exits(0)), "ants");
    project.configure("approve_plans = true");
    project.with(&model, &["run", WISH]).exits(3).says("Is this spec right?");
    project.with(&model, &["approve"]).exits(0).says("taken without asking (approve_plans)");
}

#[test]
fn an_invalid_plan_is_mended_a_few_times_and_then_fails() {
    let model = team(|request| {
        let mut first = step("ants", &[1]);
        let mut second = step("bees", &[2]);
        match turns(request) {
            _ if role(request) != "architect" || has_heard(request, "try again") => return None,
            0 => {
                first["after"] = json!(["bees"]);
                second["after"] = json!(["ants"]);
            }
            1 => second["files"] = json!([{"path": "../up.txt", "new": true}, {"path": "gone.txt"}]),
            2 => {
                first["kind"] = json!("feature");
                first["files"] = (0..9).map(|_| json!("README.md")).collect();
            }
            _ => second["requirements"] = json!([7]),
        }
        Some(planned(&[first, second]))
    });
    let project = project();
    project
        .with(&model, &["run", WISH, "--yes"])
        .exits(1)
        .says("after 3 repairs")
        .says("no step meets R2")
        .says("no requirement R7");
    let repairs = results(&model, "architect").join("\n");
    for flaw in ["in a cycle", "not a plain path", "gone.txt does not exist", "name a test", "too many for one sprint"]
    {
        assert!(repairs.contains(flaw), "no {flaw} in {repairs}");
    }
    project.with(&model, &["steer", "try again"]).exits(0);
}

#[test]
fn a_killed_driver_loses_no_answer_and_asks_for_no_stored_reply_again() {
    let mut has_hung = false;
    let model = team(move |request| match (role(request), turns(request)) {
        ("writer", 0) if has_heard(request, "Welsh") => Some(Turn::call("read", json!({"path": "README.md"}))),
        ("writer", 1) if !std::mem::replace(&mut has_hung, true) => Some(Turn::hang()),
        _ => curious(request),
    });
    let project = project();
    project.with(&model, &["plan", WISH]).exits(3);
    let mut child = project.command_with(&model, &["answer", "Welsh"]).spawn().unwrap();
    model.wait_for_requests(3);
    child.kill().and_then(|()| child.wait()).unwrap();
    project.with(&model, &["resume"]).exits(3).says("R3. The notes are in Welsh");
    assert_eq!(model.requests().iter().map(turns).collect::<Vec<_>>(), [0, 0, 1, 1]);
    assert_eq!(said(&model.requests()[3], "tool"), "Notes.\n");
}

#[test]
fn only_a_plan_that_a_person_approved_lets_a_test_change() {
    use crate::support::samples::{TEST_DOUBLE, red, rewrite_tests};
    let model = team(|request| match (role(request), turns(request)) {
        ("architect", _) => {
            Some(planned(&[json!({"name": "drop", "goal": "Drop it", "kind": "test", "requirements": [1, 2],
                                                   "files": ["test_calc.py"], "changes_tests": ["test_add"]})]))
        }
        ("builder", 0) => Some(rewrite_tests(&[TEST_DOUBLE])),
        _ => None,
    });
    let project = red();
    project.with(&model, &["run", WISH, "--yes", "--json"]).ends(3, "needs_review");
    project.with(&model, &["plan", WISH, "--yes"]).exits(0).says("Tests that it may change, if you approve");
    project.with(&model, &["approve", "--json"]).ends(0, "passed");
}
