//! Agents that hang, crash or fill the disk, and runs that are cut short.

use super::{MEND, acting, command, dataset, outcome, results, run, task};
use crate::support::driver::{Ran, wait_until};

#[test]
fn an_agent_in_trouble_fails_that_task_alone() {
    let cases = [
        ("hangs", &*format!("{MEND}; sleep 600"), "time limit"),
        ("crashes", &format!("{MEND}; kill -SEGV $BASHPID"), "crashed"),
        ("fills", "for n in $(seq 999); do head -c 4000000 /dev/zero >/tmp/$n; done", "disk space"),
        ("wrecks", "rm -rf .git calc.py; git init -q inner", "cannot be read"),
        ("works", MEND, ""),
    ];
    let project = dataset(&cases.map(|case| case.0));
    run(&project, &acting(&cases.map(|case| (case.0, case.1))), &["--timeout", "5", "--max-disk", "20", "--jobs", "3"])
        .exits(0);
    for (id, _, reason) in cases {
        let found = outcome(&project, id);
        assert_eq!(found["solved"], reason.is_empty(), "{found:#}");
        assert!(found["reason"].as_str().unwrap_or_default().contains(reason), "{found:#}");
    }
    assert_eq!(project.sh("ls $HOME/.local/share/devagent/eval/work"), "");
}

#[test]
fn an_interrupted_run_keeps_its_results_and_goes_on() {
    let project = dataset(&["a", "b"]);
    let agent = acting(&[("a", MEND), ("b", &format!("sleep ${{PAUSE:-0}}; {MEND}"))]);
    let mut slow = command(&project, &["run", "--dataset", "tasks", "--agent", &agent, "--jobs", "2"]);
    let child = slow.env("PAUSE", "600").spawn().unwrap();
    wait_until("one is saved", || {
        project.path().join("results.json").exists() && results(&project)["tasks"][0]["id"] == "a"
    });
    run(&project, &agent, &[]).exits(2).says("another command is writing");
    project.sh(&format!("kill -INT {}", child.id()));
    Ran::after(child).exits(130);
    assert_eq!(results(&project)["ungraded"][0]["id"], "b");

    let first = outcome(&project, "a");
    run(&project, "false", &[]).exits(2).says("another agent").says("--fresh");
    run(&project, &agent, &[]).exits(0).says("has the other 1").says("Solved: 2 of 2");
    assert_eq!(outcome(&project, "a"), first);
    project.write("tasks/a.yaml", task("changed"));
    run(&project, &agent, &[]).exits(0).says("has the other 1").says("Solved: 1 of 2");
}

#[test]
fn a_task_whose_reference_fails_is_not_held_against_the_agent() {
    let project = dataset(&[]);
    project.write("tasks/unfair.yaml", task("x").replace("a + b", "a * b"));
    run(&project, MEND, &[]).exits(4).says("fails with its reference").says("Solved: not measured");
    run(&project, MEND, &["--output", "calc/calc.py"]).exits(2).says("--fresh");
    assert_eq!(project.read("calc/calc.py"), super::CALC);
}
