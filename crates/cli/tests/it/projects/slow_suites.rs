//! A suite of over ten seconds is run in parts, with the same verdicts. The tests look at what ran, never at a clock.

use serde_json::{Value, json};
use testkit::{Project, Turn};

use crate::support::driver::Driver;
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
