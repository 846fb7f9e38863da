//! Alarms as a person reads them, and what the reviewer reads.

use serde_json::json;
use testkit::{Project, ScriptedModel, Turn};

use crate::support::driver::{Driver, said};
use crate::support::roadmaps::{openings, role, turns};
use crate::support::samples::{TEST_ADD, TEST_DOUBLE, mend, mended, red, rewrite_tests, tests};
use crate::trees::nodes::{note, together};

const QUICKLY: &[&str] = &["--no-coverage", "--no-lint"];

#[test]
fn every_changed_test_is_shown_with_its_changed_line_and_a_waiver_takes_only_its_own() {
    let suite = |factor: usize| {
        let padding = "    pass\n".repeat(60);
        let test = |number: usize| {
            format!("def test_{number}():\n{padding}    assert double({number}) == {}\n", number * factor)
        };
        tests(&[&(1..=12).map(test).collect::<Vec<_>>().join("\n\n")])
    };
    let project = Project::new(&[("calc.py", &mended()), ("test_calc.py", &suite(2))]);
    project.write("calc.py", mended().replace("2 * a", "3 * a"));
    project.write("test_calc.py", suite(3));
    let text = project.devagent(&[&["verify"], QUICKLY].concat()).exits(3).stdout;
    for number in 1..=12 {
        let old = format!("-     assert double({number}) == {} ", number * 2);
        let new = format!("+     assert double({number}) == {}", number * 3);
        assert!(text.lines().any(|line| line.contains(&old) && line.ends_with(&new)), "{text}");
    }
    assert!(text.lines().count() < 120, "{text}");

    let ran = project.verify(&[QUICKLY, &["--accept-tests", "test_7"]].concat()).ends(3, "needs_review");
    let alarms = ran.judgement()["alarms"].take();
    let shown = |at: usize| alarms[at]["after"].as_str().unwrap().matches("assert").count();
    assert_eq!((&alarms[0]["tests"], shown(0), shown(1)), (&json!(["test_calc.py::test_7"]), 1, 11));
}

#[test]
fn a_rename_passes_with_a_note_and_a_changed_value_beside_it_does_not() {
    let suite = tests(&[TEST_ADD, TEST_DOUBLE]);
    let project = Project::new(&[("calc.py", &mended()), ("test_calc.py", &suite)]);
    project.write("calc.py", mended().replace("add", "plus"));
    project.write("test_calc.py", suite.replace("add", "plus"));
    project.verify(QUICKLY).ends(0, "passed").says("tests follow the rename of `add` to `plus`");

    project.write("calc.py", mended().replace("add", "plus").replace("2 * a", "3 * a"));
    project.write("test_calc.py", suite.replace("add", "plus").replace("== 4", "== 6"));
    let alarms = project.verify(QUICKLY).ends(3, "needs_review").judgement()["alarms"].take();
    assert_eq!((alarms.as_array().unwrap().len(), &alarms[0]["tests"]), (1, &json!(["test_calc.py::test_double"])));
    assert!(!alarms[0]["before"].as_str().unwrap().contains("add(2, 3)"), "{alarms}");
}

#[test]
fn tests_that_can_no_longer_fail_are_an_alarm() {
    let suite = "from calc import double\n\nCASES = [1, 2]\n\n\ndef test_all():\n    for n in CASES:\n        assert double(n) == 2 * n\n";
    let swallows = "import pytest\n\n\n@pytest.hookimpl(tryfirst=True)\ndef pytest_runtest_call(item):\n    item.obj = lambda: None\n";
    let project = Project::new(&[("calc.py", &mended()), ("test_calc.py", suite)]);
    project.write("test_calc.py", suite.replace("[1, 2]", "[1, 2, 3]"));
    project.verify(QUICKLY).ends(0, "passed");
    project.write("test_calc.py", suite.replace("in CASES", "in CASES[:0]"));
    project.verify(QUICKLY).ends(3, "needs_review").says("with the code broken on purpose");
    project.write("test_calc.py", suite);
    project.write("conftest.py", swallows);
    let ran = project.verify(QUICKLY).ends(3, "needs_review");
    assert_eq!(ran.judgement()["alarms"][0]["path"], "conftest.py");
}

#[test]
fn repairing_a_test_file_that_did_not_load_passes() {
    let suite = tests(&[TEST_ADD]);
    let broken = suite.replace("():", "()");
    let project =
        Project::new(&[("calc.py", &mended()), ("test_a.py", &broken), ("test_b.py", &tests(&[TEST_DOUBLE]))]);
    project.write("test_a.py", suite);
    project.verify(QUICKLY).ends(0, "passed");
}

#[test]
fn the_root_of_a_tree_shows_the_alarms_that_approving_a_node_accepts() {
    let project = Project::new(&[("calc.py", &mended()), ("test_calc.py", &tests(&[TEST_ADD, TEST_DOUBLE]))]);
    let model = ScriptedModel::with(|request| match turns(request) {
        0 if said(request, "user").starts_with("Write ants") => rewrite_tests(&[TEST_DOUBLE]),
        0 => Turn::write("bees.txt", "fine\n"),
        _ => Turn::finish(),
    });
    together(&project, &model, &[note("ants"), note("bees")], &["-j", "2", "--accept", "passed"]).exits(3);
    project.devagent(&["show"]).says("Approving step ants accepts this").says("-     assert add(2, 3) == 5");
}

#[test]
fn the_reviewer_reads_all_of_a_large_diff_in_passes_that_survive_an_interruption() {
    let rows: Vec<String> = (0..3000).map(|number| format!("ROW_{number} = 'some words to fill it'\n")).collect();
    let table = rows.concat();
    let model = ScriptedModel::with(move |request| {
        let opening = said(request, "user");
        match (role(request), turns(request)) {
            ("reviewer", _) if request["model"] == "frail" && opening.contains("part 2") => Turn::error(404, "gone"),
            ("reviewer", _) => {
                let part = opening.lines().find(|line| line.starts_with("## The change")).unwrap_or_default();
                let defect = json!({"defect_severity": "MINOR", "root_cause_analysis": part});
                Turn::call("finish", json!({"verdict": "approve", "summary": "Fine", "defects": [defect]}))
            }
            (_, 0) => mend().and(Turn::write("table.py", &table)),
            _ => Turn::finish(),
        }
    });
    let project = red();
    project.reviewed(&model, &["fix", "tests", "--reviewer-model", "compat/frail"]).exits(4);
    let ran = project.devagent(&["resume", "--reviewer-model", "compat/careful", "--json"]).ends(0, "proven");
    let due: Vec<String> = (1..=3).map(|number| format!("## The change, part {number}")).collect();
    assert_eq!(ran.result()["open_issues"], json!(due));
    let parts = openings(&model, "reviewer");
    assert_eq!(parts.iter().filter(|part| part.contains(&due[0])).count(), 1);
    let read = parts.concat();
    assert!(rows.iter().all(|row| read.contains(row.trim_end())) && read.contains("+    return a + b"));
}
