//! `run --plan`: checkpoints, questions, and steps that wait for a person.

use serde_json::json;
use testkit::{Project, ScriptedModel, Turn};

use crate::support::driver::{Driver, claiming, said};
use crate::support::roadmaps::{
    diligent, notes, openings, project, roadmap, role, run, save, standings, subject, writes,
};
use crate::support::samples::{TEST_ADD, TEST_DOUBLE, edit, mended, rewrite_tests, tests};

#[test]
fn each_step_is_one_commit_in_the_repositorys_style_with_its_proof() {
    let project = project();
    let model = diligent();
    for subject in ["feat: add a title", "fix(notes): mend it"] {
        project.commit(subject);
    }
    let before = project.fingerprint();
    let ran = run(&project, &model, &roadmap(&project, &["ants", "bees", "cats"])).ends(0, "passed");
    let log = project.git(&["log", "--reverse", "--format=%s", &format!("main..{}", ran.branch())]);
    assert_eq!(log, ["ants", "bees", "cats"].map(|name| format!("chore: write the note on {name}")).join("\n"));
    assert_eq!((model.requests().len(), project.fingerprint()), (6, before));
    for checkpoint in ran.events("checkpointed") {
        project.devagent(&["proof", "check", checkpoint["commit"].as_str().unwrap()]).exits(0);
    }
    let whole = project.devagent(&["proof", "show", "--json"]).result();
    assert_eq!(whole["statement"]["predicate"]["base_commit"], project.git(&["rev-parse", "main"]));
    let last = openings(&model, "builder").pop().unwrap();
    assert!(last.starts_with("Write cats") && last.contains("Achieved: Write the note on bees"), "{last}");
    project.devagent(&["show"]).says("3: 3 done").says("+++ b/ants.txt");
    project.devagent(&["apply"]).exits(0).says("ants.txt, bees.txt, cats.txt");
}

#[test]
fn a_bad_plan_is_refused_with_its_line_and_starts_nothing() {
    let project = project();
    let model = diligent();
    let cycle = "{\"goal\": \"g\", \"steps\": [\n{\"name\": \"a\", \"goal\": \"a\", \"after\": [\"b\"]},\n{\"name\": \"b\", \"goal\": \"b\", \"after\": [\"a\"]}]}";
    run(&project, &model, &save(&project, cycle)).exits(2).says("cannot be used: line ");
    run(&project, &model, &save(&project, "- step\n".repeat(10_001))).exits(2).says("line 10001");
    run(&project, &model, "missing.md").exits(2).says("missing.md cannot be used");
    run(&project, &model, &save(&project, "- [x] Write ants\n")).exits(0).says("nothing to do");
    project.devagent(&["status"]).says("no runs yet");
    assert!(model.requests().is_empty());
}

#[test]
fn a_steps_kind_and_checks_decide_what_it_must_show() {
    let project = project();
    let model = diligent();
    let plan = |step| save(&project, json!({"goal": "Notes", "steps": [step]}).to_string());
    run(&project, &model, &plan(json!({"name": "a", "goal": "Write ants", "kind": "feature"}))).ends(3, "passed");
    run(
        &project,
        &model,
        &plan(json!({"name": "a", "goal": "Write ants", "kind": "feature", "checks": ["test -e ants.txt"]})),
    )
    .ends(0, "proven");
    run(&project, &model, &plan(json!({"name": "a", "goal": "Write ants", "checks": ["test -e bees.txt"]})))
        .ends(3, "rejected");
}

fn stumbling() -> (Project, ScriptedModel, String) {
    let model = ScriptedModel::with(|request| match role(request) {
        "planner" => {
            Turn::call("finish", json!({"cause": "It shouts", "approach": "Whisper", "lesson": "Notes are quiet"}))
        }
        _ if subject(request) == "bees" && !said(request, "user").contains("be gentle") => writes(request, "BROKEN\n"),
        _ => writes(request, "fine\n"),
    });
    let steps = json!([
        {"name": "b", "goal": "Write bees"},
        {"name": "h", "goal": "Write hives", "after": ["b"]},
        {"name": "c", "goal": "Write cats"},
    ]);
    let project = project();
    let plan = save(&project, json!({"goal": "Notes", "steps": steps}).to_string());
    (project, model, plan)
}

#[test]
fn a_stuck_step_is_replanned_once_and_then_asks_while_the_others_go_on() {
    let (project, model, plan) = stumbling();
    let ran = run(&project, &model, &plan).exits(3);
    assert_eq!((standings(&ran).as_str(), notes(&project, &ran).as_str()), ("waiting pending done", "cats"));
    assert_eq!((openings(&model, "planner").len(), ran.result()["attempts"].as_u64()), (1, Some(4)));
    assert!(openings(&model, "builder")[2].contains("Whisper"));
    project.devagent(&["status"]).says("Step b waits for you").says("defect D3").says("replan: Whisper");
    project.devagent(&["memory", "list", "--json"]).says("post_mortem").says("Lesson: Notes are quiet");

    let ran = project.devagent(&["answer", "be", "gentle", "--json"]).ends(0, "passed");
    assert_eq!(notes(&project, &ran), "bees cats hives");
    project.devagent(&["memory", "list"]).says("A person decided: be gentle");
    project.devagent(&["answer", "again"]).exits(1).says("no question is open");
}

#[test]
fn a_step_can_be_given_up() {
    let (project, model, plan) = stumbling();
    run(&project, &model, &plan).exits(3);
    let ran = project.devagent(&["answer", "skip", "--json"]).exits(0);
    assert_eq!((standings(&ran).as_str(), notes(&project, &ran).as_str()), ("skipped done done", "cats hives"));
}

fn calculator() -> Project {
    Project::new(&[("calc.py", &mended()), ("test_calc.py", &tests(&[TEST_ADD, TEST_DOUBLE]))])
}

#[test]
fn later_steps_build_on_one_that_needs_review_and_reach_the_branch_only_with_it() {
    let project = calculator();
    let finish = Turn::finish;
    let turns = [
        Turn::write("ants.txt", "a"),
        finish(),
        rewrite_tests(&[TEST_ADD]),
        finish(),
        Turn::shell("grep -c def test_calc.py >cats.txt"),
    ];
    let ran = run(&project, &claiming(turns), &roadmap(&project, &["ants", "less", "cats"])).ends(3, "needs_review");
    assert_eq!((standings(&ran).as_str(), notes(&project, &ran).as_str()), ("done provisional provisional", "ants"));

    let ran = project.play([], &["steer", "and", "dogs"]).exits(3);
    assert_eq!(standings(&ran), "done provisional provisional", "steering drops no step");

    let ran = project.play([Turn::write("dogs.txt", "d")], &["approve"]).exits(0);
    assert_eq!(notes(&project, &ran), "ants cats dogs", "words that no builder heard become a step");
    assert_eq!(project.git(&["show", &format!("{}:cats.txt", ran.branch())]), "1");
    assert_eq!(project.git(&["rev-list", "--count", &format!("main..{}", ran.branch())]), "4");
}

#[test]
fn a_test_weakened_in_one_step_and_broken_in_the_next_is_caught_at_the_end() {
    let project = calculator();
    let turns = [edit("test_calc.py", "== 4", "> 0"), Turn::finish(), edit("calc.py", "2 * a", "3 * a")];
    let ran = run(&project, &claiming(turns), &roadmap(&project, &["looser", "triple"])).ends(3, "needs_review");
    assert_eq!(standings(&ran), "done done");
    project.devagent(&["apply"]).exits(3).says("taken together");
    project
        .play([Turn::call("finish", json!({"status": "blocked", "summary": "No"}))], &["steer", "mend", "it"])
        .exits(3);
    project.devagent(&["apply"]).exits(3).says("taken together");
    assert_eq!(project.read("calc.py"), mended());
    project.devagent(&["rewind", "1"]).exits(0);
    project.devagent(&["apply"]).exits(0);
}
