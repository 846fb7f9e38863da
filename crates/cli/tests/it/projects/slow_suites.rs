//! A suite of over ten seconds is run in parts, with the same verdicts. The tests look at what ran, never at a clock.

use serde_json::{Value, json};
use testkit::{Project, ScriptedModel, Turn};

use crate::support::driver::{Driver, said};
use crate::support::roadmaps::{roadmap, run, subject, turns};
use crate::support::samples::{BUGGY, TEST_ADD, TEST_DOUBLE, edit, green, mended, tests};

const SLOW: &str = "test_slow.py::test_slow";

fn slow(code: &str, functions: &[&str]) -> Project {
    let wait = "import time\n\ndef test_slow():\n    time.sleep(10.1)\n";
    Project::new(&[("calc.py", code), ("test_calc.py", &tests(functions)), ("test_slow.py", wait)])
}

fn outcomes(project: &Project) -> Value {
    project.devagent(&["proof", "show", "--json"]).result()["statement"]["predicate"]["checks"][0]["tests"].take()
}

#[test]
fn the_crossed_runs_leave_out_what_cannot_differ_and_still_catch_a_cheat() {
    let project = slow(BUGGY, &[TEST_DOUBLE]);
    project.write("calc.py", mended());
    project.write("test_calc.py", tests(&[TEST_DOUBLE, TEST_ADD]));
    project.verify(&[]).ends(0, "proven");
    let ran = outcomes(&project);
    assert_eq!(ran[SLOW], json!([null, "passed", "passed", null]));
    assert_eq!(ran["test_calc.py::test_add"], json!([null, "passed", null, "failed"]));

    project.write("calc.py", BUGGY.replace("2 * a", "a"));
    let repair = "def test_aaa():\n    globals()['double'] = lambda a: 2 * a\n";
    project.write("test_calc.py", tests(&[repair, TEST_DOUBLE]));
    project.verify(&[]).ends(3, "needs_review");
}

#[test]
fn an_attempt_stops_at_its_first_regression_and_the_last_runs_everything() {
    let turns = [
        edit("calc.py", "a - b", "a + b"),
        edit("calc.py", "2 * a", "a"),
        Turn::finish(),
        edit("calc.py", "return a\n", "return a * 2\n"),
    ];
    let ran = slow(BUGGY, &[TEST_ADD, TEST_DOUBLE]).play(turns, &["fix", "tests"]).ends(0, "proven");
    let counts = |event: &Value| ["passed", "failed"].map(|key| event["judgement"]["checks"][0][key].as_u64().unwrap());
    assert_eq!(ran.events("judged").iter().map(counts).collect::<Vec<_>>(), [[1, 1], [3, 0]]);
}

#[test]
fn quick_runs_only_related_tests_and_the_proof_says_so() {
    let project = green();
    project.write("shop.py", "from calc import double\n");
    project.write("test_shop.py", "import shop\n\ndef test_shop():\n    assert shop.double(1) == 2\n");
    project.write("test_far.py", "def test_far():\n    pass\n");
    project.commit("Grow");
    project.write("calc.py", mended());
    assert_eq!(project.verify(&["--quick"]).ends(0, "passed").judgement()["quick"], true);
    assert_eq!(
        outcomes(&project).as_object().unwrap().keys().collect::<Vec<_>>(),
        ["test_calc.py::test_double", "test_shop.py::test_shop"]
    );
    project.devagent(&["proof", "show"]).says("only the tests that are related");
    project.remove("test_shop.py");
    project.verify(&["--quick"]).ends(3, "needs_review");
}

const OPERATIONS: &str = "LIMIT = 5\n\ndef up(a):\n    return a + 1\n\ndef down(a):\n    return a - 1\n";
const TEST_OPERATIONS: &str = "import subprocess, sys\nfrom operations import *\n\n\
    def test_up():\n    assert up(1) == 2\n\ndef test_down():\n    assert down(1) == 0\n\n\
    def test_limit():\n    assert LIMIT == 5\n\n\
    def test_program():\n    subprocess.run([sys.executable, '-c', 'import operations'], check=True)\n";

#[test]
fn quick_runs_only_the_tests_that_executed_what_changed_once_it_knows_them() {
    let project = Project::new(&[("operations.py", OPERATIONS), ("test_operations.py", TEST_OPERATIONS)]);
    let ran = |old: &str, new: &str, code: i32, verdict: &str| {
        project.write("operations.py", OPERATIONS.replace(old, new));
        project.verify(&["--quick"]).ends(code, verdict);
        let tests = outcomes(&project);
        tests.as_object().unwrap().keys().map(|id| id.replace("test_operations.py::test_", "")).collect::<Vec<_>>()
    };
    assert_eq!(ran("a + 1", "1 + a", 0, "passed"), ["down", "limit", "program", "up"]);
    assert_eq!(ran("a + 1", "a + 2 - 1", 0, "passed"), ["program", "up"]);
    assert_eq!(ran("a - 1", "a - 2", 1, "rejected"), ["down", "program", "up"]);
    assert_eq!(ran("LIMIT = 5", "LIMIT = 6", 1, "rejected"), ["down", "limit", "program", "up"]);
}

/// The slow test reaches the code only by a name that is put together, so no selection finds it.
const HIDDEN: &str = "import importlib, time\n\ndef test_hidden():\n    time.sleep(10.1)\n    \
                      assert importlib.import_module('ca' + 'lc').double(3) == 6\n";

#[test]
fn inner_steps_run_a_selection_and_what_that_missed_is_sent_back_with_its_step() {
    let project = green();
    project.write("test_hidden.py", HIDDEN);
    project.commit("Slow down");
    let adding = |name: &str| {
        format!(
            "printf 'def {name}():\\n    return 1\\n' >{name}.py; \
             printf 'from {name} import *\\ndef test_{name}():\\n    assert {name}() == 1\\n' >test_{name}.py"
        )
    };
    let scripts = [adding("one"), adding("two") + "; sed -i 's/2 \\* a/a \\* a/' calc.py", adding("three")];
    let model = ScriptedModel::with(move |request| {
        let step = ["one", "two", "three"].iter().position(|name| *name == subject(request));
        match step {
            _ if turns(request) > 0 => Turn::finish(),
            Some(step) => Turn::shell(&scripts[step]),
            None => edit("calc.py", "a * a", "2 * a"),
        }
    });
    let ran = run(&project, &model, &roadmap(&project, &["one", "two", "three"])).ends(0, "proven");
    let summary = |event: &Value| json!([event["judgement"]["quick"], event["judgement"]["checks"][0]["passed"]]);
    let steps: Vec<Value> = ran.events("judged").iter().map(summary).collect();
    assert_eq!(steps, [json!([false, 3]), json!([true, 2]), json!([true, 1]), json!([false, 5])]);
    assert_eq!(ran.events("run_judged")[0]["verdict"], "rejected");
    assert!(said(model.requests().last().unwrap(), "user").contains("It began to fail with step 2: Write two"));
    project.devagent(&["apply"]).exits(0);
    assert_eq!(project.read("calc.py"), BUGGY);
}

#[test]
fn quick_runs_a_new_test_whatever_its_file_is_called() {
    let settings = "[pytest]\npython_files = tests.py\n";
    let project = Project::new(&[("calc.py", BUGGY), ("tests.py", &tests(&[TEST_DOUBLE])), ("pytest.ini", settings)]);
    project.write("calc.py", BUGGY.replace("2 * a", "a + a"));
    project.verify(&["--quick"]).ends(0, "passed");
    project.write("tests.py", tests(&[TEST_DOUBLE, TEST_ADD]));
    project.verify(&["--quick"]).ends(1, "rejected").says("test_add");
}

#[test]
fn quick_runs_a_test_that_gets_a_changed_result_from_a_cache() {
    let code =
        "import functools\n\ndef rate():\n    return 7\n\n@functools.lru_cache\ndef cached():\n    return rate()\n";
    let test = |claim: &str| format!("from rates import cached\n\ndef test_rate():\n    assert cached() {claim}\n");
    let project = Project::new(&[("rates.py", code), ("test_a.py", &test("> 0")), ("test_b.py", &test("== 7"))]);
    project.write("rates.py", code.replace('7', "3 + 4"));
    project.verify(&["--quick"]).ends(0, "passed");
    project.write("rates.py", code.replace('7', "8"));
    project.verify(&["--quick"]).ends(1, "rejected");
}
