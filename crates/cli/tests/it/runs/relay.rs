//! Sprints that reach a limit hand over, and a failed attempt is debugged by hypothesis.

use serde_json::{Value, json};
use testkit::{Project, ScriptedModel, Turn};

use crate::support::driver::{Driver, claiming, said};
use crate::support::roadmaps::{openings, turns};
use crate::support::samples::{edit, mend, red};

const FIX: &[&str] = &["fix", "tests", "--json"];

fn is_at_limit(request: &Value) -> bool {
    said(request, "user").contains("You are out of")
}

fn hand_over() -> Turn {
    Turn::call("finish", json!({"status": "partial", "summary": "Found the minus sign", "next": "Make it a plus"}))
}

#[test]
fn a_sprint_that_is_out_of_time_hands_a_baton_to_a_fresh_one() {
    let model = ScriptedModel::with(|request| match said(request, "user").contains("Make it a plus") {
        true => {
            if turns(request) == 0 {
                mend()
            } else {
                Turn::finish()
            }
        }
        false if is_at_limit(request) => hand_over(),
        false => Turn::shell("echo half >>notes.md; sleep 1.1"),
    });
    let ran = red().with(&model, &[FIX, &["--sprint-seconds", "1"]].concat()).ends(0, "proven");
    let baton = &ran.events("sprint_ended")[0]["baton"];
    assert_eq!((&baton["completion_status"], &baton["next_input"]), (&json!("TIMEOUT"), &json!("Make it a plus")));
    assert_eq!(baton["state_synopsis"]["key_files"], json!(["notes.md"]));
    assert_eq!(ran.result()["attempts"], 1);
    let second = &openings(&model, "builder")[1];
    assert!(second.starts_with("Make the failing tests pass.") && second.contains("+half"), "{second}");
}

#[test]
fn sprints_that_only_fill_a_small_context_stop_the_step() {
    let project = red();
    (0..40)
        .for_each(|n| project.write(&format!("{n}.md"), format!("page {n} ").repeat(8).replace(' ', "\n").repeat(100)));
    let model = ScriptedModel::with(|request| match is_at_limit(request) {
        true => hand_over(),
        false => Turn::call("read", json!({"path": format!("{}.md", turns(request))})),
    });
    model.props(json!({"default_generation_settings": {"n_ctx": 8000}}));
    let ran = project.with(&model, FIX).exits(3).says("3 sprints running gained nothing");
    assert_eq!(ran.events("sprint_ended")[0]["baton"]["state_synopsis"]["achieved"], "Found the minus sign");
    let text = |request: &Value| ["system", "user", "tool"].map(|role| said(request, role).len()).iter().sum::<usize>();
    assert!(model.requests().iter().all(|request| text(request) < 8000 * 3));
}

#[test]
fn after_a_failed_attempt_the_builder_tests_a_hypothesis() {
    let guess = json!({"cause": "It multiplies", "command": "python3 -c 'import calc; print(calc.add(4, 5))'"});
    let model = claiming([
        edit("calc.py", "a - b", "a * b"),
        Turn::finish(),
        Turn::call("hypothesis", guess),
        edit("calc.py", "a * b", "a + b"),
    ]);
    let ran = red().with(&model, FIX).ends(0, "proven");
    let requests = model.requests();
    assert_eq!([0, 2].map(|at| requests[at]["tools"].to_string().contains("hypothesis")), [false, true]);
    assert!(said(&requests[3], "tool").starts_with("20\n"));
    assert_eq!(ran.events("tool_started")[1]["summary"], "It multiplies");
    assert_eq!(ran.events("sprint_started")[1]["defect"]["error_type"], "TestFailure");
}

#[test]
fn a_core_file_gives_the_builder_its_backtrace() {
    let source =
        "int peek(int *p, const char *key) { return *p; }\nint main(void) { return peek(0, \"hunter2hunter2\"); }\n";
    let project = Project::new(&[("a.c", source)]);
    let model = claiming([Turn::call("finish", json!({"status": "blocked", "summary": "No"}))]);
    let folder = project.scratch().display();
    project.sh(&format!("cc -g a.c -o {folder}/a; gdb -nx -batch -ex run -ex 'gcore {folder}/core' {folder}/a"));
    project.with(&model, &["fix", "it crashes", "--core", &format!("{folder}/core")]).exits(3);
    let opening = said(&model.requests()[0], "user");
    let crash = opening.split("## ").find(|section| section.starts_with("The crash")).unwrap();
    assert!(crash.contains("peek (p=0x0") && crash.contains("a.c:2") && !crash.contains("hunter2"), "{crash}");
    project.with(&model, &["fix", "it crashes", "--core", "a.c"]).exits(2).says("a.c cannot be used");
}
