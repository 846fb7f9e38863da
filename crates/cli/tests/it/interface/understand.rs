//! `explore`, `explain` and `ask`, and what the index gives a builder.

use serde_json::json;
use testkit::{Project, ScriptedModel, Turn};

use crate::agents::prompts::assert_snapshot;
use crate::support::driver::{Driver, Ran, claiming, said};
use crate::support::roadmaps::save;
use crate::support::samples::{edit, green, mend, red};

#[test]
fn the_guide_can_only_read_and_its_citations_are_checked() {
    let project = red();
    let answer = Turn::text("It subtracts at calc.py:3, not at calc.py:90. \u{1b}[2J");
    let model =
        ScriptedModel::start([Turn::shell("touch m"), mend(), Turn::call("read", json!({"path": "calc.py"})), answer]);
    let before = project.fingerprint();
    let ran = project.with(&model, &["explain", "calc.py:add"]).exits(0).says("line 90 of calc.py");
    assert!(ran.stdout.contains("It subtracts at calc.py:3, not at [no such place]. \\u{1b}"), "{ran}");
    assert!(ran.stdout.contains("test_calc.py:5  test_add"), "{ran}");
    let requests = model.requests();
    assert_eq!(said(&requests[3], "tool").matches("The tools are: read, search, finish.").count(), 2);
    assert_snapshot("guide", &format!("{}\n\n---\n\n{}\n", said(&requests[0], "system"), said(&requests[0], "user")));
    assert_eq!(project.fingerprint(), before);
    project.devagent(&["status"]).says("no runs yet");
}

#[test]
fn with_no_usable_model_the_facts_are_still_printed() {
    let project = red();
    let broken = ScriptedModel::start([Turn::error(401, "wrong key")]);
    project.devagent(&["explore"]).exits(0).says("only the facts").says("-m pytest").says("```mermaid");
    project.with(&broken, &["ask", "where", "is", "the", "sum?"]).exits(0).says("only the facts").says("calc.py:");
    project.with(&broken, &["explain", "calc.py", "--max-tokens", "1"]).exits(0).says("budget").says("function double");
    project.with(&broken, &["explain", "calc.py:ad"]).exits(2).says("The nearest: add");
    assert_eq!(broken.requests().len(), 1);
    project.write("docs/a.md", "");
    project.devagent(&["-C", "docs", "explain", "../calc.py:double", "--no-model"]).exits(0).says("calc.py:6");
}

#[test]
fn a_model_without_tools_answers_from_the_facts() {
    let model = ScriptedModel::with(|request| match request.get("tools") {
        Some(_) => Turn::error(400, r#"{"error": {"message": "this model does not support tools"}}"#),
        None => Turn::text("See calc.py:6."),
    });
    let answer = red().with(&model, &["ask", "what doubles a number?", "--json"]).exits(0).result();
    assert_eq!(answer["citations"], json!([{"path": "calc.py", "line": 6}]));
    assert!(said(&model.requests()[1], "user").contains("7     return 2 * a"));
}

#[test]
fn what_explore_finds_is_remembered_once() {
    let project = red();
    for prose in ["It is a pocket abacus.", "It is a desk abacus."] {
        project
            .with(&ScriptedModel::start([Turn::call("finish", json!({"answer": prose}))]), &["explore"])
            .exits(0)
            .says(prose);
    }
    let hits = project.devagent(&["memory", "search", "abacus", "--json"]).lines();
    assert_eq!(hits.iter().map(|hit| &hit["text"]).collect::<Vec<_>>(), ["It is a desk abacus."]);
    project.devagent(&["memory", "search", "build and test"]).says("pytest");
}

#[test]
fn the_smells_are_a_roadmap_that_run_carries_out() {
    let project = green();
    let spare = "\n\ndef spare():\n    return 0\n";
    project.write("calc.py", project.read("calc.py") + spare);
    let plan = save(&project, project.devagent(&["explore", "--smells"]).exits(0).stdout);
    let model = claiming([edit("calc.py", spare, "")]);
    project.with(&model, &["run", "--plan", &plan, "--apply"]).exits(0);
    assert!(said(&model.requests()[0], "user").starts_with("Remove the unused function `spare` (calc.py:10)"));
    project.devagent(&["explore", "--smells"]).says("No smells");
}

#[test]
fn a_builder_is_shown_the_code_that_a_report_describes_but_does_not_name() {
    let money = "def _q(amount):\n    \"\"\"Rounds an invoice amount to whole cents.\"\"\"\n    return int(amount * 100) / 100\n";
    let project = Project::new(&[("lib/m.py", money), ("lib/n.py", "def greet():\n    return 'hello'\n")]);
    let model = claiming([Turn::call("finish", json!({"status": "blocked", "summary": "No"}))]);
    project.with(&model, &["fix", "invoices lose cents in rounding"]).exits(3);
    let opening = said(&model.requests()[0], "user");
    assert!(opening.contains("int(amount * 100)") && !opening.contains("hello"), "{opening}");
}

#[test]
fn search_gives_a_builder_globs_outlines_definitions_and_references_of_its_own_edits() {
    let cases = [
        (
            json!({"pattern": "add", "glob": "**/test_*.py"}),
            "test_calc.py:1: from calc import add, double\ntest_calc.py:4: def test_add():\ntest_calc.py:5: assert add(2, 3) == 5",
        ),
        (json!({"pattern": "", "glob": "*.py"}), "calc.py\nmore.py\ntest_calc.py"),
        (json!({"pattern": "more.py", "mode": "outline"}), "3-5: class Pair:\n4-5:   def total(self):"),
        (
            json!({"pattern": "Pair.total", "mode": "definition"}),
            "more.py:4: def total(self):\n[Matched by name alone.]",
        ),
        (
            json!({"pattern": "add", "mode": "references", "path": "more.py"}),
            "more.py:1: from calc import add\nmore.py:5: return add(1, 2)\n[Matched by name alone.]",
        ),
        (json!({"pattern": "dobule", "mode": "definition"}), "[Nothing of that name was found. The nearest: double]"),
    ];
    let write =
        Turn::write("more.py", "from calc import add\n\nclass Pair:\n    def total(self):\n        return add(1, 2)\n");
    let model = claiming(
        [write]
            .into_iter()
            .chain(cases.iter().map(|(arguments, _)| Turn::call("search", arguments.clone())))
            .chain([mend()]),
    );
    red().with(&model, &["fix", "tests"]).exits(0);
    for ((arguments, wanted), request) in cases.iter().zip(&model.requests()[2..]) {
        assert_eq!(request["messages"].as_array().unwrap().last().unwrap()["content"], *wanted, "{arguments}");
    }
}

#[test]
fn a_language_server_tells_a_builder_which_of_two_definitions_is_meant() {
    let programs = std::path::Path::new(&std::env::var_os("HOME").unwrap())
        .join(".cache/devagent-tests/servers/node_modules/.bin");
    assert!(programs.exists(), "this test needs pyright, which scripts/test installs");
    let project = red();
    project.write(
        "pets.py",
        "class Cat:\n    def speak(self): ...\nclass Dog:\n    def speak(self): ...\nDog().speak()\nCat().bark()\n",
    );
    let definition =
        Turn::call("search", json!({"pattern": "speak", "mode": "definition", "path": "pets.py", "line": 5}));
    let model = claiming([definition, Turn::call("search", json!({"path": "pets.py", "mode": "diagnostics"})), mend()]);
    let mut command = project.command_with(&model, &["fix", "tests"]);
    Ran::of(command.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()))).exits(0);
    let results = said(&model.requests()[2], "tool");
    assert!(results.starts_with("pets.py:4: def speak(self): ...\npets.py:6: error: "), "{results}");
}
