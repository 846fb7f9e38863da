//! Models that go nowhere, and tools that fail.

use serde_json::json;
use testkit::{ScriptedModel, Turn};

use crate::support::driver::{Driver, claiming, said};
use crate::support::samples::{edit, mend, red};

const FIX: &[&str] = &["fix", "tests", "--json"];

#[test]
fn the_same_call_for_ever_is_warned_of_and_then_stopped() {
    let project = red();
    let model = ScriptedModel::start([Turn::call("read", json!({"path": "calc.py"}))]);
    assert_eq!(project.with(&model, FIX).exits(3).result()["reason"], "stuck");
    assert_eq!(model.requests().len(), 6);
    assert!(said(&model.requests()[3], "user").contains("You are repeating"));
    project.play([mend()], &["resume"]).ends(0, "proven");
}

#[test]
fn endless_and_empty_replies_are_cut_short_and_the_edits_are_kept() {
    for turn in [Turn::endless("I will now fix the test. "), Turn::text("").truncated()] {
        let project = red();
        let model = ScriptedModel::start([mend(), turn]);
        project.with(&model, FIX).exits(3);
        assert_eq!(model.requests().len(), 4);
        project.play([], &["resume"]).ends(0, "proven");
    }
}

#[test]
fn a_call_that_was_cut_off_writes_nothing() {
    let cut = Turn::raw_call("write", r#"{"path": "calc.py", "content": "def ad"#).truncated();
    let model = claiming([cut, mend()]);
    red().with(&model, FIX).ends(0, "proven");
    assert!(said(&model.requests()[1], "tool").contains("cut off"));
}

#[test]
fn each_tool_answers_the_model_and_a_failure_teaches() {
    let diff = "--- a/calc.py\n+++ b/calc.py\n@@ -1,9 +1,9 @@\n-    return (a\n+    return a + b\n";
    let steps = [
        (Turn::call("search", json!({"pattern": "def d"})), "calc.py:6: def double(a):"),
        (Turn::call("read", json!({"path": "../other"})), "outside"),
        (Turn::call("fly", json!({})), "The tools are: read, search, edit, write, shell, check, finish"),
        (Turn::raw_call("edit", "{oops"), "They must look like"),
        (edit("calc.py", "a - c", "a + b"), "return a - b"),
        (edit("calc.py", "a - b", "(a"), "syntax error"),
        (Turn::call("shell", json!({"command": "echo part; sleep 300", "timeout": 0.2})), "part\n["),
        (Turn::call("edit", json!({"diff": diff})), "Changed calc.py."),
    ];
    let model = claiming(steps.iter().map(|(turn, _)| turn.clone()));
    red().with(&model, FIX).ends(0, "proven");
    for (request, (_, expected)) in model.requests()[1..].iter().zip(steps) {
        let answer = request["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap();
        assert!(answer.contains(expected), "no {expected:?} in {answer:?}");
    }
}
