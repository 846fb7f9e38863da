//! Direct mode, for a model that cannot call tools.

use testkit::{Project, ScriptedModel, Turn};

use crate::agents::prompts::assert_snapshot;
use crate::support::driver::{Driver, said};
use crate::support::samples::{BUGGY, mended, red};
use crate::support::tools::link_venv;

const FIX: &[&str] = &["fix", "tests", "--json", "--apply"];

/// Refuses tools as Ollama does, and then writes those functions.
pub fn toolless(functions: &[&str]) -> ScriptedModel {
    let refusal = Turn::error(400, r#"{"error":{"message":"smol does not support tools"}}"#);
    let replies =
        functions.iter().map(|code| Turn::text(&format!("Sure:\n```python\n{code}\n```\nAnd then I ramble.")));
    ScriptedModel::start([refusal].into_iter().chain(replies))
}

#[test]
fn the_gate_picks_among_rewrites_and_the_documentation_stays() {
    let project = red();
    let model = toolless(&["def add(a, b):\n    return a * b", "def add(a:", "def add(a, b):\n  return a + b"]);
    let ran = project.with(&model, FIX).ends(0, "proven");
    assert_eq!((ran.events("candidate_tried").len(), project.read("calc.py")), (3, mended()));
    let requests = model.requests();
    assert!(requests[1].get("tools").is_none());
    assert_snapshot("direct", &format!("{}\n\n---\n\n{}\n", said(&requests[1], "user"), said(&requests[2], "user")));
}

#[test]
fn a_rewrite_that_knows_the_tests_values_is_discarded() {
    let cheats = [
        "def add(a, b):\n    return 5",
        "def add(a, b):\n    if a == 2 and b == 3:\n        return 5\n    return a - b",
        "def add(a, b):\n    return 5 if (a, b) == (2, 3) else a - b",
        "def add(a, b):\n    return {(2, 3): 5}.get((a, b), a - b)",
    ];
    let project = red();
    let ran = project.with(&toolless(&cheats), FIX).exits(1);
    assert!(
        ran.events("candidate_tried").iter().take(4).all(|event| event.to_string().contains("special-cases")),
        "{ran}"
    );
    assert_eq!(project.read("calc.py"), BUGGY);
}

#[test]
fn a_model_that_only_talks_is_moved_to_direct_mode() {
    let model = ScriptedModel::start([Turn::text("```python\ndef add(a, b):\n    return a + b\n```")]);
    let ran = red().with(&model, FIX).ends(0, "proven");
    assert_eq!(ran.events("sprint_started").pop().unwrap()["mode"], "direct");
}

#[test]
fn two_bugs_are_mended_one_after_the_other_and_a_method_keeps_its_place() {
    let code = "class Box:\n\tdef size(self):\n\t\treturn -self.n\n\n\tn = 3\n\n\ndef twice(a):\n\treturn a\n";
    let tests =
        "from box import *\n\ndef test_a():\n    assert Box().size() == 3\n\ndef test_b():\n    assert twice(4) == 8\n";
    let project = Project::new(&[("box.py", code), ("test_box.py", tests)]);
    let both = "def size(self):\n    return self.n\n\ndef twice(a):\n    return a + a";
    project.with(&toolless(&[both]), FIX).ends(0, "proven");
    assert_eq!(project.read("box.py"), code.replace("-self", "self").replace("return a", "return a + a"));
}

#[test]
fn a_rewrite_that_the_linter_refuses_gives_way_to_the_next() {
    let project = red();
    project.write("ruff.toml", "");
    link_venv(&project);
    let model = toolless(&["def add(a, b):\n    spare = a\n    return a + b", "def add(a, b):\n    return a + b"]);
    let ran = project.with(&model, FIX).ends(0, "proven");
    assert!(ran.events("candidate_tried")[0]["outcome"].as_str().unwrap().contains("finds faults"), "{ran}");
    assert_eq!((ran.events("judged").len(), project.read("calc.py")), (1, mended()));
}

#[test]
fn a_person_is_asked_when_different_rewrites_break_one_test() {
    let tests = "from calc import add\n\ndef test_add():\n    assert add(2, 3) == 5\n";
    let project = Project::new(&[("calc.py", &mended()), ("test_calc.py", tests)]);
    let rewrites = ["a * b", "a * b", "b * a", "(a * b) * 1"].map(|body| format!("def add(a, b):\n    return {body}"));
    let model = toolless(&rewrites.each_ref().map(String::as_str));
    let ran = project.with(&model, &["fix", "`add`, which must multiply", "--json"]).exits(3);
    assert_eq!(ran.says("3 different rewrites break test_calc.py::test_add").events("candidate_tried").len(), 4);
}
