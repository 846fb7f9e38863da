//! What a pull request holds, and how it is kept up to date.

use serde_json::json;
use testkit::{Gitea, ScriptedModel, Turn};

use super::{World, assert_has};
use crate::support::driver::{Driver, Ran};
use crate::support::roadmaps::{self, diligent, roadmap};
use crate::support::samples::{TEST_DOUBLE, mend, mended, red, rewrite_tests};

#[test]
fn a_run_is_published_once_with_its_proof_and_without_the_users_work() {
    let project = red();
    project.write(".github/PULL_REQUEST_TEMPLATE.md", "\u{feff}- [ ] I have read the guide\r\n");
    project.commit("Add a template");
    let world = World::of(project);
    world.call("POST", "/branch_protections", json!({"rule_name": "main"}));
    world.project.write("unpushed.txt", "mine\n");
    world.project.commit("Not pushed");
    world.project.write("diary.txt", "private\n");
    let before = world.project.fingerprint();
    let report = json!({"status": "success", "summary": "Make add add", "risks": "Floats may round",
                        "rationale": "It subtracted. Thanks @ann, this fixes #7"});
    let doubt = |place| {
        json!({"defect_severity": "MINOR", "defect_location": place, "error_type": "LogicDrift",
               "root_cause_analysis": "It is vague", "remediation_steps": []})
    };
    let review = json!({"verdict": "approve", "summary": "Fine", "defects": [doubt("test_calc.py:1")]});
    let model = ScriptedModel::start([mend(), Turn::call("finish", report), Turn::call("finish", review)]);
    let trace = world.project.scratch().join("trace");
    world.project.sh(&format!("git config --file ~/.gitconfig trace2.normalTarget {}", trace.display()));
    let mut command = world.command(&["fix", "tests", "--pr", "--json", "--model", "compat/scripted"]);
    let command = command.args(["--base-url", &model.url()]).env_remove("GIT_CONFIG_GLOBAL");
    let ran = Ran::of(command).ends(0, "proven");

    let pull = world.pull();
    let branch = ran.branch();
    assert_eq!(ran.result()["pull_request"]["url"], pull["html_url"]);
    assert_eq!([&pull["title"], &pull["base"]["ref"], &pull["head"]["ref"]], ["Make add add", "main", &branch]);
    let facts =
        ["## Verdict: proven", "test_add` failed on the base", "It subtracted", "Floats may round", "It is vague"];
    assert_has(&pull["body"], &facts);
    assert_has(&pull["body"], &["- [ ] I have read the guide\n", "<details>", "sprint 1", "1 attempt", "tokens"]);
    let log = world.elsewhere(&branch, "git log -p origin/main..");
    for text in [log.as_str(), pull["body"].as_str().unwrap()] {
        assert!(["@ann", "fixes #7", "diary", "unpushed"].iter().all(|word| !text.contains(word)), "{text}");
    }
    assert_eq!(
        world.elsewhere(&branch, "git rev-list --count origin/main..; cat calc.py"),
        format!("1\n{}", mended().trim())
    );
    let marks = world.inline_comments();
    assert_eq!((marks.len(), &marks[0]["path"], &marks[0]["position"]), (1, &json!("calc.py"), &json!(3)));
    assert_has(&world.get("/pulls/1/reviews")[0]["body"], &["`test_calc.py`, line 1", "It is vague"]);

    world.elsewhere(&branch, "git fetch -q origin refs/notes/devagent:refs/notes/devagent");
    world.devagent(&["-C", "../scratch/clone", "proof", "check", "HEAD"]).exits(0).says("proven");

    let tip = world.tip(&branch);
    let again = world.pr().ends(0, "proven").says("Up to date");
    assert!(again.events("replayed").is_empty());
    assert_eq!((world.tip(&branch), &world.pull()["body"], world.inline_comments().len()), (tip, &pull["body"], 1));
    world.devagent(&["status"]).says(pull["html_url"].as_str().unwrap());
    assert_eq!(world.project.fingerprint(), before);
    let trace = std::fs::read_to_string(trace).unwrap();
    assert!(trace.contains("remote-http") && !format!("{trace}{ran}").contains(&world.token));
    assert_eq!(world.project.sh(&format!("grep -rl {} .git ~ || true", world.token)), "");
}

#[test]
fn a_moved_base_is_built_on_and_other_peoples_commits_are_never_lost() {
    let (world, branch) = World::fixed();
    world.pr().ends(0, "proven").says("Opened");
    assert_eq!(world.tip(&branch), world.project.git(&["rev-parse", &branch]));
    let moved = world.push_elsewhere("main", "echo '# theirs' >> calc.py");
    world.pr().ends(0, "proven").says("Updated");
    assert_eq!(world.elsewhere(&branch, "git rev-parse HEAD~; cat calc.py"), format!("{moved}\n{}# theirs", mended()));

    let theirs = world.push_elsewhere(&branch, "echo theirs > theirs.txt");
    world.push_elsewhere("main", "echo later > later.txt");
    world.play([Turn::write("NOTES.md", "add adds\n")], &["steer", "write notes", "--pr"]).ends(0, "proven");
    world.pr().ends(0, "proven").says("Up to date");
    assert_eq!(world.elsewhere(&branch, "git rev-parse HEAD~; cat NOTES.md"), format!("{theirs}\nadd adds"));

    let amended = world
        .elsewhere(&branch, "git reset -q --soft origin/main; git commit -qm Mine; git push -qf; git rev-parse HEAD");
    world.pr().exits(1).says("commits that devagent did not make");
    assert_eq!(world.tip(&branch), amended);
    world.pull();
}

#[test]
fn a_bent_test_opens_a_draft_that_approval_makes_ready() {
    let world = World::of(red());
    let ran = world.play([rewrite_tests(&[TEST_DOUBLE])], &["fix", "tests", "--pr"]).ends(3, "needs_review");
    assert_eq!(world.pull()["draft"], true);
    assert_has(&world.pull()["body"], &["## Verdict: needs_review", "Not accepted", "removes 1 test"]);
    assert_has(&world.pull()["body"], &["## Changed tests", "\n-    assert add(2, 3) == 5\n"]);
    assert_eq!(world.inline_comments()[0]["path"], "test_calc.py");
    let tip = world.tip(&ran.branch());
    world.pr().ends(3, "needs_review");
    assert_eq!(world.tip(&ran.branch()), tip);
    world.play([], &["approve"]).exits(0);
    assert_eq!(world.pull()["draft"], false);
    assert_has(&world.pull()["body"], &["## Waivers", "accepted `the change removes 1 test"]);
    assert_eq!(world.elsewhere(&ran.branch(), "git rev-list --count origin/main.."), "1");
}

#[test]
fn a_plan_goes_through_a_fork_to_the_branch_that_it_began_on() {
    let mut world = World::of(roadmaps::project());
    world.project.sh(&format!("git checkout -qb next; git push -q {} next", world.remote()));
    let visitor = Gitea::shared().user("visitor");
    world.token.clone_from(&visitor.token);
    let plan = roadmap(&world.project, &["ants", "bees"]);
    let ran = world.with(&diligent(), &["run", "--plan", &plan, "--pr", "--json"]).exits(0);
    let pull = world.pull();
    assert_eq!([&pull["title"], &pull["base"]["ref"]], ["Write the notes", "next"]);
    assert_eq!(pull["head"]["repo"]["owner"]["login"], visitor.name);
    assert_has(
        &pull["body"],
        &["Write the note on ants", "Write the note on bees", &format!("{}/app.git", visitor.name)],
    );
    assert_eq!(world.tip(&ran.branch()), "");
    world.devagent(&["pr", "--base", "main"]).exits(0).says("Updated");
    assert_eq!(world.pull()["base"]["ref"], "main");
}

#[test]
fn a_detached_run_is_published_and_a_squash_by_hand_is_built_on() {
    let world = World::of(roadmaps::project());
    let model = diligent();
    let plan = roadmap(&world.project, &["ants", "bees"]);
    let branch = world.with(&model, &["run", "--plan", &plan, "--pr", "--detach", "--json"]).exits(0).branch();
    world.devagent(&["status", "--watch"]).exits(0).says("/pulls/1");
    let squash = "git reset -q --soft origin/main; git commit -qm Squashed; git push -qf; git rev-parse HEAD";
    let squashed = world.elsewhere(&branch, squash);
    world.pr().exits(0);
    assert_eq!(world.tip(&branch), squashed);

    // In a plan, the planner has a look before a comment is declined.
    world.call("POST", "/issues/1/comments", json!({"body": "Why not wasps?"}));
    let declining = ScriptedModel::with(|request| match roadmaps::role(request) {
        "builder" => super::blocked("Wasps are out of scope"),
        _ => roadmaps::writes(request, ""),
    });
    world.call("POST", &format!("/statuses/{squashed}"), json!({"context": "ci", "state": "success"}));
    world.with(&declining, &["pr", "--watch", "--idle", "0"]).exits(0).says("CI has passed");
    assert_has(&world.get("/issues/1/comments")[1]["body"], &["Wasps are out of scope"]);
    world.with(&model, &["steer", "Write cats"]).exits(0);
    assert_eq!(world.elsewhere(&branch, "git rev-parse HEAD~; cat cats.txt"), format!("{squashed}\nfine"));
}
