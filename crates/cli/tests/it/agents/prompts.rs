//! What the model is sent.

use testkit::Turn;

use crate::support::driver::{Driver, claiming, said};
use crate::support::samples::{edit, red};

/// Run with `INSTA_UPDATE=always` to accept a change.
pub fn assert_snapshot(name: &str, text: &str) {
    insta::with_settings!({snapshot_path => "../../snapshots", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, text);
    });
}

#[test]
fn the_opening_has_the_goal_the_failure_the_code_and_the_guide() {
    let project = red();
    let model = claiming([edit("calc.py", "a - b", "a + b")]);
    project.write("AGENTS.md", "Use four spaces.\n");
    project.with(&model, &["fix", "tests", "--check", "pytest"]).exits(0);
    let request = &model.requests()[0];
    assert_snapshot("builder", &format!("{}\n\n---\n\n{}\n", said(request, "system"), said(request, "user")));
    assert!(request.to_string().len() - said(request, "user").len() < 6000);
}

#[test]
fn every_part_of_the_opening_is_capped() {
    let project = red();
    let model = claiming([]);
    project.write("CLAUDE.md", "Be brief. ".repeat(100_000));
    project.write("test_loud.py", "def test_loud():\n    raise ValueError('loud ' * 100000)\n");
    project.with(&model, &["fix", "tests", "--max-tokens", "9000"]).exits(3);
    let opening = said(&model.requests()[0], "user");
    assert!(opening.contains("Be brief.") && opening.contains("loud loud") && opening.len() < 25_000);
}

#[test]
fn the_next_attempt_starts_afresh_from_the_defect() {
    let model = claiming([edit("calc.py", "a - b", "a * b"), Turn::finish(), edit("calc.py", "a * b", "a + b")]);
    red().with(&model, &["fix", "tests"]).exits(0);
    let second = &model.requests()[2];
    assert_eq!(second["messages"].as_array().unwrap().len(), 2);
    let opening = said(second, "user");
    assert!(opening.starts_with("Make the failing tests pass.") && opening.contains("assert 6 == 5"), "{opening}");
}

#[test]
fn failures_that_are_nothing_to_do_with_the_goal_stay_out() {
    let project = red();
    let model = claiming([]);
    project.write(
        "test_far.py",
        "import pytest\n@pytest.mark.parametrize('n', range(4))\ndef test_far(n):\n    raise OSError('elsewhere')\n",
    );
    project.with(&model, &["fix", "add subtracts"]).exits(1);
    let opening = said(&model.requests()[0], "user");
    assert!(opening.contains("assert -1 == 5") && !opening.contains("elsewhere"), "{opening}");
}
