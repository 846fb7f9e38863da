//! Only a test that started, and failed on its own terms, is excused.

use serde_json::json;
use testkit::Project;

use crate::support::driver::{Driver, Ran};
use crate::support::samples::{BUGGY, TEST_ADD, TEST_DOUBLE, green, mended, tests};
use crate::support::tools::verify_with;

/// `test_more.py` has that text, and the change is one that the passing test executes and survives.
fn beside(more: &str) -> Project {
    let project = green();
    project.write("test_more.py", more);
    project.commit("Add tests");
    project.write("calc.py", BUGGY.replace("2 * a", "a + a"));
    project
}

#[test]
fn a_test_that_the_machine_keeps_from_running_is_no_excuse() {
    let many = "import pytest\n@pytest.mark.parametrize('n', range(12))\ndef test_it(n):\n    {}['SETTING']\n";
    let cases = [
        ("import no_such_package\ndef test_it():\n    pass\n", "no_such_package"),
        ("def test_it():\n    import no_such_package\n", "no_such_package"),
        ("def test_it(no_such_fixture):\n    pass\n", "no_such_fixture"),
        (
            "import os, pytest\n@pytest.fixture\ndef url():\n    return os.environ['URL']\ndef test_it(url):\n    pass\n",
            "'URL'",
        ),
        ("import socket\ndef test_it():\n    socket.create_connection(('127.0.0.1', 9))\n", "[services"),
        ("def test_it():\n    open('/usr/no-such-file', 'w')\n", "Read-only"),
        (many, "SETTING"),
    ];
    for (test, cause) in cases {
        let ran = beside(&format!("import calc\n{test}")).verify(&["--no-coverage"]).ends(3, "unverified");
        let message = ran.result()["message"].take();
        assert!(message.as_str().unwrap().contains(cause), "{message}");
        assert_eq!(ran.judgement()["excused"], json!([]));
    }
}

#[test]
fn one_that_fails_on_its_own_terms_is_excused_and_counted_in_the_first_line() {
    for test in [
        "def test_it():\n    try:\n        import os\n    except ImportError:\n        pass\n    assert calc.add(1, 1) == 2\n",
        "from calc import to_do\n",
    ] {
        let ran = beside(&format!("import calc\n{test}")).verify(&["--no-coverage"]).ends(0, "passed");
        assert!(ran.result()["message"].as_str().unwrap().ends_with("; 1 test excused (failed before too)"), "{ran}");
    }
}

#[test]
fn an_excused_test_that_fails_in_another_way_is_noted() {
    let test = "import calc\ndef test_it():\n    assert calc.add(1, 1) == object()\n";
    let project = beside(test);
    let notes = |project: &Project| project.verify(&["--no-coverage"]).ends(0, "passed").judgement()["notes"].take();
    assert_eq!(notes(&project), json!([]));
    project.write("calc.py", BUGGY.replace("a - b", "a.minus(b)"));
    assert_eq!(notes(&project), json!(["1 test excused, but failing with another error now: test_more.py::test_it"]));
}

#[test]
fn a_test_that_is_skipped_only_in_the_sandbox_did_not_start() {
    let cases = [("'SIGNING_KEY' not in os.environ", "SIGNING_KEY"), ("not os.path.exists(DATA)", "vectors")];
    for (condition, cause) in cases {
        let project = beside(&format!(
            "import calc, os, pytest\nDATA = os.path.expanduser('~/vectors')\n\n\n\n\
             @pytest.mark.skipif({condition}, reason='no')\ndef test_it():\n    pass\n"
        ));
        let verify = |variable: &str| {
            Ran::of(project.command(&["verify", "--no-coverage", "--json"]).env(variable, "q7Zr4Tk9Wm2X"))
        };
        verify("OTHER").ends(0, "passed");
        std::fs::create_dir(project.home().join("vectors")).unwrap();
        verify("SIGNING_KEY").ends(3, "unverified").says(cause);
    }
}

#[test]
fn a_change_beyond_the_reach_of_such_tests_stands_and_says_so() {
    let ran = beside("import no_such_package\n").verify(&["--no-coverage"]).ends(0, "passed").says("no_such_package");
    assert!(ran.result()["message"].as_str().unwrap().ends_with("; 1 test could not start"), "{ran}");
    assert_eq!(ran.judgement()["unstarted"], json!(["test_more.py"]));
}

#[test]
fn a_test_that_the_base_never_got_to_is_not_excused() {
    let project = Project::new(&[
        ("calc.py", &format!("{BUGGY}(")),
        ("test_calc.py", &tests(&[TEST_ADD, TEST_DOUBLE])),
        ("test_other.py", "def test_other():\n    pass\n"),
    ]);
    project.write("calc.py", BUGGY);
    project.verify(&[]).ends(1, "rejected").says("test_add");
}

#[test]
fn packages_after_the_one_that_failed_are_run_or_leave_the_change_unverified() {
    let head = "const test = require('node:test'), assert = require('assert');\n";
    let package =
        |name: &str| json!({"name": name, "version": "1.0.0", "scripts": {"test": "node --test"}}).to_string();
    let scripts = [("pnpm -r --workspace-concurrency=1 run test", 1, "rejected"), ("node each.js", 3, "unverified")];
    for (script, code, verdict) in scripts {
        let project = Project::new(&[
            ("package.json", &json!({"scripts": {"test": script}}).to_string()),
            ("each.js", "for (const cwd of ['a', 'b']) require('child_process').execSync('node --test', { cwd });\n"),
            ("pnpm-workspace.yaml", "packages: [a, b]\n"),
            ("a/package.json", &package("a")),
            ("a/one.test.js", &format!("{head}test('green', () => {{}});\ntest('red', () => assert.fail());\n")),
            ("b/package.json", &package("b")),
            ("b/sum.js", "module.exports = (a, b) => a + b;\n"),
            ("b/sum.test.js", &format!("{head}test('adds', () => assert.equal(require('./sum')(2, 3), 5));\n")),
        ]);
        project.write("b/sum.js", "module.exports = (a, b) => a - b;\n");
        verify_with(&project, "node/managers", &["--no-coverage"]).ends(code, verdict);
    }
}

#[test]
fn a_newly_declared_package_that_is_not_installed_is_unverified_and_an_undeclared_one_rejected() {
    let project = green();
    project.write("calc.py", format!("import left_pad\n{}", mended()));
    project.verify(&[]).ends(1, "rejected");
    project.write("setup.py", "from setuptools import setup\nsetup(install_requires=['left-pad'])\n");
    project.verify(&[]).ends(3, "unverified").says("left-pad");
}
