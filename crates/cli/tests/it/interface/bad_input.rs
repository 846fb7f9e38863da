//! Each gives a short message with the remedy, and the right exit code.

use std::net::TcpListener;
use std::process::Command;

use testkit::{ScriptedModel, Turn};

use crate::support::driver::{Driver, Ran, claiming};
use crate::support::samples::{mend, red};

#[test]
fn wrong_usage_is_exit_2() {
    let project = red();
    project.devagent(&["fix", " "]).exits(2).says("empty");
    project.devagent(&["fix", "tests", "--model", "gpt"]).exits(2).says("PROVIDER/NAME");
    project.devagent(&["fix", "tests", "--model", "compat/x"]).exits(2).says("--base-url");
    project.devagent(&["fix", "tests", "--base-url", "::"]).exits(2);
    project.devagent(&["show"]).exits(2).says("no runs");
    project.devagent(&["fix", "tests", "-C", project.scratch().to_str().unwrap()]).exits(2).says("git init");
    project.devagent(&["fix", "tests", "-C", "nosuch"]).exits(2).says("nosuch");
    assert_eq!(project.git(&["branch", "--list", "devagent/*"]), "");
}

#[test]
fn broken_settings_are_never_passed_over() {
    let project = red();
    for (text, cause) in [("\nchecks = [", "line 2"), ("base_url = 'http://x'", "base_url"), ("checks = ''", "empty")] {
        project.write("devagent.toml", text);
        project.with(&claiming([]), &["fix", "tests"]).exits(2).says("devagent.toml").says(cause);
    }
}

#[test]
fn a_missing_git_or_sandbox_is_named_with_its_remedy() {
    let project = red();
    let model = claiming([]);
    let run = || Ran::of(project.command_with(&model, &["fix", "tests"]).env("PATH", project.scratch()));
    run().exits(4).says("git").says("nstall");
    project.sh(&format!("ln -s \"$(command -v git)\" {}", project.scratch().display()));
    run().exits(4).says("bubblewrap").says("--sandbox none");
    assert!(model.requests().is_empty());
}

#[test]
fn a_server_that_refuses_or_is_gone_is_a_fault_that_can_be_resumed() {
    let project = red();
    let refusing = ScriptedModel::start([mend(), Turn::error(401, r#"{"error":{"message":"bad key"}}"#)]);
    project.with(&refusing, &["fix", "tests"]).exits(4).says("bad key").says("DEVAGENT_API_KEY");
    let gone = format!("http://{}/v1", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let ran = project.devagent(&["resume", "--json", "--base-url", &gone]).exits(4);
    assert_eq!(ran.result()["status"], "faulted");
    project.play([], &["resume"]).ends(0, "proven");
}

#[test]
fn a_full_disk_is_a_fault_and_the_checkout_is_untouched() {
    let project = red();
    project.write("data.bin", vec![7; 2 << 20]);
    let before = project.fingerprint();
    for size in ["8k", "64k", "1m"] {
        let model = claiming([mend()]);
        let devagent = project.command_with(&model, &["fix", "tests"]);
        let mut command = Command::new("unshare");
        let script = format!("mount -t tmpfs -o size={size} small \"$DEVAGENT_HOME\" && exec \"$@\"");
        command.args(["-Urm", "sh", "-c", &script, "sh"]).arg(devagent.get_program()).args(devagent.get_args());
        command
            .current_dir(project.path())
            .env_clear()
            .envs(project.env().iter())
            .env("DEVAGENT_HOME", project.scratch());
        let piped = std::process::Stdio::piped;
        Ran::of(command.stdout(piped()).stderr(piped())).exits(4).says("Free some");
        assert_eq!(project.fingerprint(), before);
    }
}

#[test]
#[cfg(not(feature = "temporal"))]
fn a_build_without_workers_says_how_to_get_them() {
    let project = crate::support::samples::red();
    for command in [&["worker"][..], &["fix", "tests", "--remote", "origin"]] {
        project.devagent(&[command, &["--temporal", "127.0.0.1:1"]].concat()).exits(2).says("--features temporal");
    }
    project.devagent(&["status"]).says("no runs yet");
}
