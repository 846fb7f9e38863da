//! A pool that cannot work says why, and the run can go on once that is mended.

use std::process::Command;

use serde_json::json;
use testkit::{Daemon, Project, free_port};

use super::{Pool, Worker, placements};
use crate::support::driver::{Driver, Ran, claiming};
use crate::support::roadmaps::{diligent, project};
use crate::support::samples::{mend, red};
use crate::trees::nodes::{note, plan};

#[test]
fn a_server_namespace_or_remote_that_is_not_there_shows_before_a_run_starts() {
    let pool = Pool::start();
    let project = red();
    let model = claiming([]);
    let address = pool.temporal.address();
    let remote = pool.remote();
    let closed = format!("127.0.0.1:{}", free_port());
    let fix = |flags: &[&str]| project.with(&model, &[&["fix", "tests"], flags].concat());
    fix(&["--temporal", &closed, "--remote", &remote]).exits(4).says(&format!("Temporal at {closed} cannot be used"));
    project.devagent(&["worker", "--temporal", &closed]).exits(4).says("refused");
    project.devagent(&["worker"]).exits(2).says("needs --temporal");
    fix(&["--temporal", &address, "--remote", &remote, "--namespace", "other"])
        .exits(2)
        .says("no namespace called other");
    fix(&["--temporal", &address]).exits(2).says("needs --remote");
    fix(&["--remote", &remote]).exits(2).says("Give --temporal too");
    fix(&["--temporal", &address, "--remote", &format!("http://{closed}/a.git")]).exits(4).says("the remote http");
    let ran = fix(&["--temporal", &address, "--remote", &format!("http://me:hunter2@{closed}/a.git")]).exits(2);
    assert!(!ran.says("has a login").to_string().contains("hunter2"));
    project.devagent(&["status"]).says("no runs yet");
}

#[test]
fn a_queue_without_a_worker_is_named_and_the_run_can_go_on_here() {
    let pool = Pool::start();
    let project = red();
    let model = claiming([mend()]);
    let _verifier = pool.worker("big", &["--queue", "verify"]);
    pool.run(&project, &model, &["fix", "tests"])
        .exits(4)
        .says("waiting for a worker")
        .says("no worker serves the queue devagent-build");
    assert_eq!(placements(&project.devagent(&["resume", "--temporal", "none", "--json"]).ends(0, "proven")), "");
}

#[test]
fn a_worker_without_the_toolchain_judges_nothing() {
    let pool = Pool::start();
    let project = red();
    let model = claiming([mend()]);
    let tools = Project::unborn(&[]);
    tools.sh("mkdir bin; printf '#!/bin/sh\npytest \"$@\"' >bin/test-runner; chmod +x bin/test-runner");
    let path = format!("{}/bin:{}", tools.path().display(), std::env::var("PATH").unwrap());
    let fix = || pool.run(&project, &model, &["fix", "tests", "--check", "test-runner"]);
    let bare = pool.worker("bare", &[]);
    fix().exits(4).says("on worker bare, `test-runner` cannot run here");
    drop(bare);
    let _full = pool.worker_with("full", &[], &[("PATH", &path)]);
    project.devagent(&["resume", "--json"]).ends(0, "proven");
}

#[test]
fn a_worker_of_another_version_or_out_of_reach_of_the_driver_says_so() {
    let pool = Pool::start();
    let project = red();
    let model = claiming([mend()]);
    let elsewhere = format!("https://127.0.0.1:{}", free_port());
    let _worker = pool.worker("one", &[]);
    let ticket = json!({"version": "0.0.1", "job": "old", "of_another_time": true}).to_string();
    let start = ["workflow", "execute", "--type", "devagent-job", "--task-queue", "devagent-build", "--input", &ticket];
    let said = pool.temporal.ask(&start);
    assert!(
        said.contains("on worker one, devagent is of version 0.1") && said.contains("the driver's is 0.0.1"),
        "{said}"
    );
    let ran = pool.run(&project, &model, &["fix", "tests", "--advertise", &elsewhere]).exits(4);
    ran.says("on worker one, the driver's endpoint at").says("refused").says("--listen");
}

#[test]
fn temporal_is_reached_over_tls_with_certificates_a_key_and_a_namespace() {
    let pool = Pool::start();
    let project = red();
    let model = claiming([mend()]);
    let keys = Project::unborn(&[]);
    keys.sh("new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
        $new -subj /CN=authority -keyout ca.key -out ca.pem
        $new -subj /CN=temporal -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key \\
          -addext subjectAltName=DNS:temporal.test -addext basicConstraints=CA:FALSE");
    let port = free_port().to_string();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/workers/gateway.cjs");
    let gateway =
        Daemon::start(Command::new("node").args([script, &port, &pool.temporal.address()]).current_dir(keys.path()));
    gateway.wait_until("the gateway listens", |said| said.contains("listening"));
    let [ca, cert, key] = ["ca.pem", "cert.pem", "key.pem"].map(|name| keys.path().join(name).display().to_string());
    let variables = [
        ("TEMPORAL_API_KEY", "open-sesame"),
        ("TEMPORAL_TLS_SERVER_CA_CERT_PATH", &ca),
        ("TEMPORAL_TLS_SERVER_NAME", "temporal.test"),
        ("TEMPORAL_TLS_CLIENT_CERT_PATH", &cert),
        ("TEMPORAL_TLS_CLIENT_KEY_PATH", &key),
    ];
    let flags = ["--temporal", &format!("127.0.0.1:{port}"), "--namespace", "team"];
    let fix = |variables: &[(&str, &str)]| {
        let mut command = project
            .command_with(&model, &[&["fix", "tests", "--json", "--remote", &pool.remote()], &flags[..]].concat());
        Ran::of(command.envs(variables.iter().copied()))
    };
    fix(&variables[1..]).exits(4).says("the key is wrong");
    fix(&variables[..1]).exits(4).says("certificate");
    let _worker = Worker::start(&flags, &variables);
    let ran = fix(&variables).ends(0, "proven");
    let job = format!("{}/sprint-1", ran.result()["run"].as_str().unwrap());
    let history = pool.temporal.ask(&["workflow", "show", "-w", &job, "-n", "team", "-o", "json"]);
    assert!(history.contains("devagent-job") && !(history + &ran.stdout).contains("open-sesame"));
}

#[test]
fn a_tree_meets_an_empty_pool_only_once() {
    let pool = Pool::start();
    let project = project();
    let plan = plan(&project, &["ants", "bees", "cows"].map(note));
    pool.run(&project, &diligent(), &["run", "--plan", &plan, "-j", "1"]).exits(4).says("no worker serves");
    assert_eq!(pool.temporal.ask(&["workflow", "list"]).matches("devagent-job").count(), 1);
}

#[test]
fn what_would_make_a_workers_gate_weaker_is_refused() {
    let pool = Pool::start();
    let project = red();
    let model = claiming([]);
    let _worker = pool.worker("one", &[]);
    let add = |flags: &[&str]| pool.run(&project, &model, &[&["add", "sums"], flags].concat());
    project.write("requirements.txt", "rare-package\n");
    project.write("test_rare.py", "def test_rare():\n    import rare_package\n");
    project.commit("Use a package");
    add(&[]).exits(3).says("not installed: rare");
    project.configure(&format!("[services.{:?}]\nports = [5432]", project.path()));
    add(&[]).exits(4).says("none of the services");
    project.sh("mkdir -p .husky/_; cd .husky/_; echo '*' >.gitignore; cp /bin/true pre-commit; git config core.hooksPath .husky/_");
    add(&[]).exits(2).says("--no-hooks");
    project.write(".gitattributes", "*.bin filter=lfs\n");
    project.commit("Use LFS");
    add(&["--no-hooks"]).exits(2).says("LFS");
    assert!(model.requests().is_empty());
}

#[test]
fn a_worker_that_cannot_reach_the_remote_hands_its_job_back() {
    let pool = Pool::start();
    let project = red();
    let model = claiming([mend()]);
    let astray = [
        ("GIT_CONFIG_COUNT", "1"),
        ("GIT_CONFIG_KEY_0", "url./nowhere.insteadOf"),
        ("GIT_CONFIG_VALUE_0", &pool.remote()),
    ];
    let lost = pool.worker_with("lost", &[], &astray);
    pool.run(&project, &model, &["fix", "tests"]).exits(4).says("tried 6 times: on worker lost, the remote");
    drop(lost);
    let _worker = pool.worker("one", &[]);
    project.devagent(&["resume", "--json"]).ends(0, "proven");
}
