//! Runs that begin with an issue, and runs that end in one.

use serde_json::json;
use testkit::{Gitea, ScriptedModel};

use super::{World, assert_has, blocked, silent};
use crate::support::driver::{Driver, claiming, said, wait_until};
use crate::support::samples::{mend, red};

#[test]
fn the_pull_request_closes_its_issue_and_no_other() {
    let world = World::of(red());
    let reporter = Gitea::shared().user("reporter");
    world.call("POST", "/issues", json!({"title": "Another"}));
    let issue = json!({"title": "add subtracts", "body": "add(2, 3) is -1.\r\nCloses #1, says @ann"});
    let url = reporter.call("POST", &world.path("/issues"), issue)["html_url"].as_str().unwrap().to_owned();
    world.call("POST", "/issues/2/comments", json!({"body": "Keep the docstring"}));
    let model = claiming([mend()]);
    world.with(&model, &["fix", "--issue", "2", "and be brief", "--pr", "--json"]).ends(0, "proven");
    let opening = said(&model.requests()[0], "user");
    assert!(opening.starts_with("add subtracts\n\nadd(2, 3) is -1."), "{opening}");
    assert_has(&json!(opening), &["and be brief", "a maintainer, wrote:\n> Keep the docstring"]);
    assert!(world.pull()["body"].as_str().unwrap().starts_with("Closes #2\n"));

    world.devagent(&["fix", "--issue", "3"]).exits(2).says("is a pull request");
    world.devagent(&["fix", "--issue", "99"]).exits(2).says("not found");
    world.devagent(&["add", "--issue", "soon"]).exits(2).says("names no issue");
    wait_until("it can be merged", || world.get("/pulls/3")["mergeable"] == true);
    world.call("POST", "/pulls/3/merge", json!({"Do": "merge"}));
    wait_until("the issue is closed", || world.get("/issues/2")["state"] == "closed");
    world.with(&silent(), &["pr", "--watch"]).exits(0).says("merged");
    assert_eq!(world.get("/issues/1")["state"], "open");

    // A URL needs neither a remote nor a token.
    let ran = red().play([mend()], &["add", "--issue", &url]).ends(0, "proven").says("is closed already");
    assert_has(&ran.result()["goal"], &["add subtracts", &url]);
}

#[test]
fn an_escalated_step_gets_one_issue_if_the_setting_asks() {
    let world = World::of(red());
    let model = ScriptedModel::start([blocked("Ask @ann which sum is meant")]);
    world.with(&model, &["fix", "tests"]).exits(3);
    assert_eq!(world.get("/issues"), json!([]));
    world.configure("[forge]\nfile_issues = true\n");
    assert_eq!(world.with(&model, &["resume", "--json"]).exits(3).events("issue_filed").len(), 1);
    world.with(&model, &["resume"]).exits(3).says("/issues/1");
    let issues = world.get("/issues");
    assert_eq!(issues.as_array().unwrap().len(), 1);
    assert_has(
        &issues[0]["body"],
        &["Make the failing tests pass", "@\u{200b}ann which sum is meant", "devagent answer"],
    );
}
