//! `kill -9` at random moments of a roadmap. `scripts/bench-relay.py` does the same 200 times.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use testkit::ScriptedModel;

use crate::support::driver::Driver;
use crate::support::roadmaps::{is_retry, project, roadmap, run, subject, writes};

const KILLS: usize = 8;
const STEPS: [&str; 6] = ["ants", "bees", "cats", "dogs", "eels", "foxes"];

fn fallible() -> ScriptedModel {
    ScriptedModel::with(|request| {
        let fails = ["bees", "eels"].contains(&subject(request).as_str()) && !is_retry(request);
        writes(request, if fails { "BROKEN" } else { "fine" })
    })
}

#[test]
fn a_killed_run_resumes_to_the_same_tree_and_pays_for_no_reply_twice() {
    let calm = project();
    let calm_model = fallible();
    let whole = run(&calm, &calm_model, &roadmap(&calm, &STEPS)).exits(0);
    for seed in 0..2 {
        let project = project();
        let model = fallible();
        let mut random = fastrand::Rng::with_seed(seed);
        let plan = roadmap(&project, &STEPS);
        for kill in 0..KILLS {
            let args: &[&str] = if kill == 0 { &["run", "--plan", &plan, "--json"] } else { &["resume", "--json"] };
            let mut child = project.command_with(&model, args).process_group(0).spawn().unwrap();
            let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
            lines.nth(random.usize(..16));
            std::thread::sleep(Duration::from_micros(random.u64(..20_000)));
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            child.wait().unwrap();
        }
        let ran = project.with(&model, &["resume", "--json"]).exits(0);
        let tree = |project: &testkit::Project, branch| project.git(&["rev-parse", &format!("{branch}^{{tree}}")]);
        assert_eq!(tree(&project, ran.branch()), tree(&calm, whole.branch()), "seed {seed}");
        assert_eq!(project.git(&["rev-list", "--count", &format!("main..{}", ran.branch())]), "6", "seed {seed}");
        let log = project.devagent(&["status", "--watch", "--json"]);
        assert_eq!(
            (log.events("model_replied").len(), log.events("checkpointed").len()),
            (calm_model.requests().len(), 6)
        );
        // Only a reply that was on its way can be lost.
        assert!(model.requests().len() <= calm_model.requests().len() + KILLS);
    }
}

#[test]
fn the_locks_that_a_killed_git_leaves_do_not_block_the_run() {
    let project = project();
    let hanging = ScriptedModel::start([testkit::Turn::hang()]);
    let mut child = project.command_with(&hanging, &["run", "--plan", &roadmap(&project, &["ants"])]).spawn().unwrap();
    hanging.wait_for_requests(1);
    child.kill().unwrap();
    child.wait().unwrap();
    let id = project.devagent(&["status", "--json"]).result()["run"].as_str().unwrap().to_owned();
    for name in [format!("heads/devagent/{id}"), format!("devagent/{id}/work"), "notes/devagent".into()] {
        project.write(&format!(".git/refs/{name}.lock"), "");
    }
    project.with(&fallible(), &["resume"]).exits(0);
}
