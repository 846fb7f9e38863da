//! Runs on workers: the real Temporal server, a bare repository as the remote, and workers with homes of their own.

mod faults;
mod obligations;
mod refusals;
mod runs;
mod security;
mod traces;

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use testkit::{Daemon, Project, ScriptedModel, Temporal};

use crate::support::driver::{Driver, Ran};

struct Pool {
    temporal: Temporal,
    holder: Project,
}

struct Worker {
    process: Daemon,
    machine: Project,
}

impl Pool {
    fn start() -> Self {
        let holder = Project::unborn(&[]);
        holder.git(&["init", "-q", "--bare", "remote.git"]);
        Self { temporal: Temporal::start(), holder }
    }

    fn remote(&self) -> String {
        self.holder.path().join("remote.git").display().to_string()
    }

    fn refs(&self) -> String {
        self.holder.git(&["ls-remote", &self.remote()])
    }

    /// With the workflow's input.
    fn history(&self, job: &str) -> (Value, Value) {
        let history: Value =
            serde_json::from_str(&self.temporal.ask(&["workflow", "show", "-w", job, "-o", "json"])).unwrap();
        let input = &history["events"][0]["workflowExecutionStartedEventAttributes"]["input"]["payloads"][0]["data"];
        let input = serde_json::from_slice(&BASE64_STANDARD.decode(input.as_str().unwrap()).unwrap()).unwrap();
        (history, input)
    }

    fn worker(&self, name: &str, flags: &[&str]) -> Worker {
        self.worker_with(name, flags, &[])
    }

    fn worker_with(&self, name: &str, flags: &[&str], variables: &[(&str, &str)]) -> Worker {
        Worker::start(&[&["--temporal", &self.temporal.address(), "--name", name], flags].concat(), variables)
    }

    /// With `--json`, and without a reviewer.
    fn command(&self, project: &Project, model: &ScriptedModel, args: &[&str]) -> Command {
        let pool = ["--temporal", &self.temporal.address(), "--remote", &self.remote(), "--json"];
        project.command_with(model, &[args, &pool].concat())
    }

    fn run(&self, project: &Project, model: &ScriptedModel, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(project, model, args))
    }
}

impl Worker {
    fn start(flags: &[&str], variables: &[(&str, &str)]) -> Self {
        let machine = Project::unborn(&[]);
        let mut command = machine.command(&[&["worker"], flags].concat());
        let process = Daemon::start(command.current_dir(machine.scratch()).envs(variables.iter().copied()));
        process.wait_until("the worker is ready", |said| said.contains("at a time"));
        Self { process, machine }
    }
}

/// Each as `JOB@WORKER`, with the job's kind for its key.
fn placements(ran: &Ran) -> String {
    let placed = |event: Value| {
        let kind = event["job"].as_str().unwrap().split_once('/').unwrap().1.split('-').next().unwrap().to_owned();
        format!("{kind}@{}", event["worker"].as_str().unwrap())
    };
    ran.events("placed").into_iter().map(placed).collect::<Vec<_>>().join(" ")
}

fn tree(project: &Project, ran: &Ran) -> String {
    project.git(&["rev-parse", &format!("{}^{{tree}}", ran.branch())])
}

/// The run's own events, from its first.
fn ledger(project: &Project) -> Ran {
    project.devagent(&["status", "--watch", "--json"])
}
