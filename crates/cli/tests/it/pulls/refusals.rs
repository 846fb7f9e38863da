//! What stops a pull request. The work always stays on its local branch.

use serde_json::json;
use testkit::Turn;

use super::World;
use crate::support::driver::Driver;
use crate::support::samples::{edit, mend, red};

#[test]
fn without_a_forge_the_run_goes_on_and_its_work_is_kept() {
    let project = red();
    let ran = project.play([mend()], &["fix", "tests", "--pr"]).exits(2).says("no pull request can be opened");
    let branch = ran.branch();
    ran.says("has no remote").says(&format!("The work is kept on {branch}"));
    assert!(project.git(&["show", &format!("{branch}:calc.py")]).contains("a + b"));
    project.devagent(&["fix", "--issue", "7"]).exits(2).says("has no remote");
    project.git(&["remote", "add", "origin", "../scratch"]);
    project.devagent(&["pr"]).exits(2).says("is not on a server");
    project.devagent(&["pr", "--remote", "other"]).exits(2).says("no remote called other");
    project.devagent(&["pr", "--watch", "--detach"]).exits(2).says("cannot be detached");
    project.git(&["remote", "set-url", "origin", "git@alias.invalid:o/app.git"]);
    project.configure("[forge.hosts]\n\"alias.invalid\" = \"ftp://x\"\n");
    project.devagent(&["pr"]).exits(2).says("Mend [forge.hosts]");
    project.configure("[forge]\npoll_seconds = 0\n");
    project.devagent(&["pr"]).exits(2).says("line 2");
}

#[test]
fn a_repository_cannot_name_a_forge() {
    let project = red();
    project.write("devagent.toml", "[forge]\nremote = \"other\"\n");
    project.play([mend()], &["fix", "tests", "--pr"]).exits(2).says("unknown field `forge`");
}

#[test]
fn a_missing_token_a_protected_branch_and_a_closed_pull_request_are_explained() {
    let (mut world, branch) = World::fixed();
    world.token = String::new();
    world.pr().exits(2).says("there is no token").says(&branch);
    world.token = "expired-long-ago".into();
    world.pr().exits(2).says("make a new one");
    world.token.clone_from(&world.owner.token);
    world.devagent(&["pr", "--base", "gone"]).exits(2).says("has no branch `gone`");
    let rule = world.call("POST", "/branch_protections", json!({"rule_name": "devagent/*"}));
    world.pr().exits(1).says("declined the push").says("protected");
    assert_eq!(rule["enable_push"], false);
    world.call("DELETE", "/branch_protections/devagent%2F*", json!(null));
    world.pr().ends(0, "proven");

    let tip = world.tip(&branch);
    world.call("PATCH", "/pulls/1", json!({"state": "closed"}));
    world
        .play([Turn::write("NOTES.md", "More.\n")], &["steer", "more notes", "--pr"])
        .exits(1)
        .says("was closed without");
    assert_eq!((world.tip(&branch), &world.pull()["state"]), (tip, &json!("closed")));
}

#[test]
fn commits_that_need_uncommitted_work_wait_until_that_is_pushed() {
    let world = World::of(red());
    world.project.write("util.py", "def plus(a, b):\n    return a + b\n");
    let fix = edit("calc.py", "return a - b", "from util import plus\n    return plus(a, b)");
    let ran = world.play([fix], &["fix", "tests", "--pr"]).exits(1).says("the gate rejects");
    let branch = ran.says("depend on your uncommitted work in util.py").branch();
    assert_eq!((world.tip(&branch), world.get("/pulls")), (String::new(), json!([])));
    world.project.commit("Add plus");
    world.project.git(&["push", "-q", &world.remote(), "main"]);
    world.pr().ends(0, "proven");

    world.push_elsewhere("main", "sed -i 's/a - b/b - a/' calc.py");
    world.pr().exits(1).says("conflict with main in calc.py").says("the base has moved");
}

#[test]
fn a_secret_is_not_pushed_even_if_a_later_commit_removes_it() {
    let world = World::of(red());
    let secret = format!("ghp_{}", "q7Zr4Tk9Wm2X".repeat(3));
    let script = [mend(), Turn::write("keys.txt", &format!("\n{secret}\n"))];
    let branch = world.play(script, &["fix", "tests"]).ends(0, "proven").branch();
    world.play([Turn::shell("rm keys.txt")], &["steer", "remove the keys"]).ends(0, "proven");
    let ran = world.pr().exits(1).says("keys.txt:2 seems to hold a GitHub token");
    assert!(!ran.to_string().contains(&secret));
    assert_eq!(world.tip(&format!("{branch} refs/notes/devagent")), "");

    let branch = world.play([mend()], &["fix", &format!("add subtracts\nMy key: {secret}"), "--pr"]).exits(0).branch();
    let published = format!("{}{}", world.pull(), world.elsewhere(&branch, "git log"));
    assert!(published.contains("My key: [secret:") && !published.contains(&secret), "{published}");
    // The proof has the goal with its mask, and so can be pushed.
    assert_ne!(world.tip("refs/notes/devagent"), "");
}
