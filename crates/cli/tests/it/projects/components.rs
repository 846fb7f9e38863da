//! `components`, and what the gate does with a repository of several.

mod builds;
mod flakes;

use serde_json::json;
use testkit::{Project, Turn};

use crate::support::driver::{Driver, Ran};
use crate::support::tools::need;

const SUMS: &str = "def add(a, b):\n    return a + b\n";
const LEFT_OUT: &str = "components left out, as the change does not reach them: ";

/// Three flakes. `shop` uses `sums`, and `clock` has nothing to do with either.
fn flakes() -> Project {
    Project::new(&[
        ("flake.nix", "{ inputs.shop.url = \"path:./shop\"; outputs = _: { }; }"),
        ("sums/flake.nix", "{ outputs = _: { }; }"),
        ("sums/src/adding.py", SUMS),
        ("sums/tests/test_it.py", "from adding import add\ndef test_zero():\n    assert add(0, 0) == 0\n"),
        ("shop/flake.nix", "{ inputs.sums.url = \"path:../sums\"; outputs = _: { }; }"),
        ("shop/till.py", "from adding import add\ntotal = add(2, 3)\n"),
        ("shop/tests/test_it.py", "import till\ndef test_total():\n    assert till.total == 5\n"),
        ("clock/flake.nix", "{ outputs = _: { }; }"),
        ("clock/hours.py", "DAY = 24\n"),
        ("clock/tests/test_it.py", "import hours\ndef test_day():\n    assert hours.DAY == 24\n"),
    ])
}

/// The folders that the checks ran in, in order.
fn folders(ran: &Ran) -> Vec<String> {
    let folder =
        |command: &str| command.strip_prefix("cd ./").and_then(|rest| rest.split(' ').next()).unwrap_or(".").into();
    ran.judgement()["checks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|check| folder(check["command"].as_str().unwrap()))
        .collect()
}

fn verify(project: &Project) -> Ran {
    project.verify(&["--no-coverage"])
}

fn touch(project: &Project, path: &str) {
    project.write(path, project.read(path) + "\n");
}

#[test]
fn the_graph_is_printed_as_a_tree_as_json_and_as_a_chart() {
    let project = flakes();
    project.write("devagent.toml", "[[components]]\nname = 'sums'\nchecks = 'make test'\nprepare = 'make'\n");
    let lines = project.devagent(&["components", "--json"]).exits(0).lines();
    let brief: Vec<_> = lines
        .iter()
        .map(|component| json!([component["name"], component["path"], component["depends_on"], component["language"]]))
        .collect();
    let expected = json!([
        ["sums", "sums", [], "python"],
        ["shop", "shop", ["sums"], "python"],
        ["root", ".", ["shop"], "nix"],
        ["clock", "clock", [], "python"]
    ]);
    assert_eq!(json!(brief), expected);
    assert_eq!(lines[0]["checks"], json!(["cd ./sums && make test"]));
    let tree = "   └─ sums  sums  python\n        build: cd ./sums && make\n        check: cd ./sums && make test\n";
    project.devagent(&["components"]).exits(0).says("root  .  nix\n│ no check\n└─ shop  shop  python\n").says(tree);
    project.devagent(&["components", "--mermaid"]).exits(0).says("flowchart TD\n").says("  c1 --> c0\n");
}

#[test]
fn broken_settings_and_cycles_cost_only_a_note() {
    let project = flakes();
    project.write("devagent.toml", "[[components");
    project.write("sums/flake.nix", "{ inputs.shop.url = \"path:../shop\"; outputs = _: { }; }");
    let ran = project.devagent(&["components", "--json"]).exits(0);
    assert_eq!(ran.lines().len(), 4);
    assert!(ran.stderr.contains("devagent.toml cannot be read") && ran.stderr.contains("shop -> sums -> shop"));
    project.devagent(&["components"]).exits(0).says("shop (see above)");
}

#[test]
fn a_change_is_judged_by_its_component_and_those_downstream() {
    let project = flakes();
    project.write("sums/src/adding.py", SUMS.replace('+', "*"));
    let ran = verify(&project).ends(1, "rejected").says(&format!("{LEFT_OUT}clock\""));
    assert_eq!(folders(&ran), ["sums", "shop"]);
    assert_eq!(ran.judgement()["failures"][0]["tests"], json!(["shop/tests/test_it.py::test_total"]));
    assert!(!ran.stderr.contains("./clock"), "{}", ran.stderr);
    assert_eq!(folders(&project.verify(&["--check", "true"]).ends(0, "passed")), ["."]);

    project.write("sums/src/adding.py", SUMS);
    project.write("clock/hours.py", "DAY = 24\nWEEK = 168\n");
    project.write("clock/tests/test_week.py", "import hours\ndef test_week():\n    assert hours.WEEK == 168\n");
    assert_eq!(folders(&verify(&project).ends(0, "proven").says(&format!("{LEFT_OUT}sums, shop"))), ["clock"]);
}

/// Three unrelated components whose checks cost nothing.
fn declared() -> Project {
    let entries =
        ["one", "two", "three"].map(|name| format!("[[components]]\npath = '{name}'\nchecks = 'sh check.sh'\n"));
    Project::new(&[
        ("devagent.toml", &entries.concat()),
        ("README.md", "one, two and three\n"),
        ("one/check.sh", "test -s word\n"),
        ("one/word", "good\n"),
        ("two/check.sh", "test -d .\n"),
        ("three/check.sh", "test -d .\n"),
        ("three/notes.md", "Unlike one, this is last.\n"),
    ])
}

#[test]
fn what_is_shared_or_could_change_the_graph_runs_everything() {
    for path in ["README.md", "devagent.toml", "one/uv.lock", "one/go.work"] {
        let project = declared();
        project.sh(&format!("echo >>{path}"));
        assert_eq!(folders(&verify(&project).ends(0, "passed")), ["one", "three", "two"], "{path}");
    }
    let project = declared();
    project.write("two/package.json", "{");
    project.commit("Break a manifest");
    touch(&project, "one/word");
    assert_eq!(folders(&verify(&project).ends(0, "passed")), ["one", "three", "two"]);
}

#[test]
fn a_use_that_no_manifest_declares_is_still_checked() {
    let uses = [
        "echo 'grep good ../one/word' >two/check.sh",
        "echo 'grep good link' >two/check.sh; ln -s ../one/word two/link",
        "echo 'sh ../shared.sh' >two/check.sh; echo 'grep good ../one/word' >shared.sh",
        "echo \"[[components]]\npath = 'two'\nchecks = 'grep good ../one/word'\" >>devagent.toml",
    ];
    for script in uses {
        let project = declared();
        project.sh(script);
        project.commit("Use it");
        project.write("one/word", "bad\n");
        verify(&project).ends(1, "rejected").says(&format!("{LEFT_OUT}three\""));
    }
}

#[test]
fn a_change_cannot_drop_a_component_its_check_or_a_declared_dependency() {
    let project = declared();
    let loose = project.read("devagent.toml");
    let tied = format!("{loose}depends_on = 'one'\n");
    project.write("devagent.toml", &tied);
    project.commit("Tie");
    for settings in [&loose, &tied.replacen("sh check.sh", "true", 1)] {
        project.write("devagent.toml", settings);
        verify(&project).ends(3, "needs_review");
        project.verify(&["--check", "true"]).ends(3, "needs_review");
    }
    project.write("devagent.toml", &tied);
    project.sh("rm -r two");
    assert_eq!(verify(&project).ends(3, "needs_review").judgement()["alarms"][0]["path"], "two/");
}

#[test]
fn a_new_dependency_can_be_imported_at_once() {
    let project = flakes();
    project.write("clock/flake.nix", project.read("shop/flake.nix"));
    project.write("clock/hours.py", "from adding import add\nDAY = add(12, 12)\n");
    assert_eq!(folders(&verify(&project).ends(0, "passed")), ["sums", "shop", "clock"]);
}

#[test]
fn a_pytest_that_belongs_at_the_top_stays_there() {
    for (path, text) in [("conftest.py", ""), ("tox.ini", "[pytest]\n"), ("shop/data.py", "open('shop/till.py')\n")] {
        let project = flakes();
        project.write(path, text);
        let lines = project.devagent(&["components", "--json"]).exits(0).lines();
        assert!(!lines[0]["checks"][0].as_str().unwrap().starts_with("cd "), "{path}");
    }
}

#[test]
fn a_failing_test_that_is_the_goal_counts_wherever_the_change_is() {
    let project = flakes();
    project.write("clock/hours.py", "DAY = 25\n");
    project.commit("Break the day");
    let elsewhere = Turn::call("write", json!({"path": "shop/more.py", "content": "MORE = 1\n"}));
    let ran = project.play([elsewhere], &["fix", "test_day", "--accept", "passed"]);
    assert_ne!(ran.code, 0);
    ran.says("goal_still_fails");
}

#[test]
fn a_go_module_is_apart_from_the_one_around_it_but_a_declared_folder_is_not() {
    need("go");
    let test = "package p\nimport \"testing\"\nfunc TestIt(t *testing.T) {}\n";
    let project = Project::new(&[
        ("devagent.toml", "[[components]]\npath = 'piece'\nchecks = 'true'\n"),
        ("go.mod", "module x.test/outer\n"),
        ("piece/a_test.go", test),
        ("inner/go.mod", "module x.test/inner\n"),
        ("inner/a_test.go", test),
    ]);
    let ran_after = |path: &str| {
        touch(&project, path);
        let ran = project.verify(&["--no-coverage", "--no-lint"]).ends(0, "passed");
        project.commit("Touch");
        folders(&ran)
    };
    assert_eq!(ran_after("inner/a_test.go"), ["inner"]);
    assert_eq!(ran_after("piece/a_test.go"), [".", "piece"]);
}
