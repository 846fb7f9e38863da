//! `--pr-per-step`: a pull request for each node of a tree.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use testkit::{Gitea, ScriptedModel, Turn};

use super::{World, assert_has, blocked, silent};
use crate::support::driver::{Driver, Ran, said, wait_until};
use crate::support::roadmaps::{diligent, notes, project, role, subject, turns, writes};
use crate::trees::nodes::{note, plan, shape, two_by_two};

fn is_of(pull: &Value, name: &str) -> bool {
    pull["head"]["label"].as_str().unwrap().ends_with(name)
}

fn is_mending(request: &Value) -> bool {
    said(request, "user").starts_with("Mend what was found")
}

#[test]
fn two_subtrees_of_two_workers_are_merged_level_by_level_and_the_last_is_left_to_a_person() {
    let model = ScriptedModel::with(|request| match role(request) {
        "reviewer" => Turn::call("finish", json!({"verdict": "approve", "summary": "Good"})),
        _ if is_mending(request) && turns(request) == 0 => Turn::write("bees.txt", "buzzing\n"),
        _ if is_mending(request) => {
            Turn::call("finish", json!({"status": "success", "summary": "Tell @ann, fixes #1"}))
        }
        _ => writes(request, "fine\n"),
    });
    let world = World::of(project());
    let is_first = AtomicBool::new(true);
    let main = world.tip("main");
    let plan = plan(&world.project, &two_by_two());
    let ci =
        |pull: &Value| (is_of(pull, "bees") && is_first.swap(false, Ordering::Relaxed)).then_some("bees must buzz");
    let ran = world.with_ci(ci, || world.reviewed(&model, &["run", "--plan", &plan, "-j", "4", "--pr-per-step"]));
    let ran = ran.ends(0, "passed");
    let project = &world.project;
    let root = ran.branch();
    assert_eq!(
        world.pulls(&root),
        [
            "ROOT.large.cows>ROOT.large:merged",
            "ROOT.large.deer>ROOT.large:merged",
            "ROOT.large>ROOT:merged",
            "ROOT.small.ants>ROOT.small:merged",
            "ROOT.small.bees>ROOT.small:merged",
            "ROOT.small>ROOT:merged",
            "ROOT>main:open",
        ]
    );
    assert_eq!((notes(project, &ran).as_str(), world.tip("main")), ("ants bees cows deer", main));
    assert_eq!((ran.events("inspected").len(), ran.events("feedback_taken").len()), (6, 1));
    assert!(
        model.requests().iter().any(|request| is_mending(request) && said(request, "user").contains("bees must buzz"))
    );
    for branch in ["", ".small", ".small.bees", ".large"].map(|node| format!("{root}{node}")) {
        assert_eq!(world.tip(&branch), project.git(&["rev-parse", &branch]), "{branch}");
    }
    for merged in ran.events("merged") {
        world.devagent(&["proof", "check", merged["commit"].as_str().unwrap()]).exits(0);
    }
    let pushed = world.elsewhere(&root, "cat bees.txt; git log --format=%B");
    assert!(pushed.starts_with("buzzing") && pushed.contains("Tell") && !pushed.contains("@ann"), "{pushed}");

    let address = ran.result()["tree"][0]["children"][0]["pull_request"].as_str().unwrap().to_owned();
    let ants = format!("/pulls/{}", address.rsplit('/').next().unwrap());
    assert_has(&world.get(&ants)["body"], &["Verdict: passed", "Write ants", "proof check"]);
    assert_has(
        &world.get(&format!("{ants}/reviews"))[0]["body"],
        &["The reviewer does not object", "holds at the gate"],
    );
    world.pr().exits(0).says("Up to date");
}

#[test]
fn a_leads_helpers_get_pull_requests_too_and_only_the_last_closes_the_issue() {
    let model = ScriptedModel::with(|request| match (subject(request).as_str(), turns(request)) {
        ("all", 0) => Turn::call("spawn_worker", json!({"name": "ants", "goal": "Write ants", "paths": ["ants.txt"]})),
        ("all", _) if said(request, "tool").contains("No helper is at work") => {
            Turn::write("all.txt", "fine").and(Turn::finish())
        }
        ("all", _) => Turn::call("get_messages", json!({})),
        _ => writes(request, "fine\n"),
    });
    let world = World::of(project());
    world.call("POST", "/issues", json!({"title": "Cover all"}));
    let args = ["add", "--issue", "1", "--accept", "passed", "--pr-per-step", "--json"];
    let ran = world.with_ci(|_| None, || world.with(&model, &args)).ends(0, "passed");
    assert_eq!(world.pulls(&ran.branch()), ["ROOT.ants>ROOT:merged", "ROOT>main:open"]);
    assert_eq!(world.elsewhere(&ran.branch(), "echo *.txt"), "all.txt ants.txt");
    let approval = world.get("/pulls/2/reviews")[0]["body"].to_string();
    assert!(approval.contains("holds at the gate") && !approval.contains("reviewer"), "{approval}");
    assert_eq!(
        [2, 3].map(|number| world.get(&format!("/pulls/{number}"))["body"].to_string().contains("Closes #1")),
        [false, true]
    );
}

#[test]
fn a_node_is_not_merged_while_its_ci_fails_or_once_a_person_has_closed_it() {
    let model = ScriptedModel::with(|request| match is_mending(request) {
        true => blocked("The runner is at fault"),
        false => writes(request, "fine\n"),
    });
    let world = World::of(project());
    let plan = plan(&world.project, &["ants", "bees", "cats"].map(note));
    let ci = |pull: &Value| {
        if is_of(pull, "cats") {
            world.call("PATCH", &format!("/pulls/{}", pull["number"]), json!({"state": "closed"}));
        }
        is_of(pull, "bees").then_some("the runner lost its disk")
    };
    let args = ["run", "--plan", &plan, "-j", "3", "--pr-per-step", "--json"];
    let ran = world.with_ci(ci, || world.with(&model, &args)).exits(3).says("CI fails on");
    assert_eq!(shape(&ran.result()["tree"]), "ants:merged bees:waiting cats:cancelled");

    world.report(&world.tip(&format!("{}.bees", ran.branch())), "success", "");
    let ran = world.with(&model, &["resume", "--json"]).exits(3);
    assert_eq!(notes(&world.project, &ran), "ants bees");
    world.with(&model, &["answer", "skip"]).exits(0);
    let expected = ["ROOT.ants>ROOT:merged", "ROOT.bees>ROOT:merged", "ROOT.cats>ROOT:closed", "ROOT>main:open"];
    assert_eq!(world.pulls(&ran.branch()), expected);
}

#[test]
fn a_node_waits_for_the_review_bot_and_mends_what_it_finds() {
    let model = ScriptedModel::with(|request| match is_mending(request) {
        true if said(request, "user").contains("No findings") => blocked("Nothing is asked for"),
        true => Turn::write("ants.txt", "marching\n").and(Turn::finish()),
        false => writes(request, "fine\n"),
    });
    let world = World::of(project());
    let bot = Gitea::shared().user("bot");
    world.call("PUT", &format!("/collaborators/{}", bot.name), json!({"permission": "read"}));
    world.configure(&format!("[forge]\npoll_seconds = 1\nreview_bot = \"{}\"\n", bot.name));
    let args = ["run", "--plan", &plan(&world.project, &[note("ants")]), "--pr-per-step", "--json"];
    let child = world.command_with(&model, &args).spawn().unwrap();
    let driver = std::thread::spawn(|| Ran::after(child));
    let is_asked = |review: &Value| review["state"] == "REQUEST_REVIEW" && review["user"]["login"] == *bot.name;
    wait_until("the node has its pull request", || world.get("/pulls") != json!([]));
    let finding = json!({"path": "ants.txt", "new_position": 1, "body": "Ants must march"});
    let mut reviewed = json!(null);
    // As with Copilot, each review has an overview, even if it found nothing.
    for (overview, comments) in [("One finding", vec![finding]), ("No findings", vec![])] {
        wait_until("there is a new commit", || world.pull()["head"]["sha"] != reviewed);
        reviewed = world.pull()["head"]["sha"].take();
        world.report(reviewed.as_str().unwrap(), "success", "");
        // Green CI alone would have had it merged within these pauses.
        std::thread::sleep(Duration::from_secs(4));
        assert_eq!(world.pull()["state"], "open");
        wait_until("the bot is asked", || world.get("/pulls/1/reviews").as_array().unwrap().iter().any(is_asked));
        let review = json!({"event": "COMMENT", "body": overview, "commit_id": reviewed, "comments": comments});
        bot.call("POST", &world.path("/pulls/1/reviews"), review);
    }
    let root = driver.join().unwrap().ends(0, "passed").branch();
    assert_eq!(world.pulls(&root), ["ROOT.ants>ROOT:merged", "ROOT>main:open"]);
    assert_eq!(world.elsewhere(&root, "cat ants.txt"), "marching");
    assert!(
        model.requests().iter().any(|request| is_mending(request) && said(request, "user").contains("Ants must march"))
    );
}

#[test]
fn a_commit_that_somebody_else_pushed_to_the_parents_branch_is_neither_lost_nor_merged_onto() {
    let world = World::of(project());
    let model = diligent();
    let args = ["run", "--plan", &plan(&world.project, &[note("ants")]), "--pr-per-step", "--json"];
    // Without CI, the node waits for four of these pauses.
    world.configure("[forge]\npoll_seconds = 5\n");
    let child = world.command_with(&model, &args).spawn().unwrap();
    let driver = std::thread::spawn(|| Ran::after(child));
    wait_until("the node has its pull request", || world.get("/pulls") != json!([]));
    let pull = world.pull();
    let root = pull["base"]["label"].as_str().unwrap();
    let head = pull["head"]["sha"].as_str().unwrap();
    world.report(head, "pending", "");
    wait_until("it shows as waiting for CI", || world.devagent(&["status"]).stdout.contains("checking"));
    let theirs = world.push_elsewhere(root, "echo BROKEN > theirs.txt");
    world.report(head, "success", "");
    let ran = driver.join().unwrap().exits(4).says("commits that devagent did not make");
    assert_eq!((world.tip(root), notes(&world.project, &ran).as_str()), (theirs, ""));

    world.project.git(&["push", "-qf", &world.remote(), &format!("main:refs/heads/{root}")]);
    world.with(&silent(), &["resume"]).exits(0);
    assert_eq!(world.pulls(root), ["ROOT.ants>ROOT:merged", "ROOT>main:open"]);
}

#[test]
fn it_does_not_start_on_work_that_the_forge_lacks() {
    let world = World::of(project());
    let model = silent();
    let args = ["add", "notes", "--pr-per-step"];
    project().with(&model, &args).exits(2).says("has no remote");
    world.with(&model, &[&args[..], &["--max-depth", "0"]].concat()).exits(2).says("--max-depth");
    world.project.write("README.md", "Private.\n");
    world.with(&model, &args).exits(2).says("your uncommitted work");
    world.project.commit("Private");
    world.with(&model, &args).exits(2).says("your unpushed commits");
    assert_eq!(world.project.git(&["for-each-ref", "refs/devagent", "refs/heads/devagent"]), "");
}

#[test]
fn cancel_ends_a_push_that_has_stalled() {
    let model = ScriptedModel::with(|request| writes(request, "fine\n"));
    let world = World::of(project());
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let rule = format!("url.http://{}.pushInsteadOf", mute.local_addr().unwrap());
    world.project.git(&["config", &rule, &Gitea::shared().url()]);
    let plan = plan(&world.project, &["ants", "bees"].map(note));
    let driver = world.command_with(&model, &["run", "--plan", &plan, "--pr-per-step", "--json"]).spawn().unwrap();
    mute.set_nonblocking(true).unwrap();
    let push = std::cell::OnceCell::new();
    wait_until("the push has begun", || mute.accept().is_ok_and(|connection| push.set(connection).is_ok()));
    world.devagent(&["cancel"]).exits(0);
    let ran = Ran::after(driver);
    assert_eq!(ran.result()["status"], "cancelled");
    assert!(!ran.stdout.contains("made no progress"), "{}", ran.stdout);
}
