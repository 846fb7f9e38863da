//! A change that turns one of the project's own test commands red is rejected, whatever the guessed check leaves out.

use protocol::Verdict;

use crate::user::User;

const WORKFLOW: &str = ".github/workflows/ci.yml";
const CALC: &str = "import os\n\ndef add(a, b):\n    if os.environ.get('BACKEND') == 'slow':\n        return sum([a, b])\n    return a + b\n\n\
                    def greet(name):\n    '''\n    >>> greet('x')\n    'hi x'\n    '''\n    return 'hi ' + name\n";
const TESTS: &str = "import pytest\nfrom calc import add\n\ndef test_zero():\n    assert add(2, 0) == 2\n\n\
                     @pytest.mark.slow\ndef test_sum():\n    assert add(2, 3) == 5\n";

fn python_project(files: &[(&str, &str)]) -> User {
    let common = [
        (".gitignore", "__pycache__\n"),
        ("calc.py", CALC),
        ("conftest.py", ""),
        ("pytest.ini", "[pytest]\nmarkers = slow\n"),
        ("tests/test_calc.py", TESTS),
    ];
    User::new(&[&common, files].concat())
}

fn workflow(commands: &[&str]) -> String {
    let steps: Vec<String> = commands.iter().map(|command| format!("      - run: {command}\n")).collect();
    format!("on: push\njobs:\n  test:\n    steps:\n{}", steps.concat())
}

/// Gives the commands that judged the edit.
async fn judged(user: &User, path: &str, (old, new): (&str, &str), verdict: Verdict) -> Vec<String> {
    assert!(user.project.read(path).contains(old));
    user.project.write(path, user.project.read(path).replace(old, new));
    user.gets(verdict).await.checks.into_iter().map(|check| check.command).collect()
}

#[tokio::test]
async fn a_variable_that_the_code_reads_is_kept() {
    let tox = "[testenv]\nsetenv =\n    BACKEND = slow\ncommands = python -m pytest tests\n";
    let in_ci = workflow(&["pytest\n        env:\n          BACKEND: slow"]);
    for file in [("Makefile", "test:\n\tBACKEND=slow pytest tests\n"), ("tox.ini", tox), (WORKFLOW, &in_ci)] {
        judged(&python_project(&[file]), "calc.py", ("sum([a, b])", "sum([a])"), Verdict::Rejected).await;
    }
}

#[tokio::test]
async fn a_flag_that_judges_more_strictly_is_kept() {
    let user = python_project(&[("tox.ini", "[testenv]\ncommands = python -W error -m pytest tests\n")]);
    let edit = ("    return a + b", "    __import__('warnings').warn('old')\n    return a + b");
    judged(&user, "calc.py", edit, Verdict::Rejected).await;
}

#[tokio::test]
async fn a_second_test_command_runs_too() {
    let tox = "[testenv]\ncommands =\n    python -m pytest tests\n    python -m doctest calc.py\n";
    let in_ci = workflow(&["pytest tests", "pytest --doctest-modules calc.py"]);
    for file in [("tox.ini", tox), (WORKFLOW, &in_ci)] {
        judged(&python_project(&[file]), "calc.py", ("'hi ' +", "'yo ' +"), Verdict::Rejected).await;
    }
    let by_marker = workflow(&["pytest -m 'not slow'", "pytest -m slow"]);
    judged(&python_project(&[(WORKFLOW, &by_marker)]), "calc.py", ("a + b", "a - b"), Verdict::Rejected).await;
}

#[tokio::test]
async fn a_scripts_steps_after_its_tests_run_too() {
    let script = "#!/bin/sh\nset -e\npytest tests\ngrep -q \"'hi ' +\" calc.py\n";
    let user = python_project(&[("scripts/test", script)]);
    user.project.sh("chmod +x scripts/test");
    user.project.commit("Make it a program");
    judged(&user, "calc.py", ("'hi ' +", "'yo ' +"), Verdict::Rejected).await;
}

#[tokio::test]
async fn a_package_script_that_only_ci_runs_is_run() {
    let test =
        |sum: &str| format!("require('node:test')('adds', () => require('assert').equal(require('../..').{sum}));\n");
    let scripts = r#"{"scripts": {"test": "node --test test/unit/a.js", "test:slow": "node --test test/slow/b.js"}}"#;
    let user = User::new(&[
        ("package.json", scripts),
        ("index.js", "exports.add = (a, b) => a + b;\n"),
        ("test/unit/a.js", &test("add(1, 0), 1")),
        ("test/slow/b.js", &test("add(2, 3), 5")),
        (WORKFLOW, &workflow(&["npm test", "npm run test:slow"])),
    ]);
    let commands = judged(&user, "index.js", ("a + b", "a - b"), Verdict::Rejected).await;
    assert!(commands.contains(&"npm run test:slow".to_owned()), "{commands:?}");
}

#[tokio::test]
async fn commands_that_differ_only_in_their_reports_cost_no_second_run() {
    let in_ci = workflow(&[
        "pytest -v --cov calc --junitxml out.xml tests/\n        env:\n          FORCE_COLOR: 1",
        "pytest -m slow tests",
    ]);
    let user = python_project(&[
        ("Makefile", "test:\n\tpython3 -B -m pytest -q -n auto --tb short tests\n"),
        ("tox.ini", "[testenv]\ncommands =\n    coverage run -m pytest {posargs:tests}\n    coverage report\n"),
        (WORKFLOW, &in_ci),
    ]);
    let commands = judged(&user, "calc.py", ("a + b", "b + a"), Verdict::Passed).await;
    assert_eq!(commands.len(), 1, "{commands:?}");
}

#[tokio::test]
async fn a_placeholder_script_does_not_stand_for_the_tests_beside_it() {
    let user = User::new(&[
        ("package.json", r#"{"scripts": {"test": "echo 'no tests yet' && exit 0"}}"#),
        ("index.js", "exports.add = (a, b) => a + b;\n"),
        (
            "test/a.test.js",
            "require('node:test')('adds', () => require('assert').equal(require('..').add(2, 3), 5));\n",
        ),
    ]);
    judged(&user, "index.js", ("a + b", "a - b"), Verdict::Rejected).await;
}
