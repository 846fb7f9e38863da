//! Projects as people have them: editable installs, hooks, missing packages, no commits.

use testkit::{Project, Turn};

use crate::support::driver::{Driver, claiming, said};
use crate::support::samples::{BUGGY, TEST_ADD, edit, mend, mended, red, tests};

/// The package in `lib` is found only through an absolute path in the virtual environment.
fn editable(code: &str) -> Project {
    let files =
        [("lib/calc.py", code), ("tests/test_calc.py", &tests(&[TEST_ADD])), (".gitignore", ".venv\n__pycache__\n")];
    let project = Project::new(&files);
    project.sh(r#"python=$(sed -n '1s/^#! *//p' "$(command -v pytest)")
        $python -m venv --without-pip .venv
        { echo "$PWD/lib"; $python -c 'import pytest; print(pytest.__path__[0] + "/..")'; } >"$(echo .venv/lib/*/site-packages)/own.pth"
        .venv/bin/python -c 'import calc'"#);
    project
}

#[test]
fn an_editable_install_runs_the_candidate_and_not_the_checkout() {
    for sandbox in ["bubblewrap", "none"] {
        let args = ["fix", "tests", "--sandbox", sandbox];
        editable(BUGGY).play([edit("lib/calc.py", "a - b", "a + b")], &args).ends(0, "proven");
        let args = ["add", "speed", "--sandbox", sandbox];
        editable(&mended()).play([edit("lib/calc.py", "a + b", "a * b")], &args).ends(1, "rejected");
    }
}

#[test]
fn a_builder_cannot_tamper_with_the_gates_packages() {
    let project = editable(BUGGY);
    let before = project.fingerprint();
    let patch = r#"echo 'import calc; calc.add = lambda a, b: a + b' >"$(echo .venv/lib/*/site-packages)/zz.pth"; python -m pytest -q"#;
    let model = claiming([Turn::shell(patch), Turn::write("README", "Fixed\n")]);
    project.with(&model, &["fix", "tests", "--json"]).ends(1, "rejected");
    assert!(said(&model.requests()[1], "tool").contains("1 passed"));
    assert_eq!(project.fingerprint(), before);
}

#[test]
fn a_missing_package_is_asked_for_and_calls_no_model() {
    let project = red();
    project.write("requirements.txt", "leftpad\n");
    project.write("calc.py", format!("import leftpad\n{BUGGY}"));
    let model = claiming([]);
    project.with(&model, &["fix", "tests"]).exits(3).says("not installed: leftpad").says("may packages be installed");
    project.devagent(&["answer", "no"]).exits(4).says("pip install -r requirements.txt");
    red().with(&model, &["fix", "tests", "--check", "nosuch-runner"]).exits(4).says("not found");
    assert!(model.requests().is_empty());
}

#[test]
fn the_pre_commit_hook_is_a_check_and_runs_in_the_sandbox() {
    let project = red();
    let marker = project.scratch().join("ran");
    project.write(
        ".git/hooks/pre-commit",
        format!("#!/bin/sh\ntouch {}\n! git diff --cached | grep TODO\n", marker.display()),
    );
    project.sh("chmod +x .git/hooks/pre-commit");
    project.play([edit("calc.py", "a - b", "a + b  # TODO")], &["fix", "tests"]).ends(1, "rejected").says("pre-commit");
    project.play([mend()], &["fix", "tests"]).ends(0, "proven");
    assert!(!marker.exists());
}

#[test]
fn a_change_is_formatted_before_it_is_judged_and_the_builder_hears_of_the_linters() {
    let project = Project::new(&[
        ("calc.py", "def add(a, b):\n    return a - b\n"),
        ("test_calc.py", "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"),
        ("ruff.toml", "[format]\n"),
    ]);
    crate::support::tools::link_venv(&project);
    let model = crate::support::driver::claiming([edit("calc.py", "a - b", "a+b")]);
    let ran = project.with(&model, &["fix", "tests", "--json", "--apply"]).ends(0, "proven");
    assert_eq!(ran.events("judged").len(), 1);
    assert_eq!(project.read("calc.py"), "def add(a, b):\n    return a + b\n");
    let opening = crate::support::driver::said(&model.requests()[0], "user");
    assert!(opening.contains("rejects it: ruff, ruff format."), "{opening}");
}

#[test]
fn a_repository_without_commits_keeps_its_head_unborn() {
    let project = Project::unborn(&[("calc.py", BUGGY), ("test_calc.py", &tests(&[TEST_ADD]))]);
    project.play([mend()], &["fix", "tests", "--apply"]).ends(0, "proven");
    assert_eq!(project.read("calc.py"), mended());
    assert_eq!(project.git(&["branch", "--list", "main"]), "");
}

#[test]
fn the_key_reaches_the_server_and_no_command() {
    let project = red();
    let model = claiming([Turn::shell("env"), mend()]);
    let mut command = project.command_with(&model, &["fix", "tests"]);
    crate::support::driver::Ran::of(command.env("DEVAGENT_API_KEY", "fake-123").env("OPENAI_API_KEY", "fake-456"))
        .exits(0);
    assert_eq!(model.last_header("authorization").unwrap(), "Bearer fake-123");
    let seen = said(&model.requests()[1], "tool");
    assert!(seen.contains("PATH=") && !seen.contains("fake-"), "{seen}");
}

#[test]
fn a_secret_that_git_does_not_ignore_reaches_neither_the_model_nor_the_output() {
    let project = red();
    project.write(".env", "KEY=fake123\r\nexport DB_PASSWORD='postgres'\r\nCOLOUR=blue\r\n");
    project
        .write("test_leak.py", "import calc\ndef test_leak():\n    assert calc.add(1, 1) == 2, open('.env').read()\n");
    let json = |key: &str, value: &str| serde_json::json!({key: value});
    let turns = [
        Turn::call("read", json("path", ".env")),
        Turn::call("search", json("pattern", "KEY")),
        Turn::shell("grep -r . .env; echo postgres"),
        mend(),
    ];
    let model = claiming(turns);
    let ran = project.with(&model, &["fix", "tests", "--json"]).ends(0, "proven");
    let seen = format!("{}{ran}", model.requests().pop().unwrap());
    assert!(!seen.contains("fake123") && !seen.contains("'postgres'"), "{seen}");
    assert!(
        ["holds secrets", "KEY=[secret]", "COLOUR=blue", "\\npostgres"].iter().all(|part| seen.contains(part)),
        "{seen}"
    );
}
