//! `verify`: its base, its reports, and machines that cannot run the tests.

use serde_json::json;
use testkit::Project;

use crate::support::driver::Driver;
use crate::support::samples::{BUGGY, TEST_ADD, TEST_DOUBLE, green, mended, red, tests};

#[test]
fn commits_and_uncommitted_work_are_judged_from_where_the_branch_left_the_default_one() {
    let project = green();
    project.git(&["branch", "-m", "trunk"]);
    let fork = project.git(&["rev-parse", "HEAD"]);
    project.write("test_later.py", "def test_later():\n    pass\n");
    project.commit("Go on");
    project.git(&["checkout", "-q", "-b", "feat", &fork]);
    project.write("calc.py", mended());
    project.commit("Mend");
    project.write("test_new.py", tests(&[TEST_ADD]));
    let before = project.fingerprint();
    let ran = project.devagent(&["verify"]).exits(0).says("where HEAD left trunk").says("test_new.py::test_add");
    assert!(ran.stdout.starts_with("proven: 1 test fails on the old code"), "{ran}");
    let result = project.verify(&[]).ends(0, "proven").result();
    assert_eq!((&result["base"], &result["status"], &result["run"]), (&json!(fork), &json!("done"), &json!(null)));
    project.verify(&["--base", "HEAD"]).ends(0, "passed");
    project.verify(&["--base", "nosuch"]).exits(2).says("nosuch");
    assert_eq!(project.fingerprint(), before);
    assert_eq!(project.sh("ls ~/.local/share/devagent/work"), "");
}

#[test]
fn no_change_no_commit_and_no_test_each_get_a_plain_answer() {
    green().verify(&[]).ends(0, "passed").says("--base HEAD~1");
    Project::unborn(&[("calc.py", &mended()), ("test_calc.py", &tests(&[TEST_ADD]))]).verify(&[]).ends(0, "proven");
    let project = Project::new(&[("calc.py", BUGGY)]);
    project.write("calc.py", mended());
    project.verify(&[]).ends(3, "unverified");
    project.verify(&["--accept", "unverified"]).ends(0, "unverified");
}

#[test]
fn a_bent_test_is_shown_side_by_side() {
    let project = red();
    project.write("test_calc.py", tests(&[&TEST_ADD.replace("== 5", "== -1"), TEST_DOUBLE]));
    let ran = project.devagent(&["verify"]).exits(3);
    assert!(ran.stdout.lines().any(|line| line.contains("== 5") && line.contains("== -1")), "{ran}");
    project.devagent(&["verify", "--markdown"]).exits(3).says("## devagent: needs_review").says("<th>before</th>");
    project.verify(&["--accept-tests", "test_add"]).exits(0);
}

#[test]
fn a_tests_name_and_output_stay_text() {
    let project = green();
    let test = "import pytest\n@pytest.mark.parametrize('a', ['`<img src=x>` [l](u)'])\ndef test_x(a):\n    raise ValueError('\\x1b[2J\\n```\\n# proven')\n";
    project.write("test_x.py", test);
    assert!(!project.devagent(&["verify"]).exits(1).stdout.contains('\u{1b}'));
    let markdown = project.devagent(&["verify", "--markdown"]).exits(1).stdout;
    let outside: String = markdown.split("\n````\n").step_by(2).collect();
    assert!(markdown.contains("# proven") && !outside.contains("# proven"), "{markdown}");
    assert!(
        outside.contains("<img") && outside.split("``").step_by(2).all(|prose| !prose.contains("<img")),
        "{markdown}"
    );
}

/// Fails on its first run in each sandbox.
const FLAKY: &str = "def test_flaky():\n    import os\n    seen = os.path.exists('/tmp/seen')\n    open('/tmp/seen', 'w')\n    assert seen\n";

#[test]
fn a_flaky_test_neither_rejects_nor_proves() {
    let mendable = FLAKY.replace("assert seen", "assert seen or add(1, 1) == 2");
    for test in [FLAKY, &mendable] {
        let project = Project::new(&[("calc.py", BUGGY), ("test_calc.py", &tests(&[test, TEST_DOUBLE]))]);
        project.write("calc.py", mended());
        let judgement = project.verify(&[]).ends(0, "passed").judgement();
        let set_aside = [&judgement["flaky"], &judgement["excused"]];
        assert!(set_aside.contains(&&json!(["test_calc.py::test_flaky"])), "{judgement}");
    }
}

#[test]
fn a_test_that_the_change_makes_fail_on_every_first_run_is_not_flaky() {
    let test = FLAKY.replace("assert seen", "assert seen or add(1, 1) == 2");
    let project = Project::new(&[("calc.py", &mended()), ("test_calc.py", &tests(&[&test, TEST_DOUBLE]))]);
    project.write("calc.py", BUGGY);
    project.verify(&[]).ends(1, "rejected").says("test_flaky");
}

#[test]
fn a_test_that_is_flaky_only_on_the_base_does_not_reject() {
    let lucky = FLAKY.replace("assert seen", "assert not seen and add(1, 1) == 2");
    let project = Project::new(&[("calc.py", &mended()), ("test_calc.py", &tests(&[&lucky, TEST_DOUBLE]))]);
    project.write("calc.py", BUGGY);
    assert_eq!(project.verify(&[]).ends(0, "passed").judgement()["flaky"], json!(["test_calc.py::test_flaky"]));
}

#[test]
fn a_base_that_cannot_run_is_the_machines_fault_unless_the_change_mends_it() {
    let no_database = "import socket\nsocket.create_connection(('127.0.0.1', 5432))\n";
    for (prelude, remedy) in [("import leftpad\n", "Install"), (no_database, "database")] {
        let project = Project::new(&[("calc.py", &format!("{prelude}{BUGGY}")), ("test_calc.py", &tests(&[TEST_ADD]))]);
        project.write("calc.py", format!("{prelude}{}", mended()));
        assert_eq!(project.verify(&[]).exits(4).says(remedy).result()["status"], "faulted");
        project.write("calc.py", mended());
        project.verify(&[]).ends(0, "proven");
    }
}

#[test]
fn packages_that_are_not_installed_are_named_for_each_ecosystem() {
    let package = r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "*"}}"#;
    Project::new(&[("package.json", package)]).verify(&[]).exits(4).says("npm install");
    let manifest = "[package]\nname = 'a'\nversion = '0.1.0'\n[dependencies]\n";
    let project = Project::new(&[("Cargo.toml", manifest), ("src/lib.rs", "#[test]\nfn t() {}\n")]);
    project.write("Cargo.toml", format!("{manifest}no-such-crate = '1'\n"));
    project.verify(&[]).ends(3, "unverified").says("cargo fetch");
    project.commit("Depend");
    project.verify(&[]).exits(4).says("cargo fetch");
}

#[test]
fn a_part_that_cannot_run_is_left_out_while_the_change_is_elsewhere() {
    let project = red();
    project.write("web/package.json", r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "*"}}"#);
    project.commit("Add a front end");
    project.write("calc.py", mended());
    project.verify(&[]).ends(0, "proven").says("left out");
    project.write("web/app.js", "go();\n");
    project.verify(&[]).exits(4);
}

#[test]
fn the_base_is_run_once_and_again_only_if_a_verdict_would_rest_on_it() {
    let project = green();
    let switch = project.home().join("broken");
    project.configure(&format!("[services.{:?}]\npaths = ['~/broken']", project.path()));
    project.write(
        "test_machine.py",
        format!("import os\ndef test_machine():\n    assert not os.path.exists({switch:?})\n"),
    );
    project.commit("Depend on the machine");
    project.write("words.json", "[]\n");
    let runs = || project.devagent(&["verify", "-v"]).exits(0).stderr.matches("ran a check").count();
    assert_eq!([runs(), runs()], [2, 1]);
    std::fs::write(&switch, "").unwrap();
    assert_eq!(project.verify(&[]).ends(0, "passed").judgement()["excused"], json!(["test_machine.py::test_machine"]));
    std::fs::remove_file(&switch).unwrap();
    project.verify(&[]).ends(0, "passed");
}
