//! What works locally works on workers.

use std::sync::{Arc, Mutex, mpsc};

use serde_json::{Value, json};
use testkit::{Project, ScriptedModel, Turn};

use super::{Pool, placements, tree};
use crate::support::driver::{Driver, Ran, claiming, said};
use crate::support::roadmaps::{diligent, notes, project, role, subject, turns, writes};
use crate::support::samples::{BUGGY, mend, red};
use crate::trees::leads::{leading, subtree, wait, worker};
use crate::trees::nodes::{note, plan, shape, together, two_by_two};

#[test]
fn a_fix_is_built_by_one_worker_with_its_own_key_and_proven_by_another() {
    let pool = Pool::start();
    let project = red();
    let script = Arc::new(Mutex::new(vec![Turn::shell("env"), mend()]));
    let remaining = Arc::clone(&script);
    let model = ScriptedModel::with(move |_| {
        let mut remaining = remaining.lock().unwrap();
        if remaining.is_empty() { Turn::finish() } else { remaining.remove(0) }
    });
    let builder = pool.worker_with(
        "near",
        &["--queue", "build", "--base-url", &model.url()],
        &[("DEVAGENT_API_KEY", "sk-of-the-worker")],
    );
    let _verifier = pool.worker("big", &["--queue", "verify"]);
    let before = project.fingerprint();
    let ran = pool.run(&project, &model, &["fix", "tests"]).ends(0, "proven");
    assert_eq!(placements(&ran), "survey@big sprint@near verify@big");
    assert_eq!(model.last_header("authorization").as_deref(), Some("Bearer sk-of-the-worker"));
    assert!(!Value::from(model.requests()).to_string().contains("sk-of-the-worker"));
    assert_eq!(project.fingerprint(), before);
    assert_eq!(project.devagent(&["proof", "show", "--json"]).exits(0).stdout.matches(r#""worker":"big""#).count(), 1);
    project.devagent(&["proof", "show"]).says("big");
    project.devagent(&["proof", "check", "--rerun"]).exits(0);

    let job = format!("{}/sprint-1", ran.result()["run"].as_str().unwrap());
    let (history, ticket) = pool.history(&job);
    assert_eq!(ticket.as_object().unwrap().keys().collect::<Vec<_>>(), ["version", "endpoint", "job", "driver_key"]);
    assert!(
        history.to_string().contains("WORKFLOW_EXECUTION_COMPLETED") && history.to_string().len() < 8000,
        "{history}"
    );

    assert!(!pool.refs().is_empty() && pool.refs().lines().all(|line| line.contains("\trefs/devagent/fix-tests-")));
    project.devagent(&["clean"]).exits(0);
    assert_eq!(pool.refs(), "");
    project.devagent(&["apply"]).exits(0).says("calc.py");
    project.commit("Mend");
    *script.lock().unwrap() = vec![Turn::write("README", "Sums.")];
    pool.run(&project, &model, &["add", "a", "README", "--accept", "passed"]).ends(0, "passed");
    assert_eq!(builder.machine.sh("ls ~/.local/share/devagent/clones | wc -l"), "1", "the clone stays warm");
}

#[test]
fn a_tree_with_reviews_and_merges_ends_as_it_does_locally() {
    let pool = Pool::start();
    let project = project();
    let model = ScriptedModel::with(|request| match role(request) {
        "reviewer" => Turn::call("finish", json!({"verdict": "approve", "summary": "It is fine."})),
        _ => writes(request, "fine\n"),
    });
    let _workers = ["one", "two"].map(|name| pool.worker(name, &[]));
    let address = pool.temporal.address();
    let remote = pool.remote();
    let plan = plan(&project, &two_by_two());
    let ran =
        project.reviewed(&model, &["run", "--plan", &plan, "-j", "4", "--temporal", &address, "--remote", &remote]);
    let ran = ran.ends(0, "passed");
    assert_eq!(
        shape(&ran.result()["tree"]),
        "small:merged[ants:merged bees:merged] large:merged[cows:merged deer:merged]"
    );
    assert!(
        ["merge@", "review@", "inspect@"].iter().all(|place| placements(&ran).contains(place)),
        "{}",
        placements(&ran)
    );
    assert_eq!(ran.events("model_replied").len(), model.requests().len());
    assert_eq!(tree(&project, &ran), tree(&project, &together(&project, &diligent(), &two_by_two(), &["-j", "4"])));
}

#[test]
fn leads_that_wait_give_up_their_workers_one_slot_and_messages_go_both_ways() {
    let send = |to: &str, text: &str| Turn::call("send_message", json!({"to": to, "text": text}));
    let model = ScriptedModel::with(move |request| match (subject(request).as_str(), turns(request)) {
        ("all", _) => leading(request, subtree("small").and(Turn::write("own.txt", "mine"))),
        ("small", 0) => worker("ants", &["ants.txt"]).and(wait()),
        ("small", 1) => send("ants", "Red ones"),
        ("ants", 0) => send("parent", "Which ants?").and(wait()),
        ("ants", 1) => Turn::write("ants.txt", &said(request, "tool")),
        _ => Turn::finish(),
    });
    let pool = Pool::start();
    let project = project();
    let _worker = pool.worker("only", &["--slots", "1"]);
    let ran = pool.run(&project, &model, &["add", "all", "--accept", "passed", "-j", "4"]).ends(0, "passed");
    assert_eq!(notes(&project, &ran), "ants own");
    assert!(project.git(&["show", &format!("{}:ants.txt", ran.branch())]).contains("From parent:\nRed ones"));
    assert!(model.requests().len() <= 10, "waiting makes no calls");
}

#[test]
fn status_steering_and_cancelling_reach_a_sprint_on_a_worker() {
    let (release, released) = mpsc::channel();
    let model = ScriptedModel::with(move |request| match turns(request) {
        0 => released.recv().map_or(Turn::hang(), |()| Turn::shell("true")),
        _ => Turn::hang(),
    });
    let pool = Pool::start();
    let project = red();
    let worker = pool.worker("one", &[]);
    let driver = pool.command(&project, &model, &["fix", "tests"]).spawn().unwrap();
    model.wait_for_requests(1);
    assert_eq!(project.devagent(&["status", "--json"]).result()["status"], "running");
    project.devagent(&["steer", "mind", "the", "sign"]).exits(0);
    release.send(()).unwrap();
    model.wait_for_requests(2);
    assert!(said(&model.requests()[1], "user").contains("mind the sign"));
    project.devagent(&["cancel"]);
    let job = format!("{}/sprint-1", Ran::after(driver).exits(1).result()["run"].as_str().unwrap());
    worker.process.wait_until("the job is given up", |said| said.contains("sprint-1: given up"));
    assert!(pool.temporal.ask(&["workflow", "describe", "-w", &job, "-o", "json"]).contains("STATUS_CANCELED"));
}

#[test]
fn the_drivers_permissions_rules_hook_and_budget_hold_on_a_worker() {
    let pool = Pool::start();
    let project = red();
    let _worker = pool.worker("one", &[]);
    project.configure("[permissions]\ndeny = ['git push']");
    project.sh("printf '#!/bin/sh\ntrue' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit");
    let model =
        claiming([Turn::shell("git push"), Turn::call("shell", json!({"command": "true", "network": true})), mend()]);
    let ran = pool.run(&project, &model, &["fix", "tests", "--max-tokens", "100"]).exits(3);
    assert_eq!((ran.result()["reason"].as_str(), model.requests().len()), (Some("budget_spent"), 0));
    project.devagent(&["resume", "--max-tokens", "1000000"]).exits(3).says("may this command use the network?");
    assert!(said(&model.requests()[1], "tool").contains("forbid `git push`"));
    let ran = project.devagent(&["answer", "once", "--json"]).ends(0, "proven").says("the pre-commit hook passes");
    assert_eq!(placements(&ran), "sprint@one verify@one");
}

#[test]
fn uncommitted_work_is_sent_only_with_a_persons_leave() {
    let pool = Pool::start();
    let project = red();
    let _worker = pool.worker("one", &[]);
    project.write("diary", "private");
    let model = ScriptedModel::with(|request| if turns(request) == 0 { mend() } else { Turn::finish() });
    pool.run(&project, &model, &["fix", "tests", "--yes"]).exits(3).says("uncommitted work");
    project.devagent(&["resume"]).exits(3).says("`devagent approve --run ").says("` pushes it");
    project.devagent(&["answer", "perhaps"]).exits(2);
    let ran = project.devagent(&["answer", "no", "--json"]).ends(0, "proven");
    assert_eq!((placements(&ran), pool.refs()), (String::new(), String::new()));
    pool.run(&project, &model, &["fix", "tests"]).exits(3);
    let ran = project.devagent(&["approve", "--json"]).ends(0, "proven");
    assert_eq!(placements(&ran), "survey@one sprint@one verify@one");
}

#[test]
fn a_secret_of_a_workers_services_never_reaches_the_remote() {
    let model = claiming([Turn::shell("env >debug.txt"), mend()]);
    let pool = Pool::start();
    let project = red();
    let settings = Project::unborn(&[]);
    settings.configure(&format!("[services.{:?}]\nvariables = ['DB_PASSWORD']", pool.remote()));
    let folder = settings.home().join(".config").display().to_string();
    let _worker =
        pool.worker_with("one", &[], &[("XDG_CONFIG_HOME", &folder), ("DB_PASSWORD", "hunter2hunter2hunter2")]);
    pool.run(&project, &model, &["fix", "tests"]).ends(0, "proven").says("was written to debug.txt");
    let objects = pool.holder.sh("git -C remote.git cat-file --batch-all-objects --batch | strings");
    assert!(objects.contains("a + b") && !objects.contains("hunter2"));
}

#[test]
fn a_workers_own_address_serves_only_its_provider_and_a_later_command_can_bring_a_run_to_the_pool() {
    let pool = Pool::start();
    let project = red();
    let near = claiming([mend()]);
    let far = claiming([mend()]);
    let _worker = pool.worker("one", &["--base-url", &near.url()]);
    pool.run(&project, &far, &["fix", "tests"]).ends(0, "proven");
    assert_eq!((near.requests().len(), far.requests().len()), (2, 0));
    let address = pool.temporal.address();
    let remote = pool.remote();
    let url = far.url();
    project
        .devagent(&[
            "fix",
            "tests",
            "--model",
            "openrouter/any",
            "--base-url",
            &url,
            "--no-review",
            "--max-tokens",
            "1",
        ])
        .exits(3);
    let ran = project.devagent(&[
        "steer",
        "go",
        "--max-tokens",
        "999999",
        "--temporal",
        &address,
        "--remote",
        &remote,
        "--json",
    ]);
    assert_eq!(placements(&ran.ends(0, "proven")), "sprint@one verify@one");
    assert_eq!((near.requests().len(), far.requests().len()), (2, 2));
}

#[test]
fn calls_on_several_workers_share_one_budget() {
    let pool = Pool::start();
    let project = project();
    let model = diligent();
    let _workers = ["one", "two"].map(|name| pool.worker(name, &[]));
    let plan = plan(&project, &["ants", "bees", "cows", "deer"].map(note));
    let ran = pool.run(&project, &model, &["run", "--plan", &plan, "-j", "4", "--max-tokens", "6000"]).exits(3);
    let spent = |key: &str| ran.result()["usage"][key].as_u64().unwrap();
    assert!((1..=6000).contains(&(spent("input_tokens") + spent("output_tokens"))), "{ran}");
    assert_eq!(ran.events("model_replied").len(), model.requests().len());
    assert_eq!(
        notes(&project, &project.devagent(&["resume", "--max-tokens", "40000", "--json"]).exits(0)),
        "ants bees cows deer"
    );
}

#[test]
fn each_worker_installs_the_projects_packages_and_keeps_them_warm() {
    let pool = Pool::start();
    let project = crate::projects::packages::with_wheel();
    project.write("requirements.txt", "adder==1\n");
    project.write("calc.py", format!("import adder\n{BUGGY}"));
    project.commit("Use a package");
    let [home, wheels] = ["", "wheels"].map(|name| project.home().join(name).display().to_string());
    let pip = [("PIP_FIND_LINKS", wheels.as_str()), ("PIP_NO_INDEX", "1"), ("PIP_CONFIG_FILE", "/dev/null")];
    let _workers = ["build", "verify"].map(|queue| {
        let own = project.scratch().join(queue).display().to_string();
        pool.worker_with(queue, &["--queue", queue], &[&pip[..], &[("HOME", &home), ("DEVAGENT_HOME", &own)]].concat())
    });
    for flags in [&["--allow", "install"][..], &[]] {
        let model = claiming([mend(), Turn::shell("python3 -m pytest -q")]);
        pool.run(&project, &model, &[&["fix", "tests"], flags].concat()).ends(0, "proven");
        assert!(said(&model.requests()[2], "tool").contains("2 passed"));
        project.sh("rm -rf ~/wheels");
    }
}

#[test]
fn a_detached_run_keeps_its_workers() {
    let pool = Pool::start();
    let project = red();
    let model = claiming([mend()]);
    let _worker = pool.worker("one", &[]);
    pool.run(&project, &model, &["fix", "tests", "--detach"]).exits(0);
    assert_eq!(placements(&super::ledger(&project).ends(0, "proven")), "survey@one sprint@one verify@one");
}
