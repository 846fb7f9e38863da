//! `components`, and what the gate does with a repository of several.

use serde_json::json;
use testkit::{Project, Turn};

use crate::driver::{Driver, Ran};
use crate::tools::need;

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
        |command: &str| command.strip_prefix("cd ./").and_then(|it| it.split(' ').next()).unwrap_or(".").into();
    ran.judgement()["checks"].as_array().unwrap().iter().map(|it| folder(it["command"].as_str().unwrap())).collect()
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
    let brief: Vec<_> =
        lines.iter().map(|it| json!([it["name"], it["path"], it["depends_on"], it["language"]])).collect();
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
    let entries = ["one", "two", "three"].map(|it| format!("[[components]]\npath = '{it}'\nchecks = 'sh check.sh'\n"));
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
fn a_crate_is_built_before_the_python_that_loads_it() {
    need("cargo");
    let code = "#[no_mangle]\npub extern \"C\" fn add(a: i32, b: i32) -> i32 { a - b }\n";
    let binding =
        "import ctypes, glob\nadd = ctypes.CDLL(glob.glob('../native/target/debug/libnative.[sd][oy]*')[0]).add\n";
    let project = Project::new(&[
        (".gitignore", "target\nCargo.lock\n__pycache__\n"),
        ("native/Cargo.toml", "[package]\nname = 'native'\nedition = '2021'\n[lib]\ncrate-type = ['cdylib']\n"),
        ("native/src/lib.rs", code),
        ("py/pyproject.toml", "[project]\nname = 'binding'\n"),
        ("py/binding.py", binding),
        ("py/test_binding.py", "from binding import add\ndef test_add():\n    assert add(2, 3) == 5\n"),
    ]);
    // The user's library is of the mended code. Were it loaded for the base or for the fault, neither would show.
    project.write("native/src/lib.rs", code.replace("a - b", "a + b"));
    project.sh("cd native && cargo build --offline");
    let witnesses = json!([{"test": "py/test_binding.py::test_add", "kind": "failed"}]);
    assert_eq!(verify(&project).ends(0, "proven").judgement()["witnesses"], witnesses);
    project.commit("Mend");
    project.write("native/src/lib.rs", code.replace("a - b", "a +"));
    verify(&project).ends(1, "rejected").says("expected expression");
}

#[test]
fn a_package_is_built_before_those_that_import_it_unless_its_build_never_worked() {
    need("npm");
    let manifest =
        |build: &str| json!({"name": "sums", "main": "dist/index.js", "scripts": {"build": build}}).to_string();
    let test = "require('node:test')('adds', () => require('node:assert').equal(require('../sums')(2, 3), 5))";
    let project = Project::new(&[
        (".gitignore", "dist\n"),
        ("sums/package.json", &manifest("mkdir -p dist && cp source.js dist/index.js")),
        ("sums/source.js", "module.exports = (a, b) => a + b\n"),
        ("shop/package.json", r#"{"scripts": {"test": "node --test"}, "dependencies": {"sums": "file:../sums"}}"#),
        ("shop/shop.test.js", test),
    ]);
    project.sh("mkdir sums/dist && cp sums/source.js sums/dist/index.js");
    project.write("sums/source.js", "module.exports = (a, b) => a * b\n");
    project.verify(&["--no-coverage", "--no-lint"]).ends(1, "rejected").says("shop/shop.test.js::adds");
    project.write("sums/package.json", manifest("false"));
    project.commit("Lose the build");
    touch(&project, "shop/shop.test.js");
    project
        .verify(&["--no-coverage", "--no-lint"])
        .ends(0, "passed")
        .says("fails on the base, so the checks ran without");
}

#[test]
fn declared_builds_run_upstream_first_and_only_for_the_checks_that_need_them() {
    let settings = r#"
        [[components]]
        path = "a $(x) 'last'"
        depends_on = "first"
        prepare = "cp ../first/made made"
        checks = "grep good made && test ! -e ../other/made"
        [[components]]
        path = "first"
        prepare = "cp word made"
        [[components]]
        path = "other"
        prepare = "touch made"
        checks = "test -e made"
    "#;
    let files = [("devagent.toml", settings), ("a $(x) 'last'/x", ""), ("first/word", "bad\n"), ("other/x", "")];
    let project = Project::new(&files);
    project.write("first/word", "good\n");
    verify(&project).ends(0, "proven");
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

#[test]
fn in_the_example_a_feature_of_the_crate_is_proven_through_its_binding() {
    need("cargo");
    need("npm");
    let project = Project::unborn(&[]);
    project.sh(&format!("cp -r '{}/../../examples/subflakes/.' .", env!("CARGO_MANIFEST_DIR")));
    project.commit("Start");
    let append = |path: &str, text: &str| project.write(path, project.read(path) + text);
    let export = "#[no_mangle]\nunsafe extern \"C\" fn hello_bye(name: *const c_char) -> *mut c_char {\n    \
                  answer(|name| format!(\"Bye, {name}!\"), name)\n}\n";
    append("hello-rs/src/ffi.rs", export);
    append("hello-py/hello.py", "def bye(name):\n    return _call('hello_bye', name)\n");
    append("hello-py/tests/test_hello.py", "def test_bye():\n    assert hello.bye('Ada') == 'Bye, Ada!'\n");
    let ran = project.verify(&["--no-coverage", "--no-lint"]).ends(0, "proven");
    assert_eq!(folders(&ran), ["hello-rs", "hello-py", "hello-wasm", "hello-web"]);
    assert_eq!(ran.judgement()["witnesses"][0]["test"], "hello-py/tests/test_hello.py::test_bye");
}
