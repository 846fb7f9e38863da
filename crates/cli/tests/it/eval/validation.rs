//! `eval validate`, and how tasks are read.

use super::{HEAD, HIDDEN, bundled, command, dataset, eval, task};
use crate::support::driver::Ran;

#[test]
fn bundled_tasks_of_each_sort_are_valid() {
    let tasks = "wallet-double-spending,timelog-test-durations,library-three-weeks";
    let path = bundled();
    eval(&dataset(&[]), &["validate", "--dataset", path.to_str().unwrap(), "--task", tasks]).exits(0).says("3 of 3");
}

#[test]
fn each_unfair_task_is_named_with_its_cause() {
    let project = dataset(&[]);
    let windows = format!("\u{feff}{}", task("Saved on Windows").replace('\n', "\r\n"));
    let cases = [
        ("windows", windows, ""),
        ("easy", task("x").replace("add(2, 3) == 5", "add(2, 0) == 2"), "it passes as given"),
        ("wrong", task("x").replace("a + b", "a * b"), "fails with its reference: tests/test_secret.py::test_add"),
        ("stale", task("x").replace("a - b", "b - a"), "reference: it does not apply"),
        ("open", format!("description: x\nlevel: 1\n{HEAD}{HIDDEN}"), "reference: there is none"),
    ];
    for (name, text, _) in &cases {
        project.write(&format!("tasks/{name}.yaml"), text);
    }
    let before = project.fingerprint();
    let found = eval(&project, &["validate", "--dataset", "tasks", "--json"]).exits(1).events("task");
    for (name, _, reason) in cases {
        let task = found.iter().find(|task| task["id"] == name).unwrap();
        assert_eq!(task["valid"], reason.is_empty(), "{task}");
        assert!(task["reason"].as_str().unwrap_or_default().contains(reason), "{task}");
    }
    assert_eq!(project.fingerprint(), before);
}

#[test]
fn a_malformed_task_names_its_file_and_field() {
    let project = dataset(&["good"]);
    project.write("tasks/high.yaml", task("x").replace("level: 1", "level: 7"));
    project.write("tasks/lost.yaml", task("x").replace("../calc", "../gone"));
    project.write("tasks/huge.yaml", "#".repeat(5 << 20));
    let ran = eval(&project, &["validate", "--dataset", "tasks"]).exits(2);
    ran.says("high.yaml: level").says("lost.yaml: repo").says("huge.yaml: it is over 4 MiB");
    eval(&project, &["validate", "--dataset", "calc"]).exits(2).says("no .yaml file");
    eval(&project, &["validate", "--dataset", "tasks/good.yaml", "--task", "bad"]).exits(2).says("It has good");
}

#[test]
fn packages_that_cannot_be_installed_stop_it_with_a_remedy() {
    let project = dataset(&["good"]);
    project.write("tasks/requirements.txt", "--no-index\nnothing-at-all\n");
    let mut validate = command(&project, &["validate", "--dataset", "tasks"]);
    Ran::of(validate.env_remove("DEVAGENT_EVAL_VENV")).exits(4).says("nothing-at-all").says("--venv");
}
