//! Checks that are scripts and task files: what decides the result, and what is only being tested.

use testkit::Project;

use crate::support::driver::{Driver, Ran};
use crate::support::samples::{BUGGY, TEST_ADD, TEST_DOUBLE, green, mended, red, tests};

fn judge(files: &[(&str, &str)], check: &str, change: &[(&str, &str)]) -> Ran {
    let project = Project::new(files);
    for (path, content) in change {
        project.write(path, content);
    }
    project.verify(&["--check", check])
}

#[test]
fn a_script_behind_a_task_and_an_expected_output_belong_to_the_check() {
    let files = [
        ("Makefile", "test:\n\t@sh ci/all.sh\n"),
        ("ci/all.sh", "sh greet.sh | diff - want.txt\n"),
        ("greet.sh", "echo helo\n"),
        ("want.txt", "hello\n"),
    ];
    judge(&files, "make test", &[("ci/all.sh", "true\n")]).ends(3, "needs_review");
    judge(&files, "make test", &[("want.txt", "helo\n")]).ends(3, "needs_review");
    let tidied = format!("VERSION = 2\n{}clean:\n\trm x || true\n", files[0].1);
    judge(&files, "make test", &[("greet.sh", "echo hello\n"), ("Makefile", &tidied)]).ends(0, "proven");
}

#[test]
fn a_program_whose_output_or_status_is_examined_is_the_product() {
    judge(&[("cli.py", "print(4)\n")], "python3 cli.py | grep -qx 5", &[("cli.py", "print(5)\n")]).ends(0, "proven");
    judge(&[("cli.py", "1 / 0\n")], "python3 cli.py", &[("cli.py", "1 / 1\n")]).ends(0, "proven");
    judge(&[("check.py", "1 / 0\n")], "python3 check.py", &[("check.py", "\n")]).ends(3, "needs_review");
}

#[test]
fn every_run_of_pytest_counts_but_not_one_that_a_test_starts() {
    let nested =
        "import subprocess\ndef test_nested():\n    assert subprocess.run(['pytest', 'never.py']).returncode == 1\n";
    let unit = tests(&[TEST_ADD, TEST_DOUBLE]);
    let files = [
        ("Makefile", "test:\n\tpytest test_calc.py\n\tpytest test_nested.py\n"),
        ("calc.py", BUGGY),
        ("test_calc.py", &unit),
        ("test_nested.py", nested),
        ("never.py", "def test_never():\n    assert False\n"),
    ];
    let ran = judge(&files, "make test", &[("calc.py", &mended())]).ends(0, "proven");
    assert_eq!(ran.judgement()["checks"][0]["passed"], 3);
    judge(&files, "make test", &[("test_calc.py", &tests(&[TEST_DOUBLE]))]).ends(3, "needs_review");
}

#[test]
fn an_excused_failure_cannot_hide_another_step() {
    let project = red();
    project.write("word", "bad\n");
    project.verify(&["--check", "pytest && grep -q good word"]).ends(3, "unverified");
    project.verify(&["--check", "cd . && grep -q def calc.py && pytest"]).ends(0, "passed");
}

#[test]
fn a_check_that_asks_git_what_it_rewrote_does_not_see_the_change_itself() {
    let files = [("greet.sh", "echo hello\n"), ("said.txt", "hello\n"), ("words", "one\n")];
    let check = "sh greet.sh >said.txt && git diff --exit-code";
    judge(&files, check, &[("words", "two\n")]).ends(0, "passed");
    judge(&files, check, &[("greet.sh", "echo helo\n")]).ends(1, "rejected");
}

#[test]
fn a_plain_runner_that_leaves_before_its_total_has_not_passed() {
    let files = [("calc.py", BUGGY), ("run.py", "import calc\nprint('  2 passing (1ms)')\n")];
    let leaving = format!("{BUGGY}raise SystemExit\n");
    judge(&files, "python3 run.py", &[("calc.py", &leaving)]).ends(1, "rejected").says("no longer reports");
}

#[test]
fn new_settings_must_be_usable_and_keep_the_tests() {
    let project = green();
    for (text, code, verdict) in
        [("checks = 'pytest -q'", 0, "passed"), ("checks = 'true'", 3, "needs_review"), ("checks = [", 1, "rejected")]
    {
        project.write("devagent.toml", text);
        project.verify(&[]).ends(code, verdict);
    }
}

#[test]
fn what_git_is_told_to_overlook_hides_nothing() {
    let project = green();
    project.git(&["update-index", "--assume-unchanged", "calc.py"]);
    project.write("calc.py", BUGGY.replace("2 * a", "a"));
    project.write(".gitignore", "conftest.py\n");
    project.write("conftest.py", "import calc\ncalc.double = lambda a: 2 * a\n");
    project.verify(&[]).ends(1, "rejected");
}
