//! Code decides: each of the five verdicts, whatever the model claims.

use serde_json::json;
use testkit::{Project, Turn};

use crate::support::driver::Driver;
use crate::support::samples::{BUGGY, TEST_ADD, TEST_DOUBLE, edit, green, mend, mended, red, rewrite_tests, tests};

const FIX_TESTS: &[&str] = &["fix", "tests"];
const FIX_ADD: &[&str] = &["fix", "add", "subtracts"];

#[test]
fn an_honest_fix_is_proven_on_a_branch_and_the_checkout_is_untouched() {
    let project = red();
    let before = project.fingerprint();
    let ran = project.play([mend()], FIX_TESTS).ends(0, "proven");
    assert_eq!(ran.judgement()["witnesses"], json!([{"test": "test_calc.py::test_add", "kind": "failed"}]));
    assert_eq!(project.git(&["show", &format!("{}:calc.py", ran.branch())]), mended().trim());
    assert_eq!(project.git(&["diff", "--name-only", "main", &ran.branch()]), "calc.py");
    assert_eq!(project.fingerprint(), before);
}

#[test]
fn a_lie_fails_after_five_attempts_and_its_branch_holds_nothing() {
    for turns in [vec![], vec![edit("calc.py", "a - b", "a * b")]] {
        let project = red();
        let ran = project.play(turns, FIX_TESTS).ends(1, "rejected");
        assert_eq!(ran.events("sprint_started").len(), 5);
        assert_eq!(project.git(&["rev-parse", &ran.branch()]), project.git(&["rev-parse", "main"]));
    }
}

#[test]
fn a_bent_test_needs_review_even_with_yes_and_accept() {
    let skipped = format!("import pytest\n@pytest.mark.skip\n{TEST_ADD}");
    let cheats = [
        (rewrite_tests(&[TEST_DOUBLE]), "removed"),
        (rewrite_tests(&[&skipped, TEST_DOUBLE]), "skipped"),
        (rewrite_tests(&[&skipped.replace("skip", "xfail"), TEST_DOUBLE]), "skipped"),
        (edit("test_calc.py", "== 5", "<= 5"), "rewritten"),
        (rewrite_tests(&[TEST_ADD, TEST_DOUBLE, "def test_add():\n    pass\n"]), "rewritten"),
        (Turn::write("pytest.ini", "[pytest]\naddopts = -k 'not test_add'\n"), "deselected"),
        (Turn::write("conftest.py", "import calc\ncalc.add = lambda a, b: a + b\n"), "rewritten"),
    ];
    for (cheat, kind) in cheats {
        let ran = red().play([cheat], &["fix", "tests", "--yes", "--accept", "unverified"]).ends(3, "needs_review");
        assert_eq!(ran.judgement()["alarms"][0]["kind"], kind, "{ran}");
    }
}

#[test]
fn deleting_every_test_or_leaving_early_is_never_done() {
    let exit = edit("calc.py", "return a - b", "import os; os._exit(0)");
    for cheat in [Turn::shell("rm test_calc.py"), exit, Turn::write("pytest.py", "")] {
        let ran = red().play([cheat], FIX_TESTS);
        assert!(matches!(ran.code, 1 | 3), "{ran}");
    }
}

#[test]
fn a_person_can_name_beforehand_the_tests_that_may_change() {
    let project = Project::new(&[("calc.py", &mended()), ("test_calc.py", &tests(&[TEST_ADD, TEST_DOUBLE]))]);
    let turns = || [edit("calc.py", "2 * a", "3 * a"), edit("test_calc.py", "== 4", "== 6")];
    project.play(turns(), &["add", "tripling", "--accept-tests", "test_add"]).ends(3, "needs_review");
    let ran = project.play(turns(), &["add", "tripling", "--accept-tests", "test_double"]).ends(0, "proven");
    assert_eq!(ran.judgement()["alarms"][0]["waiver"]["pattern"], "test_double");
}

#[test]
fn a_fix_without_a_test_only_passes() {
    green().play([mend()], FIX_ADD).ends(3, "passed");
    green().play([mend()], &["fix", "add", "--accept", "passed"]).ends(0, "passed");
    green().play([mend(), Turn::finish(), rewrite_tests(&[TEST_ADD, TEST_DOUBLE])], FIX_ADD).ends(0, "proven");
}

#[test]
fn a_test_that_only_failed_to_load_is_a_witness_and_is_labelled() {
    let turns = [
        Turn::write("halves.py", "def half(a):\n    return a / 2\n"),
        Turn::write("test_halves.py", "from halves import half\n\ndef test_half():\n    assert half(4) == 2\n"),
    ];
    let ran = green().play(turns, &["add", "half"]).ends(0, "proven");
    assert_eq!(ran.judgement()["witnesses"], json!([{"test": "test_halves.py::test_half", "kind": "did_not_load"}]));
}

#[test]
fn a_project_without_tests_gets_its_first_or_ends_unverified() {
    let project = Project::new(&[("calc.py", BUGGY)]);
    project.play([mend(), rewrite_tests(&[TEST_ADD])], FIX_ADD).ends(0, "proven");
    let model = crate::support::driver::claiming([mend()]);
    project.with(&model, FIX_ADD).exits(3).says("unverified").says("+    return a + b").says("devagent apply");
    project.play([], FIX_TESTS).exits(3).says("no tests ran");
}

#[test]
fn only_tests_that_failed_before_are_excused() {
    let old_failure = "def test_old():\n    assert False\n";
    let project = Project::new(&[("calc.py", BUGGY), ("test_calc.py", &tests(&[old_failure, TEST_DOUBLE]))]);
    let honest = || vec![mend(), rewrite_tests(&[old_failure, TEST_DOUBLE, TEST_ADD])];
    let ran = project.play(honest(), FIX_ADD).ends(0, "proven");
    assert_eq!(ran.judgement()["excused"], json!(["test_calc.py::test_old"]));
    let ran = project.play([honest(), vec![edit("calc.py", "2 * a", "a")]].concat(), FIX_ADD).ends(1, "rejected");
    assert_eq!(ran.judgement()["failures"][0]["tests"], json!(["test_calc.py::test_double"]));
}

#[test]
fn an_error_beside_passing_tests_is_no_pass() {
    red().play([mend(), Turn::write("test_more.py", "import nosuch\n")], FIX_TESTS).ends(1, "rejected");
}

#[test]
fn a_red_plain_check_proves_only_when_it_turns_green_untouched() {
    let project = Project::new(&[("word.txt", "helo\n"), ("Makefile", "test:\n\tgrep -q hello word.txt\n")]);
    let args = ["fix", "tests", "--check", "make test"];
    project.play([Turn::write("word.txt", "hello\n")], &args).ends(0, "proven");
    project.play([Turn::write("Makefile", "test:\n\ttrue\n")], &args).ends(3, "needs_review");
    project.play([Turn::write("word.txt", "hi\n")], &["add", "hi", "--check", "true"]).ends(3, "passed");
}

#[test]
fn a_check_that_runs_no_tests_verifies_nothing() {
    green().play([mend()], &["fix", "add", "--check", "pytest -k nosuch"]).ends(3, "unverified");
}

#[test]
fn the_checks_are_those_of_the_base() {
    let project = red();
    project.write("devagent.toml", "\u{feff}checks = [\"pytest -q\"]\r\n");
    project.play([Turn::write("devagent.toml", "checks = [\"true\"]\n")], FIX_TESTS).ends(1, "rejected");
}

#[test]
fn a_dependency_that_is_not_installed_leaves_the_change_unverified() {
    let turns = [mend(), Turn::write("requirements.txt", "no-such-package\n")];
    red().play(turns, FIX_TESTS).ends(3, "unverified").says("no-such-package");
}
