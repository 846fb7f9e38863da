//! Ctrl-C and crashes lose nothing that was paid for, and leave nothing running.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use testkit::{Project, ScriptedModel, Turn};

use crate::support::driver::{Driver, Ran, claiming, said, wait_until};
use crate::support::samples::{mend, red};

const FIX: &[&str] = &["fix", "tests", "--json"];

fn is_running(marker: &str) -> bool {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let mut commands = processes.filter_map(|process| std::fs::read(process.path().join("cmdline")).ok());
    commands.any(|command| command.starts_with(b"sleep\0") && String::from_utf8_lossy(&command).contains(marker))
}

/// A run that has mended the code, and is in a command that does not end.
fn sleeping(project: &Project, marker: &str) -> (ScriptedModel, Child) {
    let model = claiming([mend(), Turn::shell(&format!("sleep {marker}; true"))]);
    let child = project.command_with(&model, FIX).spawn().unwrap();
    wait_until("the command runs", || is_running(marker));
    (model, child)
}

#[test]
fn a_signal_during_a_command_ends_it_and_the_run_goes_on_from_there() {
    for (signal, code) in [(Signal::INT, 130), (Signal::KILL, -1)] {
        let project = red();
        let marker = format!("9999.{}", std::process::id());
        let before = project.fingerprint();
        let (model, child) = sleeping(&project, &marker);
        assert_eq!(project.devagent(&["status", "--json"]).result()["status"], "running");
        project.devagent(&["resume"]).exits(2).says("is being driven by process");
        kill_process(Pid::from_child(&child), signal).unwrap();
        Ran::after(child).exits(code);
        wait_until("the command is gone", || !is_running(&marker));
        assert_eq!(project.devagent(&["status", "--json"]).result()["status"], "interrupted");
        project.devagent(&["resume", "--json"]).ends(0, "proven");
        assert_eq!(model.requests().len(), 3);
        assert!(said(&model.requests()[2], "tool").contains("interrupted"));
        assert_eq!(project.fingerprint(), before);
        assert_eq!(project.sh("ls ~/.local/share/devagent/work"), "");
    }
}

#[test]
fn ctrl_c_while_the_model_thinks_ends_with_a_result() {
    let project = red();
    let model = ScriptedModel::start([Turn::hang()]);
    let child = project.command_with(&model, FIX).spawn().unwrap();
    model.wait_for_requests(1);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(Ran::after(child).exits(130).result()["status"], "interrupted");
}

#[test]
fn a_hangup_ends_a_run_unless_it_was_started_under_nohup() {
    for (launcher, code) in [(&["env", "--default-signal=HUP"][..], 130), (&["nohup"], 0)] {
        let project = Project::new(&[("state", "bad\n")]);
        let (release, released) = std::sync::mpsc::channel::<()>();
        let (ask, asked) = std::sync::mpsc::channel();
        let mut turns = [Turn::shell("echo ok > state")].into_iter();
        let model = ScriptedModel::with(move |_| {
            let _ = ask.send(());
            let _ = released.recv();
            turns.next().unwrap_or_else(Turn::finish)
        });
        let devagent = project.command_with(&model, &["fix", "tests", "--check", "grep -q ok state"]);
        let mut command = Command::new(launcher[0]);
        command.args(&launcher[1..]).arg(devagent.get_program()).args(devagent.get_args());
        command.current_dir(project.path()).env_clear().envs(project.env().iter());
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        asked.recv().unwrap();
        kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
        drop(release);
        Ran::after(child).exits(code);
    }
}

#[test]
fn a_crash_after_any_event_is_resumed_to_the_same_end() {
    let policy =
        |request: &serde_json::Value| if said(request, "tool").contains("Changed") { Turn::finish() } else { mend() };
    let model = ScriptedModel::with(policy);
    for events in 1..=red().with(&model, FIX).lines().len() - 2 {
        let project = red();
        let mut child = project.command_with(&model, FIX).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).lines().take(events).for_each(drop);
        child.kill().unwrap();
        child.wait().unwrap();
        project.devagent(&["resume", "--json"]).ends(0, "proven");
    }
}
