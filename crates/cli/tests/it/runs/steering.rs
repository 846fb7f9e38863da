//! `steer`, `rewind` and `cancel`.

use std::sync::mpsc::channel;

use testkit::{ScriptedModel, Turn};

use crate::support::driver::{Driver, Ran, claiming, said};
use crate::support::roadmaps::{
    diligent, notes, openings, project, roadmap, role, run, save, standings, subject, turns, writes,
};
use crate::support::samples::{TEST_ADD, TEST_DOUBLE, edit, mend, red, rewrite_tests};

#[test]
fn a_finished_run_goes_on_and_a_second_apply_brings_only_the_difference() {
    let project = red();
    project.play([mend()], &["fix", "tests", "--apply"]).ends(0, "proven");
    let mine = project.read("calc.py").replace("a + b", "b + a");
    project.write("calc.py", &mine);
    let more = "def test_zero():\n    assert add(0, 1) == 1\n";
    let ran = project
        .play([Turn::finish(), rewrite_tests(&[TEST_ADD, TEST_DOUBLE, more])], &["steer", "also", "test", "zero"])
        .ends(0, "proven");
    assert_eq!(ran.events("judged")[0]["judgement"]["failures"][0]["kind"], "no_change");
    assert_eq!(ran.judgement()["witnesses"], serde_json::json!([]), "it is gated against the checkpoint before it");
    assert_eq!(ran.events("run_judged")[0]["judgement"]["witnesses"].as_array().unwrap().len(), 2);
    assert_eq!(ran.events("applied")[0]["paths"], serde_json::json!(["test_calc.py"]));
    assert_eq!(project.git(&["rev-list", "--count", &format!("main..{}", ran.branch())]), "2");
    assert_eq!(project.read("calc.py"), mine);
}

#[test]
fn steering_cannot_undo_the_first_goal() {
    let project = red();
    let first = project.play([mend()], &["fix", "tests"]).ends(0, "proven");
    let ran = project.play([edit("calc.py", "a + b", "a * b")], &["steer", "use", "times"]).ends(1, "rejected");
    assert_eq!(ran.result()["commit"], first.result()["commit"]);
}

#[test]
fn a_running_builder_hears_at_its_next_turn_and_so_do_later_ones() {
    let project = project();
    let (release, released) = channel();
    let model = ScriptedModel::with(move |request| {
        if subject(request) == "ants" && turns(request) == 0 {
            released.recv().unwrap();
        }
        writes(request, "fine")
    });
    let child =
        project.command_with(&model, &["run", "--plan", &roadmap(&project, &["ants", "bees"])]).spawn().unwrap();
    model.wait_for_requests(1);
    project.devagent(&["resume"]).exits(2).says(&format!("driven by process {}", child.id()));
    project.devagent(&["steer", "in", "French"]).exits(0).says("its driver has your message");
    release.send(()).unwrap();
    Ran::after(child).exits(0);
    let builders = model.requests().into_iter().filter(|request| role(request) == "builder");
    let heard: Vec<_> = builders.map(|request| said(&request, "user").matches("in French").count()).collect();
    assert_eq!(heard, [0, 1, 1, 1]);
}

#[test]
fn words_that_come_too_late_for_the_builder_continue_the_run() {
    let project = project();
    let (release, released) = channel();
    let model = ScriptedModel::with(move |request| {
        if subject(request) == "ants" && turns(request) == 1 {
            released.recv().unwrap();
        }
        writes(request, "fine")
    });
    let child =
        project.command_with(&model, &["run", "--plan", &roadmap(&project, &["ants"]), "--json"]).spawn().unwrap();
    model.wait_for_requests(2);
    project.devagent(&["steer", "Write", "bees"]).exits(0);
    release.send(()).unwrap();
    assert_eq!(notes(&project, &Ran::after(child).exits(0)), "ants bees");
}

#[test]
fn rewind_goes_back_to_a_checkpoint_and_keeps_the_rest_on_a_ref() {
    let project = project();
    let model = diligent();
    let first = run(&project, &model, &roadmap(&project, &["ants", "bees", "cats"])).exits(0);
    project.devagent(&["rewind", "nine"]).exits(2).says("Its steps are");
    let ran = project.devagent(&["rewind", "1", "--json"]).exits(0);
    assert_eq!((standings(&ran).as_str(), notes(&project, &ran).as_str()), ("done pending pending", "ants"));
    project.devagent(&["rewind", "2"]).exits(1).says("has no checkpoint");

    let again = project.devagent(&["steer", "briefly", "--json"]).exits(0);
    assert_eq!(notes(&project, &again), "ants bees cats");
    assert!(openings(&model, "builder")[3].contains("briefly"));
    project.devagent(&["clean", "--all"]).exits(0);
    assert_eq!(
        first.result()["commit"],
        project.git(&["rev-parse", ran.events("rewound")[0]["kept"].as_str().unwrap()])
    );
}

#[test]
fn a_persons_commits_on_the_branch_are_never_lost() {
    let project = project();
    let model = diligent();
    let branch = run(&project, &model, &roadmap(&project, &["ants", "bees"])).exits(0).branch();
    project.sh(&format!(
        "git switch -q {branch}; echo mine >mine.txt; git add .; git commit -qm Mine; git switch -q main"
    ));
    project.devagent(&["rewind", "1"]).exits(1).says("they would be lost");
    project.devagent(&["steer", "Write", "cats"]).exits(4).says("they would be lost");
    assert_eq!(project.git(&["log", "-1", "--format=%s", &branch]), "Mine");
}

#[test]
fn cancel_ends_a_run_in_the_middle_of_a_call() {
    let project = red();
    let model = claiming([Turn::hang()]);
    let child = project.command_with(&model, &["fix", "tests", "--json"]).spawn().unwrap();
    model.wait_for_requests(1);
    project.devagent(&["cancel"]).exits(0).says("is cancelled");
    assert_eq!(Ran::after(child).exits(1).result()["status"], "cancelled");
    project.devagent(&["resume"]).exits(1);
    project.devagent(&["steer", "on"]).exits(1).says("was cancelled");
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_step_with_parts_is_named_before_a_place_in_the_order() {
    let project = project();
    let model = diligent();
    let plan = save(
        &project,
        "- Small\n  - Write ants\n  - Write bees\n  - Write gnats\n- Large\n  - Write cats\n  - Write dogs\n- Write eels\n",
    );
    run(&project, &model, &plan).exits(0);
    assert_eq!(notes(&project, &project.devagent(&["rewind", "2", "--json"])), "ants bees cats dogs gnats");
    assert!(!project.devagent(&["memory", "list"]).stdout.contains("eels"));
    project.devagent(&["rewind", "1"]).says("back at step 1.3");
    project.devagent(&["rewind", "2"]).exits(1).says("has no checkpoint");
}
