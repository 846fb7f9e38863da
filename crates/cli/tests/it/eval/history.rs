//! `eval mine`, `save`, `stats` and `rate`.

use serde_json::json;
use testkit::{Gitea, Project, ScriptedModel, Turn};

use super::{MEND, command, eval, results, run};
use crate::support::driver::{Driver, Ran, claiming, wait_until};
use crate::support::samples::{TEST_ADD, TEST_DOUBLE, green, mend, mended, red, tests};
use crate::support::terminal::Terminal;

/// Of its three commits, only the one with that message is proven.
fn history(message: &str) -> Project {
    let project = green();
    project.write("calc.py", mended());
    project.write("test_calc.py", tests(&[TEST_ADD, TEST_DOUBLE]));
    project.commit(message);
    project.write("calc.py", mended() + "# A remark.\n");
    project.write("test_more.py", "def test_more():\n    assert True\n");
    project.commit("Remark");
    project.write("README", "Words");
    project.commit("Document");
    project
}

#[test]
fn a_proven_commit_becomes_a_task_that_can_be_run() {
    let project = history("Make add add\n\nSigned-off-by: Tester <tester@example.com>");
    let mined = eval(&project, &["mine", "--output", "tasks"]).exits(0).says("1 task in tasks, from 3 commits");
    mined.says("Remark: passed").says("Document: it does not change both");
    eval(&project, &["validate", "--dataset", "tasks"]).exits(0);
    run(&project, &format!("git log --all -p; cat tasks/*; {MEND}"), &[]).exits(0).says("Solved: 1 of 1");
    let found = &results(&project)["tasks"][0];
    assert_eq!(found["description"], "Make add add\n\n- The existing tests still pass.");
    assert!(!found["agent_output"].as_str().unwrap().contains("test_add"), "{found:#}");
    eval(&project, &["mine", "nowhere", "--output", "tasks"]).exits(2).says("names no commits");
}

#[test]
fn issues_describe_mined_tasks_and_the_forge_tells_what_became_of_a_run() {
    let project = history("Mend it (fixes #1)");
    let owner = Gitea::shared().user("miner");
    let call = |rest: &str, body| owner.call("POST", &format!("/repos/{}/app{rest}", owner.name), body);
    let get = |rest: &str| owner.get(&format!("/repos/{}/app{rest}", owner.name));
    let with_token = |mut command: std::process::Command| {
        Ran::of(command.env("GITEA_HOST", Gitea::shared().url()).env("GITEA_TOKEN", &owner.token))
    };
    owner.call("POST", "/user/repos", json!({"name": "app", "default_branch": "main"}));
    project.git(&["remote", "add", "origin", &format!("{}/{}/app.git", Gitea::shared().url(), owner.name)]);
    let label = call("/labels", json!({"name": "Good First Issue", "color": "#00ff00"}));
    call("/issues", json!({"title": "add subtracts", "body": "add(2, 3) is -1.", "labels": [label["id"]]}));
    let mine = |label| with_token(command(&project, &["mine", "--output", "../scratch/tasks", "--label", label]));
    mine("hard").exits(1).says("closes no issue with that label");
    mine("good first issue").exits(0);
    assert!(project.sh("cat ../scratch/tasks/*").contains("add subtracts\n\n  add(2, 3) is -1."));

    let remote = owner.remote(&format!("{}/app", owner.name));
    project.sh(&format!("sed -i 's/a + b/a - b/' calc.py; git commit -qam Break; git push -q {remote} main"));
    wait_until("Gitea has seen the push", || get("")["empty"] == false);
    with_token(project.command_with(&claiming([mend()]), &["fix", "tests", "--pr"])).exits(0);
    call("/issues/2/comments", json!({"body": "Why this way?"}));
    wait_until("it can be merged", || get("/pulls/2")["mergeable"] == true);
    call("/pulls/2/merge", json!({"Do": "merge"}));
    let stats = |flags: &[&str]| with_token(command(&project, &[&["stats", "--json"], flags].concat())).exits(0);
    assert_eq!(stats(&["--offline"]).result()["figures"]["merged"]["text"], "not measured");
    assert_eq!(stats(&[]).says("git fetch").result()["figures"]["reverted"]["value"], 0.0);
    project.sh(&format!("git pull -q --ff-only {remote} main; git revert --no-edit -m 1 HEAD"));
    let figures = &stats(&[]).result()["figures"];
    assert_eq!(
        ["merged", "comments", "reverted"].map(|name| figures[name]["value"].as_f64()),
        [Some(1.0); 3],
        "{figures:#}"
    );
    assert!(figures["hours_to_merge"]["value"].is_f64(), "{figures:#}");
}

#[test]
fn a_failed_run_is_counted_and_can_be_saved_as_a_task() {
    let project = red();
    eval(&project, &["stats"]).exits(0).says("0 runs").says("not measured");
    project.write("notes.txt", "Uncommitted\n");
    let blocked = Turn::call("finish", json!({"status": "blocked", "summary": "I cannot"}));
    project.with(&ScriptedModel::start([Turn::finish(), blocked]), &["fix", "tests"]).exits(3);
    eval(&project, &["rate", "2"]).exits(0);
    eval(&project, &["save", "--output", "../scratch/tasks", "--check", "true"]).exits(1).says("passes as given");
    eval(&project, &["save", "--output", "../scratch/tasks"]).exits(0);
    let agent = format!("test -f notes.txt && {MEND}");
    let flags = ["run", "--dataset", "../scratch/tasks", "--agent", &agent, "--output", "../scratch/results.json"];
    eval(&project, &flags).exits(0).says("Solved: 1 of 1");

    project.configure("ask_rating = true\n");
    let model = claiming([mend()]);
    let terminal = Terminal::open(&project, &project.command_with(&model, &["fix", "tests", "--apply"]));
    terminal.shows("How was this run");
    terminal.press(&["5"]);
    terminal.shows("exit 0\n echo");
    project.devagent(&["undo"]).exits(0);
    let stats = eval(&project, &["stats", "--json"]).exits(0).result();
    let values =
        ["done", "reverted", "satisfaction", "edits_applied"].map(|name| stats["figures"][name]["value"].as_f64());
    assert_eq!(values, [0.5, 1.0, 3.5, 1.0].map(Some), "{stats:#}");
    assert!(stats["failures"].to_string().contains("stopped: blocked"), "{stats:#}");
}

#[test]
fn a_solution_gives_a_saved_run_its_hidden_tests() {
    let project = green();
    let blocked = Turn::call("finish", json!({"status": "blocked", "summary": "I cannot"}));
    project.with(&ScriptedModel::start([blocked]), &["fix", "add subtracts"]).exits(3);
    eval(&project, &["save", "--output", "tasks"]).exits(1).says("--solution");
    project.write("calc.py", mended());
    project.write("test_calc.py", tests(&[TEST_ADD, TEST_DOUBLE]));
    project.commit("Mend it by hand");
    eval(&project, &["save", "--output", "tasks", "--solution", "HEAD"]).exits(0);
    eval(&project, &["validate", "--dataset", "tasks"]).exits(0);
}
